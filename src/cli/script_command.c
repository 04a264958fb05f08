#include "cli/command.h"
#include "output/script/script.h"

#define SCRIPT(member) offsetof(struct settings, script.member)

struct settings {
	struct script_options script;
	const char *itrace; // that a shorthand stands for; --itrace overrides it
};

static struct unspool_error *add_fields(void *field, const char *text)
{
	return script_fields_parse(text, field);
}

static struct unspool_error *use_shorthand(struct settings *settings, const char *itrace,
					   const char *fields)
{
	settings->itrace = itrace;
	settings->script.nanoseconds = true;
	return script_fields_parse(fields, settings->script.choices);
}

static struct unspool_error *set_call_trace(void *field, UNUSED const char *text)
{
	struct settings *settings = field;
	settings->script.pad_paths = true;
	return use_shorthand(settings, "cewp", "-ip,-addr,-event,-period,+callindent");
}

static struct unspool_error *set_call_ret_trace(void *field, UNUSED const char *text)
{
	return use_shorthand(field, "crewp", "-ip,-addr,-event,-period,+callindent,+flags");
}

static struct unspool_error *set_insn_trace(void *field, const char *text)
{
	static const char *const forms[] = { "raw", "disasm", NULL };
	unsigned form = 0;
	struct unspool_error *err = text ? option_choose(text, forms, &form) : NULL;
	if (err)
		return err;
	return use_shorthand(field, "i0ns",
			     form ? "+disasm,-event,-period" : "+insn,-event,-period");
}

static struct unspool_error *show_mmaps(void *types, UNUSED const char *text)
{
	*(uint32_t *)types |= 1U << PERF_RECORD_MMAP | 1U << PERF_RECORD_MMAP2;
	return NULL;
}

static struct unspool_error *show_tasks(void *types, UNUSED const char *text)
{
	*(uint32_t *)types |=
		1U << PERF_RECORD_COMM | 1U << PERF_RECORD_FORK | 1U << PERF_RECORD_EXIT;
	return NULL;
}

static struct unspool_error *show_switches(void *types, UNUSED const char *text)
{
	*(uint32_t *)types |= 1U << PERF_RECORD_SWITCH | 1U << PERF_RECORD_SWITCH_CPU_WIDE;
	return NULL;
}

static struct unspool_error *show_losses(void *types, UNUSED const char *text)
{
	*(uint32_t *)types |= 1U << PERF_RECORD_LOST;
	return NULL;
}

static struct unspool_error *set_origin(enum time_origin *field, enum time_origin origin)
{
	if (*field != TIME_ABSOLUTE && *field != origin)
		return error_usage("give either --reltime or --deltatime, not both");
	*field = origin;
	return NULL;
}

static struct unspool_error *set_reltime(void *field, UNUSED const char *text)
{
	return set_origin(field, TIME_SINCE_FIRST);
}

static struct unspool_error *set_deltatime(void *field, UNUSED const char *text)
{
	return set_origin(field, TIME_SINCE_PREVIOUS);
}

static struct unspool_error *refuse_dlfilter(UNUSED void *field, UNUSED const char *text)
{
	return error_usage("this option is not supported; magic-trace does without it if "
			   "MAGIC_TRACE_NO_DLFILTER=1 is set");
}

static const struct command_option options[] = {
	{ "fields", 'F', "LIST", "the columns; with + or -, changes to the default", add_fields,
	  SCRIPT(choices) },
	{ "ns", 0, NULL, "times in nanoseconds", option_true, SCRIPT(nanoseconds) },
	{ "reltime", 0, NULL, "times since the first line", set_reltime, SCRIPT(time_origin) },
	{ "deltatime", 0, NULL, "times since the line before", set_deltatime, SCRIPT(time_origin) },
	{ "graph-function", 0, "LIST", "of a trace, only the calls of these and all within them",
	  option_string, SCRIPT(graph_functions) },
	{ "hide-call-graph", 'G', NULL, "one line for each sample, without its stack", option_true,
	  SCRIPT(hide_stacks) },
	{ "call-trace", 0, NULL, "a trace's calls, indented", set_call_trace, 0 },
	{ "call-ret-trace", 0, NULL, "its calls and returns", set_call_ret_trace, 0 },
	{ "insn-trace", 0, "[=FORM]", "its every instruction, as raw bytes or disasm",
	  set_insn_trace, 0 },
	{ "xed", 0, NULL, "disassemble the insn field", option_true, SCRIPT(disassemble) },
	{ "full-source-path", 0, NULL, "whole paths in the srcline field", option_true,
	  SCRIPT(full_source_paths) },
	{ "mark-inferred", 0, NULL, "write an inferred frame as NAME [inferred]", option_true,
	  SCRIPT(marks_inferred) },
	{ "header", 0, NULL, "start with what the recording says about itself", option_true,
	  SCRIPT(header) },
	{ "header-only", 0, NULL, "print only that", option_true, SCRIPT(header_only) },
	{ "show-mmap-events", 0, NULL, "also print each mapping", show_mmaps,
	  SCRIPT(record_types) },
	{ "show-task-events", 0, NULL, "also each fork, exit and change of name", show_tasks,
	  SCRIPT(record_types) },
	{ "show-switch-events", 0, NULL, "also each context switch", show_switches,
	  SCRIPT(record_types) },
	{ "show-lost-events", 0, NULL, "also each loss of records", show_losses,
	  SCRIPT(record_types) },
	{ "dlfilter", 0, "FILE", NULL, refuse_dlfilter, 0 },
	{ 0 },
};

static struct unspool_error *choose_itrace(struct invocation *invocation,
					   const struct settings *settings)
{
	struct session_options *chosen = &invocation->options;
	if (chosen->no_itrace || (chosen->has_itrace && !invocation->itrace_is_bare))
		return NULL;
	chosen->has_itrace = true;
	return itrace_parse(settings->itrace ? settings->itrace : ITRACE_SCRIPT_DEFAULT,
			    &chosen->itrace);
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct settings *settings = untyped;
	if (invocation->options.weight != WEIGHT_DEFAULT)
		return error_usage(
			"--weight does not apply to script; --itrace=i1us samples by time");
	struct session *session = NULL;
	struct output_file *file = NULL;
	struct unspool_error *err = invocation_output(invocation, 0, &file);
	if (!err)
		err = choose_itrace(invocation, settings);
	if (!err)
		err = invocation_open(invocation, invocation->inputs.items[0], &session);
	if (err)
		return err;
	if (settings->itrace && !session_has_trace(session))
		notices_add(&session->notices,
			    "%s has no trace to follow, so only its samples show",
			    session->recording->path);
	return script_write(session, &settings->script, file);
}

const struct command script_command = {
	.name = "script",
	.summary = "print each sample, with perf script's options and layout",
	.description =
		"Fields: comm pid tid cpu misc time period event flags trace synth callindent\n"
		"addr ip sym symoff dso dsoff srcline uregs brstack brstacksym brstackoff\n"
		"insnlen insn disasm ipc. A list that starts with hw:, sw:, trace:, raw:, break:\n"
		"or synth: is for that type of event alone.",
	.example = "unspool script -F +srcline\n"
		   "unspool script --itrace=cr -F tid,time,flags,ip,sym,addr",
	.options = options,
	.settings_size = sizeof(struct settings),
	.input = READS_ONE,
	.takes_output = true,
	.run = run,
};
