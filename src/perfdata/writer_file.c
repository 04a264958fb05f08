// What surrounds the records: the header, the events and the features.
#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "perfdata/writer.h"

// perf refuses an attribute that is larger than the one it was built with.
enum {
	ATTR_SIZE = PERF_ATTR_SIZE_VER7
};

static void encode_attr(const struct written_event *event, bool big_endian, struct buffer *out)
{
	struct perf_event_attr attr = event->attr;
	attr.size = ATTR_SIZE;
	attr_to_file(&attr, big_endian);
	buffer_add(out, &attr, ATTR_SIZE);
}

static void encode_text(const char *text, bool big_endian, struct buffer *out)
{
	size_t size = strlen(text), padded = roundup(size + 1, 64);
	encode_u32(out, padded, big_endian);
	buffer_add(out, text, size);
	buffer_add_repeated(out, 0, padded - size);
}

static void encode_event_names(const struct written_file *file, struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	encode_u32(out, file->events.count, big_endian);
	encode_u32(out, ATTR_SIZE, big_endian);
	for (size_t i = 0; i < file->events.count; i++) {
		encode_attr(&file->events.items[i], big_endian, out);
		encode_u32(out, 1, big_endian);
		encode_text(file->events.items[i].name, big_endian, out);
		encode_u64(out, i + 1, big_endian);
	}
}

static void encode_binaries(const struct written_file *file, struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	vec_for_each(binary, &file->source->binaries) {
		size_t start =
			encode_record_start(out, file->is_pipe ? RECORD_BUILD_ID : 0,
					    binary->cpu_mode | MISC_BUILD_ID_SIZE, big_endian);
		encode_u32(out, -1, big_endian); // the host, not a guest
		buffer_add(out, binary->build_id.bytes, sizeof(binary->build_id.bytes));
		encode_u32(out, binary->build_id.size, false);
		size_t size = strnlen(binary->path, PATH_MAX - 1);
		buffer_add(out, binary->path, size);
		buffer_add_repeated(out, 0, roundup(size + 1, 64) - size);
		if (file->is_pipe)
			encode_padding(out, start);
		encode_record_end(out, start, big_endian);
	}
}

static bool has_feature(const struct written_file *file, enum feature_id id)
{
	switch (id) {
	case FEATURE_VERSION:
	case FEATURE_EVENT_DESCRIPTION:
		return true;
	case FEATURE_BUILD_ID:
		return file->source->binaries.count;
	case FEATURE_BRANCH_STACK:
		vec_for_each(event, &file->events)
			if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
				return true;
		return false;
	case FEATURE_GROUP_DESCRIPTION: // these are no longer true
	case FEATURE_AUXTRACE:
	case FEATURE_SAMPLE_TIME:
	case FEATURE_DIRECTORY:
	case FEATURE_COMPRESSED:
		return false;
	default:
		return id && id <= FEATURE_PMU_CAPS && file->source->features[id].size;
	}
}

static void encode_feature(const struct written_file *file, enum feature_id id, struct buffer *out)
{
	const struct feature *source = &file->source->features[id];
	if (id == FEATURE_VERSION)
		encode_text(OUR_VERSION_PREFIX UNSPOOL_VERSION, file->source->big_endian, out);
	else if (id == FEATURE_EVENT_DESCRIPTION)
		encode_event_names(file, out);
	else if (id == FEATURE_BUILD_ID)
		encode_binaries(file, out);
	else
		buffer_add(out, source->bytes, source->size);
}

static void encode_piped_feature(const struct written_file *file, enum feature_id id,
				 struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	if (id == FEATURE_BUILD_ID) {
		encode_binaries(file, out);
		return;
	}
	bool is_payload = id == FEATURE_TRACING_DATA;
	size_t start = encode_record_start(out, is_payload ? RECORD_TRACING_DATA : RECORD_FEATURE,
					   0, big_endian);
	if (is_payload) {
		encode_u32(out, roundup(file->source->features[id].size, 8), big_endian);
		encode_padding(out, start);
		encode_record_end(out, start, big_endian);
	} else {
		encode_u64(out, id, big_endian);
	}
	encode_feature(file, id, out);
	encode_padding(out, start);
	if (is_payload)
		return;
	if (out->size - start > RECORD_SIZE_LIMIT)
		out->size = start; // a pipe has no room for it, from perf either
	else
		encode_record_end(out, start, big_endian);
}

static void encode_pipe_start(const struct written_file *file, struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	encode_u64(out, PIPE_HEADER_SIZE, big_endian);
	for (size_t i = 0; i < file->events.count; i++) {
		size_t start = encode_record_start(out, RECORD_ATTR, 0, big_endian);
		encode_attr(&file->events.items[i], big_endian, out);
		encode_u64(out, i + 1, big_endian);
		encode_record_end(out, start, big_endian);
	}
	for (unsigned id = 0; id < FEATURE_PERF_END; id++)
		if (has_feature(file, id))
			encode_piped_feature(file, id, out);
}

static void encode_section(uint64_t offset, uint64_t size, bool big_endian, struct buffer *out)
{
	encode_u64(out, offset, big_endian);
	encode_u64(out, size, big_endian);
}

static uint64_t feature_bits(const struct written_file *file)
{
	uint64_t bits = 0;
	for (unsigned id = 0; id < FEATURE_PERF_END; id++)
		bits |= (uint64_t)has_feature(file, id) << id;
	return bits;
}

void writer_encode_start(const struct written_file *file, uint64_t data_size, struct buffer *out)
{
	bool big_endian = file->source->big_endian;
	encode_u64(out, FILE_MAGIC, big_endian);
	if (file->is_pipe) {
		encode_pipe_start(file, out);
		return;
	}
	size_t count = file->events.count;
	uint64_t attrs_offset = FILE_HEADER_SIZE + 8 * count;
	uint64_t attrs_size = (ATTR_SIZE + SECTION_SIZE) * count;
	encode_u64(out, FILE_HEADER_SIZE, big_endian);
	encode_u64(out, ATTR_SIZE + SECTION_SIZE, big_endian);
	encode_section(attrs_offset, attrs_size, big_endian, out);
	encode_section(attrs_offset + attrs_size, data_size, big_endian, out);
	encode_section(0, 0, big_endian, out); // event types
	encode_u64(out, feature_bits(file), big_endian);
	buffer_add_repeated(out, 0, FEATURE_LIMIT / 8 - 8);
	for (size_t i = 0; i < count; i++)
		encode_u64(out, i + 1, big_endian);
	for (size_t i = 0; i < count; i++) {
		encode_attr(&file->events.items[i], big_endian, out);
		encode_section(FILE_HEADER_SIZE + 8 * i, 8, big_endian, out);
	}
}

void writer_encode_end(const struct written_file *file, uint64_t offset, struct buffer *out)
{
	if (file->is_pipe)
		return;
	size_t table = out->size, entry = table;
	buffer_add_repeated(out, 0, SECTION_SIZE * __builtin_popcountll(feature_bits(file)));
	for (unsigned id = 0; id < FEATURE_PERF_END; id++) {
		if (!has_feature(file, id))
			continue;
		size_t start = out->size;
		encode_feature(file, id, out);
		if (out->failed)
			return;
		store_u64(out->bytes + entry, offset + start - table, file->source->big_endian);
		store_u64(out->bytes + entry + 8, out->size - start, file->source->big_endian);
		entry += SECTION_SIZE;
	}
}
