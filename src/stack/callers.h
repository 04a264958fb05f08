// The live call sites of one stack. The running function is not among them, so a tail call, a PLT
// stub or a jump to a .cold part changes nothing here.
#pragma once

#include "base/table.h"
#include "base/vec.h"
#include "image/image.h"
#include "model/sample.h"

enum caller_role {
	CALLER_CALL,
	CALLER_THUNK, // called a retpoline, which returns to somewhere else
	CALLER_LOST,  // code that was not traced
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
	bool is_inferred;
};

/** A call to setjmp by a function that is still live. */
struct jump_point {
	uint64_t vaddr; // where setjmp returns to
	const struct function *function;
	size_t depth; // how many callers that function has
};

/** Any other origin names one restart, above which returns reveal callers. */
enum {
	ORIGIN_THREAD_START,
	ORIGIN_UNKNOWABLE, // such as user code above a trace of the kernel alone
};

struct callers {
	VEC(struct caller) frames;	    // outermost first
	VEC(struct jump_point) jump_points; // by depth
	uint64_t origin;
	uint32_t revealed; // how many of the origin's unknown callers have been returned to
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

/** The callers that returns have proved to lie above each restart. */
struct reveals {
	VEC(struct caller) callers;
	struct table
		by_place; // an origin and a level, innermost 0, to an index in `callers` plus 1
};

/** False when out of memory. */
bool reveals_add(struct reveals *reveals, uint64_t origin, uint32_t level, struct caller caller);

/** NULL beyond the outermost. */
const struct caller *reveals_get(const struct reveals *reveals, uint64_t origin, uint32_t level);

/** The first level, from `level` outwards, that has no caller. */
uint32_t reveals_end(const struct reveals *reveals, uint64_t origin, uint32_t level);
void reveals_free(struct reveals *reveals);
