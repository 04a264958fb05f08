#include "code/switches.h"

#include "code/x86.h"

/** What a routine does before the branch in question, and after it. */
struct reading {
	struct instruction branch;
	enum sp_source straight; // the last source since the previous branch
	bool pushes;		 // since then
	bool has_loaded;	 // from outside its own frame, anywhere before
	bool has_moved;		 // from anywhere but the frame pointer
	bool has_called_away;	 // and then made a call
	bool has_come_back;	 // and then moved it again
	bool moves_later, shifts;
};

static bool decode(const struct routine *routine, size_t at, struct instruction *instruction)
{
	const uint8_t *code = routine->code + at;
	if (at >= routine->size)
		return false;
	return routine->isa == ISA_A64 ? a64_decode(code, routine->size - at, instruction)
				       : x86_decode(routine->x86, routine->isa, code,
						    routine->size - at, instruction);
}

bool routine_may_switch(const struct routine *routine)
{
	if (routine->isa != ISA_A64)
		return routine->isa != ISA_X86_64 || x86_may_load_sp(routine->code, routine->size);
	struct instruction next;
	for (size_t at = 0; decode(routine, at, &next); at += next.length)
		if (next.sp_source > SP_PRESERVED)
			return true;
	return false;
}

bool routine_makes_calls(const struct routine *routine)
{
	struct instruction next;
	for (size_t at = 0; decode(routine, at, &next); at += next.length)
		if (next.kind == BRANCH_CALL)
			return true;
	return false;
}

static void read_before(struct reading *seen, const struct instruction *next)
{
	if (next->sp_source) {
		seen->straight = next->sp_source;
		seen->has_loaded |= next->sp_source >= SP_FOREIGN;
		seen->has_come_back |= seen->has_called_away;
		seen->has_moved |= next->sp_source != SP_FRAME;
	}
	seen->pushes |= next->pushes;
	seen->has_called_away |= seen->has_moved && next->kind == BRANCH_CALL;
	if (next->kind != BRANCH_FALL_THROUGH) {
		seen->straight = SP_UNCHANGED;
		seen->pushes = false;
	}
}

static struct reading read_routine(const struct routine *routine, size_t offset)
{
	struct reading seen = { 0 };
	struct instruction next, before = { 0 };
	for (size_t at = 0; decode(routine, at, &next); at += next.length, before = next) {
		// arm64 loads it in two steps.
		if (next.sp_source == SP_FOREIGN && before.fetches == next.sp_register + 1)
			next.sp_source = SP_MEMORY;
		seen.shifts |= next.sp_source == SP_SHIFTED;
		if (at < offset)
			read_before(&seen, &next);
		else if (at == offset)
			seen.branch = next;
		else
			seen.moves_later |= next.sp_source != SP_UNCHANGED;
	}
	return seen;
}

static uint16_t call_flags(const struct reading *seen)
{
	// greenlet has one stack: a call copies it out, the pointers shift, a call copies another
	// in.
	if (seen->shifts)
		return BRANCH_LOADS_SP | (seen->straight == SP_SHIFTED ? BRANCH_RESTORES_SP : 0);
	// One that comes back, such as Go's systemstack, is a call like any other.
	return seen->straight == SP_MEMORY && !seen->moves_later ? BRANCH_LOADS_SP : 0;
}

uint16_t routine_switch_flags(const struct routine *routine, size_t offset)
{
	struct reading seen = read_routine(routine, offset);
	const struct instruction *branch = &seen.branch;
	if (branch->kind == BRANCH_CALL)
		return call_flags(&seen);
	if (branch->kind != BRANCH_JUMP && branch->kind != BRANCH_RETURN)
		return 0;
	bool is_straight = seen.straight >= SP_FOREIGN;
	if (!(branch->flags & BRANCH_INDIRECT)) {
		bool leaves = offset + branch->displacement >= routine->size;
		return leaves && seen.straight == SP_MEMORY && !seen.has_come_back ? BRANCH_LOADS_SP
										   : 0;
	}
	// setcontext and its like load it some blocks before they leave.
	if (!is_straight && !(seen.has_loaded && (branch->kind == BRANCH_JUMP || seen.pushes)))
		return 0;
	return seen.has_come_back ? BRANCH_RESTORES_SP : BRANCH_LOADS_SP;
}
