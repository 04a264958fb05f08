#include "output/script/layout.h"

#include "output/escape.h"
#include "output/script/code.h"
#include "output/script/trace.h"
#include "perfdata/attr.h"

#define FIELDS_OF_EVERY_EVENT (FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT)

struct planner {
	struct layouts *layouts;
	struct session *session;
	const struct script_options *options;
	size_t label_width;
	bool failed;
};

static uint32_t choose_fields(const struct script_options *options, enum script_type type,
			      uint32_t defaults)
{
	uint32_t fields = script_fields_chosen(&options->choices[type], defaults);
	if (type != SCRIPT_TRACEPOINT)
		fields &= ~FIELD_TRACE;
	if (options->disassemble && fields & FIELD_INSN)
		fields = (fields & ~FIELD_INSN) | FIELD_DISASM;
	return fields;
}

static uint32_t default_fields(enum script_type type)
{
	uint32_t own = FIELD_PERIOD;
	if (type == SCRIPT_TRACEPOINT)
		own = FIELD_TRACE;
	else if (type == SCRIPT_SYNTHESISED)
		own = FIELD_SYNTH;
	return FIELDS_OF_EVERY_EVENT | FIELDS_OF_PLACE | own;
}

/** Whether -F did more than add the flags, after which perf shows only the fields that it names. */
static bool departs_from_default(const struct field_choice *choice)
{
	return choice->replaces_default || (choice->added | choice->removed) & ~FIELD_FLAGS;
}

static enum script_type type_of(const struct perf_event_attr *attr)
{
	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
	case PERF_TYPE_HW_CACHE:
		return SCRIPT_HARDWARE;
	case PERF_TYPE_SOFTWARE:
		return SCRIPT_SOFTWARE;
	case PERF_TYPE_TRACEPOINT:
		return SCRIPT_TRACEPOINT;
	case PERF_TYPE_BREAKPOINT:
		return SCRIPT_BREAKPOINT;
	default:
		return SCRIPT_RAW;
	}
}

/** Leaves out what the event does not hold. An address shows as 0, to keep the columns apart. */
static void drop_unrecorded(struct planner *planner, struct layout *layout, const char *name,
			    uint64_t sample_type, bool occurs)
{
	static const struct {
		enum script_field field;
		uint64_t needs;
	} sources[] = {
		{ FIELD_CPU, PERF_SAMPLE_CPU },
		{ FIELD_TIME, PERF_SAMPLE_TIME },
		{ FIELD_ADDR, PERF_SAMPLE_ADDR },
		{ FIELD_UREGS, PERF_SAMPLE_REGS_USER },
		{ FIELD_BRSTACK, PERF_SAMPLE_BRANCH_STACK },
		{ FIELD_BRSTACKSYM, PERF_SAMPLE_BRANCH_STACK },
		{ FIELD_BRSTACKOFF, PERF_SAMPLE_BRANCH_STACK },
	};
	uint32_t asked = planner->options->choices[layout->type].added;
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		if (sample_type & sources[i].needs)
			continue;
		if (occurs && asked & sources[i].field)
			notices_add(&planner->session->notices,
				    "the field '%s' was not recorded for %s",
				    script_field_name(sources[i].field), name);
		if (sources[i].field != FIELD_ADDR)
			layout->fields &= ~sources[i].field;
	}
	if (occurs)
		planner->layouts->all_fields |= layout->fields;
}

/** Until pad_labels(), a label is the bare name. */
static void name_layout(struct planner *planner, struct layout *layout, const char *name,
			const char *modifiers)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	escape_text(&text, name);
	buffer_add_string(&text, modifiers);
	layout->label = arena_string(&planner->layouts->arena, buffer_string(&text), text.size);
	planner->failed |= text.failed || !layout->label;
	planner->label_width = MAX(planner->label_width, text.size);
}

static void plan_recorded(struct planner *planner, const struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	const struct itrace *itrace = &planner->session->options.itrace;
	bool has_trace = session_has_trace(planner->session);
	struct layout *layout = &planner->layouts->items[LAYOUT_RECORDED + event->index];
	layout->type = type_of(attr);

	uint32_t defaults = default_fields(layout->type);
	bool has_stack =
		attr->sample_type & PERF_SAMPLE_CALLCHAIN || (has_trace && itrace->late_stacks);
	if (layout->type == SCRIPT_TRACEPOINT && (!has_stack || planner->options->hide_stacks))
		defaults &= ~FIELD_IP;
	layout->fields = choose_fields(planner->options, layout->type, defaults);
	layout->names_addr = attr->type == PERF_TYPE_SOFTWARE &&
			     (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
			      attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
			      attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
	uint64_t late = has_trace && itrace->late_last_branches ? PERF_SAMPLE_BRANCH_STACK : 0;
	drop_unrecorded(planner, layout, event->name, attr->sample_type | late,
			event->sample_count);
	name_layout(planner, layout, event->name, "");
}

static bool is_per_cpu(const struct recording *recording)
{
	return recording->aux.buffers.count && recording->aux.buffers.items[0].cpu >= 0;
}

static bool note_occurs(const struct itrace *itrace, enum note_kind kind)
{
	if (kind == NOTE_PTWRITE)
		return itrace->ptwrites;
	return kind == NOTE_EVENT ? itrace->events : itrace->power;
}

static void plan_synthesised(struct planner *planner)
{
	const struct recording *recording = planner->session->recording;
	const struct itrace *itrace = &planner->session->options.itrace;
	struct perf_event_attr attr = recording_trace_attr(recording);
	char modifiers[7];
	attr_modifiers(&attr, modifiers);
	uint64_t sample_type = (attr.sample_type & (PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)) |
			       PERF_SAMPLE_ADDR |
			       (itrace->last_branches ? PERF_SAMPLE_BRANCH_STACK : 0);
	bool is_pt = recording->aux.type == AUX_TYPE_PT;
	const struct {
		const char *name, *modifiers;
		bool occurs;
	} kinds[LAYOUT_NOTES] = {
		[LAYOUT_BRANCHES] = { "branches", modifiers, itrace->branches },
		[LAYOUT_INSTRUCTIONS] = { "instructions", modifiers, itrace->instructions },
		[LAYOUT_TRANSACTIONS] = { "transactions", "", itrace->transactions && is_pt },
	};

	for (size_t i = 0; i < LAYOUT_RECORDED; i++) {
		struct layout *layout = &planner->layouts->items[i];
		bool is_note = i >= LAYOUT_NOTES;
		const char *name = is_note ? script_note_event(i - LAYOUT_NOTES) : kinds[i].name;
		if (!name)
			continue;
		layout->type = is_note ? SCRIPT_SYNTHESISED : SCRIPT_HARDWARE;
		uint32_t defaults = default_fields(layout->type);
		if (!is_per_cpu(recording))
			defaults &= ~FIELD_CPU;
		if (i == LAYOUT_BRANCHES &&
		    !departs_from_default(&planner->options->choices[layout->type]))
			defaults |= FIELD_ADDR;
		layout->fields = choose_fields(planner->options, layout->type, defaults);
		bool occurs =
			is_note ? is_pt && note_occurs(itrace, i - LAYOUT_NOTES) : kinds[i].occurs;
		drop_unrecorded(planner, layout, "the trace", sample_type, occurs);

		size_t width = planner->label_width;
		name_layout(planner, layout, name, is_note ? "" : kinds[i].modifiers);
		if (!occurs)
			planner->label_width = width;
	}
}

static void pad_labels(struct planner *planner, size_t count)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	for (struct layout *at = planner->layouts->items; count--; at++) {
		if (!at->label)
			continue;
		text.size = 0;
		buffer_printf(&text, "%*s: ", (int)planner->label_width, at->label);
		at->label = arena_string(&planner->layouts->arena, buffer_string(&text), text.size);
		planner->failed |= text.failed || !at->label;
	}
}

static struct place_style plan_style(const struct planner *planner, enum script_type type)
{
	const struct session *session = planner->session;
	uint32_t fields = choose_fields(planner->options, type, default_fields(type));
	// Without names or lines, an inlined frame would only repeat an address.
	bool inlining_shows = fields & (FIELD_SYM | FIELD_SRCLINE);
	return (struct place_style){ .machine = session->machine,
				     .fields = fields,
				     .naming = session_naming(session) &
					       (inlining_shows ? ~0U : ~(unsigned)NAME_INLINED),
				     .full_source_paths = planner->options->full_source_paths };
}

struct unspool_error *layouts_init(struct layouts *layouts, struct session *session,
				   const struct script_options *options)
{
	*layouts = (struct layouts){ 0 };
	size_t count = LAYOUT_RECORDED + session->recording->events.count;
	layouts->items = arena_array(&layouts->arena, struct layout, count);
	if (!layouts->items)
		return error_no_memory();

	struct planner planner = { .layouts = layouts, .session = session, .options = options };
	vec_for_each(event, &session->recording->events)
		plan_recorded(&planner, event);
	if (session_has_trace(session))
		plan_synthesised(&planner);
	pad_labels(&planner, count);
	for (size_t type = 0; type < SCRIPT_TYPE_COUNT; type++)
		layouts->styles[type] = plan_style(&planner, type);

	const struct arch *arch = machine_arch(session->machine);
	if (layouts->all_fields & FIELD_DISASM && !script_can_disassemble(arch))
		return error_usage("the field 'disasm' is not supported for %s code; 'insn' is",
				   arch->name);
	return planner.failed ? error_no_memory() : NULL;
}

void layouts_free(struct layouts *layouts)
{
	arena_free(&layouts->arena);
}
