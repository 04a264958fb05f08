// A compilation unit is a tree of DIEs (debugging information entries), each with a tag and
// attributes. This reads the few attributes that tell of functions and their code.
#pragma once

#include <dwarf.h>

#include "image/dwarf/dwarf_file.h"

/** What the size of a value depends on. */
struct dwarf_format {
	uint8_t version, address_size, offset_size;
};

/** An attribute as it is written. Its form says whether the number is an offset, an index... */
struct dwarf_value {
	uint64_t number; // for DW_FORM_string, the pointer
	uint32_t form;	 // 0 if the DIE lacks the attribute
};

struct dwarf_value dwarf_take_value(struct cursor *in, struct dwarf_format format, uint32_t form);

/** The layouts of a unit's DIEs. */
struct abbreviations {
	VEC(struct abbreviation) all; // by code
	VEC(struct attribute_spec) specs;
};

struct dwarf_unit {
	struct dwarf_file *file;
	uint64_t offset; // in .debug_info
	const uint8_t *start, *root, *end;
	struct dwarf_format format;
	uint8_t type; // DW_UT_*; before DWARF 5, DW_UT_compile
	uint64_t dwo_id;
	// Where the unit's parts of other sections start.
	uint64_t abbrev_offset, addr_base, str_offsets_base, rnglists_base;
	uint64_t base_address;	    // that range lists count from
	uint64_t split_ranges_base; // of a skeleton before DWARF 5: added to its split unit's lists
	struct dwarf_unit *skeleton; // of a split unit: its stand-in in the binary; else NULL

	pthread_mutex_t mutex;
	atomic_bool has_abbreviations, has_containers;
	struct abbreviations abbreviations;
	VEC(struct container) containers; // for die_names.c
};

enum die_attribute {
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_ORIGIN, // the DIE that this one is an instance, a definition or a call of
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_SIBLING,
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_RETURN_PC,
	AT_DECL_LINE,
	AT_DECL_COLUMN,
	AT_LANGUAGE,
	AT_STMT_LIST,
	AT_COMP_DIR,
	AT_DWO_NAME,
	AT_DWO_ID,
	AT_ADDR_BASE,
	AT_STR_OFFSETS_BASE,
	AT_RNGLISTS_BASE,
	AT_SPLIT_RANGES_BASE,
	AT_OTHER,
};

struct die {
	struct dwarf_unit *unit;
	const uint8_t *start;
	uint32_t tag;
	bool has_children;
	uint32_t present; // a bit for each attribute
	struct dwarf_value values[AT_OTHER + 1];
};

static inline bool die_has(const struct die *die, enum die_attribute attribute)
{
	return die->present >> attribute & 1;
}

/** 0 if the DIE lacks the attribute. */
static inline uint64_t die_number(const struct die *die, enum die_attribute attribute)
{
	return die_has(die, attribute) ? die->values[attribute].number : 0;
}

/** NULL if it is not to be had. */
const char *dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value);

static inline const char *die_string(const struct die *die, enum die_attribute attribute)
{
	return die_has(die, attribute) ? dwarf_value_string(die->unit, die->values[attribute])
				       : NULL;
}

/** The unit that is in the binary itself, and so has its addresses and lines. */
static inline const struct dwarf_unit *unit_in_binary(const struct dwarf_unit *unit)
{
	return unit->skeleton ?: unit;
}

/** An entry of .debug_addr, or 0. */
uint64_t unit_address(const struct dwarf_unit *unit, uint64_t index);

/** A link address, or 0. */
uint64_t die_address(const struct die *die, enum die_attribute attribute);

// The functions below warn of damage and report a lack of memory, and then return false.

bool die_read(struct dwarf_unit *unit, const uint8_t *start, struct die *die);

/** Keeps none of the unit's abbreviations, since most units are never looked into. */
bool die_read_root(struct dwarf_unit *unit, struct die *die);

/** Replaces the DIE with its origin, which may be in another unit. False if it has none. */
bool die_follow_origin(struct die *die);

/** Goes through a unit's DIEs in the order of the file. */
struct die_walk {
	struct dwarf_unit *unit;
	struct cursor in;
	size_t depth;	    // of the last DIE; the root's is 0
	size_t ended_depth; // the earlier DIEs of this depth or more do not hold the last one
	size_t next_depth;
};

struct die_walk die_walk_start(struct dwarf_unit *unit);

/** The next DIE that is a function, a call, or a namespace or type that can hold functions. */
bool die_walk_next(struct die_walk *walk, struct die *die);

/** Passes over the children of the last DIE, if that says where they end. */
void die_walk_skip_children(struct die_walk *walk, const struct die *die);

void abbreviations_free(struct abbreviations *abbreviations);
