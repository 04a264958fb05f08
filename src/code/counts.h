// Exactly how often each instruction of a trace ran, and where each branch went.
#pragma once

#include "code/counter.h"

struct instruction_count {
	uint64_t offset; // in the image
	uint64_t runs;
	uint64_t taken; // of the runs of a jump, a call or a conditional branch; else 0
	uint8_t length;
	uint8_t kind; // enum branch_kind; BRANCH_FALL_THROUGH if it is no branch
	uint8_t isa;  // enum isa
	bool is_indirect;
};

/** One target of a jump, a call or a conditional branch. Returns and system calls have none. */
struct branch_count {
	uint64_t from;		// an offset in the image that lists it
	struct image *to_image; // NULL if the trace does not say, as where it stops
	uint64_t to;		// an offset in that
	uint64_t times;
	uint8_t kind; // enum branch_kind
};

struct image_counts {
	struct image *image;
	VEC(struct instruction_count) instructions; // those that ran, by offset
	VEC(struct branch_count) branches;	    // by `from`, and then by target
};

/** A zeroed one is empty. The order of images is that of image_index(). */
struct code_counts {
	VEC(struct image_counts) images;
};

/** From a counter into which all others have been merged. False when out of memory. */
bool code_counts_make(struct code_counts *counts, const struct counter *counter,
		      const struct machine *machine);
void code_counts_free(struct code_counts *counts);

/** NULL if none of the image's code ran. */
const struct image_counts *code_counts_of(const struct code_counts *counts,
					  const struct image *image);

/** The index of the first instruction, or of the first branch, at or after `offset`. */
size_t image_counts_instruction_from(const struct image_counts *counts, uint64_t offset);
size_t image_counts_branch_from(const struct image_counts *counts, uint64_t offset);
