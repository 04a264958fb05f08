#include "output/script/origin.h"

#include "output/escape.h"
#include "output/script/fields.h"

#define COMM_COLUMNS 16
#define ID_COLUMNS 7
#define MISC_COLUMNS 6

static void pad_after(struct buffer *out, size_t start, size_t columns)
{
	if (out->size - start < columns)
		buffer_add_repeated(out, ' ', columns - (out->size - start));
}

static void pad_before(struct buffer *out, size_t start, size_t columns)
{
	size_t size = out->size - start;
	pad_after(out, start, columns);
	if (size < columns && !out->failed) {
		memmove(out->bytes + out->size - size, out->bytes + start, size);
		memset(out->bytes + start, ' ', columns - size);
	}
}

static void add_signed(struct buffer *out, int32_t value)
{
	if (value < 0)
		buffer_add_char(out, '-');
	buffer_add_decimal(out, llabs(value), 0, ' ');
}

/** Readers take a line that starts with '#' for a comment, and one with a space for a frame. */
static void add_comm(struct buffer *out, const struct origin *origin)
{
	const char *comm = origin->comm;
	if (!*comm) {
		buffer_add_char(out, ':');
		add_signed(out, origin->tid);
	} else if (*comm == '#' || *comm == ' ') {
		buffer_add_string(out, "\\x");
		buffer_add_hex(out, *comm++, 2, '0');
	}
	escape_text(out, comm);
}

void script_add_origin(struct buffer *out, uint32_t fields, const struct origin *origin)
{
	size_t start = out->size;
	if (fields & FIELD_COMM) {
		add_comm(out, origin);
		pad_before(out, start, origin->starts_stack ? 0 : COMM_COLUMNS);
		buffer_add_char(out, ' ');
	}
	if (fields & (FIELD_PID | FIELD_TID)) {
		start = out->size;
		add_signed(out, fields & FIELD_PID ? origin->pid : origin->tid);
		pad_before(out, start, ID_COLUMNS);
		if (fields & FIELD_PID && fields & FIELD_TID) {
			buffer_add_char(out, '/');
			start = out->size;
			add_signed(out, origin->tid);
			pad_after(out, start, ID_COLUMNS);
		}
		buffer_add_char(out, ' ');
	}
	if (fields & FIELD_CPU && origin->cpu >= 0) {
		buffer_add_char(out, '[');
		buffer_add_decimal(out, origin->cpu, 3, '0');
		buffer_add_string(out, "] ");
	}
}

void script_add_misc(struct buffer *out, uint32_t record_type, uint16_t misc)
{
	static const char *const modes[] = { "", "K", "U", "H", "G", "g", "", "" };
	size_t start = out->size;
	buffer_add_string(out, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	// One bit means something else for each of these types.
	if (misc & PERF_RECORD_MISC_MMAP_DATA) {
		if (record_type == PERF_RECORD_MMAP || record_type == PERF_RECORD_MMAP2)
			buffer_add_char(out, 'M');
		else if (record_type == PERF_RECORD_COMM)
			buffer_add_char(out, 'E');
		else if (record_type == PERF_RECORD_SWITCH ||
			 record_type == PERF_RECORD_SWITCH_CPU_WIDE)
			buffer_add_string(out,
					  misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? "Sp" : "S");
	}
	pad_after(out, start, MISC_COLUMNS);
}

void script_add_time(struct buffer *out, uint64_t time_ns, bool nanoseconds)
{
	uint64_t fraction = time_ns % NS_PER_SECOND;
	buffer_add_decimal(out, time_ns / NS_PER_SECOND, 5, ' ');
	buffer_add_char(out, '.');
	buffer_add_decimal(out, nanoseconds ? fraction : fraction / 1000, nanoseconds ? 9 : 6, '0');
	buffer_add_string(out, ": ");
}
