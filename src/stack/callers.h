// The live call sites of one stack. The running function is not among them, so a tail call, a PLT
// stub or a jump to a .cold part changes nothing here.
#pragma once

#include "base/vec.h"
#include "image/image.h"
#include "model/frame.h"

enum caller_role {
	CALLER_CALL,
	CALLER_THUNK,	   // called a retpoline, which returns to somewhere else
	CALLER_LOST,	   // code that was not traced
	CALLER_JUMP_POINT, // in a chain only: no frame, but a call to setjmp by the next function
	CALLER_UNKNOWN,	   // in a chain only: stands for all the callers above
	// Each of the rest opens a segment, which no ordinary return leaves.
	CALLER_SYSCALL,
	CALLER_INTERRUPTED,
	CALLER_SIGNALLED,
	CALLER_SIGNAL_ENDING, // its handler has returned to the trampoline
};

struct caller {
	uint64_t vaddr; // where it goes on
	const struct function *function;
	uint32_t node;	     // free for whoever replays the stack
	uint8_t role;	     // enum caller_role
	uint8_t call_length; // 0 if it was interrupted
	uint16_t marks;	     // 0, or what frame_inferred() gives
};

/** A call to setjmp by a function that is still live. */
struct jump_point {
	uint64_t vaddr; // where setjmp returns to
	const struct function *function;
	size_t depth; // how many callers that function has
};

/**
 * What lies above the callers that were seen to call. Any other value names a guess: the owner of
 * the stack plus 1 in the upper half, and that owner's count of guesses in the lower.
 */
enum {
	ORIGIN_THREAD_START,
	ORIGIN_UNKNOWABLE, // such as user code above a trace of the kernel alone
};

/** The callers of a guess, less the innermost `revealed`, which have been returned to. */
struct base {
	uint64_t origin;
	uint32_t revealed;
	bool is_restart; // the guess had nothing to go on, so only returns can name its callers
};

static inline bool base_is_guess(const struct base *base)
{
	return base->origin > ORIGIN_UNKNOWABLE;
}

struct callers {
	struct base base;
	VEC(struct caller) frames;	    // called since then, outermost first
	VEC(struct jump_point) jump_points; // by depth
};

/** `to` is zeroed or holds other callers. False when out of memory. */
bool callers_copy(struct callers *to, const struct callers *from);
void callers_free(struct callers *callers);

/** Keeps the outermost `depth`. */
void callers_cut(struct callers *callers, size_t depth);

static inline bool caller_opens_segment(const struct caller *caller)
{
	return caller->role >= CALLER_SYSCALL;
}

/** Whether it is waiting for the kernel, or for tracing to resume. */
static inline bool caller_is_suspended(const struct caller *caller)
{
	return caller->role == CALLER_SYSCALL || caller->role == CALLER_INTERRUPTED;
}

static inline bool caller_is_kernel(const struct caller *caller)
{
	return caller->function && caller->function->is_kernel;
}

struct frame caller_frame(const struct caller *caller);

struct mapping;

/** Whether an exception that passes through the call lands at `vaddr`, which `mapping` holds. */
bool caller_catches_at(const struct caller *caller, const struct mapping *mapping, uint64_t vaddr);
