// The state of one worker's unwinding, and the steps that every kind of stack shares.
#pragma once

#include "base/cursor.h"
#include "base/table.h"
#include "image/dwarf/cfi.h"
#include "unwind/unwind.h"

/** An address, located. All is 0 if nothing is mapped there. */
struct place {
	const struct mapping *mapping;
	uint64_t offset;
	const struct cfi_row *row; // NULL if no CFI covers it
};

static inline uint64_t place_vaddr(const struct place *place)
{
	return place->mapping->start + (place->offset - place->mapping->offset);
}

/** True of a thread's first function, if its CFI says so or if it has none. */
static inline bool place_has_no_caller(const struct place *place)
{
	return place->row && place->row->return_address.kind == CFI_UNDEFINED;
}

/** The entries of a call chain between two context markers. */
struct chain {
	const uint8_t *entries;
	size_t count;
	bool big_endian;
};

static inline uint64_t chain_entry(const struct chain *chain, size_t index)
{
	return index < chain->count ? load_u64(chain->entries + 8 * index, chain->big_endian) : 0;
}

struct unwinder {
	const struct machine *machine;
	struct unwind_history *history;

	struct table row_at;	  // (offset, image) to a row's number
	struct table row_numbers; // by pointer
	VEC(const struct cfi_row *) rows;
	struct table traits;	 // of functions, by pointer
	struct table call_sites; // (callee, caller's number) to what a search of the caller found
	struct table function_numbers;

	// The sample in hand.
	const struct context *context;
	const struct perf_sample *sample;
	const struct mapping *last_mapping;
	uint32_t last_image; // the index of its image
	uint32_t count;
	struct frame frames[STACK_DEPTH_LIMIT];
	// Last, because a row ends in a flexible array.
	union {
		struct cfi_row row;
		char with_a_rule[sizeof(struct cfi_row) + sizeof(struct cfi_rule)];
	} corrected;
};

/** Whether there is no room for three more frames and the truncation marker. */
static inline bool unwinder_is_full(const struct unwinder *unwinder)
{
	return unwinder->count + 4 > STACK_DEPTH_LIMIT;
}

static inline void unwinder_push(struct unwinder *unwinder, uint64_t vaddr, uint32_t flags)
{
	unwinder->frames[unwinder->count++] = (struct frame){ vaddr, flags };
}

const struct cfi_row *unwinder_load_row(struct unwinder *unwinder, const struct mapping *mapping,
					uint64_t offset);

/** Finds an address of user space. */
static inline struct place unwinder_locate(struct unwinder *unwinder, uint64_t vaddr)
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
	uint32_t number = table_get(&unwinder->row_at, offset, unwinder->last_image);
	return (struct place){ mapping, offset,
			       likely(number) ? unwinder->rows.items[number - 1]
					      : unwinder_load_row(unwinder, mapping, offset) };
}

/** Finds the call before a return address, from which it strips any signature. */
struct place unwinder_locate_signed(struct unwinder *unwinder, uint64_t *return_address);

static inline struct place unwinder_locate_call(struct unwinder *unwinder, const struct abi *abi,
						uint64_t *return_address)
{
	struct place place = unwinder_locate(unwinder, *return_address - 1);
	if (unlikely(!place.mapping) && abi && abi->signs_addresses)
		return unwinder_locate_signed(unwinder, return_address);
	return place;
}

/** False if the sample does not hold that register. */
bool sample_register(const struct perf_sample *sample, const struct abi *abi, unsigned slot,
		     uint64_t *value);

/** The function at a place, taking a .cold part for its parent. NULL if nothing is mapped. */
const struct function *place_function(const struct place *place);

bool place_has_binary(const struct place *place);

/** Whether it is in a binary that is missing or wrong. JIT code has none to lack. */
bool place_lacks_binary(const struct place *place);

/** The `size` bytes of code at a distance from the place, or NULL. */
const uint8_t *place_code(const struct place *place, int64_t distance, size_t size);

/** The 4-byte instructions near a place, within its function. Number 0 is at the place. */
struct code_window {
	const uint8_t *at;
	int first, end;
};

struct code_window place_window(const struct place *place);

static inline bool window_word(const struct code_window *code, int index, bool big_endian,
			       uint32_t *word)
{
	if (index < code->first || index >= code->end)
		return false;
	*word = load_u32(code->at + 4 * index, big_endian);
	return true;
}

enum function_trait {
	TRAIT_STARTS_THREAD = 1 << 0,
	TRAIT_STARTS_PROGRAM = 1 << 1, // its callers are always the C library's start-up code
	TRAIT_MAIN = 1 << 2,
	TRAIT_STUB = 1 << 3,	      // in a PLT
	TRAIT_ENTERS_KERNEL = 1 << 4, // from an interrupt or an exception
};

/** The enum function_trait of a function, which may be NULL. */
unsigned unwinder_traits(struct unwinder *unwinder, const struct function *function);

/** Whether code at this place has no caller. */
bool unwinder_is_outermost(struct unwinder *unwinder, const struct place *place);

/** For code without CFI: whether its return address is still where the call put it. */
bool unwinder_has_no_frame(struct unwinder *unwinder, const struct abi *abi,
			   const struct place *place);
