// One function's lines and instructions, with their weights and with how often they ran. This is
// the data alone: print.h writes it.
#pragma once

#include "base/arena.h"
#include "profile/profile.h"
#include "session/session.h"

/** Inlined code belongs to the line that called it. */
struct annotated_line {
	const char *file; // "" and line 0 for code without one
	uint32_t line;
	uint32_t instruction; // the index of its first
	uint64_t self;
	uint64_t total; // with all that it calls; a stack counts once, however it recurses
	uint64_t runs;	// of its most frequent instruction, added up over the function's copies
};

struct annotated_instruction {
	const struct function
		*function; // that holds it: maybe a .cold part, or where it is inlined
	uint64_t offset;
	uint64_t address; // as the binary was linked; in the kernel, as it ran
	uint32_t line;	  // an index
	uint8_t length;
	uint8_t kind; // as that of a disassembly
	bool is_indirect;
	uint64_t self;
	uint64_t callees; // the weight of what it calls, with recursion once
	uint64_t runs, taken;
	const char *text;	       // NULL if it was not asked for, or is not to be had
	const struct function *callee; // where a direct branch leads, if that is another function
};

/** Where the kinds of instructions are unknown, any that has branched may be. */
static inline bool annotated_is_conditional(const struct annotated_instruction *item)
{
	return item->kind == BRANCH_CONDITIONAL ||
	       (item->kind == BRANCH_FALL_THROUGH && item->taken && item->taken < item->runs);
}

/** Where a branch went. */
struct annotated_edge {
	uint32_t from;	     // an index
	struct image *image; // NULL if unknown
	uint64_t offset;
	uint64_t times;
};

struct annotated_loop {
	uint32_t head; // the index of the instruction at which each round starts
	uint32_t test; // of the branch that decides on another round
	uint64_t entries, iterations;
};

/** A zeroed one may be freed. It points into its session. */
struct annotation {
	const char *name;
	unsigned naming; // enum naming
	struct profile_event event;
	uint64_t whole; // the weight of all stacks
	uint64_t self, total;
	uint64_t inferred; // of the total, where the function's own frame is a guess
	uint64_t
		incomplete; // of the whole, in stacks with unknown callers and without the function
	uint64_t inlined;   // of the whole, in inlined copies that are left out
	bool has_stacks;

	enum count_source {
		COUNTS_UNKNOWN,
		COUNTS_EXACT,	  // from a trace
		COUNTS_ESTIMATED, // what branch stacks saw, so that only their ratios mean much
	} counts;

	VEC(struct annotated_line) lines; // by file and line, the function's own file first
	VEC(struct annotated_instruction) instructions; // by image and offset
	VEC(struct annotated_edge) edges;		// by `from`, the most frequent first
	VEC(struct annotated_loop) loops;		// by `test`
	struct arena arena;
};

struct annotation_question {
	const char *function; // as name_search.h takes it; it has to mean one name
	bool wants_text;      // of the instructions, which those without lines have anyway
};

/** Runs the session. annotation_free() is due in any case. */
struct unspool_error *annotation_make(struct session *session,
				      const struct annotation_question *question,
				      struct annotation *annotation);
void annotation_free(struct annotation *annotation);
