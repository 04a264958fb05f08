#include "image/dwarf/units.h"

#include "image/symbols/symbols.h"

bool unit_take_header(struct dwarf_file *file, struct cursor *in, struct dwarf_unit *unit)
{
	*unit = (struct dwarf_unit){ .file = file,
				     .offset = in->at - dwarf_bytes(file, DEBUG_INFO, 0).at,
				     .start = in->at,
				     .type = DW_UT_compile,
				     .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP };
	struct dwarf_format *format = &unit->format;
	struct cursor body = dwarf_take_block(in, &format->offset_size);
	uint16_t version = cursor_u16(&body);
	format->version = version;
	if (version >= 5) {
		unit->type = cursor_u8(&body);
		format->address_size = cursor_u8(&body);
	}
	unit->abbrev_offset = dwarf_take_number(&body, format->offset_size);
	if (version < 5)
		format->address_size = cursor_u8(&body);
	if (unit->type == DW_UT_skeleton || unit->type == DW_UT_split_compile)
		unit->dwo_id = cursor_u64(&body);
	else if (unit->type == DW_UT_type || unit->type == DW_UT_split_type)
		cursor_take(&body, 8 + format->offset_size);
	unit->root = body.at;
	unit->end = body.end;
	return (!body.overrun && version >= 2 && version <= 5 &&
		(format->address_size == 4 || format->address_size == 8)) ||
	       dwarf_damaged(file, DEBUG_INFO);
}

void unit_free(struct dwarf_unit *unit)
{
	abbreviations_free(&unit->abbreviations);
	vec_free(&unit->containers);
}

static void read_bases(struct dwarf_unit *unit, const struct die *root)
{
	unit->addr_base = die_number(root, AT_ADDR_BASE);
	unit->str_offsets_base = die_number(root, AT_STR_OFFSETS_BASE);
	unit->rnglists_base = die_number(root, AT_RNGLISTS_BASE);
	unit->split_ranges_base = die_number(root, AT_SPLIT_RANGES_BASE);
	unit->base_address = die_address(root, AT_LOW_PC);
	unit->dwo_id = unit->dwo_id ?: die_number(root, AT_DWO_ID);
	if (die_has(root, AT_DWO_NAME))
		unit->type = DW_UT_skeleton;
}

// The units' own ranges are used, as .debug_aranges is often absent or lacks what Clang compiled.
void units_list(struct dwarf_file *file, struct numbered_ranges *ranges)
{
	for (struct cursor in = dwarf_bytes(file, DEBUG_INFO, 0); cursor_left(&in);) {
		struct dwarf_unit unit;
		struct die root;
		if (!unit_take_header(file, &in, &unit) || unit.type == DW_UT_type)
			continue;
		// A supplement has thousands of small units, with no code and no bases.
		if (ranges && die_read_root(&unit, &root)) {
			read_bases(&unit, &root);
			ranges_add(ranges, &root, file->units.count + 1);
		}
		if (!dwarf_allocated(file, vec_push(&file->units, unit))) {
			if (ranges)
				ranges->all.count = 0;
			return;
		}
	}
}

void units_free(struct dwarf_file *file)
{
	vec_for_each(unit, &file->units)
		unit_free(unit);
	vec_free(&file->units);
}

struct range_reader {
	struct numbered_ranges *ranges;
	uint32_t number;
	const struct dwarf_unit *unit;
	const struct dwarf_file *binary;
	uint64_t base;
	bool is_base_discarded;
};

static void add_range(struct range_reader *reader, uint64_t start, uint64_t end)
{
	if (start < end && dwarf_is_live(reader->binary, start))
		dwarf_allocated(reader->binary,
				vec_push(&reader->ranges->all,
					 (struct numbered_range){ start, end, reader->number }));
}

static void add_offsets(struct range_reader *reader, uint64_t start, uint64_t end)
{
	if (!reader->is_base_discarded)
		add_range(reader, reader->base + start, reader->base + end);
}

/** Before DWARF 5: pairs of addresses. */
static void read_pairs(struct range_reader *reader, uint64_t offset)
{
	const struct dwarf_unit *unit = reader->unit;
	struct dwarf_file *file = unit_in_binary(unit)->file;
	unsigned size = unit->format.address_size;
	struct cursor in =
		dwarf_bytes(file, DEBUG_RANGES,
			    offset + (unit->skeleton ? unit->skeleton->split_ranges_base : 0));
	for (;;) {
		uint64_t start = dwarf_take_number(&in, size), end = dwarf_take_number(&in, size);
		if (!start && !end)
			break;
		if (start != (size == 4 ? UINT32_MAX : UINT64_MAX)) {
			add_offsets(reader, start, end);
			continue;
		}
		// A base of 0 is also how a list goes back to absolute addresses.
		reader->base = end;
		reader->is_base_discarded = end && !dwarf_is_live(reader->binary, end);
	}
	if (in.overrun)
		dwarf_damaged(file, DEBUG_RANGES);
}

static uint64_t take_address(const struct dwarf_unit *unit, struct cursor *in, bool is_index)
{
	return is_index ? unit_address(unit, cursor_leb128(in, false))
			: dwarf_take_number(in, unit->format.address_size);
}

static void take_list_entry(struct range_reader *reader, struct cursor *in, uint8_t kind)
{
	const struct dwarf_unit *unit = reader->unit;
	uint64_t start;
	switch (kind) {
	case DW_RLE_base_addressx:
	case DW_RLE_base_address:
		reader->base = take_address(unit, in, kind == DW_RLE_base_addressx);
		reader->is_base_discarded = !dwarf_is_live(reader->binary, reader->base);
		break;
	case DW_RLE_startx_endx:
	case DW_RLE_start_end:
		start = take_address(unit, in, kind == DW_RLE_startx_endx);
		add_range(reader, start, take_address(unit, in, kind == DW_RLE_startx_endx));
		break;
	case DW_RLE_startx_length:
	case DW_RLE_start_length:
		start = take_address(unit, in, kind == DW_RLE_startx_length);
		add_range(reader, start, start + cursor_leb128(in, false));
		break;
	case DW_RLE_offset_pair:
		start = cursor_leb128(in, false);
		add_offsets(reader, start, cursor_leb128(in, false));
		break;
	default:
		in->overrun = true;
	}
}

static void read_list(struct range_reader *reader, struct dwarf_value list)
{
	const struct dwarf_unit *unit = reader->unit;
	unsigned size = unit->format.offset_size;
	struct cursor in =
		dwarf_bytes(unit->file, DEBUG_RNGLISTS,
			    list.form == DW_FORM_rnglistx ? unit->rnglists_base : list.number);
	if (list.form == DW_FORM_rnglistx) {
		struct cursor offsets = in;
		cursor_take(&offsets, list.number * size);
		cursor_take(&in, dwarf_take_number(&offsets, size));
		in.overrun |= offsets.overrun;
	}
	for (uint8_t kind; !in.overrun && (kind = cursor_u8(&in)) != DW_RLE_end_of_list;)
		take_list_entry(reader, &in, kind);
	if (in.overrun)
		dwarf_damaged(unit->file, DEBUG_RNGLISTS);
}

bool ranges_add(struct numbered_ranges *ranges, const struct die *die, uint32_t number)
{
	const struct dwarf_unit *in_binary = unit_in_binary(die->unit);
	struct range_reader reader = {
		ranges, number, die->unit, in_binary->file, in_binary->base_address, false
	};
	size_t before = ranges->all.count;
	if (die_has(die, AT_RANGES) && die->unit->format.version >= 5) {
		read_list(&reader, die->values[AT_RANGES]);
	} else if (die_has(die, AT_RANGES)) {
		read_pairs(&reader, die_number(die, AT_RANGES));
	} else if (die_has(die, AT_HIGH_PC)) { // an address, or else a size
		uint64_t start = die_address(die, AT_LOW_PC);
		add_range(&reader, start,
			  die_address(die, AT_HIGH_PC) ?: start + die_number(die, AT_HIGH_PC));
	}
	return ranges->all.count > before;
}

static bool flatten(struct numbered_ranges *ranges, struct spans *spans)
{
	AUTO_VEC(struct numbered_range) open = { 0 };
	if (!vec_push(&ranges->all, (struct numbered_range){ UINT64_MAX, UINT64_MAX, 0 }) ||
	    !vec_sort_by_start(&ranges->all))
		return false;
	vec_for_each(range, &ranges->all) {
		while (open.count && vec_last(&open)->end <= range->start) {
			uint64_t end = vec_last(&open)->end;
			while (open.count && vec_last(&open)->end <= end)
				open.count--;
			if (!vec_push(&spans->all,
				      (struct address_span){
					      end, open.count ? vec_last(&open)->number : 0 }))
				return false;
		}
		if (!vec_push(&open, *range) ||
		    !vec_push(&spans->all, (struct address_span){ range->start, range->number }))
			return false;
	}
	return true;
}

bool ranges_flatten(struct numbered_ranges *ranges, struct spans *spans)
{
	bool fits = flatten(ranges, spans);
	vec_free(&ranges->all);
	if (!fits)
		vec_free(&spans->all);
	return fits;
}
