#include "image/dwarf/die.h"

#include "image/symbols/symbols.h"

enum {
	VARIABLE_SIZE = -1
};

struct attribute_spec {
	int64_t constant; // of DW_FORM_implicit_const
	uint32_t form;
	int8_t size;	   // or VARIABLE_SIZE
	uint8_t attribute; // enum die_attribute
};

struct abbreviation {
	uint64_t code;
	uint32_t tag;
	uint32_t first_spec, spec_count;
	int64_t size; // of all its attributes, or VARIABLE_SIZE
	uint32_t present;
	bool has_children, is_walked;
};

static ALWAYS_INLINE int form_size(struct dwarf_format format, uint32_t form)
{
	switch (form) {
	case DW_FORM_flag_present:
	case DW_FORM_implicit_const:
		return 0;
	case DW_FORM_data1:
	case DW_FORM_ref1:
	case DW_FORM_flag:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return 1;
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return 2;
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return 3;
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return 4;
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sig8:
	case DW_FORM_ref_sup8:
		return 8;
	case DW_FORM_addr:
		return format.address_size;
	case DW_FORM_ref_addr:
		return format.version == 2 ? format.address_size : format.offset_size;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return format.offset_size;
	default:
		return VARIABLE_SIZE;
	}
}

static ALWAYS_INLINE uint64_t take_variable(struct cursor *in, uint32_t form)
{
	switch (form) {
	case DW_FORM_exprloc:
	case DW_FORM_block:
		return (uintptr_t)cursor_take(in, cursor_leb128(in, false));
	case DW_FORM_block1:
		return (uintptr_t)cursor_take(in, cursor_u8(in));
	case DW_FORM_block2:
		return (uintptr_t)cursor_take(in, cursor_u16(in));
	case DW_FORM_block4:
		return (uintptr_t)cursor_take(in, cursor_u32(in));
	case DW_FORM_data16:
		return (uintptr_t)cursor_take(in, 16);
	case DW_FORM_string:
		return (uintptr_t)cursor_string(in);
	case DW_FORM_sdata:
		return cursor_leb128(in, true);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_leb128(in, false);
	default:
		return (uintptr_t)cursor_take(in, UINT64_MAX); // its size is unknown
	}
}

struct dwarf_value dwarf_take_value(struct cursor *in, struct dwarf_format format, uint32_t form)
{
	if (form == DW_FORM_indirect)
		form = cursor_leb128(in, false);
	int size = form_size(format, form);
	return (struct dwarf_value){ size == VARIABLE_SIZE ? take_variable(in, form)
				     : size		   ? dwarf_take_number(in, size)
							   : 1,
				     form };
}

static enum die_attribute attribute_of(uint64_t name)
{
	switch (name) {
	case DW_AT_name:
		return AT_NAME;
	case DW_AT_linkage_name:
	case DW_AT_MIPS_linkage_name:
		return AT_LINKAGE_NAME;
	case DW_AT_abstract_origin:
	case DW_AT_specification:
	case DW_AT_call_origin:
		return AT_ORIGIN;
	case DW_AT_low_pc:
		return AT_LOW_PC;
	case DW_AT_high_pc:
		return AT_HIGH_PC;
	case DW_AT_ranges:
		return AT_RANGES;
	case DW_AT_sibling:
		return AT_SIBLING;
	case DW_AT_call_file:
		return AT_CALL_FILE;
	case DW_AT_call_line:
		return AT_CALL_LINE;
	case DW_AT_call_return_pc:
		return AT_RETURN_PC;
	case DW_AT_decl_line:
		return AT_DECL_LINE;
	case DW_AT_decl_column:
		return AT_DECL_COLUMN;
	case DW_AT_language:
		return AT_LANGUAGE;
	case DW_AT_stmt_list:
		return AT_STMT_LIST;
	case DW_AT_comp_dir:
		return AT_COMP_DIR;
	case DW_AT_dwo_name:
	case DW_AT_GNU_dwo_name:
		return AT_DWO_NAME;
	case DW_AT_GNU_dwo_id:
		return AT_DWO_ID;
	case DW_AT_addr_base:
	case DW_AT_GNU_addr_base:
		return AT_ADDR_BASE;
	case DW_AT_str_offsets_base:
		return AT_STR_OFFSETS_BASE;
	case DW_AT_rnglists_base:
		return AT_RNGLISTS_BASE;
	case DW_AT_GNU_ranges_base:
		return AT_SPLIT_RANGES_BASE;
	default:
		return AT_OTHER;
	}
}

static bool is_walked(uint32_t tag)
{
	return tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine ||
	       tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site || tag == DW_TAG_namespace ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/** Takes the abbreviation after its code, and adds it to `list` unless that is NULL. */
static bool take_abbreviation(struct cursor *in, uint64_t code, struct dwarf_format format,
			      struct abbreviations *list)
{
	struct abbreviation layout = { .code = code, .tag = cursor_leb128(in, false) };
	layout.has_children = cursor_u8(in);
	for (;;) {
		uint64_t name = cursor_leb128(in, false);
		struct attribute_spec spec = { .form = cursor_leb128(in, false) };
		if (!name)
			break;
		if (spec.form == DW_FORM_implicit_const)
			spec.constant = cursor_leb128(in, true);
		if (!list)
			continue;
		spec.size = form_size(format, spec.form);
		spec.attribute = attribute_of(name);
		layout.size =
			spec.size < 0 || layout.size < 0 ? VARIABLE_SIZE : layout.size + spec.size;
		layout.present |= 1U << spec.attribute;
		layout.spec_count++;
		if (!vec_push(&list->specs, spec))
			return false;
	}
	if (!list)
		return true;
	layout.first_spec = list->specs.count - layout.spec_count;
	layout.is_walked = is_walked(layout.tag);
	return vec_push(&list->all, layout);
}

/** Reads them all, or only the one with that code. */
static void read_abbreviations(const struct dwarf_unit *unit, uint64_t only_code,
			       struct abbreviations *list)
{
	struct cursor in = dwarf_bytes(unit->file, DEBUG_ABBREV, unit->abbrev_offset);
	bool fits = true;
	for (uint64_t code;
	     fits && !(only_code && list->all.count) && (code = cursor_leb128(&in, false));)
		fits = take_abbreviation(&in, code, unit->format,
					 !only_code || code == only_code ? list : NULL);
	if (!dwarf_allocated(unit->file, fits && vec_sort_by_start(&list->all)))
		list->all.count = 0;
	else if (in.overrun && !list->all.count)
		dwarf_damaged(unit->file, DEBUG_ABBREV);
}

void abbreviations_free(struct abbreviations *abbreviations)
{
	vec_free(&abbreviations->all);
	vec_free(&abbreviations->specs);
}

static const struct abbreviations *abbreviations_of(struct dwarf_unit *unit)
{
	if (once_begin(&unit->has_abbreviations, &unit->mutex)) {
		read_abbreviations(unit, 0, &unit->abbreviations);
		once_end(&unit->has_abbreviations, &unit->mutex);
	}
	return &unit->abbreviations;
}

static ALWAYS_INLINE const struct abbreviation *find_abbreviation(const struct abbreviations *list,
								  uint64_t code)
{
	const struct abbreviation *all = list->all.items;
	if (likely(code - 1 < list->all.count && all[code - 1].code == code))
		return &all[code - 1];
	size_t count = count_up_to(all, list->all.count, code, code);
	return count && all[count - 1].code == code ? &all[count - 1] : NULL;
}

/** With no `die`, only passes over them. */
static ALWAYS_INLINE void take_attributes(struct cursor *in, struct dwarf_unit *unit,
					  const struct abbreviations *list,
					  const struct abbreviation *layout, struct die *die)
{
	for (uint32_t i = 0; i < layout->spec_count; i++) {
		const struct attribute_spec *spec = &list->specs.items[layout->first_spec + i];
		struct dwarf_value value = { spec->constant, spec->form };
		if (spec->size != VARIABLE_SIZE && (!die || spec->attribute == AT_OTHER))
			cursor_take(in, spec->size);
		else if (spec->size > 0)
			value.number = dwarf_take_number(in, spec->size);
		else if (unlikely(spec->form == DW_FORM_indirect))
			value = dwarf_take_value(in, unit->format, spec->form);
		else if (spec->size)
			value.number = take_variable(in, spec->form);
		if (die)
			die->values[spec->attribute] = value;
	}
	if (die) {
		die->unit = unit;
		die->tag = layout->tag;
		die->has_children = layout->has_children;
		die->present = layout->present;
	}
}

static struct cursor unit_bytes_from(const struct dwarf_unit *unit, const uint8_t *start)
{
	return cursor_over(start, unit->end - start, unit->file->elf->big_endian);
}

static bool read_with(struct dwarf_unit *unit, const struct abbreviations *list,
		      const uint8_t *start, struct die *die)
{
	struct cursor in = unit_bytes_from(unit, start);
	const struct abbreviation *layout = find_abbreviation(list, cursor_leb128(&in, false));
	if (layout)
		take_attributes(&in, unit, list, layout, die);
	die->start = start;
	return (layout && !in.overrun) || dwarf_damaged(unit->file, DEBUG_INFO);
}

bool die_read(struct dwarf_unit *unit, const uint8_t *start, struct die *die)
{
	return read_with(unit, abbreviations_of(unit), start, die);
}

bool die_read_root(struct dwarf_unit *unit, struct die *die)
{
	CLEANUP(abbreviations_free) struct abbreviations one = { 0 };
	struct cursor in = unit_bytes_from(unit, unit->root);
	uint64_t code = cursor_leb128(&in, false);
	if (!code) // an empty unit
		return false;
	read_abbreviations(unit, code, &one);
	return read_with(unit, &one, unit->root, die);
}

/** The unit that has this offset in the .debug_info of `file`, or NULL. */
static struct dwarf_unit *unit_at(const struct dwarf_file *file, uint64_t offset)
{
	size_t count = count_up_to(file->units.items, file->units.count, offset, offset);
	return count ? &file->units.items[count - 1] : NULL;
}

bool die_follow_origin(struct die *die)
{
	if (!die_has(die, AT_ORIGIN))
		return false;
	struct dwarf_unit *unit = die->unit;
	struct dwarf_file *file = unit->file;
	uint64_t offset = die->values[AT_ORIGIN].number;
	switch (die->values[AT_ORIGIN].form) {
	case DW_FORM_ref_sig8: // a type in a unit of its own
		return false;
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_ref_sup4:
	case DW_FORM_ref_sup8:
		if (!file->supplement)
			return false;
		unit = unit_at(file->supplement, offset);
		break;
	case DW_FORM_ref_addr:
		unit = unit->skeleton ? unit : unit_at(file, offset);
		break;
	default:
		offset += unit->offset;
	}
	if (!unit || offset - unit->offset >= (uint64_t)(unit->end - unit->start))
		return dwarf_damaged(file, DEBUG_INFO);
	return die_read(unit, unit->start + (offset - unit->offset), die);
}

/** An entry of a table of numbers. False, with a warning, if it is not there. */
static bool read_entry(struct dwarf_file *file, enum dwarf_section kind, uint64_t offset,
		       unsigned size, uint64_t *entry)
{
	struct cursor in = dwarf_bytes(file, kind, offset);
	*entry = dwarf_take_number(&in, size);
	return !in.overrun || dwarf_damaged(file, kind);
}

const char *dwarf_value_string(const struct dwarf_unit *unit, struct dwarf_value value)
{
	struct dwarf_file *file = unit->file;
	unsigned size = unit->format.offset_size;
	uint64_t offset;
	switch (value.form) {
	case DW_FORM_string:
		return (const char *)(uintptr_t)value.number;
	case DW_FORM_strp:
		return dwarf_string(file, DEBUG_STR, value.number);
	case DW_FORM_line_strp:
		return dwarf_string(file, DEBUG_LINE_STR, value.number);
	case DW_FORM_GNU_strp_alt:
	case DW_FORM_strp_sup:
		return file->supplement ? dwarf_string(file->supplement, DEBUG_STR, value.number)
					: NULL;
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		return read_entry(file, DEBUG_STR_OFFSETS,
				  unit->str_offsets_base + value.number * size, size, &offset)
			       ? dwarf_string(file, DEBUG_STR, offset)
			       : NULL;
	default:
		return NULL;
	}
}

uint64_t unit_address(const struct dwarf_unit *unit, uint64_t index)
{
	unit = unit_in_binary(unit);
	unsigned size = unit->format.address_size;
	uint64_t address;
	read_entry(unit->file, DEBUG_ADDR, unit->addr_base + index * size, size, &address);
	return address;
}

uint64_t die_address(const struct die *die, enum die_attribute attribute)
{
	switch (die_has(die, attribute) ? die->values[attribute].form : 0) {
	case DW_FORM_addr:
		return die->values[attribute].number;
	case DW_FORM_addrx:
	case DW_FORM_addrx1 ... DW_FORM_addrx4:
	case DW_FORM_GNU_addr_index:
		return unit_address(die->unit, die->values[attribute].number);
	default:
		return 0;
	}
}

struct die_walk die_walk_start(struct dwarf_unit *unit)
{
	abbreviations_of(unit);
	return (struct die_walk){ .unit = unit, .in = unit_bytes_from(unit, unit->root) };
}

bool die_walk_next(struct die_walk *walk, struct die *die)
{
	struct dwarf_unit *unit = walk->unit;
	const struct abbreviations *list = &unit->abbreviations;
	struct cursor in = walk->in;
	for (size_t depth = walk->next_depth, least = depth; in.at < in.end;) {
		const uint8_t *start = in.at;
		uint64_t code = cursor_leb128(&in, false);
		if (!code) { // the end of a list of children
			if (depth <= 1)
				break;
			depth--;
			least = MIN(least, depth);
			continue;
		}
		const struct abbreviation *layout = find_abbreviation(list, code);
		if (!layout)
			return dwarf_damaged(unit->file, DEBUG_INFO);
		if (layout->is_walked) {
			take_attributes(&in, unit, list, layout, die);
			die->start = start;
			*walk = (struct die_walk){ unit, in, depth, least,
						   depth + layout->has_children };
			return !in.overrun || dwarf_damaged(unit->file, DEBUG_INFO);
		}
		if (layout->size == VARIABLE_SIZE)
			take_attributes(&in, unit, list, layout, NULL);
		else
			cursor_take(&in, layout->size);
		depth += layout->has_children;
	}
	return in.overrun && dwarf_damaged(unit->file, DEBUG_INFO);
}

void die_walk_skip_children(struct die_walk *walk, const struct die *die)
{
	const struct dwarf_unit *unit = walk->unit;
	uint64_t sibling = die_number(die, AT_SIBLING);
	if (sibling > (uint64_t)(walk->in.at - unit->start) &&
	    sibling <= (uint64_t)(unit->end - unit->start) &&
	    die->values[AT_SIBLING].form != DW_FORM_ref_addr) {
		walk->in.at = unit->start + sibling;
		walk->next_depth = walk->depth;
	}
}
