#include "cli/reading_options.h"

#include "base/words.h"
#include "cli/invocation.h"
#include "session/time_filter.h"

#define OPTION(member) offsetof(struct invocation, options.member)

static struct unspool_error *add_input(void *field, const char *text)
{
	struct invocation *invocation = field;
	if (!*text)
		return error_usage("the value is empty");
	return vec_push(&invocation->inputs, text) ? NULL : error_no_memory();
}

static struct unspool_error *set_itrace(void *field, const char *text)
{
	struct invocation *invocation = field;
	if (text && !*text)
		return error_usage("the value is empty");
	invocation->options.has_itrace = true;
	invocation->options.no_itrace = false;
	invocation->itrace_is_bare = !text;
	return itrace_parse(text ? text : ITRACE_DEFAULT, &invocation->options.itrace);
}

static struct unspool_error *set_no_itrace(void *field, UNUSED const char *text)
{
	struct invocation *invocation = field;
	invocation->options.has_itrace = false;
	invocation->options.no_itrace = true;
	invocation->options.itrace = (struct itrace){ 0 };
	return NULL;
}

static struct unspool_error *add_times(void *field, const char *text)
{
	return filter_add_times(field, text);
}

static struct unspool_error *add_ids(void *field, const char *text)
{
	return filter_add_ids(field, text);
}

static struct unspool_error *add_comms(void *field, const char *text)
{
	return filter_add_comms(field, text);
}

static struct unspool_error *set_weight(void *field, const char *text)
{
	static const char *const names[] = { "instructions", "time",	"cycles",
					     "wall",	     "off-cpu", NULL };
	static const enum weight weights[] = { WEIGHT_DEFAULT, WEIGHT_TIME, WEIGHT_CYCLES,
					       WEIGHT_WALL, WEIGHT_OFF_CPU };
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, names, &index);
	struct session_options *options = field;
	options->weight = weights[index];
	options->filter.during.by_instructions = options->weight == WEIGHT_DEFAULT;
	return err;
}

static struct unspool_error *set_during(void *field, const char *text)
{
	struct invocation *invocation = field;
	struct call_choice *choice = &invocation->options.filter.during;
	const char *colon = strrchr(text, ':');
	struct word which = word_of(colon ? colon + 1 : "");
	choice->number = 1;
	choice->which = word_is(which, "slowest")  ? CALL_SLOWEST
			: word_is(which, "median") ? CALL_MEDIAN
			: word_is(which, "last")   ? CALL_LAST
						   : CALL_NUMBERED;
	if (choice->which == CALL_NUMBERED && !word_is(which, "first") &&
	    !(word_number(which, &choice->number) && choice->number))
		return error_usage("'%s' does not end in :slowest, :median, :first, :last or a "
				   "number from :1",
				   text);
	struct word function = word_of(text);
	for (function.size = colon - function.text;
	     function.size && function.text[function.size - 1] == ' ';)
		function.size--;
	if (!function.size)
		return error_usage("'%s' names no function before its colon", text);
	choice->function = arena_string(&invocation->arena, function.text, function.size);
	return choice->function ? NULL : error_no_memory();
}

static struct unspool_error *set_inline(void *field, UNUSED const char *text)
{
	*(enum inlining *)field = INLINE_ON;
	return NULL;
}

static struct unspool_error *set_no_inline(void *field, UNUSED const char *text)
{
	*(enum inlining *)field = INLINE_OFF;
	return NULL;
}

static struct unspool_error *set_max_stack(void *field, const char *text)
{
	uint64_t depth = 0;
	struct unspool_error *err = option_number(text, 1, UINT32_MAX, &depth);
	*(uint32_t *)field = depth;
	return err;
}

static struct unspool_error *set_jobs(void *field, const char *text)
{
	uint64_t jobs = 0;
	struct unspool_error *err = option_number(text, 1, JOBS_LIMIT, &jobs);
	*(unsigned *)field = jobs;
	return err;
}

static struct unspool_error *set_chunk_size(void *field, const char *text)
{
	uint64_t bytes = 0;
	struct unspool_error *err = option_number(text, 1, UINT32_MAX, &bytes);
	*(size_t *)field = bytes;
	return err;
}

static struct unspool_error *accept_force(UNUSED void *field, UNUSED const char *text)
{
	return NULL;
}

const struct command_option reading_options[] = {
	{ "input", 'i', "FILE", "the recording (default perf.data; - is standard input)", add_input,
	  0 },
	{ "symfs", 0, "DIR", "look for binaries under DIR", option_string, OPTION(search.symfs) },
	{ "kallsyms", 0, "FILE", "the recorded kernel's symbols", option_string,
	  OPTION(search.kallsyms) },
	{ "guestkallsyms", 0, "FILE", "the symbols of a virtual machine's kernel", option_string,
	  OPTION(search.guest_kallsyms) },
	{ "vmlinux", 'k', "FILE", "the recorded kernel's image", option_string,
	  OPTION(search.vmlinux) },
	{ "buildid-dir", 0, "DIR", "the build-ID cache (default ~/.debug)", option_string,
	  OPTION(search.buildid_dir) },
	{ "itrace", 0, "[=SPEC]", "what to make of a trace, in perf's letters", set_itrace, 0 },
	{ "no-itrace", 0, NULL, "leave the trace alone", set_no_itrace, 0 },
	{ "event", 0, "NAME", "only the samples of this recorded event", option_string,
	  OPTION(event) },
	{ "weight", 0, "KIND",
	  "wall or off-cpu time; for a trace also instructions, time or cycles", set_weight,
	  offsetof(struct invocation, options) },
	{ "time", 0, "RANGES", "only START,END, or +1ms,+2ms, or 'last 10us', or 10%/2", add_times,
	  OPTION(filter) },
	{ "quick", 0, NULL, "with --time, skip the trace before it; callers may be unknown",
	  option_true, OPTION(is_quick) },
	{ "during", 0, "FUNCTION:WHICH", "only one call: slowest, median, first, last or a number",
	  set_during, 0 },
	{ "before", 0, "TIME", "with --during, also this much before it, such as 5us",
	  option_duration, OPTION(filter.during.before_ns) },
	{ "after", 0, "TIME", "and this much after it", option_duration,
	  OPTION(filter.during.after_ns) },
	{ "pid", 0, "LIST", "only these processes", add_ids, OPTION(filter.pids) },
	{ "tid", 0, "LIST", "only these threads", add_ids, OPTION(filter.tids) },
	{ "cpu", 'C', "LIST", "only these CPUs, such as 0,2-3", add_ids, OPTION(filter.cpus) },
	{ "comms", 'c', "LIST", "only threads with these names", add_comms, OPTION(filter) },
	{ "max-stack", 0, "N", "keep the innermost N frames", set_max_stack, OPTION(max_stack) },
	{ "inline", 0, NULL, "show inlined functions (the default for samples)", set_inline,
	  OPTION(inlining) },
	{ "no-inline", 0, NULL, "do not (the default for a trace)", set_no_inline,
	  OPTION(inlining) },
	{ "demangle", 0, NULL, NULL, option_false, OPTION(no_demangle) },
	{ "no-demangle", 0, NULL, "show C++ and Rust symbols as they are", option_true,
	  OPTION(no_demangle) },
	{ "stitch-lbr", 0, NULL, "infer LBR call stacks deeper than the ring", option_true,
	  OPTION(stitch_lbr) },
	{ "jobs", 'j', "N", "threads to use (default: every core)", set_jobs, OPTION(jobs) },
	{ "chunk-size", 0, "BYTES", "how much trace a thread takes at once", set_chunk_size,
	  OPTION(chunk_bytes) },
	{ "force", 'f', NULL, "accepted for perf's sake: ownership is not checked", accept_force,
	  0 },
	{ 0 },
};
