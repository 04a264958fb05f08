// Which lines, functions and branches of some binaries ran in a trace, and which did not.
#pragma once

#include "code/counts.h"
#include "image/line_spans.h"

/** Files are numbers in the coverage's `files`. */
struct covered_line {
	uint32_t file, line;
	uint64_t runs; // of its most frequent instruction in each function, added up

	// While it is counted.
	const struct function *function;
	uint64_t runs_in_function;
};

struct covered_function {
	uint32_t file, line;
	const char *symbol;
	uint64_t calls;
};

/** A conditional branch. */
struct covered_branch {
	uint32_t file, line;
	uint64_t runs, taken;
	size_t order; // among those of its line
};

/** A zeroed one is empty. It points into the session. */
struct coverage {
	struct intern_set files;
	VEC(struct covered_line) lines;
	VEC(struct covered_function) functions; // one that has several copies comes several times
	VEC(struct covered_branch) branches;
	struct table line_numbers;
};

/**
 * Adds one binary. `files` has, for each file of the spans, its number in the coverage, or 0 to
 * leave it out. False when out of memory.
 */
bool coverage_add(struct coverage *coverage, const struct image_counts *counts,
		  const struct line_spans *spans, const uint32_t *files);
void coverage_free(struct coverage *coverage);
