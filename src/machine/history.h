// The private side of the machine: a history for each thread ID, process, CPU and the kernel.
// Each history is in the order of time, and a later entry at the same time replaces an earlier one.
#pragma once

#include "machine/jit_clock.h"
#include "machine/machine.h"
#include "machine/space_edit.h"
#include "perfdata/bpf.h"
#include "perfdata/sideband.h"

// The limits that docs/inputs.md states.
enum {
	THREAD_LIMIT = 1 << 22,
	MAPPING_LIMIT = 1 << 22,
};

struct moment {
	uint64_t time_ns;
};

struct moments {
	VEC(struct moment) all;
};

struct space_state {
	uint64_t time_ns;
	const struct space *space;
	uint32_t text_pokes; // the kernel's only
};

/** Of a process or of the kernel. Before its first state it is empty. */
struct space_history {
	VEC(struct space_state) states;
	struct moments execs;

	// The rest is a process's, as of the record at hand.
	struct image_process facts;
	struct pid_namespace *namespace; // NULL unless it was made during the recording
	struct image *program;		 // the first file that it mapped
	struct image *jit_map;		 // names its anonymous code; NULL until it has any
	struct image *inherited_map;	 // its parent's
	struct image *jitdump;		 // the last that it announced or inherited, or NULL
	bool shares_jitdump;		 // several processes wrote to that
	const struct space *jit_areas;	 // where it has nothing but anonymous and JIT code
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
	struct moments forks; // when they made another
};

struct cpu_state {
	uint64_t time_ns;
	uint64_t left_ns; // by an exit, or a switch out that names no other thread; else UINT64_MAX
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
	const struct space *guest_kernel, *guest_user;
	VEC(struct poked_byte) poked_bytes; // by address, then by poke
};

/** The loads of a jitdump that are still to be mapped. */
struct jit_replay {
	struct image *image;
	struct space_history *process;
	const struct jit_load *next;
	size_t left;
	int32_t pid; // only the loads of this process
	struct jit_clock clock;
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
	struct bpf_functions bpf;
	VEC(struct jit_replay) jit_replays;
	uint64_t jit_due_ns; // none of those has a load before this
	VEC(struct pid_namespace *) namespaces;
	VEC(struct image_process *) jit_writers;
	struct table namespace_numbers;	 // by inode, to an index + 1
	struct table jit_writer_numbers; // by process ID, and whether it is the inner one
	VEC(struct archive) archives;	 // for each of `archive_paths`
	struct intern_set archive_paths;
	struct notices *notices;
	size_t mapping_count;
	bool out_of_memory;
};

static inline const struct tid_history *tid_history_of(const struct machine *machine, int32_t tid)
{
	uint32_t number = table_get(&machine->tid_numbers, (uint32_t)tid, 0);
	return &machine->tids.items[number ? number - 1 : 0];
}

/** NULL if the CPU is not known to have run a thread. */
static inline struct cpu_history *cpu_history_of(const struct machine *machine, int32_t cpu)
{
	uint32_t number = table_get(&machine->cpu_numbers, (uint32_t)cpu, 0);
	return number ? &machine->cpus.items[number - 1] : NULL;
}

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
void builder_leave_at_exit(struct builder *builder, const struct sideband *record);

/** The process of a thread; NULL when out of memory. */
struct space_history *builder_process(struct builder *builder, int32_t pid, int32_t tid);

/** Follows builder_add_fork(). */
void builder_start_process(struct builder *builder, const struct sideband *fork);
void builder_end_thread(struct builder *builder, const struct sideband *exit);
void builder_add_namespaces(struct builder *builder, const struct sideband *record);

/** Puts a mapping in the present space. One without an image is left out. */
void builder_map(struct builder *builder, struct space_history *history, struct mapping mapping);

/** Whether this anonymous memory is a copy of a file's code, which is then mapped there. */
bool builder_keep_file_code(struct builder *builder, struct space_history *process, uint64_t start,
			    uint64_t end);

/** Makes a file's mapping take in a copy of its code that lies just before it. */
void builder_extend_over_copy(const struct space_history *process, struct mapping *file);

void builder_list_binaries(struct builder *builder);
void builder_add_mmap(struct builder *builder, const struct sideband *record);
void builder_add_ksymbol(struct builder *builder, const struct sideband *record);
void builder_add_text_poke(struct builder *builder, const struct sideband *record);

/** False if what is mapped is not a jitdump. */
bool builder_add_jitdump(struct builder *builder, struct space_history *process,
			 const struct sideband_mmap *mmap);
void builder_replay_jitdumps(struct builder *builder, uint64_t until_ns);

/** Maps anonymous code. Dumped code stays, since the kernel reports an area whenever it changes. */
void builder_add_jit_area(struct builder *builder, struct space_history *process, uint64_t start,
			  uint64_t end);

/** Whether the process's JIT map names any code in the range. */
bool builder_jit_map_names(struct builder *builder, struct space_history *process, uint64_t start,
			   uint64_t end);

void builder_inherit_jit_code(struct builder *builder, struct space_history *child,
			      const struct space_history *parent);

/** For exec. */
void builder_forget_code(struct space_history *process);

void builder_map_guests(struct builder *builder);
/** Maps a trace's kcore under all else. It has thunks and seccomp filters, which no record names.
 */
void builder_map_kcore(struct builder *builder);

/** Maps the kernel if the recording needs it and does not say where it is. */
void builder_assume_kernel(struct builder *builder);
