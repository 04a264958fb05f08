// An address of user space, located in its binary, and the code around it.
#pragma once

#include "base/cursor.h"
#include "image/dwarf/cfi.h"
#include "machine/space.h"

/** All is 0 if nothing is mapped at the address. */
struct place {
	const struct mapping *mapping;
	uint64_t offset;	   // in the mapping's image
	const struct cfi_row *row; // NULL if no CFI covers it
	/** A function starts at the next byte, and no call ends at this one. */
	bool precedes_entry;
	/** The runtime stopped its caller at any instruction, and made that look like a call. */
	bool interrupts_caller;
	uint32_t row_number; // in the unwinder's `rows`, from 1; 0 if it is not there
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

static inline bool place_is_jit(const struct place *place)
{
	return place->mapping && image_is_jit(place->mapping->image);
}

/** The function at a place, taking a .cold part for its parent. NULL if nothing is mapped. */
const struct function *place_function(const struct place *place);

bool place_has_binary(const struct place *place);

/** Whether it is in a binary that is missing or wrong. JIT code has none to lack. */
bool place_lacks_binary(const struct place *place);

/** The `size` bytes of code at a distance from the place, or NULL. */
const uint8_t *place_code(const struct place *place, int64_t distance, size_t size);

/** For the byte before a return address. False if the code there is known, and is no call. */
bool place_may_end_call(const struct abi *abi, const struct place *call);

/** The function that a direct call at `offset` enters, if that is within the mapping; or NULL. */
const struct function *call_target(const struct abi *abi, bool big_endian,
				   const struct mapping *mapping, uint64_t offset,
				   const uint8_t *code);

/** The same for the call that ends at a place. */
const struct function *place_call_target(const struct abi *abi, bool big_endian,
					 const struct place *call);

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
