// A set of functions that is not known before a run, such as those that a name may mean.
#pragma once

#include <stdatomic.h>

#include "base/table.h"

#define RECENT_CHOICE_BITS 13

struct function;

/** Embed it in what `decide` needs, set that and zero the rest. Any thread may ask. */
struct function_choice {
	bool (*decide)(const struct function_choice *choice, const struct function *function);
	_Atomic uintptr_t recent[1 << RECENT_CHOICE_BITS]; // functions, plus 1 if they are chosen
};

/** Without a choice, all are. So is code in no known function. */
static inline bool function_is_chosen(struct function_choice *choice,
				      const struct function *function)
{
	if (!choice || !function)
		return true;
	_Atomic uintptr_t *slot =
		&choice->recent[hash_to_slot((uintptr_t)function, RECENT_CHOICE_BITS)];
	uintptr_t known = atomic_load_explicit(slot, memory_order_relaxed);
	if (unlikely(known - (uintptr_t)function > 1)) {
		known = (uintptr_t)function + choice->decide(choice, function);
		atomic_store_explicit(slot, known, memory_order_relaxed);
	}
	return known & 1;
}
