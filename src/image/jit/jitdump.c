#include "image/jit/jitdump.h"

#include "base/cursor.h"
#include "base/table.h"
#include "image/symbols/symbols.h"

enum {
	JITDUMP_MAGIC = 0x4a695444,
	FILE_HEADER_SIZE = 40,
	RECORD_HEADER_SIZE = 16,
	FLAG_ARCH_TIMESTAMP = 1,
};

// V8 puts this in the header's padding. It adds the size of an ELF header to each line's address,
// to suit the files that perf inject makes.
#define V8_PADDING 0xdeadbeefU
#define V8_LINE_BIAS 64

enum record_type {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
	RECORD_UNWINDING,
};

struct parser {
	struct jitdump *dump;
	const uint8_t *bytes;
	struct table by_index;		// the compiler's number for a function, to ours plus 1
	struct cursor lines;		// a record of lines comes before the load that it describes
	struct jit_unwinding unwinding; // and so does a record of unwind tables
	uint64_t line_bias;
};

/** False when out of memory. A record that makes no sense, as V8 at times writes, is left out. */
static bool take_lines(struct parser *parser, const struct jit_load *load)
{
	struct jitdump *dump = parser->dump;
	struct cursor in = parser->lines;
	if (!in.at || cursor_u64(&in) != load->vaddr)
		return true;
	parser->lines.at = NULL;
	size_t before = dump->lines.count;
	const char *previous_file = NULL;
	for (uint64_t count = cursor_u64(&in); count; count--) {
		uint64_t into = cursor_u64(&in) - load->vaddr - parser->line_bias;
		uint32_t line = cursor_u32(&in);
		cursor_u32(&in); // the column or discriminator
		const char *file = cursor_string(&in);
		previous_file = file = file && !strcmp(file, "\xff") ? previous_file : file;
		if (!file || into > load->size) {
			dump->lines.count = before;
			break;
		}

		if (into < load->size &&
		    !vec_push(&dump->lines, (struct jit_line){ load->offset + into, file, line }))
			return false;
	}
	return true;
}

/** The record holds an .eh_frame and then an .eh_frame_hdr, which one function has no use for. */
static struct jit_unwinding read_unwinding(struct cursor in)
{
	uint64_t size = cursor_u64(&in), header_size = cursor_u64(&in);
	cursor_u64(&in); // how much of it is also in the process's memory
	const uint8_t *tables = cursor_take(&in, size);
	if (in.overrun || header_size >= size)
		return (struct jit_unwinding){ 0 };
	return (struct jit_unwinding){ tables, size - header_size };
}

static bool read_load(struct parser *parser, struct cursor *in, uint64_t time)
{
	struct jitdump *dump = parser->dump;
	struct jit_load load = { .time = time };
	load.pid = cursor_u32(in);
	cursor_take(in, 12); // the thread and the start of the mapping
	load.vaddr = cursor_u64(in);
	load.size = cursor_u64(in);
	uint64_t index = cursor_u64(in);
	const char *name = cursor_string(in);
	const uint8_t *code = cursor_take(in, load.size);
	struct jit_unwinding unwinding = parser->unwinding;
	parser->unwinding = (struct jit_unwinding){ 0 };
	if (in->overrun || !load.size || load.vaddr + load.size < load.vaddr)
		return true;
	load.offset = code - parser->bytes;
	return vec_push(&dump->functions,
			(struct jit_function){ load.offset, load.size, name, unwinding }) &&
	       vec_push(&dump->loads, load) &&
	       table_set(&parser->by_index, index, 0, dump->functions.count) &&
	       take_lines(parser, &load);
}

static bool read_move(struct parser *parser, struct cursor *in, uint64_t time)
{
	int32_t pid = cursor_u32(in);
	cursor_take(in, 20); // as in a load, and the old address
	uint64_t vaddr = cursor_u64(in);
	cursor_u64(in); // the size, which cannot change
	uint32_t number = table_get(&parser->by_index, cursor_u64(in), 0);
	if (in->overrun || !number)
		return true;
	const struct jit_function *moved = &parser->dump->functions.items[number - 1];
	return vaddr + moved->size < vaddr ||
	       vec_push(&parser->dump->loads,
			(struct jit_load){ time, vaddr, moved->size, moved->offset, pid });
}

static struct unspool_error *read_records(struct parser *parser, struct cursor *in)
{
	while (cursor_left(in)) {
		size_t offset = in->at - parser->bytes;
		uint32_t type = cursor_u32(in), size = cursor_u32(in);
		uint64_t time = cursor_u64(in);
		const uint8_t *body = cursor_take(in, (uint64_t)size - RECORD_HEADER_SIZE);
		if (in->overrun)
			return error_format("the record at offset %zu is cut short", offset);
		struct cursor record = cursor_over(body, in->at - body, in->big_endian);
		if (type == RECORD_LINES)
			parser->lines = record;
		if (type == RECORD_UNWINDING)
			parser->unwinding = read_unwinding(record);
		if ((type == RECORD_LOAD && !read_load(parser, &record, time)) ||
		    (type == RECORD_MOVE && !read_move(parser, &record, time)))
			return error_no_memory();
		if (record.overrun)
			return error_format("the record at offset %zu is too small", offset);
	}
	return NULL;
}

struct unspool_error *jitdump_parse(const void *bytes, size_t size, struct jitdump *dump)
{
	*dump = (struct jitdump){ 0 };
	if (size < FILE_HEADER_SIZE)
		return error_format("it is too short for a jitdump");
	struct cursor in = cursor_over(bytes, size, load_u32(bytes, true) == JITDUMP_MAGIC);
	if (cursor_u32(&in) != JITDUMP_MAGIC)
		return error_format("it is not a jitdump");
	cursor_u32(&in); // the version: later ones only add to the header and the records
	uint32_t header_size = cursor_u32(&in);
	dump->big_endian = in.big_endian;
	dump->elf_machine = cursor_u32(&in);
	bool is_v8 = cursor_u32(&in) == V8_PADDING;
	cursor_u32(&in); // the process
	dump->opened = cursor_u64(&in);
	dump->counts_cycles = cursor_u64(&in) & FLAG_ARCH_TIMESTAMP;
	if (!cursor_take(&in, (uint64_t)header_size - FILE_HEADER_SIZE))
		return error_format("its header claims %u bytes", header_size);

	struct parser parser = { .dump = dump,
				 .bytes = bytes,
				 .line_bias = is_v8 ? V8_LINE_BIAS : 0 };
	struct unspool_error *err = read_records(&parser, &in);
	table_free(&parser.by_index);
	if (vec_sort_by_start(&dump->lines))
		return err;
	dump->lines.count = 0;
	return err ?: error_no_memory();
}

void jitdump_free(struct jitdump *dump)
{
	vec_free(&dump->functions);
	vec_free(&dump->lines);
	vec_free(&dump->loads);
}
