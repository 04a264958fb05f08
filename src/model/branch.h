// Branch events: what every trace decoder produces, and all that the stack engine consumes.
#pragma once

#include "base/util.h"

struct function;

enum branch_kind {
	BRANCH_FALL_THROUGH, // not a branch: execution ran on into another function
	BRANCH_CONDITIONAL,  // taken; those not taken leave no event
	BRANCH_JUMP,
	BRANCH_CALL,
	BRANCH_RETURN,
	BRANCH_SYSCALL,
	BRANCH_SYSRET,
	BRANCH_SOFTWARE_INTERRUPT,
	BRANCH_INTERRUPT, // `from` has not run yet; exceptions too
	BRANCH_INTERRUPT_RETURN,
	BRANCH_TX_BEGIN,  // not a branch
	BRANCH_TX_COMMIT, // not a branch
	BRANCH_TX_ABORT,
	BRANCH_TRACE_BEGIN, // `from` is 0
	BRANCH_GAP,	    // not a branch: an unknown stretch of execution is missing from here on
};

enum branch_flag {
	BRANCH_INDIRECT = 1 << 0,
	BRANCH_ENDS_TRACE = 1 << 1, // it leaves what is traced, and `to` is 0 unless it is known
	BRANCH_IN_TX = 1 << 2,
	BRANCH_MISPREDICTED = 1 << 3,
	BRANCH_LOADS_SP = 1 << 4,     // the code before it took the stack pointer from elsewhere
	BRANCH_TO_THUNK = 1 << 5,     // the code at `to` overwrites its return address: a retpoline
	BRANCH_TO_ENTRY = 1 << 6,     // `to` is the first instruction of `function`
	BRANCH_TO_SETJMP = 1 << 7,    // the code at `to` saves its caller's context
	BRANCH_TO_SIGRETURN = 1 << 8, // the code at `to` is a signal trampoline
	BRANCH_TO_START = 1 << 9,     // `to` is a program's entry point
	BRANCH_TO_KERNEL = 1 << 10,
	BRANCH_TO_SWITCH = 1 << 11, // `to` is the kernel's __switch_to
	BRANCH_IMPLIED = 1 << 12,   // the trace does not hold it, but it must have happened
	BRANCH_AFTER_GAP = 1 << 13, // its thread has run unseen, on a CPU whose trace was lost
	BRANCH_DECOY = 1 << 14,	    // a call that only fills the processor's predictor of returns
	/**
	 * Its function has moved the stack pointer away for a call, and has now loaded it again:
	 * most likely its own. With BRANCH_LOADS_SP, on a call: it is that of a stack that waits.
	 */
	BRANCH_RESTORES_SP = 1 << 15,

	/** With any of these, even a call, or a return to its caller, needs a rule of the engine.
	 */
	BRANCH_NEEDS_RULE = BRANCH_ENDS_TRACE | BRANCH_LOADS_SP | BRANCH_TO_SETJMP |
			    BRANCH_AFTER_GAP | BRANCH_DECOY,
};

struct branch {
	uint64_t from, to;
	const struct function *function; // that holds `to`, or its parent; NULL if `to` is 0
	uint32_t instructions;		 // run since the previous event, this branch included
	uint8_t kind;			 // enum branch_kind
	uint8_t length;			 // of the instruction at `from`; 0 if it has not run
	uint16_t flags;			 // enum branch_flag
};

/** False for the events that only serve the stack engine. */
static inline bool branch_is_real(const struct branch *branch)
{
	const unsigned unreal = 1 << BRANCH_FALL_THROUGH | 1 << BRANCH_TX_BEGIN |
				1 << BRANCH_TX_COMMIT | 1 << BRANCH_GAP;
	if (unlikely(branch->flags & (BRANCH_IMPLIED | BRANCH_ENDS_TRACE)))
		return !(branch->flags & BRANCH_IMPLIED);
	return !(unreal >> branch->kind & 1);
}
