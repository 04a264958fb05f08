// Samples and the other records.
#include "perfdata/encode.h"
#include "perfdata/writer.h"

enum {
	BRANCH_SIZE = sizeof(struct perf_branch_entry),
	FIXED_FIELDS_SIZE = 1024, // no less than all fields of a sample but its three arrays
	FAULT_TEXT_SIZE = 64,
};

/** Room that is already reserved. */
struct pen {
	uint8_t *at;
	bool big_endian;
};

static ALWAYS_INLINE void put_u64(struct pen *pen, bool is_wanted, uint64_t value)
{
	if (is_wanted) {
		store_u64(pen->at, value, pen->big_endian);
		pen->at += 8;
	}
}

static ALWAYS_INLINE void put_pair(struct pen *pen, bool is_wanted, uint32_t first, uint32_t second)
{
	put_u64(pen, is_wanted,
		pen->big_endian ? (uint64_t)first << 32 | second : (uint64_t)second << 32 | first);
}

static ALWAYS_INLINE void put_bytes(struct pen *pen, const void *bytes, size_t size)
{
	if (size)
		pen->at = mempcpy(pen->at, bytes, size);
}

static ALWAYS_INLINE uint64_t to_bit_field(uint64_t value, bool big_endian, unsigned first,
					   unsigned width)
{
	return (value & ((1U << width) - 1)) << (big_endian ? 64 - first - width : first);
}

static ALWAYS_INLINE void put_branches(struct pen *pen, const struct last_branch *branches,
				       size_t count, bool big_endian)
{
	struct pen local = { pen->at, big_endian };
	for (const struct last_branch *it = branches; it < branches + count; it++) {
		put_u64(&local, true, it->from);
		put_u64(&local, true, it->to);
		put_u64(&local, true,
			to_bit_field(it->mispredicted, big_endian, 0, 1) |
				to_bit_field(it->predicted, big_endian, 1, 1) |
				to_bit_field(it->in_tx, big_endian, 2, 1) |
				to_bit_field(it->tx_abort, big_endian, 3, 1) |
				to_bit_field(it->cycles, big_endian, 4, 16) |
				to_bit_field(it->type, big_endian, 20, 4));
	}
	pen->at = local.at;
}

static void put_identity(struct pen *pen, uint64_t fields, uint64_t id,
			 const struct perf_sample *sample)
{
	put_u64(pen, true, id);
	put_u64(pen, fields & PERF_SAMPLE_IP, sample->ip);
	put_pair(pen, fields & PERF_SAMPLE_TID, sample->pid, sample->tid);
	put_u64(pen, fields & PERF_SAMPLE_TIME, sample->time_ns);
	put_u64(pen, fields & PERF_SAMPLE_ADDR, sample->addr);
	put_u64(pen, fields & PERF_SAMPLE_ID, id);
	put_u64(pen, fields & PERF_SAMPLE_STREAM_ID, id);
	put_pair(pen, fields & PERF_SAMPLE_CPU, sample->cpu, 0);
	put_u64(pen, fields & PERF_SAMPLE_PERIOD, sample->period);
}

static void put_details(struct pen *pen, const struct perf_event_attr *attr,
			const struct perf_sample *sample)
{
	uint64_t fields = attr->sample_type;
	put_u64(pen, fields & PERF_SAMPLE_WEIGHT_TYPE, sample->weight);
	put_u64(pen, fields & PERF_SAMPLE_DATA_SRC, sample->data_source);
	put_u64(pen, fields & PERF_SAMPLE_TRANSACTION, sample->transaction);
	if (fields & PERF_SAMPLE_REGS_INTR) {
		bool has_registers = sample->interrupt_regs &&
				     sample->layout->sample_regs_intr == attr->sample_regs_intr;
		put_u64(pen, true, has_registers ? sample->interrupt_regs_abi : 0);
		put_bytes(pen, sample->interrupt_regs,
			  8 * has_registers * __builtin_popcountll(attr->sample_regs_intr));
	}
	put_u64(pen, fields & PERF_SAMPLE_PHYS_ADDR, sample->physical_addr);
	put_u64(pen, fields & PERF_SAMPLE_CGROUP, sample->cgroup);
	put_u64(pen, fields & PERF_SAMPLE_DATA_PAGE_SIZE, sample->data_page_size);
	put_u64(pen, fields & PERF_SAMPLE_CODE_PAGE_SIZE, sample->code_page_size);
}

/** Takes as many of `count` items as fit in `*room`. */
static size_t fit(size_t *room, bool is_wanted, uint64_t count, size_t item_size)
{
	size_t kept = is_wanted ? MIN(count, *room / item_size) : 0;
	*room -= kept * item_size;
	return kept;
}

void writer_encode_sample(const struct written_file *file, size_t event,
			  const struct perf_sample *sample, const struct last_branch *branches,
			  struct buffer *out)
{
	const struct perf_event_attr *attr = &file->events.items[event].attr;
	uint64_t fields = attr->sample_type;
	size_t room = RECORD_SIZE_LIMIT - FIXED_FIELDS_SIZE;
	size_t raw_size = fit(&room, fields & PERF_SAMPLE_RAW, sample->raw_size, 1);
	size_t branch_count =
		fit(&room, fields & PERF_SAMPLE_BRANCH_STACK, sample->branch_count, BRANCH_SIZE);
	size_t entries = fit(&room, fields & PERF_SAMPLE_CALLCHAIN, sample->callchain_count, 8);
	uint8_t *start = (uint8_t *)buffer_reserve(out, RECORD_SIZE_LIMIT - room);
	if (!start)
		return;
	struct pen pen = { start + RECORD_HEADER_SIZE, file->source->big_endian };
	put_identity(&pen, fields, event + 1, sample);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		bool is_cut = entries < sample->callchain_count;
		put_u64(&pen, true, entries + is_cut);
		put_bytes(&pen, sample->callchain, 8 * entries);
		put_u64(&pen, is_cut, 0);
	}
	if (fields & PERF_SAMPLE_RAW) {
		size_t padded = roundup(4 + raw_size, 8);
		memset(pen.at, 0, padded);
		store_u32(pen.at, padded - 4, pen.big_endian);
		put_bytes(&(struct pen){ pen.at + 4, pen.big_endian }, sample->raw, raw_size);
		pen.at += padded;
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		put_u64(&pen, true, branch_count);
		put_u64(&pen, attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX,
			sample->branch_hardware_index);
		if (!branches)
			put_bytes(&pen, sample->branches, BRANCH_SIZE * branch_count);
		else if (pen.big_endian) // a loop for each order
			put_branches(&pen, branches, branch_count, true);
		else
			put_branches(&pen, branches, branch_count, false);
	}
	put_details(&pen, attr, sample);
	store_u32(start, PERF_RECORD_SAMPLE, pen.big_endian);
	store_u16(start + 4, sample->misc, pen.big_endian);
	store_u16(start + 6, pen.at - start, pen.big_endian);
	out->size += pen.at - start;
}

void writer_encode_sideband(const struct written_file *file, const struct record *record,
			    struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	struct sideband it;
	sideband_parse(file->source, record, &it);
	uint64_t id = it.event->index + 1;
	uint64_t fields = file->events.items[it.event->index].attr.sample_type;
	uint8_t trailer[6 * 8];
	struct pen pen = { trailer, big_endian };
	put_pair(&pen, fields & PERF_SAMPLE_TID, it.pid, it.tid);
	// Without a time of its own it needs one that keeps its place among the samples.
	put_u64(&pen, fields & PERF_SAMPLE_TIME, it.trailer_size ? it.time_ns : record->time_ns);
	put_u64(&pen, fields & PERF_SAMPLE_ID, id);
	put_u64(&pen, fields & PERF_SAMPLE_STREAM_ID, id);
	put_pair(&pen, fields & PERF_SAMPLE_CPU, it.cpu, 0);
	put_u64(&pen, true, id);

	size_t start = out->size;
	size_t size = record_header_at(record->bytes, big_endian).size - it.trailer_size;
	if (size + sizeof(trailer) > RECORD_SIZE_LIMIT)
		return; // no kernel writes one of nearly this size
	buffer_add(out, record->bytes, size);
	if (it.type == PERF_RECORD_LOST && !out->failed)
		store_u64(out->bytes + start + RECORD_HEADER_SIZE, id, big_endian);
	encode_padding(out, start);
	buffer_add(out, trailer, pen.at - trailer);
	encode_record_end(out, start, big_endian);
}

void writer_encode_round(const struct written_file *file, struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	encode_record_end(out, encode_record_start(out, RECORD_FINISHED_ROUND, 0, big_endian),
			  big_endian);
}

void writer_encode_fault(const struct written_file *file, const struct perf_sample *sample,
			 uint32_t code, const char *text, struct buffer *out)
{
	enum {
		FROM_TRACE = 1,
		WITH_TIME = 1
	}; // the type of the error, and the record's form
	bool big_endian = file->source->big_endian;
	size_t start = encode_record_start(out, RECORD_AUXTRACE_ERROR, 0, big_endian);
	const uint32_t words[] = { FROM_TRACE,	code,	     sample->cpu,
				   sample->pid, sample->tid, WITH_TIME };
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		encode_u32(out, words[i], big_endian);
	encode_u64(out, sample->ip, big_endian);
	encode_u64(out, sample->time_ns, big_endian);
	size_t size = strnlen(text, FAULT_TEXT_SIZE - 1);
	buffer_add(out, text, size);
	buffer_add_repeated(out, 0, FAULT_TEXT_SIZE - size);
	encode_record_end(out, start, big_endian);
}
