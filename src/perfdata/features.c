// The feature sections: what perf noted about the machine, the events and the binaries.
#include "perfdata/reader.h"

static const char *read_text(struct reader *reader, struct cursor *in)
{
	struct cursor text = cursor_part(in, cursor_u32(in));
	return reader_string(reader, text.at, cursor_left(&text));
}

bool features_add_binary(struct reader *reader, uint16_t misc, struct cursor body)
{
	struct listed_binary binary = { .cpu_mode = misc & PERF_RECORD_MISC_CPUMODE_MASK };
	size_t room = sizeof(binary.build_id.bytes);
	cursor_u32(&body); // the process that stands for the machine
	const uint8_t *id = cursor_take(&body, room + 4);
	if (!id)
		return false;
	binary.build_id.size = misc & MISC_BUILD_ID_SIZE ? MIN(id[room], room) : room;
	memcpy(binary.build_id.bytes, id, binary.build_id.size);
	binary.path = reader_string(reader, body.at, cursor_left(&body));
	reader->out_of_memory |= !vec_push(&reader->recording.binaries, binary);
	return true;
}

static void read_binaries(struct reader *reader, struct cursor *in)
{
	while (cursor_left(in) && !in->overrun) {
		cursor_u32(in);
		uint16_t misc = cursor_u16(in);
		uint64_t size = cursor_u16(in);
		if (!features_add_binary(reader, misc, cursor_part(in, size - RECORD_HEADER_SIZE)))
			in->overrun = true;
	}
}

static void read_command_line(struct reader *reader, struct cursor *in)
{
	// hiperf writes one string, with no count before it.
	bool is_one_string =
		cursor_left(in) > 4 && load_u32(in->at, in->big_endian) == cursor_left(in) - 4;
	for (uint32_t count = is_one_string ? 1 : cursor_u32(in); count && !in->overrun; count--) {
		const char *word = read_text(reader, in);
		reader->out_of_memory |= !vec_push(&reader->recording.command_line, word);
	}
}

static void read_event_names(struct reader *reader, struct cursor *in)
{
	struct recording *recording = &reader->recording;
	uint32_t count = cursor_u32(in);
	uint32_t attr_size = cursor_u32(in);
	for (uint32_t i = 0; i < count; i++) {
		cursor_take(in, attr_size);
		uint32_t id_count = cursor_u32(in);
		const char *name = read_text(reader, in);
		const uint8_t *ids = cursor_array(in, id_count, 8);
		if (in->overrun)
			return;
		const struct perf_event *owner =
			id_count ? recording_event_by_id(recording, load_u64(ids, in->big_endian))
				 : NULL;
		size_t index = owner ? owner->index : i;
		if (index < recording->events.count && !recording->events.items[index].name)
			recording->events.items[index].name = name;
	}
}

// simpleperf's notes are pairs of strings. One has a line "name,type,config" for each event.
static void read_simpleperf_notes(struct reader *reader, struct cursor *in)
{
	reader->recording.is_simpleperf = true;
	while (cursor_left(in)) {
		const char *key = cursor_string(in);
		const char *line = cursor_string(in);
		if (!line || strcmp(key, "event_type_info") != 0)
			continue;
		vec_for_each(event, &reader->recording.events) {
			event->name = reader_string(reader, line, strcspn(line, ",\n"));
			line += strcspn(line, "\n");
			line += *line == '\n';
		}
	}
}

static const char **text_of(struct recording *recording, enum feature_id id)
{
	switch (id) {
	case FEATURE_HOSTNAME:
		return &recording->hostname;
	case FEATURE_OS_RELEASE:
		return &recording->kernel_release;
	case FEATURE_VERSION:
		return &recording->perf_version;
	case FEATURE_ARCH:
		return &recording->arch_name;
	case FEATURE_CPU_DESCRIPTION:
		return &recording->cpu_description;
	case FEATURE_CPU_ID:
		return &recording->cpu_id;
	default:
		return NULL;
	}
}

static bool read_feature(struct reader *reader, enum feature_id id, struct cursor in)
{
	struct recording *recording = &reader->recording;
	const char **text = text_of(recording, id);
	if (text)
		*text = read_text(reader, &in);
	switch (id) {
	case FEATURE_TRACING_DATA:
		return tracepoints_parse(reader, in);
	case FEATURE_BUILD_ID:
		read_binaries(reader, &in);
		break;
	case FEATURE_CPU_COUNT:
		recording->cpus_available = cursor_u32(&in);
		recording->cpus_online = cursor_u32(&in);
		break;
	case FEATURE_TOTAL_MEMORY:
		recording->total_memory_kb = cursor_u64(&in);
		break;
	case FEATURE_COMMAND_LINE:
		read_command_line(reader, &in);
		break;
	case FEATURE_EVENT_DESCRIPTION:
		read_event_names(reader, &in);
		break;
	case FEATURE_SIMPLEPERF_META_INFO:
		read_simpleperf_notes(reader, &in);
		break;
	default:
		recording->unknown.features +=
			id >= FEATURE_PERF_END &&
			(id < FEATURE_SIMPLEPERF_FIRST || id >= FEATURE_SIMPLEPERF_END) &&
			(id < FEATURE_HIPERF_FIRST || id >= FEATURE_HIPERF_END);
	}
	return !in.overrun;
}

void features_parse(struct reader *reader)
{
	struct recording *recording = &reader->recording;
	// Backwards, so that the names that the user gave come before those of the tracing data.
	for (unsigned id = FEATURE_LIMIT; id-- > 0;) {
		struct feature *feature = &recording->features[id];
		struct cursor in = { 0 };
		if (feature->size)
			in = cursor_over(feature->bytes, feature->size, recording->big_endian);
		if (feature->size && !read_feature(reader, id, in)) {
			reader_damage(reader, "feature section %u is malformed", id);
			*feature = (struct feature){ 0 };
		}
	}
	recording->has_final_stacks = starts_with(recording->perf_version, OUR_VERSION_PREFIX);
}
