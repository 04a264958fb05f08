// unspool calls: how long a function's calls take, and why the slow ones are slow.
#include "cli/calls_command.h"

#include "cli/profile_input.h"
#include "output/calls/calls.h"
#include "pipeline/pipeline.h"
#include "symbolize/site.h"

enum {
	USUAL_CALLS = 5,
	USUAL_FUNCTIONS = 20,
};

struct settings {
	enum data_format format;
	uint64_t top; // 0: the usual number
};

static struct unspool_error *set_top(void *field, const char *text)
{
	return option_number(text, 1, UINT32_MAX, field);
}

static const struct command_option options[] = {
	{ "top", 'n', "N", "list this many calls, or functions", set_top,
	  offsetof(struct settings, top) },
	{ "format", 0, "FORMAT", "text, or for scripts json or csv", option_data_format,
	  offsetof(struct settings, format) },
	{ 0 },
};

static struct unspool_error *check_options(const struct invocation *invocation)
{
	const struct session_options *chosen = &invocation->options;
	if (invocation->operand_count > 1)
		return error_usage("name one function; quote a name that has spaces");
	if (chosen->weight == WEIGHT_CYCLES || chosen->weight == WEIGHT_OFF_CPU)
		return error_usage(
			"calls are compared by their time, or with --weight instructions");
	if (chosen->has_itrace || chosen->no_itrace || chosen->event || chosen->max_stack ||
	    chosen->inlining == INLINE_ON)
		return error_usage(
			"calls follows every real call in a trace: --itrace, --no-itrace, "
			"--event, --max-stack and --inline do not apply");
	return NULL;
}

static void warn_of_clock(struct session *session, bool by_instructions, bool has_empty_calls)
{
	if (by_instructions && !session->options.filter.during.by_instructions)
		notices_add(&session->notices,
			    "the trace has no times, so calls are compared by their "
			    "instructions; record it with timestamps");
	else if (!by_instructions && has_empty_calls)
		notices_add(&session->notices,
			    "most of these calls are shorter than a tick of the trace's "
			    "clock: use --weight instructions, or record with intel_pt/cyc/");
}

static struct unspool_error *describe_function(struct session *session, const char *function,
					       const struct settings *settings,
					       struct calls_page page)
{
	struct call_question question = { .function = function,
					  .by_instructions =
						  session->options.filter.during.by_instructions,
					  .most_kept = settings->top ?: USUAL_CALLS,
					  .explains = true };
	CLEANUP(function_calls_free) struct function_calls calls = { 0 };
	CLEANUP(waits_free) struct waits waits = { 0 };
	struct unspool_error *err = function_calls_time(session, &question, &calls);
	if (!err && recording_has_waits(session->recording)) {
		err = waits_find(session->recording, session->machine, &session->notices, &waits);
		page.waits = &waits;
	}
	if (err)
		return err;
	warn_of_clock(session, calls.by_instructions,
		      calls.durations.count && !durations_at(&calls.durations, 0.5)->value);
	if (settings->format == FORMAT_TEXT)
		calls_add_text(&page, &calls);
	else
		calls_add_data(&page, &calls, settings->format);
	return NULL;
}

static struct unspool_error *rank_functions(struct session *session,
					    const struct settings *settings, struct calls_page page)
{
	CLEANUP(latency_ranking_free) struct latency_ranking ranking = { 0 };
	struct unspool_error *err =
		latency_rank(session, session->options.filter.during.by_instructions, &ranking);
	if (err)
		return err;
	warn_of_clock(session, ranking.by_instructions, false);
	page.most_rows = settings->top
				 ?: settings->format == FORMAT_TEXT ? USUAL_FUNCTIONS
								    : SIZE_MAX;
	if (settings->format == FORMAT_TEXT)
		calls_add_ranking_text(&page, &ranking);
	else
		calls_add_ranking_data(&page, &ranking, settings->format);
	return NULL;
}

/** Without a function, it ranks them. */
static struct unspool_error *answer(struct invocation *invocation, const char *function,
				    const struct settings *settings, struct buffer *text)
{
	struct session *session = NULL;
	struct unspool_error *err =
		check_options(invocation)
			?: invocation_open(invocation, invocation->inputs.items[0], &session);
	if (err)
		return err;
	CLEANUP(buffer_free) struct buffer title = { 0 };
	profile_input_describe(invocation, &title);
	struct calls_page page = { .title = buffer_string(&title),
				   .naming = session_naming(session),
				   .out = text };
	text->failed |= title.failed;
	err = function ? describe_function(session, function, settings, page)
		       : rank_functions(session, settings, page);
	// Missing binaries may be why the function is unknown.
	if (session_has_trace(session))
		pipeline_report_missing_binaries(session);
	return err;
}

struct unspool_error *calls_describe(struct invocation *invocation, const char *function,
				     uint64_t top, struct buffer *text)
{
	return answer(invocation, function, &(struct settings){ FORMAT_TEXT, top }, text)
		       ?: (text->failed ? error_no_memory() : NULL);
}

static struct unspool_error *run(struct invocation *invocation, void *settings)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct unspool_error *err = answer(invocation, invocation->operands[0], settings, &text);
	struct output_file *file = NULL;
	return err ?: invocation_output(invocation, 0, &file) ?: output_file_drain(file, &text);
}

const struct command calls_command = {
	.name = "calls",
	.summary = "show how long a function's calls take, and why the slow ones are slow",
	.operands = "[FUNCTION]",
	.description =
		"It needs a trace. FUNCTION is a name, a part of one, or a /regex/. Without one,\n"
		"it ranks the functions by the time that they lose in their slow calls.\n"
		"--weight instructions compares calls by those, and not by their time.",
	.example = "unspool calls\n"
		   "unspool calls handle_request\n"
		   "unspool flame --during handle_request:slowest -o slowest.html",
	.options = options,
	.settings_size = sizeof(struct settings),
	.input = READS_ONE,
	.takes_output = true,
	.run = run,
};
