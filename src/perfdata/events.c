// The recorded events: their attributes, IDs and default names.
#include "perfdata/attr.h"
#include "perfdata/reader.h"

const struct perf_event *recording_event_by_id(const struct recording *recording, uint64_t id)
{
	uint32_t number = table_get(&reader_of(recording)->event_by_id, id, 0);
	return number ? &recording->events.items[number - 1] : NULL;
}

struct unspool_error *events_add_id(struct reader *reader, struct perf_event *event, uint64_t id)
{
	if (++reader->id_count > EVENT_ID_LIMIT)
		return error_format("it has more than %d event IDs, the limit", EVENT_ID_LIMIT);
	if (!vec_push(&event->ids, id) || !table_set(&reader->event_by_id, id, 0, event->index + 1))
		return error_no_memory();
	return NULL;
}

struct unspool_error *events_add(struct reader *reader, struct cursor attr, struct cursor ids)
{
	struct recording *recording = &reader->recording;
	if (recording->events.count == EVENT_LIMIT)
		return error_format("it has more than %d events, the limit", EVENT_LIMIT);
	struct perf_event event = { .index = recording->events.count };
	size_t known = MIN(cursor_left(&attr), sizeof(event.attr));
	memcpy(&event.attr, cursor_take(&attr, known), known);
	attr_to_host(&event.attr, attr.big_endian);
	event.has_branch_counters = event.attr.branch_sample_type & BRANCH_SAMPLE_COUNTERS;
	bool has_tail = false;
	while (cursor_left(&attr))
		has_tail |= cursor_u8(&attr);
	recording->unknown.attribute_tails += has_tail;
	if (!vec_push(&recording->events, event))
		return error_no_memory();
	struct unspool_error *err = NULL;
	while (!err && cursor_left(&ids) >= 8)
		err = events_add_id(reader, vec_last(&recording->events), cursor_u64(&ids));
	return err;
}

void events_share_branch_counters(struct reader *reader)
{
	struct recording *recording = &reader->recording;
	struct feature groups = recording->features[FEATURE_GROUP_DESCRIPTION];
	if (!groups.size)
		return;
	struct cursor in = cursor_over(groups.bytes, groups.size, recording->big_endian);
	size_t end = 0;
	for (uint32_t count = cursor_u32(&in); count; count--) {
		cursor_take(&in, cursor_u32(&in)); // its name
		size_t leader = cursor_u32(&in), size = cursor_u32(&in);
		// Groups come in order, and their members follow the leader.
		if (in.overrun || leader < end || leader + size > recording->events.count)
			return;
		end = leader + size;
		bool has_counters = false;
		for (size_t i = leader; i < end; i++)
			has_counters |= recording->events.items[i].has_branch_counters;
		for (size_t i = leader; i < end; i++)
			recording->events.items[i].has_branch_counters = has_counters;
	}
}

static const char *generic_name(const struct perf_event_attr *attr)
{
	static const char *const hardware[] = {
		"cycles",
		"instructions",
		"cache-references",
		"cache-misses",
		"branches",
		"branch-misses",
		"bus-cycles",
		"stalled-cycles-frontend",
		"stalled-cycles-backend",
		"ref-cycles",
	};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy",	    "bpf-output",   "cgroup-switches",
	};
	uint32_t config = attr->config; // on a hybrid CPU, the upper half chooses the kind of core
	if (attr->type == PERF_TYPE_HARDWARE && config < ARRAY_SIZE(hardware))
		return hardware[config];
	if (attr->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software))
		return software[config];
	return NULL;
}

static const char *default_name(struct reader *reader, const struct perf_event_attr *attr)
{
	const char *name = generic_name(attr);
	unsigned long long config = attr->config;
	if (!name && attr->type == PERF_TYPE_RAW)
		name = reader_printf(reader, "raw 0x%llx", config);
	else if (!name)
		name = reader_printf(reader, "type%u/0x%llx/", attr->type, config);
	const char *mode = "";
	if (attr->exclude_kernel != attr->exclude_user)
		mode = attr->exclude_kernel ? "u" : "k";
	return reader_printf(reader, "%s%s%s%.*s", name, *mode || attr->precise_ip ? ":" : "", mode,
			     (int)attr->precise_ip, "ppp");
}

void events_name(struct reader *reader)
{
	vec_for_each(event, &reader->recording.events)
		if (!event->name || !*event->name)
			event->name = default_name(reader, &event->attr);
}

// It has a PMU of its own, and no samples.
struct perf_event_attr recording_trace_attr(const struct recording *recording)
{
	vec_for_each(event, &recording->events) {
		if (event->attr.type >= PERF_TYPE_MAX && !event->sample_count)
			return event->attr;
	}
	return (struct perf_event_attr){ .sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU };
}
