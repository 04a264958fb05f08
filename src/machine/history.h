// The private side of the machine: a history for each thread ID, process, CPU and the kernel.
// Each history is in the order of time, and a later entry at the same time replaces an earlier one.
#pragma once

#include "machine/machine.h"
#include "machine/space_edit.h"
#include "perfdata/sideband.h"

// The limits that docs/inputs.md states.
enum {
	THREAD_LIMIT = 1 << 22,
	MAPPING_LIMIT = 1 << 22,
};

struct space_state {
	uint64_t time_ns;
	const struct space *space;
	uint32_t text_pokes; // the kernel's only
};

/** Of a process or of the kernel. Before its first state it is empty. */
struct space_history {
	VEC(struct space_state) states;
	const struct image *jitdump; // the last that the process announced, or NULL
};

struct thread_state {
	uint64_t time_ns;
	struct thread *thread;
	const char *comm;
	bool has_comm; // else `comm` is made from the ID
	struct space_history *process;
};

/** Of all the threads that had one ID. The first state holds from time 0. */
struct tid_history {
	VEC(struct thread_state) states;
};

struct cpu_state {
	uint64_t time_ns;
	uint64_t left_ns; // by a switch out that names no other thread; else UINT64_MAX
	int32_t tid;
};

struct cpu_history {
	int32_t cpu;
	VEC(struct cpu_state) states;
};

/** One byte of a text poke. */
struct poked_byte {
	uint64_t vaddr;
	uint32_t poke; // counts from 0
	uint8_t value;
};

struct machine {
	const struct arch *arch;
	uint64_t kernel_first, kernel_last; // addresses
	struct arena arena;
	struct space_store spaces;
	VEC(struct thread *) threads;
	VEC(struct space_history *) processes;
	VEC(struct tid_history) tids; // the first is that of -1
	VEC(struct cpu_history) cpus;
	struct table tid_numbers, cpu_numbers; // to an index + 1
	struct space_history kernel;
	VEC(struct poked_byte) poked_bytes; // by address, then by poke
};

/** The loads of a jitdump that are still to be mapped. */
struct jit_replay {
	struct image *image;
	struct space_history *process;
	const struct jit_load *next;
	size_t left;
	bool counts_cycles, has_times;
};

/** What building a machine needs besides. */
struct builder {
	struct machine *machine;
	const struct recording *recording;
	struct image_set *images;
	uint64_t time_ns;	      // of the record at hand
	struct table process_numbers; // by process ID, to an index + 1
	struct intern_set listed_paths;
	VEC(struct build_id) listed_ids; // for each of those
	struct image *kernel_image;
	VEC(struct jit_replay) jit_replays;
	uint64_t jit_due_ns; // none of those has a load before this
	struct notices *notices;
	size_t mapping_count;
	bool out_of_memory;
};

static inline struct space_state space_history_last(const struct space_history *history)
{
	return history->states.count ? *vec_last(&history->states) : (struct space_state){ 0 };
}

/** Makes `space` the state from the builder's time on. */
void builder_set_space(struct builder *builder, struct space_history *history,
		       const struct space *space);

/**
 * The present state of a thread, which is made if it is new. `pid` may be -1 for unknown. Valid
 * until the next change to a thread. NULL when out of memory.
 */
const struct thread_state *builder_thread(struct builder *builder, int32_t pid, int32_t tid);

void builder_add_comm(struct builder *builder, const struct sideband *record);
void builder_add_fork(struct builder *builder, const struct sideband *record);
void builder_set_running(struct builder *builder, int32_t cpu, int32_t tid);
void builder_set_left(struct builder *builder, int32_t cpu);

void builder_list_binaries(struct builder *builder);
void builder_add_mmap(struct builder *builder, const struct sideband *record);
void builder_add_ksymbol(struct builder *builder, const struct sideband *record);
void builder_add_text_poke(struct builder *builder, const struct sideband *record);

/** False if what is mapped is not a jitdump. */
bool builder_add_jitdump(struct builder *builder, struct space_history *process,
			 const struct sideband_mmap *mmap);
void builder_replay_jitdumps(struct builder *builder, uint64_t until_ns);

/** The kernel reports a whole area again when it grows or its protection changes. */
void builder_map_under_jit_code(struct builder *builder, struct space_history *process,
				struct mapping anonymous);

/** Maps the kernel if the recording needs it and does not say where it is. */
void builder_assume_kernel(struct builder *builder);
