// The layout of a file: its header, its attributes, its records and its table of features.
#include "perfdata/reader.h"

struct section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t attr_size; // with the section of its IDs
	struct section attrs, data;
	uint64_t features[FEATURE_LIMIT / 64];
};

struct unspool_error *file_check_magic(const uint8_t *bytes, size_t size)
{
	if (!size)
		return error_format("it is empty");
	if (size >= 8 &&
	    (load_u64(bytes, false) == FILE_MAGIC || load_u64(bytes, true) == FILE_MAGIC))
		return NULL;
	if (size >= 8 && !memcmp(bytes, "PERFFILE", 8))
		return error_format(
			"it is in the format of perf 3.3 or older, which is not supported");
	if (size >= 4 && !memcmp(bytes, "\x28\xb5\x2f\xfd", 4))
		return error_format("it is not a perf recording but a zstd file: unpack it first");
	if (size >= 2 && !memcmp(bytes, "\x1f\x8b", 2))
		return error_format("it is not a perf recording but a gzip file: unpack it first");
	return error_format("it is not a perf recording: it does not start with PERFILE2");
}

static struct section read_section(struct cursor *in)
{
	uint64_t offset = cursor_u64(in);
	return (struct section){ offset, cursor_u64(in) };
}

/** The part of the section that the file holds. It is overrun if that is not all. */
static struct cursor open_section(struct region file, struct section section, bool big_endian)
{
	uint64_t offset = MIN(section.offset, file.size);
	uint64_t size = MIN(section.size, file.size - offset);
	struct cursor in = cursor_over(file.bytes + offset, size, big_endian);
	in.overrun = size < section.size;
	return in;
}

static bool has_feature(const struct file_header *header, unsigned id)
{
	return header->features[id / 64] >> id % 64 & 1;
}

static void read_feature_bits(struct cursor *in, struct file_header *header)
{
	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		header->features[i] = cursor_u64(in);
	// The bits are in longs, whose halves a big-endian 32-bit machine has the other way round.
	if (in->big_endian && !has_feature(header, FEATURE_HOSTNAME) &&
	    has_feature(header, FEATURE_HOSTNAME + 32))
		for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
			header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

static struct unspool_error *read_events(struct reader *reader, struct region file,
					 const struct file_header *header)
{
	bool big_endian = reader->recording.big_endian;
	struct cursor in = open_section(file, header->attrs, big_endian);
	if (in.overrun)
		return error_format("it ends at offset %zu, before its list of events does, so no "
				    "record can be read",
				    file.size);
	if (header->attr_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE ||
	    header->attr_size > cursor_left(&in))
		return error_format("its header is corrupt: at offset 16 it gives events of %llu "
				    "bytes in a list of %zu",
				    (unsigned long long)header->attr_size, cursor_left(&in));
	while (cursor_left(&in) >= header->attr_size) {
		struct cursor attr = cursor_part(&in, header->attr_size - SECTION_SIZE);
		struct cursor ids = open_section(file, read_section(&in), big_endian);
		if (ids.overrun || cursor_left(&ids) / 8 + reader->id_count > file.size / 8) {
			reader_damage(reader,
				      "the list of event IDs named at offset %td is corrupt",
				      in.at - SECTION_SIZE - file.bytes);
			ids.end = ids.at;
		}
		struct unspool_error *err = events_add(reader, attr, ids);
		if (err)
			return err;
	}
	return NULL;
}

static const char *loss_without(unsigned id)
{
	switch (id) {
	case FEATURE_TRACING_DATA:
		return ", tracepoint formats";
	case FEATURE_BUILD_ID:
		return ", build IDs";
	case FEATURE_ARCH:
		return ", the architecture";
	case FEATURE_EVENT_DESCRIPTION:
		return ", event names";
	default:
		return "";
	}
}

static void read_features(struct reader *reader, struct region file,
			  const struct file_header *header, uint64_t table_offset)
{
	struct recording *recording = &reader->recording;
	struct cursor table = open_section(file, (struct section){ table_offset, UINT64_MAX },
					   recording->big_endian);
	table.overrun = false;
	const char *losses = "";
	unsigned lost = 0;
	for (unsigned id = 0; id < FEATURE_LIMIT; id++) {
		if (!has_feature(header, id))
			continue;
		struct cursor in = open_section(file, read_section(&table), table.big_endian);
		if (table.overrun || in.overrun) {
			losses = reader_printf(reader, "%s%s", losses, loss_without(id));
			lost++;
		} else {
			recording->features[id] = (struct feature){ in.at, cursor_left(&in) };
		}
	}
	if (lost)
		reader_damage(reader,
			      "the file ends at offset %zu without %u of its feature sections "
			      "(lost: details of the machine%s)",
			      file.size, lost, losses);
}

/** Where a table of features starts in a file whose header does not say, or else the file's end. */
static uint64_t find_feature_table(struct region file, const struct file_header *header,
				   bool big_endian)
{
	uint64_t table_size = 0;
	for (unsigned id = 0; id < FEATURE_LIMIT; id++)
		table_size += SECTION_SIZE * has_feature(header, id);
	uint64_t at = header->data.offset;
	while (at < file.size && file.size - at >= SECTION_SIZE) {
		// The first section follows the table, which has spare entries for features that
		// perf failed to write.
		uint64_t spare = load_u64(file.bytes + at, big_endian) - (at + table_size);
		if (spare <= SECTION_SIZE * FEATURE_LIMIT)
			return at;
		uint64_t size = record_header_at(file.bytes + at, big_endian).size;
		if (size < RECORD_HEADER_SIZE || size > file.size - at)
			break;
		at += size + MIN(record_payload_size(file.bytes + at, big_endian), file.size);
	}
	return file.size;
}

static struct unspool_error *read_data(struct reader *reader, struct region file,
				       const struct file_header *header)
{
	struct recording *recording = &reader->recording;
	struct section data = header->data;
	if (!data.size) {
		uint64_t end = find_feature_table(file, header, recording->big_endian);
		storage_release(&reader->storage, file.bytes, file.size);
		data.size = end - MIN(data.offset, end);
		reader_damage(reader,
			      "the recorder did not finish (the header gives a data size of 0), so "
			      "records were read up to offset %llu",
			      (unsigned long long)end);
	}
	struct stream stream = { open_section(file, data, recording->big_endian), file.bytes, "" };
	bool is_cut = stream.in.overrun;
	if (is_cut)
		reader_damage(reader,
			      "the file ends at offset %zu, and %llu bytes of records are lost",
			      file.size, (unsigned long long)(data.size - cursor_left(&stream.in)));
	read_features(reader, file, header, stream.in.end - file.bytes);
	events_share_branch_counters(reader);

	struct feature maps = recording->features[FEATURE_SIMPLEPERF_INITIAL_MAPS];
	if (maps.size && recording->features[FEATURE_SIMPLEPERF_META_INFO].size) {
		struct stream first = { cursor_over(maps.bytes, maps.size, recording->big_endian),
					file.bytes, "" };
		struct unspool_error *err = stream_index(reader, &first);
		if (err)
			return err;
	}
	return stream_index(reader, &stream);
}

struct unspool_error *file_read(struct reader *reader, struct region file, bool *wants_directory)
{
	struct recording *recording = &reader->recording;
	struct unspool_error *err = file_check_magic(file.bytes, file.size);
	if (err)
		return err;
	recording->big_endian = load_u64(file.bytes, true) == FILE_MAGIC;
	struct cursor in = cursor_over(file.bytes + 8, file.size - 8, recording->big_endian);
	uint64_t header_size = cursor_u64(&in);
	if (header_size == PIPE_HEADER_SIZE) {
		recording->is_pipe = true;
		return stream_index(reader, &(struct stream){ in, file.bytes, "" });
	}

	struct file_header header = { .attr_size = cursor_u64(&in) };
	header.attrs = read_section(&in);
	header.data = read_section(&in);
	read_section(&in); // event types, which the event descriptions repeat
	if (header_size >= FILE_HEADER_SIZE)
		read_feature_bits(&in, &header);
	if (in.overrun)
		return error_format(
			"it ends at offset %zu, inside its header, so it holds no records",
			file.size);
	recording->data_offset = header.data.offset;
	recording->data_size = header.data.size;
	*wants_directory = has_feature(&header, FEATURE_DIRECTORY);
	err = read_events(reader, file, &header);
	return err ? err : read_data(reader, file, &header);
}
