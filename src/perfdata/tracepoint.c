#include "perfdata/tracepoint.h"

#include "perfdata/reader.h"

// A field's line is like "\tfield:pid_t next_pid;\toffset:56;\tsize:4;\tsigned:1;".
static bool find_field(const struct perf_event *event, const char *name, uint32_t *offset,
		       uint32_t *size)
{
	char pattern[80];
	snprintf(pattern, sizeof(pattern), " %s;\toffset:", name);
	const char *at =
		event->tracepoint_format ? strstr(event->tracepoint_format, pattern) : NULL;
	return at && sscanf(at + strlen(pattern), "%9u; size:%9u", offset, size) == 2;
}

struct sched_switch_layout sched_switch_layout(const struct perf_event *event)
{
	struct sched_switch_layout layout = { 0 };
	uint32_t tid_size;
	layout.is_known = event_is_sched_switch(event) &&
			  find_field(event, "next_pid", &layout.next_tid_offset, &tid_size) &&
			  tid_size == 4;
	if (!layout.is_known ||
	    !find_field(event, "prev_state", &layout.state_offset, &layout.state_size))
		layout.state_offset = layout.state_size = 0;
	return layout;
}

bool sched_switch_read(const struct sched_switch_layout *layout, const struct perf_sample *sample,
		       struct sched_switch *fields)
{
	// The states are in the lowest byte, and a mark for preemption is somewhere above them.
	const unsigned dead_states = 0x30;
	if (!layout->is_known || sample->raw_size < layout->next_tid_offset + 4 ||
	    sample->raw_size < layout->state_offset + layout->state_size)
		return false;
	uint8_t state = !layout->state_size
				? 0
				: sample->raw[layout->state_offset +
					      (sample->big_endian ? layout->state_size - 1 : 0)];
	*fields = (struct sched_switch){
		.next_tid = load_u32(sample->raw + layout->next_tid_offset, sample->big_endian),
		.is_runnable = !state,
		// Before Linux 4.14 a dead thread has the next bit, which now means a parked one.
		.has_ended = (state & dead_states) || state == 0x40,
	};
	return true;
}

static void add_format(struct reader *reader, const char *system, struct cursor text)
{
	const char *format = reader_string(reader, text.at, cursor_left(&text));
	char name[256];
	unsigned id;
	if (sscanf(format, "name: %255s ID: %9u", name, &id) != 2)
		return;
	vec_for_each(event, &reader->recording.events) {
		if (event->attr.type != PERF_TYPE_TRACEPOINT || event->attr.config != id)
			continue;
		event->tracepoint_format = format;
		if (!event->name)
			event->name = reader_printf(reader, "%s:%s", system, name);
	}
}

static void add_formats(struct reader *reader, const char *system, struct cursor *in)
{
	for (uint32_t count = cursor_u32(in); count && !in->overrun; count--)
		add_format(reader, system, cursor_part(in, cursor_u64(in)));
}

bool tracepoints_parse(struct reader *reader, struct cursor in)
{
	static const char magic[] = "\x17\x08\x44tracing";
	const uint8_t *start = cursor_take(&in, strlen(magic));
	if (!start || memcmp(start, magic, strlen(magic)) != 0)
		return false;
	cursor_string(&in); // the version
	in.big_endian = cursor_u8(&in);
	cursor_take(&in, 1 + 4);      // the sizes of a long and of a page
	for (int i = 0; i < 2; i++) { // the layouts of the ring buffer's headers
		cursor_string(&in);
		cursor_take(&in, cursor_u64(&in));
	}
	add_formats(reader, "ftrace", &in);
	for (uint32_t count = cursor_u32(&in); count && !in.overrun; count--) {
		const char *system = cursor_string(&in);
		add_formats(reader, system, &in);
	}
	return !in.overrun;
}
