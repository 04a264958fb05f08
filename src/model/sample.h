// Samples: what every output consumes, whether recorded by the kernel or made from a trace.
#pragma once

#include "model/branch.h"
#include "model/frame.h"
#include "model/note.h"
#include "model/wait.h"

struct context;
struct perf_event;
struct perf_sample;

/** One entry of a branch stack. */
struct last_branch {
	uint64_t from, to;
	uint16_t cycles;
	uint8_t type; // PERF_BR_*
	bool mispredicted, predicted, in_tx, tx_abort;
	bool is_interrupt; // known from a trace only
};

enum sample_kind {
	SAMPLE_RECORDED,     // by the kernel
	SAMPLE_INSTRUCTIONS, // --itrace=i
	SAMPLE_BRANCH,	     // --itrace=b, c and r
	SAMPLE_TRANSACTION,  // --itrace=x
	SAMPLE_NOTE,	     // --itrace=e, p and w
};

/** A sample and all that it points to, `context->thread` and `event` aside, last for one call. */
struct sample {
	enum sample_kind kind;
	const struct context *context;	    // thread, command and address space
	const struct perf_event *event;	    // the recorded event, or the trace's
	const struct perf_sample *recorded; // SAMPLE_RECORDED only
	const struct branch *branch;	    // SAMPLE_BRANCH and SAMPLE_TRANSACTION only
	const struct trace_note *note;	    // SAMPLE_NOTE only
	uint64_t time_ns, period;
	uint64_t ip, addr; // for a branch, its source and its target
	int32_t cpu;	   // -1 if unknown
	bool kernel;	   // the mode of `ip`

	struct wait_label wait; // under --weight wall or off-cpu: how the thread spent the period
	bool has_stack;		// false if none was recorded or asked for
	const struct frame *frames; // innermost first, starting with `ip`
	uint32_t frame_count;
	const struct last_branch *branches; // newest first
	uint32_t branch_count;

	// Traces only.
	uint32_t call_depth;		       // callers known at `ip`, before the branch acts
	uint64_t ipc_instructions, ipc_cycles; // since the last sample that had cycles; else 0
	uint8_t code_bits;		       // 16, 32 or 64: the mode of the code at `ip`
};

/** The sample's frames and their number. Without a stack it is one frame, which is put in `own`. */
static inline uint32_t sample_stack(const struct sample *sample, struct frame *own,
				    const struct frame **frames)
{
	*own = (struct frame){ sample->ip, sample->kernel ? FRAME_KERNEL : 0 };
	bool has_frames = sample->has_stack && sample->frame_count;
	*frames = has_frames ? sample->frames : own;
	return has_frames ? sample->frame_count : 1;
}

/** What the samples that are made from a trace count. Notes have no name. */
static inline const char *synthesised_event_name(enum sample_kind kind)
{
	static const char *const names[] = { [SAMPLE_INSTRUCTIONS] = "instructions",
					     [SAMPLE_BRANCH] = "branches",
					     [SAMPLE_TRANSACTION] = "transactions" };
	return names[kind];
}

enum call_event_kind {
	CALL_ENTER,
	CALL_LEAVE,
	CALL_GAP,    // trace is missing here; every open call has been left
	CALL_STOP,   // the thread leaves the traced code or its CPU, until its next event
	CALL_RESUME, // it is back, which may change no call
};

/**
 * A function starts or stops being on a thread's stack, in a trace. They nest per thread. A call
 * has one mark throughout: where that changes it is left and entered again, both unobserved.
 */
struct call_event {
	const struct function *function; // NULL for a marker, and if nothing is entered or left
	uint64_t instructions;		 // that the thread has run so far
	uint32_t depth;			 // 0 is outermost
	uint16_t flags;			 // enum frame_flag, without the cause of a doubt
	uint8_t kind;			 // enum call_event_kind
	bool observed; // the call or return itself was seen; else the trace starts or ends inside
};

_Static_assert(FRAME_FLAG_BITS <= 16, "a call holds all flags");

/** Successive events of one thread, during which the trace's clock stood still. */
struct call_batch {
	const struct context *context;
	uint64_t time_ns; // never decreases within a thread; 0 in a timeless trace
	int32_t cpu;
	uint32_t count;
	const struct call_event *events;
};
