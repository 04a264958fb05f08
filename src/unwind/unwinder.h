// One worker's state: the stack that it is building, and its caches of what it has learned about
// addresses. Its answers never depend on what it has seen before.
#pragma once

#include <assert.h>

#include "base/intern.h"
#include "machine/machine.h"
#include "perfdata/sample_record.h"
#include "unwind/code_rows.h"
#include "unwind/plain_row.h"
#include "unwind/traits.h"

/** The entries of a call chain between two context markers. */
struct chain {
	const uint8_t *entries;
	size_t count;
	bool big_endian;
};

/** 0 past the end. */
static inline uint64_t chain_entry(const struct chain *chain, size_t index)
{
	return index < chain->count ? load_u64(chain->entries + 8 * index, chain->big_endian) : 0;
}

/** In a value of `row_at`, beside the row's number. */
#define PRECEDES_ENTRY (1U << 31)
#define INTERRUPTS_CALLER (1U << 30)

struct unwinder {
	const struct machine *machine;
	struct unwind_study *study;
	struct notices *notices; // told when memory runs out

	struct table row_at;	  // (offset, image) to a number in `rows`
	struct table row_numbers; // by pointer
	VEC(struct plain_row) rows;
	struct table code_row_at; // (offset, image) to a number in `code_rows` plus 1; 1 for none
	struct intern_set code_rows;
	struct table traits;	     // of functions, by pointer
	struct table kernel_entries; // by address and placement: whether it is interrupt entry code
	struct table call_sites; // (callee, caller's number) to what a search of the caller found
	struct table function_numbers;
	struct recent_effects recent_effects;

	// The sample in hand.
	const struct context *context;
	const struct perf_sample *sample;
	const struct mapping *last_mapping, *last_kernel_mapping;
	uint32_t last_image; // the index of its image
	uint32_t count;
	struct frame frames[STACK_DEPTH_LIMIT];
	union cfi_row_room corrected; // last, because a row ends in a flexible array
};

/** NULL when out of memory. The destructor accepts that. */
struct unwinder *unwinder_create(const struct machine *machine, struct unwind_study *study,
				 struct notices *notices);
void unwinder_destroy(struct unwinder *unwinder);

/** How many frames it takes until it is full. */
static inline uint32_t unwinder_room(const struct unwinder *unwinder)
{
	const uint32_t full = STACK_DEPTH_LIMIT - 5;
	return full - MIN(unwinder->count, full);
}

/** Whether there is no room for the frames of one more step and the truncation marker. */
static inline bool unwinder_is_full(const struct unwinder *unwinder)
{
	return !unwinder_room(unwinder);
}

static inline void unwinder_push(struct unwinder *unwinder, uint64_t vaddr, uint32_t flags)
{
	assert(unwinder->count + 1 < STACK_DEPTH_LIMIT);
	unwinder->frames[unwinder->count++] = (struct frame){ vaddr, flags };
}

/**
 * The slow part of unwinder_locate(): adds the offset's value to `row_at`. 0 when out of memory.
 * The slow parts give numbers, since a place that came through memory would stall the quick ones.
 */
uint32_t unwinder_load_place(struct unwinder *unwinder, const struct mapping *mapping,
			     uint64_t offset);

/** Finds an address of user space. */
static ALWAYS_INLINE struct place unwinder_locate(struct unwinder *unwinder, uint64_t vaddr)
{
	const struct mapping *mapping = unwinder->last_mapping;
	if (!mapping || vaddr - mapping->start >= mapping->end - mapping->start) {
		mapping = space_find(unwinder->context->user, vaddr);
		if (!mapping)
			return (struct place){ 0 };
		unwinder->last_mapping = mapping;
		unwinder->last_image = image_index(mapping->image);
	}
	uint64_t offset = mapping_offset(mapping, vaddr);
	uint32_t cached = table_get(&unwinder->row_at, offset, unwinder->last_image);
	if (unlikely(!cached) && !(cached = unwinder_load_place(unwinder, mapping, offset)))
		return (struct place){ .mapping = mapping, .offset = offset };
	uint32_t number = cached % INTERRUPTS_CALLER;
	return (struct place){ mapping,
			       offset,
			       unwinder->rows.items[number - 1].row,
			       cached & PRECEDES_ENTRY,
			       cached & INTERRUPTS_CALLER,
			       number };
}

/** The return address without its signature; as it was if it has none, or leads nowhere. */
uint64_t unwinder_strip_signature(const struct unwinder *unwinder, uint64_t return_address);

/** Finds the last byte of the call before a return address, from which it strips any signature. */
static ALWAYS_INLINE struct place
unwinder_locate_call(struct unwinder *unwinder, const struct abi *abi, uint64_t *return_address)
{
	const struct mapping *last = unwinder->last_mapping;
	if (unlikely(abi && abi->signs_addresses) &&
	    !(last && *return_address - 1 - last->start < last->end - last->start))
		*return_address = unwinder_strip_signature(unwinder, *return_address);
	return unwinder_locate(unwinder, *return_address - 1);
}

/**
 * The row that the instructions around a place imply; NULL if they are not at hand or cannot be
 * followed. `is_call` says that the place is the end of a call, and not where the program stopped.
 */
const struct cfi_row *unwinder_code_row(struct unwinder *unwinder, const struct abi *abi,
					const struct place *place, bool is_call);

/** False if the sample does not hold that register. */
bool sample_register(const struct perf_sample *sample, const struct abi *abi, unsigned slot,
		     uint64_t *value);

/** The enum function_trait of a function, which may be NULL. */
unsigned unwinder_traits(struct unwinder *unwinder, const struct function *function);

static inline unsigned unwinder_traits_at(struct unwinder *unwinder, const struct place *place)
{
	return unwinder_traits(unwinder, place_function(place));
}

/** Whether code at this place has no caller. */
bool unwinder_is_outermost(struct unwinder *unwinder, const struct place *place);

/** For code without CFI: whether its return address is still where the call put it. */
bool unwinder_has_no_frame(struct unwinder *unwinder, const struct place *place);

/**
 * Without a stack check to make first, HotSpot starts a method with `sub $N,%rsp`,
 * `mov %rbp,N-8(%rsp)`, `mov %rsp,%rbp` and `add $N-8,%rbp`. These are the distances from the
 * method's entry to the last three.
 */
enum hotspot_prologue {
	HOTSPOT_ELSEWHERE,
	HOTSPOT_SAVES_FP = 7,
	HOTSPOT_COPIES_SP = 12,
	HOTSPOT_RAISES_FP = 15,
};

/** Where in that prologue a place would be, if its method has it. */
enum hotspot_prologue unwinder_hotspot_prologue(struct unwinder *unwinder, const struct abi *abi,
						const struct place *place);
