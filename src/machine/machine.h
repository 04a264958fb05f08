// The recorded machine: its threads, their address spaces and what ran where, all by time.
// Immutable once built, so any thread may ask.
#pragma once

#include "image/image_set.h"
#include "machine/space.h"
#include "perfdata/recording.h"

/** One life of a thread: an ID that is used again gives another. */
struct thread {
	int32_t pid, tid;
	uint32_t index;		     // below machine_thread_count()
	const struct thread *parent; // that created it during the recording, or NULL
	uint64_t fork_time_ns;	     // if it has a parent
};

/** A thread as it was at some time. All that it points to lasts as long as the machine. */
struct context {
	const struct thread *thread; // never NULL: an unknown one has IDs of -1
	const char *comm;	     // never NULL; ":1234" if it has no name
	const struct space *user, *kernel;
	uint32_t text_pokes; // how many had changed the kernel's code by then
	/** It holds from the first time up to the second. Forking a thread ends it too. */
	uint64_t valid_from_ns, valid_until_ns;
};

struct machine;

struct unspool_error *machine_create(const struct recording *recording, struct image_set *images,
				     struct notices *notices, struct machine **machine);
void machine_destroy(struct machine *machine);

const struct arch *machine_arch(const struct machine *machine);
bool machine_is_kernel(const struct machine *machine, uint64_t vaddr);

/** Threads that have a parent come in the order of their forks. */
size_t machine_thread_count(const struct machine *machine);
const struct thread *machine_thread(const struct machine *machine, size_t index);

/**
 * Any thread that a record names is known, samples and AUX buffers included. UINT64_MAX as the
 * time gives the thread's last state, which is what a timeless recording needs.
 */
struct context machine_context(const struct machine *machine, int32_t tid, uint64_t time_ns);

/** For a sample that a thread took while it ran a virtual machine: none of its own code is there.
 */
struct context machine_guest_context(const struct machine *machine, const struct context *host,
				     bool in_kernel);

/** The CPUs that are known to have run a thread. */
size_t machine_cpu_count(const struct machine *machine);
int32_t machine_cpu(const struct machine *machine, size_t index);

/**
 * The thread that a CPU last switched to, or started to trace: 0 is the idle task and -1 unknown.
 * A switch out that names the next thread counts from its own time. One that does not changes
 * nothing, so trace that is stamped a little late stays with its thread.
 */
int32_t machine_running(const struct machine *machine, int32_t cpu, uint64_t time_ns);

/**
 * Where switch records do not name the next thread: the one that the CPU switches to next, if the
 * last has switched out by then. Else -1. Tracing starts before the switch in is recorded.
 */
int32_t machine_arriving(const struct machine *machine, int32_t cpu, uint64_t time_ns);

/** A thread's time on a CPU, from one switch to the next. */
struct turn {
	int32_t tid;
	uint64_t from_ns, until_ns; // `until_ns` is UINT64_MAX if its end was not recorded
};

/** The last turn that started by this time. False if there is none. */
bool machine_turn(const struct machine *machine, int32_t cpu, uint64_t time_ns, struct turn *turn);

/** When a thread next leaves the CPU, after this time; UINT64_MAX if that was not recorded. */
uint64_t machine_next_leave(const struct machine *machine, int32_t cpu, uint64_t after_ns);

/** When the thread next made a thread or a process, after this time; UINT64_MAX if never. */
uint64_t machine_next_fork(const struct machine *machine, int32_t tid, uint64_t after_ns);

/** The same for an exec by its process, if that replaced any code that the recording maps. */
uint64_t machine_next_exec(const struct machine *machine, int32_t tid, uint64_t after_ns);

/** Whether the CPU switched to the thread between the two times. */
bool machine_switched_to(const struct machine *machine, int32_t cpu, int32_t tid, uint64_t after_ns,
			 uint64_t before_ns);

/**
 * For code that `context` does not map, because the trace's clock lags the sideband's: moves it on
 * to the thread's first later state that maps `vaddr`. So too where it maps only the anonymous
 * memory that JIT code is about to be loaded into. False, with no change, if there is none.
 */
bool machine_look_ahead(const struct machine *machine, struct context *context, uint64_t vaddr);

/** Applies the first `text_pokes` text pokes to a copy of the kernel's code at `vaddr`. */
void machine_patch_text(const struct machine *machine, uint32_t text_pokes, uint64_t vaddr,
			uint8_t *code, size_t size);

static inline const struct mapping *context_find(const struct context *context, uint64_t vaddr)
{
	const struct mapping *mapping = space_find(context->user, vaddr);
	return mapping ? mapping : space_find(context->kernel, vaddr);
}
