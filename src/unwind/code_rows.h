// Works out the CFI row of code that has none, by following its instructions: from the start of
// the function to the place, or from the place to a return.
#pragma once

#include "unwind/place.h"

#define RECENT_EFFECT_BITS 12

/** By the bytes of an instruction, since the same few recur and ways through a function meet. */
struct recent_effects {
	struct recent_effect {
		uint64_t bytes; // the first is the lowest, and those after the instruction mean
				// nothing
		const struct abi *abi;
		struct frame_effect effect;
	} slots[1 << RECENT_EFFECT_BITS];
};

/** What is asked, about one place. */
struct row_question {
	const struct abi *abi;
	const struct place *place;
	unsigned traits; // enum function_trait, of the place's function
	bool is_call; // the place is the last byte of a call, and not the start of an instruction
	struct recent_effects *recent;
};

enum row_answer {
	ROW_FOUND,
	ROW_UNKNOWN, // the code is not at hand, or does what cannot be followed
	ROW_NO_MEMORY,
};

enum row_answer row_from_code(const struct row_question *question, union cfi_row_room *row);
