// The pass over a run of records that checks each one and files it.
#include "perfdata/reader.h"
#include "perfdata/scout.h"
#include "perfdata/sideband.h"

enum {
	EVENT_UPDATE_NAME = 2,
	PREFETCH_DISTANCE = 2048,
	PREFETCH_LINES = 4,
};

static uint64_t ordering_time(struct reader *reader, bool has_time, uint64_t time_ns)
{
	if (!has_time || time_ns == UINT64_MAX)
		time_ns = MIN(reader->last_time_ns + 1, UINT64_MAX - 1);
	return reader->last_time_ns = time_ns;
}

static void note_thread(struct reader *reader, struct thread_id thread)
{
	if (likely(table_get(&reader->sampled_tids, (uint32_t)thread.tid, 0)))
		return;
	reader->out_of_memory |= !table_set(&reader->sampled_tids, (uint32_t)thread.tid, 0, 1) ||
				 !vec_push(&reader->recording.sampled_threads, thread);
}

static void file_sample(struct reader *reader, const struct sample_entry *entry)
{
	struct recording *recording = &reader->recording;
	struct record record = { entry->bytes,
				 ordering_time(reader, entry->has_time, entry->time_ns) };
	recording->events.items[entry->event].sample_count++;
	recording->sampled_modes |= 1U << entry->cpu_mode;
	reader->sample_bytes += entry->size;
	reader->largest_sample = MAX(reader->largest_sample, entry->size);
	note_thread(reader, entry->thread);
	reader->out_of_memory |= !vec_push(&recording->samples, record);
}

static bool add_sample(struct reader *reader, const uint8_t *bytes)
{
	struct sample_entry entry;
	enum sample_check check = sample_entry_read(&reader->recording, bytes, &entry);
	if (likely(check == SAMPLE_WHOLE))
		file_sample(reader, &entry);
	reader->unowned_samples += check == SAMPLE_UNOWNED;
	return check != SAMPLE_MALFORMED;
}

static bool is_cpu(int32_t cpu)
{
	return cpu >= -1 && cpu < CPU_LIMIT;
}

static bool add_sideband(struct reader *reader, const uint8_t *bytes)
{
	struct recording *recording = &reader->recording;
	struct record record = { bytes, 0 };
	struct sideband it;
	if (!sideband_parse(recording, &record, &it))
		return false;
	bool has_time = it.trailer_size && it.event->attr.sample_type & PERF_SAMPLE_TIME;
	record.time_ns = ordering_time(reader, has_time, it.time_ns);
	bool stored = true;
	switch (it.type) {
	case RECORD_CALLCHAIN_DEFERRED:
		reader->out_of_memory |= !vec_push(&reader->deferred_chains, record);
		return true;
	case PERF_RECORD_FORK:
		recording->fork_count++;
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		recording->code_mmap_count += it.mmap.is_code;
		break;
	case PERF_RECORD_LOST:
		recording->lost_records += it.lost.count;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		recording->lost_samples += it.lost.count;
		break;
	case PERF_RECORD_AUX:
		if (!is_cpu(it.cpu))
			return false;
		stored = vec_push(&recording->aux.spans,
				  (struct aux_span){ it.aux.offset, it.aux.size, it.aux.flags,
						     it.time_ns, it.pid, it.tid, it.cpu });
		break;
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
		if (!is_cpu(it.cpu))
			return false;
		stored = vec_push(&recording->aux.hardware_ids,
				  (struct aux_hardware_id){ it.hardware_id, it.cpu });
		break;
	}
	reader->out_of_memory |= !stored || !vec_push(&recording->sideband, record);
	return true;
}

static void add_aux_buffer(struct reader *reader, const struct stream *stream, struct cursor *in,
			   struct cursor payload)
{
	struct aux_buffer buffer = { .bytes = payload.at,
				     .size = cursor_left(&payload),
				     .file_offset = stream_offset(stream, payload.at) };
	cursor_u64(in);
	buffer.aux_offset = cursor_u64(in);
	buffer.reference = cursor_u64(in);
	buffer.index = cursor_u32(in);
	buffer.tid = cursor_u32(in);
	buffer.cpu = cursor_u32(in);
	in->overrun |= !is_cpu(buffer.cpu) || buffer.index >= AUX_RING_LIMIT;
	if (!in->overrun && buffer.size)
		reader->out_of_memory |= !vec_push(&reader->recording.aux.buffers, buffer);
}

static struct unspool_error *add_event(struct reader *reader, struct cursor *in)
{
	struct cursor peek = *in;
	cursor_u32(&peek);
	uint32_t size = cursor_u32(&peek);
	struct cursor attr = cursor_part(in, MAX(size, PERF_ATTR_SIZE_VER0));
	return attr.overrun ? NULL : events_add(reader, attr, *in);
}

static void update_event(struct reader *reader, struct cursor *in)
{
	uint64_t kind = cursor_u64(in);
	const struct perf_event *event = recording_event_by_id(&reader->recording, cursor_u64(in));
	if (event && kind == EVENT_UPDATE_NAME)
		reader->recording.events.items[event->index].name =
			reader_string(reader, in->at, cursor_left(in));
}

static struct unspool_error *add_simpleperf_ids(struct reader *reader, struct cursor *in)
{
	struct unspool_error *err = NULL;
	for (uint64_t count = cursor_u64(in); count && !err && !in->overrun; count--) {
		uint64_t index = cursor_u64(in), id = cursor_u64(in);
		if (index < reader->recording.events.count && !in->overrun)
			err = events_add_id(reader, &reader->recording.events.items[index], id);
	}
	return err;
}

static void set_feature(struct recording *recording, uint64_t id, struct cursor in)
{
	if (id < FEATURE_LIMIT)
		recording->features[id] = (struct feature){ in.at, cursor_left(&in) };
	else
		recording->unknown.features++;
}

/** A record that the recorder wrote itself. A malformed one leaves `in` overrun. */
static struct unspool_error *add_tool_record(struct reader *reader, const struct stream *stream,
					     struct record_header header, struct cursor *in,
					     struct cursor payload)
{
	struct recording *recording = &reader->recording;
	switch (header.type) {
	case RECORD_ATTR:
		return add_event(reader, in);
	case RECORD_EVENT_UPDATE:
		update_event(reader, in);
		break;
	case RECORD_SIMPLEPERF_EVENT_ID:
		return add_simpleperf_ids(reader, in);
	case RECORD_TRACING_DATA:
		cursor_u32(in); // its size
		set_feature(recording, FEATURE_TRACING_DATA, cursor_left(&payload) ? payload : *in);
		break;
	case RECORD_SIMPLEPERF_TRACING_DATA:
		set_feature(recording, FEATURE_TRACING_DATA, cursor_part(in, cursor_u32(in)));
		break;
	case RECORD_FEATURE: {
		uint64_t id = cursor_u64(in);
		set_feature(recording, id, *in);
		if (id == FEATURE_GROUP_DESCRIPTION)
			events_share_branch_counters(reader);
		break;
	}
	case RECORD_BUILD_ID:
		in->overrun = !features_add_binary(reader, header.misc, *in);
		break;
	case RECORD_AUXTRACE_INFO:
		recording->aux.type = cursor_u32(in);
		cursor_u32(in);
		recording->aux.info = in->at;
		recording->aux.info_size = cursor_left(in);
		break;
	case RECORD_AUXTRACE:
		add_aux_buffer(reader, stream, in, payload);
		break;
	case RECORD_TIME_CONV:
		recording->time_conversion.shift = cursor_u64(in) & 63;
		recording->time_conversion.multiplier = cursor_u64(in);
		recording->time_conversion.zero = cursor_u64(in);
		break;
	}
	return NULL;
}

static bool is_kernel_type(uint32_t type)
{
	return type && type < RECORD_KERNEL_END;
}

static bool is_known_type(uint32_t type)
{
	return is_kernel_type(type) || (type >= RECORD_ATTR && type < RECORD_TOOL_END) ||
	       record_is_simpleperf(type);
}

/** Whether a record of an unknown type is more likely a new kind than the start of garbage. */
static bool is_credible(uint32_t type, const struct cursor *after)
{
	return (type && type <= UINT16_MAX) || cursor_left(after) < RECORD_HEADER_SIZE ||
	       is_known_type(load_u32(after->at, after->big_endian));
}

/** Takes the next record and its payload. False, with the damage noted, if there is none. */
static bool take_record(struct reader *reader, struct stream *stream, struct record_header *header,
			struct cursor *payload)
{
	struct cursor in = stream->in;
	size_t left = cursor_left(&in);
	unsigned long long offset = stream_offset(stream, in.at);
	*header = left >= RECORD_HEADER_SIZE ? record_header_at(in.at, in.big_endian)
					     : (struct record_header){ .size = RECORD_HEADER_SIZE };
	if (unlikely(!cursor_take(&in, header->size))) {
		reader_damage(reader,
			      "reading stopped at offset %llu%s, where a record is cut short",
			      offset, stream->label);
		return false;
	}
	if (unlikely(header->size < RECORD_HEADER_SIZE || !is_credible(header->type, &in))) {
		reader_damage(
			reader,
			"reading stopped at offset %llu%s, where a record is corrupt (type %u, "
			"size %u), and the %zu bytes from there on are lost",
			offset, stream->label, header->type, header->size, left);
		return false;
	}
	uint64_t size = record_payload_size(stream->in.at, in.big_endian);
	if (unlikely(size > cursor_left(&in)))
		reader_damage(reader, "the record at offset %llu%s has only %zu of its %llu bytes",
			      offset, stream->label, cursor_left(&in), (unsigned long long)size);
	*payload = cursor_part(&in, MIN(size, cursor_left(&in)));
	stream->in = in;
	return true;
}

static struct unspool_error *add_record(struct reader *reader, const struct stream *stream,
					const uint8_t *bytes, struct record_header header,
					struct cursor payload)
{
	struct unspool_error *err = NULL;
	bool is_whole = true;
	if (is_kernel_type(header.type)) {
		is_whole = reader->recording.events.count &&
			   (header.type == PERF_RECORD_SAMPLE ? add_sample(reader, bytes)
							      : add_sideband(reader, bytes));
	} else if (is_known_type(header.type)) {
		struct cursor in = record_body(bytes, stream->in.big_endian);
		err = add_tool_record(reader, stream, header, &in, payload);
		is_whole = !in.overrun;
	} else {
		reader->recording.unknown.records++;
	}
	if (unlikely(!is_whole) && !reader->malformed_records++)
		reader_damage(reader, "the record at offset %llu%s (type %u) is malformed",
			      stream_offset(stream, bytes), stream->label, header.type);
	return !err && reader->out_of_memory ? error_no_memory() : err;
}

static bool starts_compressed(const struct cursor *in)
{
	uint32_t type = cursor_left(in) >= 4 ? load_u32(in->at, in->big_endian) : 0;
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

static struct unspool_error *index_records(struct reader *reader, struct stream *stream,
					   bool stop_at_compressed, bool *is_compressed)
{
	const uint8_t *start = stream->in.at, *released = start;
	struct unspool_error *err = NULL;
	CLEANUP(scout_free) struct scout scout = { 0 };
	while (!err && cursor_left(&stream->in)) {
		const uint8_t *bytes = stream->in.at;
		const struct sample_entry *found = scout_find(&scout, reader, &stream->in);
		if (found && !reader->out_of_memory) {
			file_sample(reader, found);
			stream->in.at += found->size;
			continue;
		}
		// Each record says where the next one is, so the CPU cannot run ahead by itself.
		for (size_t line = 0; line < PREFETCH_LINES; line++)
			__builtin_prefetch(
				(const void *)((uintptr_t)bytes + PREFETCH_DISTANCE + 64 * line));
		*is_compressed = stop_at_compressed && starts_compressed(&stream->in);
		struct record_header header;
		struct cursor payload;
		if (!*is_compressed && stream_skip_text(reader, stream))
			continue;
		if (*is_compressed || !take_record(reader, stream, &header, &payload))
			break;
		prefetch_records(&stream->in, header.size);
		err = add_record(reader, stream, bytes, header, payload);
		if (unlikely((size_t)(stream->in.at - released) > RELEASE_STEP)) {
			storage_release(&reader->storage, released, stream->in.at - released);
			released = stream->in.at;
		}
	}
	if (released != start)
		storage_release(&reader->storage, released, stream->in.at - released);
	return err;
}

struct unspool_error *stream_index(struct reader *reader, struct stream *stream)
{
	bool is_compressed = false;
	struct unspool_error *err = index_records(reader, stream, true, &is_compressed);
	if (err || !is_compressed)
		return err;
	reader->recording.is_compressed = true;
	struct stream expanded;
	err = stream_expand(reader, stream, &expanded);
	if (!err)
		err = index_records(reader, &expanded, false, &is_compressed);
	// What expanding left over is a broken record, which this describes.
	return err ? err : index_records(reader, stream, false, &is_compressed);
}
