#include "image/dwarf/split.h"

/** Where one unit's parts of a package's sections start. In a .dwo file, all are 0. */
struct contributions {
	uint64_t info, abbrev, str_offsets, rnglists;
};

bool split_file_open(struct split_file *file, struct elf_opener *opener, const char *path)
{
	if (!elf_file_open_path(&file->elf, opener, path))
		return false;
	dwarf_file_init(&file->dwarf, &file->elf, true);
	if (file->dwarf.sections[DEBUG_INFO].source)
		return true;
	if (elf_is_cut_short(&file->elf))
		notices_add(opener->notices, "%s %s, so it is not used; copy it again", path,
			    elf_describe_cut(&file->elf).text);
	split_file_close(file);
	return false;
}

void split_file_close(struct split_file *file)
{
	dwarf_file_free(&file->dwarf);
	elf_file_close(&file->elf);
}

/** The row that a package's hash table gives for an ID, from 1; 0 if there is none. */
static uint32_t find_row(const uint8_t *ids, const uint8_t *rows, uint32_t slot_count,
			 bool big_endian, uint64_t id)
{
	uint64_t mask = slot_count - 1, slot = id & mask, step = (id >> 32 & mask) | 1;
	for (uint32_t i = 0; i < slot_count; i++, slot = (slot + step) & mask) {
		uint32_t row = load_u32(rows + 4 * slot, big_endian);
		if (!row || load_u64(ids + 8 * slot, big_endian) == id)
			return row;
	}
	return 0;
}

static bool find_contributions(struct dwarf_file *package, uint64_t id, struct contributions *found)
{
	struct cursor in = dwarf_bytes(package, DEBUG_CU_INDEX, 4); // after the version
	uint64_t column_count = cursor_u32(&in), row_count = cursor_u32(&in);
	uint64_t slot_count = cursor_u32(&in);
	const uint8_t *ids = cursor_take(&in, 8 * slot_count),
		      *rows = cursor_take(&in, 4 * slot_count);
	struct cursor columns = in;
	uint32_t row = in.overrun ? 0 : find_row(ids, rows, slot_count, in.big_endian, id);
	cursor_take(&in, 4 * column_count * row);
	for (uint64_t i = 0; row && i < column_count && !in.overrun; i++) {
		uint32_t section = cursor_u32(&columns), offset = cursor_u32(&in);
		if (section == DW_SECT_INFO)
			found->info = offset;
		else if (section == DW_SECT_ABBREV)
			found->abbrev = offset;
		else if (section == DW_SECT_STR_OFFSETS)
			found->str_offsets = offset;
		else if (section == DW_SECT_RNGLISTS)
			found->rnglists = offset;
	}
	return in.overrun || row > row_count ? dwarf_damaged(package, DEBUG_CU_INDEX) : row;
}

static void place_unit(struct dwarf_unit *unit, struct dwarf_unit *skeleton,
		       const struct contributions *parts)
{
	// In DWARF 5 the tables have headers: a length, and then 4 or 8 bytes.
	unsigned length_size = unit->format.offset_size == 8 ? 12 : 4;
	unit->skeleton = skeleton;
	unit->offset -= parts->info;
	unit->abbrev_offset += parts->abbrev;
	unit->str_offsets_base =
		parts->str_offsets + (unit->format.version >= 5 ? length_size + 4 : 0);
	unit->rnglists_base = parts->rnglists + length_size + 8;
}

bool split_file_find_unit(struct split_file *file, struct dwarf_unit *skeleton,
			  struct dwarf_unit *unit)
{
	struct dwarf_file *dwarf = &file->dwarf;
	struct contributions parts = { 0 };
	bool is_package = dwarf->sections[DEBUG_CU_INDEX].source;
	if (is_package && !find_contributions(dwarf, skeleton->dwo_id, &parts))
		return false;
	struct cursor in = dwarf_bytes(dwarf, DEBUG_INFO, parts.info);
	while (cursor_left(&in) && unit_take_header(dwarf, &in, unit)) {
		struct die root;
		place_unit(unit, skeleton, &parts);
		if (unit->format.version < 5 && die_read_root(unit, &root))
			unit->dwo_id = die_number(&root, AT_DWO_ID);
		if (unit->dwo_id == skeleton->dwo_id)
			return true;
		if (is_package)
			break;
	}
	return is_package && dwarf_damaged(dwarf, DEBUG_CU_INDEX);
}
