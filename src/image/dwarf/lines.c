#include "image/dwarf/lines.h"

#include "image/find/files.h"
#include "image/symbols/symbols.h"

struct line_file {
	const char *name;
	uint64_t directory;
	const uint8_t *md5; // NULL if the table has none
	const char *path;   // once asked for
};

/** The table is stored as a program for a small machine, which these numbers tune. */
struct line_program {
	struct line_table *table;
	const struct dwarf_unit *unit;
	struct dwarf_format format;
	uint8_t instruction_size, line_range, opcode_base;
	int8_t line_base;
	const uint8_t *operand_counts;
	struct line_row row; // the machine's state
	size_t first_row;    // of the sequence under way
	bool fits;
};

/** Before DWARF 5, number 0 is not written: it is the unit's directory, and no file. */
static void take_old_paths(struct line_program *program, struct cursor *in)
{
	struct line_table *table = program->table;
	program->fits &= vec_push(&table->directories, table->unit_directory) &&
			 vec_push(&table->files, (struct line_file){ 0 });
	for (const char *name; (name = cursor_string(in)) && *name;)
		program->fits &= vec_push(&table->directories, name);
	for (struct line_file file = { 0 }; (file.name = cursor_string(in)) && *file.name;) {
		file.directory = cursor_leb128(in, false);
		cursor_leb128(in, false); // its time
		cursor_leb128(in, false); // its size
		program->fits &= vec_push(&table->files, file);
	}
}

/** A list of directories or of files, which starts with the layout of its entries. */
static void take_paths(struct line_program *program, struct cursor *in, bool are_files)
{
	struct line_table *table = program->table;
	uint8_t field_count = cursor_u8(in);
	struct cursor fields = *in;
	for (unsigned i = 0; i < 2U * field_count; i++)
		cursor_leb128(in, false);
	uint64_t count = cursor_leb128(in, false);
	in->overrun |= count > cursor_left(in);
	for (uint64_t i = 0; i < count && !in->overrun; i++) {
		struct line_file entry = { 0 };
		struct cursor field = fields;
		for (unsigned j = 0; j < field_count; j++) {
			uint64_t content = cursor_leb128(&field, false);
			struct dwarf_value value =
				dwarf_take_value(in, program->format, cursor_leb128(&field, false));
			if (content == DW_LNCT_path)
				entry.name = dwarf_value_string(program->unit, value);
			else if (content == DW_LNCT_directory_index)
				entry.directory = value.number;
			else if (content == DW_LNCT_MD5 && value.form == DW_FORM_data16)
				entry.md5 = (const uint8_t *)(uintptr_t)value.number;
		}
		program->fits &= are_files ? vec_push(&table->files, entry)
					   : vec_push(&table->directories, entry.name ?: "");
	}
}

static bool take_header(struct line_program *program, struct cursor *body)
{
	struct dwarf_format *format = &program->format;
	uint16_t version = cursor_u16(body);
	cursor_take(body, version >= 5 ? 2 : 0); // the sizes of an address and a segment selector
	uint64_t size = dwarf_take_number(body, format->offset_size);
	const uint8_t *header = cursor_take(body, size);
	if (body->overrun || version < 2 || version > 5)
		return false;
	struct cursor in = cursor_over(header, size, body->big_endian);
	program->instruction_size = cursor_u8(&in);
	cursor_take(&in,
		    version >= 4 ? 2 : 1); // VLIW operations, and whether rows start statements
	program->line_base = (int8_t)cursor_u8(&in);
	program->line_range = cursor_u8(&in);
	program->opcode_base = cursor_u8(&in);
	program->operand_counts = cursor_take(&in, program->opcode_base - 1);
	if (version >= 5) {
		take_paths(program, &in, false);
		take_paths(program, &in, true);
	} else {
		take_old_paths(program, &in);
	}
	return !in.overrun && program->line_range;
}

/** Of the rows at one address, the last is the one that covers code. */
static ALWAYS_INLINE void add_row(struct line_program *program)
{
	struct line_table *table = program->table;
	if (!table->keeps_empty_rows && table->rows.count > program->first_row &&
	    vec_last(&table->rows)->start == program->row.start)
		table->rows.count--;
	program->fits &= vec_push(&table->rows, program->row);
}

static void end_sequence(struct line_program *program)
{
	struct line_table *table = program->table;
	struct line_sequence sequence = { .end = program->row.start,
					  .first_row = program->first_row,
					  .row_count = table->rows.count - program->first_row };
	if (sequence.row_count)
		sequence.start = table->rows.items[sequence.first_row].start;
	if (sequence.row_count && sequence.start < sequence.end &&
	    dwarf_is_live(table->dwarf, sequence.start))
		program->fits &= vec_push(&table->sequences, sequence);
	else
		table->rows.count = program->first_row;
	program->first_row = table->rows.count;
	program->row = (struct line_row){ .file = 1, .line = 1 };
}

static void run_extended(struct line_program *program, struct cursor *in)
{
	uint64_t size = cursor_leb128(in, false);
	const uint8_t *bytes = cursor_take(in, size);
	if (!bytes || !size)
		return;
	struct cursor operand = cursor_over(bytes + 1, size - 1, in->big_endian);
	if (*bytes == DW_LNE_end_sequence)
		end_sequence(program);
	else if (*bytes == DW_LNE_set_address)
		program->row.start = dwarf_take_number(&operand, size - 1);
}

static void run(struct line_program *program, struct cursor *in)
{
	struct line_row *row = &program->row;
	uint64_t step = program->instruction_size;
	*row = (struct line_row){ .file = 1, .line = 1 };
	while (cursor_left(in)) {
		uint8_t opcode = cursor_u8(in);
		if (opcode >= program->opcode_base) {
			unsigned both = opcode - program->opcode_base;
			row->start += both / program->line_range * step;
			row->line += program->line_base + both % program->line_range;
			add_row(program);
			continue;
		}
		switch (opcode) {
		case 0:
			run_extended(program, in);
			break;
		case DW_LNS_copy:
			add_row(program);
			break;
		case DW_LNS_advance_pc:
			row->start += cursor_leb128(in, false) * step;
			break;
		case DW_LNS_advance_line:
			row->line += cursor_leb128(in, true);
			break;
		case DW_LNS_set_file:
			row->file = cursor_leb128(in, false);
			break;
		case DW_LNS_const_add_pc:
			row->start += (255U - program->opcode_base) / program->line_range * step;
			break;
		case DW_LNS_fixed_advance_pc:
			row->start += cursor_u16(in);
			break;
		default:
			for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
				cursor_leb128(in, false);
		}
	}
}

/** Functions that the linker folded into one share their address. It keeps the first. */
static void drop_folded(struct line_table *table)
{
	size_t kept = 0;
	vec_for_each(sequence, &table->sequences)
		if (!kept || table->sequences.items[kept - 1].start != sequence->start)
			table->sequences.items[kept++] = *sequence;
	table->sequences.count = kept;
}

void line_table_read(struct dwarf_unit *unit, struct line_table *table)
{
	struct die root;
	table->dwarf = unit->file;
	if (!die_read_root(unit, &root) || !die_has(&root, AT_STMT_LIST))
		return;
	table->unit_directory = die_string(&root, AT_COMP_DIR) ?: "";
	struct line_program program = {
		.table = table, .unit = unit, .format = unit->format, .fits = true
	};
	struct cursor in = dwarf_bytes(unit->file, DEBUG_LINE, die_number(&root, AT_STMT_LIST));
	struct cursor body = dwarf_take_block(&in, &program.format.offset_size);
	bool has_header = take_header(&program, &body);
	if (has_header)
		run(&program, &body);
	if (!dwarf_allocated(unit->file, program.fits && vec_sort_by_start(&table->sequences)))
		table->sequences.count = 0;
	else if (!has_header || body.overrun || table->rows.count > program.first_row)
		dwarf_damaged(unit->file, DEBUG_LINE);
	drop_folded(table);
}

void line_table_free(struct line_table *table)
{
	vec_free(&table->rows);
	vec_free(&table->sequences);
	vec_free(&table->files);
	vec_free(&table->directories);
	arena_free(&table->paths);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t link_vaddr)
{
	size_t count =
		count_up_to(table->sequences.items, table->sequences.count, start, link_vaddr);
	const struct line_sequence *sequence = count ? &table->sequences.items[count - 1] : NULL;
	if (!sequence || link_vaddr >= sequence->end)
		return NULL;
	const struct line_row *rows = &table->rows.items[sequence->first_row];
	count = count_up_to(rows, sequence->row_count, start, link_vaddr);
	return count ? &rows[count - 1] : NULL;
}

/** Puts a directory before a relative path, unless that starts with it already. */
static const char *join(char joined[PATH_MAX], const char *directory, const char *path)
{
	size_t length = strlen(directory);
	if (*path == '/' || !length || (!strncmp(path, directory, length) && path[length] == '/'))
		return path;
	return path_format(joined, "%s/%s", directory, path);
}

const char *line_table_path(struct line_table *table, uint32_t number)
{
	struct line_file *file = number < table->files.count ? &table->files.items[number] : NULL;
	if (!file || !file->name || file->path)
		return file ? file->path : NULL;
	char inner[PATH_MAX], outer[PATH_MAX];
	const char *path = file->name;
	if (*path != '/' && file->directory < table->directories.count &&
	    *table->directories.items[file->directory])
		path = path_format(inner, "%s/%s", table->directories.items[file->directory], path);
	path = join(outer, table->unit_directory, path);
	file->path = arena_string(&table->paths, path, strlen(path));
	dwarf_allocated(table->dwarf, file->path);
	return file->path;
}

const uint8_t *line_table_md5(struct line_table *table, const char *path)
{
	for (uint32_t i = 0; i < table->files.count; i++)
		if (table->files.items[i].md5 && !strcmp(line_table_path(table, i) ?: "", path))
			return table->files.items[i].md5;
	return NULL;
}
