// A decoder's whole view of the world: it asks here for code, and reports here what ran.
#pragma once

#include "code/block.h"
#include "code/code_cache.h"
#include "code/counter.h"
#include "code/flow.h"
#include "code/landmarks.h"
#include "model/function_choice.h"

/** What the command needs. Work that it did not ask for is left out. */
struct trace_detail {
	/**
	 * Every taken branch. Otherwise jumps and conditional branches that stay within one
	 * function are left out, unless they have BRANCH_LOADS_SP.
	 */
	bool all_branches;
	bool branches_with_source;	     // the same, but only in images that have source frames
	struct function_choice *branches_in; // or only in these; may be NULL
	bool times;			     // time marks
	bool notes;			     // other notes than faults
};

/** Whether the jumps that stay within this function are events. It may be NULL. */
static inline bool detail_wants_inner_jumps(const struct trace_detail *detail,
					    const struct function *function)
{
	return detail->all_branches ||
	       (detail->branches_in && function_is_chosen(detail->branches_in, function)) ||
	       (detail->branches_with_source && (!function || image_has_source(function->image)));
}

/** What comes after the last byte of a stream. */
enum trace_ending {
	TRACE_ENDS_QUIETLY,
	TRACE_ENDS_IN_LOSS,  // the kernel dropped it
	TRACE_ENDS_SNAPSHOT, // it was never meant to be kept
};

/** In a trace without times: the program that the thread is running, if an exec will replace it. */
struct traced_program {
	uint64_t last_ns; // on the records' clock, just before that exec; 0 for the last program
	struct landmark_watch watch;
};

struct tracer {
	struct trace_detail detail;
	const struct machine *machine;
	struct code_cache *code;
	struct flow *flow;
	struct counter *counter; // if set, a decoder that is able to counts what runs in it
	int32_t cpu, tid;	 // of the queue; -1 where it is not bound to one
	bool timeless;
	struct traced_program program;
	enum isa isa;
	struct context context;
	uint64_t time_ns; // as last given to any function here
};

/** Starts a chunk, with a slice that inherits its context until the decoder knows better. */
void tracer_start(struct tracer *tracer, struct flow *flow, enum isa isa, uint64_t time_ns);

/**
 * Brings the context up to date, starting a slice if it has changed. Call it wherever the thread or
 * its maps may have changed: before BRANCH_TRACE_BEGIN, on the way back to user code, and at every
 * point in user code where a chunk could start. `tid` is the trace's own word on the thread, or -1
 * to take the queue's thread or the one that the CPU was running.
 */
void tracer_locate(struct tracer *tracer, int32_t tid, uint64_t time_ns);

/** Call it before tracer_locate() where user code resumes at `vaddr`: that may show an exec. */
void tracer_follow_exec(struct tracer *tracer, uint64_t vaddr);

/**
 * As tracer_locate(), for where the kernel may just have switched threads. It starts the trace
 * before it records the switch in, so after a switch out the trace is the next thread's.
 */
void tracer_locate_in_scheduler(struct tracer *tracer);

/**
 * As tracer_locate(), for places in the kernel: there the sideband's times cannot tell which thread
 * runs, so it stays the same.
 */
void tracer_inherit(struct tracer *tracer, uint64_t time_ns);

/** Changes the instruction set, starting a slice if its width differs. */
void tracer_set_isa(struct tracer *tracer, enum isa isa);

struct block *tracer_find_block(struct tracer *tracer, uint64_t vaddr);

/** The block that starts at `vaddr`; NULL if its code cannot be read. It may start a slice. */
static inline struct block *tracer_block(struct tracer *tracer, uint64_t vaddr)
{
	struct block *block = code_cache_recent(tracer->code, vaddr);
	return likely(block) ? block : tracer_find_block(tracer, vaddr);
}

struct block *tracer_link(struct tracer *tracer, struct block *block, bool taken);

/** The direct target of a block, or the block after it. As tracer_block(). */
static inline struct block *tracer_follow(struct tracer *tracer, struct block *block, bool taken)
{
	struct block *next = block_next(block, taken);
	return likely(next) ? next : tracer_link(tracer, block, taken);
}

static inline void tracer_emit(struct tracer *tracer, struct branch branch)
{
	struct flow *flow = tracer->flow;
	if (flow_reserve(flow, 1))
		flow->branches.items[flow->branches.count++] = branch;
}

/** Emits a branch after filling in `function` and the BRANCH_TO_* flags from its `to`. */
void tracer_emit_to(struct tracer *tracer, struct branch branch);

/** The time moves on, `instructions` after the last event. */
void tracer_mark(struct tracer *tracer, uint32_t instructions, uint64_t time_ns, uint64_t cycles);

/** Its `branch` is filled in. */
void tracer_note(struct tracer *tracer, struct trace_note note);

/** Emits the fault's note and a BRANCH_GAP at `ip`, `instructions` after the last event. */
void tracer_fault(struct tracer *tracer, enum trace_fault fault, uint64_t ip, uint32_t instructions,
		  uint64_t file_offset);
