#include "output/inject/events.h"

#include <stdio.h>

#include "output/script/trace.h"
#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "unwind/unwind.h"

#define TYPE_SYNTHESISED 0x80000000U
#define BUS_KHZ 100000

static void add_branch_stack(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
	attr->branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
}

static struct perf_event_attr recorded_attr(const struct perf_event *event,
					    const struct itrace *itrace)
{
	struct perf_event_attr attr = event->attr;
	if (attr.sample_type & PERF_SAMPLE_READ)
		attr.sample_type |= PERF_SAMPLE_PERIOD;
	attr.sample_type = (attr.sample_type & WRITABLE_FIELDS) | PERF_SAMPLE_IDENTIFIER;
	attr.sample_id_all = true;
	attr.sample_regs_user = attr.sample_stack_user = attr.aux_sample_size = 0;
	attr.read_format = PERF_FORMAT_ID;
	attr.branch_sample_type &= BRANCH_SAMPLE_COUNTERS - 1;
	if (attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) {
		attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
		attr.branch_sample_type = 0;
	}
	if (event_has_stacks(event) || (itrace->late_stacks && event->sample_count)) {
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		attr.exclude_callchain_user = false;
	}
	// perf script refuses a field that any event lacks, even one without samples.
	if (itrace->branches && !event->sample_count)
		attr.sample_type |= PERF_SAMPLE_ADDR;
	if (itrace->late_last_branches && event->sample_count &&
	    !(attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
		add_branch_stack(&attr);
	return attr;
}

/** What all the events that are made from the trace share. */
static struct perf_event_attr trace_attr(const struct recording *recording)
{
	struct perf_event_attr source = recording_trace_attr(recording);
	// perf would show a sample without a time before any sideband that has one.
	uint64_t fields = source.sample_type & PERF_SAMPLE_CPU;
	vec_for_each(event, &recording->events)
		fields |= event->attr.sample_type & PERF_SAMPLE_TIME;
	return (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.sample_period = 1,
		.sample_type = fields | PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			       PERF_SAMPLE_PERIOD,
		.read_format = PERF_FORMAT_ID,
		.sample_id_all = true,
		.exclude_user = source.exclude_user,
		.exclude_kernel = source.exclude_kernel,
		.exclude_hv = source.exclude_hv,
		.exclude_host = source.exclude_host,
		.exclude_guest = source.exclude_guest,
	};
}

static uint32_t add_event(struct inject_events *events, struct perf_event_attr attr,
			  uint64_t config, const char *name)
{
	attr.config = config;
	events->file.events.items[events->file.events.count] = (struct written_event){ attr, name };
	return events->file.events.count++;
}

static void add_counted_events(struct inject_events *events, const struct itrace *itrace,
			       bool is_pt)
{
	struct perf_event_attr attr = trace_attr(events->file.source);
	char modifiers[7];
	attr_modifiers(&attr, modifiers);
	if (itrace->branches) {
		struct perf_event_attr branches = attr;
		branches.sample_type |= PERF_SAMPLE_ADDR;
		snprintf(events->names[0], sizeof(events->names[0]), "branches%s", modifiers);
		events->by_sample_kind[SAMPLE_BRANCH] = add_event(
			events, branches, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, events->names[0]);
	}
	if (itrace->stacks)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	if (itrace->last_branches)
		add_branch_stack(&attr);
	if (itrace->transactions && is_pt)
		events->by_sample_kind[SAMPLE_TRANSACTION] =
			add_event(events, attr, PERF_COUNT_HW_INSTRUCTIONS, "transactions");
	if (itrace->instructions) {
		attr.sample_period = MAX(itrace->period, 1);
		snprintf(events->names[1], sizeof(events->names[1]), "instructions%s", modifiers);
		events->by_sample_kind[SAMPLE_INSTRUCTIONS] =
			add_event(events, attr, PERF_COUNT_HW_INSTRUCTIONS, events->names[1]);
	}
}

static void add_note_events(struct inject_events *events, const struct itrace *itrace)
{
	// In the order of perf's numbers for them.
	static const enum note_kind kinds[] = { NOTE_PTWRITE, NOTE_MWAIT, NOTE_PWRE, NOTE_EXSTOP,
						NOTE_PWRX,    NOTE_CBR,	  NOTE_PSB,  NOTE_EVENT };
	struct perf_event_attr attr = trace_attr(events->file.source);
	attr.type = TYPE_SYNTHESISED;
	attr.sample_type |= PERF_SAMPLE_RAW;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		bool is_wanted = kinds[i] == NOTE_PTWRITE ? itrace->ptwrites
				 : kinds[i] == NOTE_EVENT ? itrace->events
							  : itrace->power;
		if (is_wanted)
			events->by_note_kind[kinds[i]] =
				add_event(events, attr, i, script_note_event(kinds[i]));
	}
}

bool inject_events_init(struct inject_events *events, const struct session *session)
{
	const struct recording *recording = session->recording;
	*events = (struct inject_events){ .file.source = recording };
	if (!vec_reserve(&events->file.events, recording->events.count +
						       ARRAY_SIZE(events->by_sample_kind) +
						       ARRAY_SIZE(events->by_note_kind)))
		return false;
	struct itrace itrace = { 0 };
	if (session_has_trace(session))
		itrace = session->options.itrace;
	vec_for_each(event, &recording->events)
		add_event(events, recorded_attr(event, &itrace), event->attr.config, event->name);
	bool is_pt = recording->aux.type == AUX_TYPE_PT;
	add_counted_events(events, &itrace, is_pt);
	if (is_pt)
		add_note_events(events, &itrace);
	return true;
}

void inject_note_raw(const struct trace_note *note, bool big_endian,
		     uint8_t raw[static NOTE_RAW_SIZE])
{
	uint32_t flags = 0;
	store_u64(raw + 4, note->payload, big_endian);
	switch (note->kind) {
	case NOTE_PTWRITE:
	case NOTE_EXSTOP:
		flags = note->code;
		break;
	case NOTE_CBR:
		flags = note->code | (note->payload & 0xff) << 16;
		store_u32(raw + 4, note->code * BUS_KHZ, big_endian);
		store_u32(raw + 8, 0, big_endian);
		break;
	case NOTE_EVENT:
		flags = (note->code & 0xff1f) | (note->ip != 0) << 7;
		break;
	}
	store_u32(raw, flags, big_endian);
}
