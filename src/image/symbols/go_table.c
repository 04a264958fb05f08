#include "image/symbols/go_table.h"

#include "image/symbols/symbol_table.h"

enum {
	// The 32-bit fields of a function's record, after its entry point.
	FIELD_NAME = 0,
	FIELD_FILES = 4,
	FIELD_LINES = 5,
	FIELD_PC_TABLE_COUNT = 6,
	FIELD_UNIT = 7,
	// Which of its tables tell of inlined calls.
	PC_TABLE_INLINED = 2,
	DATA_INLINED = 3,
	// The words of runtime.moduledata. Go 1.20 put two more before the second.
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA = 38,
};

static unsigned word_size(const struct elf_file *file)
{
	return file->is_64_bit ? 8 : 4;
}

static struct cursor from(struct cursor in, uint64_t offset)
{
	cursor_take(&in, offset);
	return in;
}

static uint32_t u32_at(struct cursor in, uint64_t index)
{
	cursor_take(&in, 4 * index);
	return cursor_u32(&in);
}

static const char *string_at(struct cursor in, uint64_t offset)
{
	cursor_take(&in, offset);
	return cursor_string(&in);
}

/**
 * Some linkers leave pointers 0 in the file, and keep them only in relocations. This finds the one
 * that has the given place or value, where the other is 0, and fills that in.
 */
static bool find_relocation(const struct elf_file *file, uint64_t *place, uint64_t *value)
{
	for (struct cursor in = elf_dynamic_bytes(file, DT_RELA, DT_RELASZ); cursor_left(&in);) {
		uint64_t offset = elf_take_word(file, &in);
		elf_take_word(file, &in);
		uint64_t addend = elf_take_word(file, &in);
		if (*place ? offset == *place : addend == *value) {
			*place = offset;
			*value = addend;
			return true;
		}
	}
	return false;
}

static uint64_t pointer_at(const struct elf_file *file, uint64_t vaddr, unsigned word)
{
	vaddr += (uint64_t)word * word_size(file);
	struct cursor in = elf_bytes_at(file, vaddr);
	uint64_t value = elf_take_word(file, &in);
	return value || find_relocation(file, &vaddr, &value) ? value : 0;
}

/** runtime.moduledata starts with pointers to the table and to its names. 0 if it is not found. */
static uint64_t find_module(const struct elf_file *file, uint64_t table_vaddr, uint64_t names_vaddr)
{
	vec_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		struct cursor in = elf_bytes_at(file, segment->p_vaddr);
		for (uint64_t vaddr = segment->p_vaddr; cursor_left(&in); vaddr += word_size(file))
			if (elf_take_word(file, &in) == table_vaddr &&
			    pointer_at(file, vaddr, 1) == names_vaddr)
				return vaddr;
	}
	uint64_t vaddr = 0;
	return find_relocation(file, &vaddr, &table_vaddr) &&
			       pointer_at(file, vaddr, 1) == names_vaddr
		       ? vaddr
		       : 0;
}

/** 0 if no table of a known layout starts here. */
static unsigned version_at(const struct elf_file *file, struct cursor in)
{
	uint32_t magic = cursor_u32(&in);
	unsigned version = magic == 0xfffffffa	 ? 16
			   : magic == 0xfffffff0 ? 18
			   : magic == 0xfffffff1 ? 20
						 : 0;
	return version && !cursor_u16(&in) && cursor_u8(&in) && cursor_u8(&in) == word_size(file)
		       ? version
		       : 0;
}

static bool read_header(struct go_table *table, const struct elf_file *file, uint64_t vaddr)
{
	struct cursor all = elf_bytes_at(file, vaddr), in = from(all, 6);
	*table = (struct go_table){ .file = file, .version = version_at(file, all) };
	table->instruction_size = cursor_u8(&in);
	cursor_u8(&in);
	uint64_t function_count = elf_take_word(file, &in);
	cursor_take(&in, (table->version >= 18 ? 2UL : 1UL) * word_size(file));
	struct cursor *parts[] = { &table->names, &table->unit_files, &table->file_names,
				   &table->pc_values, &table->functions };
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		*parts[i] = from(all, elf_take_word(file, &in));
		in.overrun |= parts[i]->overrun;
	}
	if (!table->version || in.overrun || function_count > cursor_left(&table->functions) / 8)
		return false;
	if (table->version >= 18) {
		uint64_t module = find_module(file, vaddr, vaddr + (table->names.at - all.at));
		table->text_vaddr = module ? pointer_at(file, module, MODULE_TEXT)
					   : pointer_at(file, vaddr + 8, 2);
		if (module)
			table->function_data_vaddr =
				pointer_at(file, module,
					   MODULE_FUNCTION_DATA + (table->version >= 20 ? 2 : 0));
		if (!table->text_vaddr)
			return false;
	}
	table->function_count = function_count;
	return function_count;
}

/** A C linker, as cgo uses, can merge the table into the data that is relocated at startup. */
static bool search_data(struct go_table *table, const struct elf_file *file)
{
	struct elf_section section;
	if (!elf_find_section(file, ".data.rel.ro", &section))
		return false;
	struct cursor in = elf_section_bytes(file, &section);
	for (uint64_t offset = 0; offset < cursor_left(&in); offset += word_size(file))
		if (version_at(file, from(in, offset)) &&
		    read_header(table, file, section.header.sh_addr + offset))
			return true;
	return false;
}

void go_table_open(struct go_table *table, const struct elf_file *file)
{
	struct elf_section section;
	bool has_section = elf_find_section(file, ".gopclntab", &section) ||
			   elf_find_section(file, ".data.rel.ro.gopclntab", &section);
	if (has_section ? read_header(table, file, section.header.sh_addr)
			: !elf_has_section(file, ".go.buildinfo") || search_data(table, file))
		return;
	*table = (struct go_table){ 0 };
	notices_add(
		file->opener->notices,
		"%s: its Go table of functions (.gopclntab) is damaged or older than Go 1.16, so "
		"names or lines are missing; build it without -s and -w",
		file->path);
}

/** The list of functions has an entry point and a record's offset for each, and then an end. */
static uint64_t list_word(const struct go_table *table, uint64_t index)
{
	if (table->version >= 18)
		return u32_at(table->functions, index);
	struct cursor in = from(table->functions, index * word_size(table->file));
	return elf_take_word(table->file, &in);
}

static uint64_t entry_of(const struct go_table *table, uint64_t index)
{
	return table->text_vaddr + list_word(table, 2 * index);
}

static struct cursor record_of(const struct go_table *table, uint64_t index)
{
	return from(from(table->functions, list_word(table, 2 * index + 1)),
		    table->version >= 18 ? 4 : word_size(table->file));
}

struct go_function go_table_function(const struct go_table *table, uint64_t index)
{
	struct cursor record = record_of(table, index);
	return (struct go_function){
		entry_of(table, index), entry_of(table, index + 1),
		record.overrun ? NULL : string_at(table->names, u32_at(record, FIELD_NAME))
	};
}

/** A table of values by address is a run of pairs: a change of value, and a length. -1 for none. */
static int32_t value_at(const struct go_table *table, uint32_t offset, uint64_t into_function)
{
	struct cursor in = from(table->pc_values, offset);
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0; offset && !in.overrun;) {
		uint32_t change = cursor_leb128(&in, false);
		if (!change && end)
			break;
		value += change & 1 ? ~(change >> 1) : change >> 1;
		end += cursor_leb128(&in, false) * table->instruction_size;
		if (into_function < end)
			return (int32_t)value;
	}
	return -1;
}

static void set_line(const struct go_table *table, struct cursor record, uint64_t into_function,
		     struct source_frame *frame)
{
	int32_t file = value_at(table, u32_at(record, FIELD_FILES), into_function);
	int32_t line = value_at(table, u32_at(record, FIELD_LINES), into_function);
	if (file < 0 || line < 0)
		return;
	uint32_t name = u32_at(table->unit_files, (uint64_t)u32_at(record, FIELD_UNIT) + file);
	frame->file = string_at(table->file_names, name);
	frame->line = line;
}

struct inlined_calls {
	uint32_t indexes; // a table by address, of indexes in `calls`; 0 if there is none
	struct cursor calls;
};

static struct inlined_calls inlined_calls_of(const struct go_table *table, struct cursor record)
{
	uint32_t table_count = u32_at(record, FIELD_PC_TABLE_COUNT);
	struct cursor tables = from(record, 4 * (FIELD_UNIT + (table->version >= 20 ? 2 : 1)) + 3);
	uint8_t data_count = cursor_u8(&tables);
	if (!table->function_data_vaddr || table_count <= PC_TABLE_INLINED ||
	    data_count <= DATA_INLINED)
		return (struct inlined_calls){ 0 };
	uint32_t offset = u32_at(tables, (uint64_t)table_count + DATA_INLINED);
	return (struct inlined_calls){ offset == UINT32_MAX ? 0 : u32_at(tables, PC_TABLE_INLINED),
				       elf_bytes_at(table->file,
						    table->function_data_vaddr + offset) };
}

size_t go_table_frames(const struct go_table *table, uint64_t link_vaddr,
		       struct source_frame *frames, size_t most)
{
	uint64_t low = 0, high = table->function_count;
	if (!high || link_vaddr < entry_of(table, 0) || link_vaddr >= entry_of(table, high))
		return 0;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;
		*(entry_of(table, middle) <= link_vaddr ? &low : &high) = middle;
	}
	struct cursor record = record_of(table, low);
	struct inlined_calls inlined = inlined_calls_of(table, record);
	// A call has its callee's name, and then an address that stands for the place of the call.
	uint64_t call_size = table->version >= 20 ? 16 : 20,
		 name_field = table->version >= 20 ? 1 : 3;
	uint64_t into_function = link_vaddr - entry_of(table, low);
	for (size_t count = 0;;) {
		struct source_frame *frame = &frames[count++];
		set_line(table, record, into_function, frame);
		int32_t index = value_at(table, inlined.indexes, into_function);
		if (index < 0 || count == most)
			return count;
		struct cursor call = from(inlined.calls, index * call_size);
		if (call.overrun ||
		    !(frame->function = string_at(table->names, u32_at(call, name_field))))
			return count;
		into_function = u32_at(call, name_field + 1);
	}
}
