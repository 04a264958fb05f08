#include "perfdata/sample_record.h"

#include "perfdata/reader.h"

// All events keep the ID at the same distance from the start, so the first one says where it is.
static const struct perf_event *event_of(const struct recording *recording, struct cursor in)
{
	const struct perf_event *first = recording->events.items;
	uint64_t fields = first->attr.sample_type;
	if (recording->events.count == 1 || !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return first;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	if (!(fields & PERF_SAMPLE_IDENTIFIER))
		cursor_array(&in, __builtin_popcountll(fields & before), 8);
	uint64_t id = cursor_u64(&in);
	return id ? recording_event_by_id(recording, id) : first;
}

static ALWAYS_INLINE uint64_t optional_u64(struct cursor *in, bool is_present)
{
	return is_present ? cursor_u64(in) : 0;
}

static ALWAYS_INLINE void parse_identity(struct cursor *in, const struct perf_event_attr *attr,
					 struct perf_sample *out)
{
	uint64_t fields = attr->sample_type;
	out->id = optional_u64(in, fields & PERF_SAMPLE_IDENTIFIER);
	out->ip = optional_u64(in, fields & PERF_SAMPLE_IP);
	out->pid = fields & PERF_SAMPLE_TID ? (int32_t)cursor_u32(in) : -1;
	out->tid = fields & PERF_SAMPLE_TID ? (int32_t)cursor_u32(in) : -1;
	out->time_ns = optional_u64(in, fields & PERF_SAMPLE_TIME);
	out->addr = optional_u64(in, fields & PERF_SAMPLE_ADDR);
	if (fields & PERF_SAMPLE_ID)
		out->id = cursor_u64(in);
	out->stream_id = optional_u64(in, fields & PERF_SAMPLE_STREAM_ID);
	out->cpu = -1;
	if (fields & PERF_SAMPLE_CPU) {
		out->cpu = cursor_u32(in);
		cursor_u32(in);
	}
	out->period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(in) : attr->sample_period;
}

static ALWAYS_INLINE void skip_counters(struct cursor *in, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
	cursor_take(in, 8 * !!(format & PERF_FORMAT_TOTAL_TIME_ENABLED) +
				8 * !!(format & PERF_FORMAT_TOTAL_TIME_RUNNING));
	cursor_array(in, count,
		     8 + 8 * !!(format & PERF_FORMAT_ID) + 8 * !!(format & PERF_FORMAT_LOST));
}

static ALWAYS_INLINE void parse_branches(struct cursor *in, const struct perf_event *event,
					 struct perf_sample *out)
{
	uint64_t count = cursor_u64(in);
	out->branch_hardware_index =
		optional_u64(in, event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	out->branches = cursor_array(in, count, sizeof(struct perf_branch_entry));
	out->branch_count = out->branches ? count : 0;
	if (event->has_branch_counters)
		cursor_array(in, count, 8);
}

static ALWAYS_INLINE const uint8_t *parse_registers(struct cursor *in, uint64_t mask, uint64_t *abi)
{
	*abi = cursor_u64(in);
	return *abi ? cursor_array(in, __builtin_popcountll(mask), 8) : NULL;
}

static ALWAYS_INLINE void parse_user_stack(struct cursor *in, struct perf_sample *out)
{
	uint64_t size = cursor_u64(in);
	if (!size)
		return;
	out->user_stack = cursor_take(in, size);
	uint64_t filled = cursor_u64(in);
	out->user_stack_size = MIN(filled, size);
}

static ALWAYS_INLINE void parse_details(struct cursor *in, const struct perf_event_attr *attr,
					struct perf_sample *out)
{
	uint64_t fields = attr->sample_type;
	out->weight = optional_u64(in, fields & PERF_SAMPLE_WEIGHT_TYPE);
	out->data_source = optional_u64(in, fields & PERF_SAMPLE_DATA_SRC);
	out->transaction = optional_u64(in, fields & PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		out->interrupt_regs =
			parse_registers(in, attr->sample_regs_intr, &out->interrupt_regs_abi);
	out->physical_addr = optional_u64(in, fields & PERF_SAMPLE_PHYS_ADDR);
	out->cgroup = optional_u64(in, fields & PERF_SAMPLE_CGROUP);
	out->data_page_size = optional_u64(in, fields & PERF_SAMPLE_DATA_PAGE_SIZE);
	out->code_page_size = optional_u64(in, fields & PERF_SAMPLE_CODE_PAGE_SIZE);
	if (fields & PERF_SAMPLE_AUX)
		cursor_take(in, cursor_u64(in));
}

// Clearing the whole struct at once compiles to a string instruction, which doubles the time.
static ALWAYS_INLINE void clear_optional_fields(struct perf_sample *out)
{
	out->callchain = out->branches = out->user_regs = out->user_stack = out->raw = NULL;
	out->counters = out->interrupt_regs = NULL;
	out->callchain_count = out->branch_count = out->branch_hardware_index = 0;
	out->user_regs_abi = out->user_stack_size = out->raw_size = 0;
	out->weight = out->data_source = out->transaction = out->physical_addr = out->cgroup = 0;
	out->data_page_size = out->code_page_size = out->interrupt_regs_abi = 0;
	out->user_callchain_lost = false;
}

enum sample_check sample_decode(const struct recording *recording, const struct record *record,
				struct perf_sample *sample)
{
	struct cursor in = record_body(record->bytes, recording->big_endian);
	const struct perf_event *owner = event_of(recording, in);
	const struct perf_event *event = owner ? owner : recording->events.items;
	const struct perf_event_attr *attr = &event->attr;
	uint64_t fields = attr->sample_type;
	sample->record = record;
	sample->event = event;
	sample->layout = attr;
	sample->big_endian = in.big_endian;
	sample->misc = load_u16(record->bytes + 4, in.big_endian);
	clear_optional_fields(sample);
	parse_identity(&in, attr, sample);
	if (fields & PERF_SAMPLE_READ) {
		sample->counters = in.at;
		skip_counters(&in, attr->read_format);
	}
	sample->callchain_span.start = in.at - record->bytes;
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		uint64_t count = cursor_u64(&in);
		sample->callchain = cursor_array(&in, count, 8);
		sample->callchain_count = sample->callchain ? count : 0;
	}
	sample->callchain_span.end = in.at - record->bytes;
	if (fields & PERF_SAMPLE_RAW) {
		uint32_t size = cursor_u32(&in);
		sample->raw = cursor_take(&in, size);
		sample->raw_size = sample->raw ? size : 0;
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		parse_branches(&in, event, sample);
	if (fields & PERF_SAMPLE_REGS_USER)
		sample->user_regs =
			parse_registers(&in, attr->sample_regs_user, &sample->user_regs_abi);
	if (fields & PERF_SAMPLE_STACK_USER)
		parse_user_stack(&in, sample);
	if (fields >= PERF_SAMPLE_WEIGHT)
		parse_details(&in, attr, sample);
	if (!owner)
		return SAMPLE_UNOWNED;
	return in.overrun ? SAMPLE_MALFORMED : SAMPLE_WHOLE;
}

void perf_sample_parse_copy(const struct recording *recording, const struct record *record,
			    const uint8_t *copy, struct perf_sample *sample)
{
	sample_decode(recording, &(struct record){ .bytes = copy }, sample);
	sample->record = record;
	uint64_t count = sample->callchain_count;
	if (count >= 2 && load_u64(sample->callchain + 8 * (count - 2), sample->big_endian) ==
				  CONTEXT_USER_DEFERRED) {
		sample->callchain_count -= 2;
		sample->user_callchain_lost = true;
	}
	const struct reader *reader = reader_of(recording);
	if (unlikely(reader->readings.count)) {
		struct reading reading = reader->readings.items[record - recording->samples.items];
		const struct perf_event *member = recording_event_by_id(recording, reading.id);
		sample->event = member ? member : sample->event;
		sample->id = reading.id;
		sample->period = reading.period;
	}
}

// Bit fields fill a word from its low end on a little-endian machine, and from the top otherwise.
static uint64_t bit_field(uint64_t word, bool big_endian, unsigned first, unsigned width)
{
	return word >> (big_endian ? 64 - first - width : first) & ((1U << width) - 1);
}

struct last_branch perf_sample_branch(const struct perf_sample *sample, size_t index)
{
	const uint8_t *entry = sample->branches + index * sizeof(struct perf_branch_entry);
	bool big_endian = sample->big_endian;
	uint64_t flags = load_u64(entry + 16, big_endian);
	return (struct last_branch){ .from = load_u64(entry, big_endian),
				     .to = load_u64(entry + 8, big_endian),
				     .mispredicted = bit_field(flags, big_endian, 0, 1),
				     .predicted = bit_field(flags, big_endian, 1, 1),
				     .in_tx = bit_field(flags, big_endian, 2, 1),
				     .tx_abort = bit_field(flags, big_endian, 3, 1),
				     .cycles = bit_field(flags, big_endian, 4, 16),
				     .type = bit_field(flags, big_endian, 20, 4) };
}
