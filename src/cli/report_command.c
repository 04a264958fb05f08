// unspool report: where the work went.
#include <sys/ioctl.h>

#include "cli/display.h"
#include "cli/profile_input.h"
#include "cli/report_views.h"
#include "output/report/report.h"
#include "session/time_filter.h"

enum {
	// The screen that a file or a pipe is taken to have.
	USUAL_LINES = 40,
	USUAL_COLUMNS = 120,
	PROMPT_LINES = 2,
	USUAL_SLOTS = 20, // of time, so that they fit a screen
};

struct settings {
	struct report_options report;
	bool is_stdio;
	uint64_t slot_ns;
	const char *base_time;
	double fail_over; // in percent; negative without a gate
};

static struct unspool_error *sort_by_total(void *field, UNUSED const char *text)
{
	*(enum report_sort *)field = SORT_TOTAL;
	return NULL;
}

static struct unspool_error *sort_by_self(void *field, UNUSED const char *text)
{
	*(enum report_sort *)field = SORT_SELF;
	return NULL;
}

static struct unspool_error *set_slot(void *field, const char *text)
{
	struct unspool_error *err = option_duration(field, text);
	return err || *(uint64_t *)field ? err : error_usage("a slot has to last 1ns or more");
}

#define REPORT(member) offsetof(struct settings, report.member)

static const struct command_option options[] = {
	{ "sort", 's', "LIST", "what a row is, and the order of the rows: see above",
	  report_set_sort, offsetof(struct settings, report) },
	{ "time-quantum", 0, "TIME", "the slots of --sort time, such as 100ms", set_slot,
	  offsetof(struct settings, slot_ns) },
	{ "call-graph", 'g', "ORDER", "the tree: caller (top down), callee (bottom up) or none",
	  report_set_graph, offsetof(struct settings, report) },
	{ "percent-limit", 0, "PERCENT", "show all that has this share, however long it gets",
	  option_percent, REPORT(percent_limit) },
	{ "format", 0, "FORMAT", "text, or for scripts json or csv", option_data_format,
	  REPORT(format) },
	{ "base", 0, "FILE", "show the change since this recording or profile", option_string,
	  REPORT(base_title) },
	{ "base-time", 0, "RANGES", "as --time, for the base alone", option_string,
	  offsetof(struct settings, base_time) },
	{ "normalise", 0, NULL, "scale the base to the same total, to compare shares", option_true,
	  REPORT(normalises) },
	{ "normalize", 0, NULL, NULL, option_true, REPORT(normalises) },
	{ "fail-over", 0, "PERCENT", "exit with 4 if the total, or the focus, grew by more",
	  option_growth, offsetof(struct settings, fail_over) },
	{ "children", 0, NULL, NULL, sort_by_total, REPORT(sort) },
	{ "no-children", 0, NULL, NULL, sort_by_self, REPORT(sort) },
	{ "stdio", 0, NULL, "print as to a file, even on a terminal", option_true,
	  offsetof(struct settings, is_stdio) },
	{ 0 },
};

static void fit_terminal(struct report_options *report, int fd)
{
	struct winsize size;
	if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > PROMPT_LINES && size.ws_col) {
		report->screen_lines = size.ws_row - PROMPT_LINES;
		report->screen_columns = size.ws_col;
	}
	report->has_styles = display_wants_styles();
}

static struct unspool_error *check_options(const struct settings *settings)
{
	const struct report_options *report = &settings->report;
	bool wants_tree = report->graph == GRAPH_CALLER || report->graph == GRAPH_CALLEE;
	if (wants_tree && !report_lists_functions(&report->keys))
		return error_usage("--call-graph needs a --sort that lists functions alone");
	if (wants_tree && report->base_title)
		return error_usage("--base has no call tree; unspool flame --base draws one");
	if (wants_tree && report->format != FORMAT_TEXT)
		return error_usage("only text has a call tree; unspool export writes the stacks");
	if (settings->slot_ns && !report_has_key(&report->keys, KEY_TIME))
		return error_usage("--time-quantum needs --sort time");
	if (!report->base_title &&
	    (settings->base_time || report->normalises || settings->fail_over >= 0))
		return error_usage("--base-time, --normalise and --fail-over need --base");
	if (settings->fail_over >= 0 && report->normalises && !report->focus.count)
		return error_usage("with --normalise the total cannot grow: --fail-over needs "
				   "--focus, and rows of functions");
	return NULL;
}

static bool lacks_times(const struct profile *profile)
{
	vec_for_each(root, &profile->roots)
		if (root->slot_start_ns)
			return false;
	return profile->roots.count;
}

static struct unspool_error *load(struct invocation *invocation, const struct settings *settings,
				  struct profile *profile)
{
	const struct report_keys *keys = &settings->report.keys;
	profile->keeps_threads =
		report_has_key(keys, KEY_THREAD) || report_has_key(keys, KEY_PROCESS);
	profile->keeps_cpus = report_has_key(keys, KEY_CPU);
	profile->slot_ns = settings->slot_ns;
	profile->most_slots = report_has_key(keys, KEY_TIME) ? USUAL_SLOTS : 0;
	if (report_has_key(keys, KEY_LINE))
		profile_input_keep_lines(invocation, profile);
	struct unspool_error *err = profile_input_set_base_time(invocation, settings->base_time);
	if (!err)
		err = profile_input_load(invocation, settings->report.base_title, profile);
	if (!err && profile->most_slots && lacks_times(profile))
		invocation_warn(
			invocation,
			"all rows have the time 0; --sort time needs a recording with timestamps");
	return err;
}

static void apply_gate(struct invocation *invocation, const struct settings *settings,
		       struct report_growth growth)
{
	double added = 100 * (double)(growth.after - growth.before);
	if (settings->fail_over < 0 || !growth.event ||
	    added <= settings->fail_over * (double)growth.before)
		return;
	const char *where = settings->report.focus.count || invocation->shaping.focus.count
				    ? " in the focus"
				    : "";
	if (growth.before)
		print_message("%s%s grew by %.2f%%, which is over %g%%", growth.event, where,
			      added / (double)growth.before, settings->fail_over);
	else
		print_message("%s%s grew from nothing", growth.event, where);
	invocation->status = STATUS_GREW;
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	struct settings *settings = untyped;
	struct report_options *report = &settings->report;
	// Among functions the report focuses by itself, to show the focus as a share of the whole.
	if (report_lists_functions(&report->keys)) {
		report->focus = invocation->shaping.focus;
		invocation->shaping.focus = (name_patterns){ 0 };
	}
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct output_file *file;
	struct unspool_error *err = check_options(settings) ?: load(invocation, settings, &profile) ?: profile_input_open_output(invocation, report->base_title, &file);
	if (err)
		return err;
	CLEANUP(buffer_free) struct buffer title = { 0 };
	profile_input_describe(invocation, &title);
	report->title = buffer_string(&title);
	report->is_utf8 = display_is_utf8();
	report->jobs = invocation->options.jobs;
	if (file->is_terminal && !settings->is_stdio)
		fit_terminal(report, file->fd);
	CLEANUP(buffer_free) struct buffer text = { .failed = title.failed };
	struct report_growth growth;
	err = report_format(&profile, report, &text, &growth) ?: output_file_drain(file, &text);
	if (!err)
		apply_gate(invocation, settings, growth);
	return err;
}

static void free_settings(void *untyped)
{
	vec_free(&((struct settings *)untyped)->report.focus);
}

const struct command report_command = {
	.name = "report",
	.summary = "show where the work went: functions, with callers and callees",
	.description =
		"Self is a function's own work, and total includes what it calls. The report fits\n"
		"one screen unless --percent-limit is given. -i may be repeated, and takes pprof\n"
		"profiles too.\n\n"
		"--sort orders by self, total, calls or name. It adds up by function, module,\n"
		"srcline, command, pid, thread, cpu or time, or by several of those.",
	.example = "unspool report\n"
		   "unspool report --focus malloc\n"
		   "unspool report --sort command,module\n"
		   "unspool report --base before.data -i after.data --fail-over 5%",
	.options = options,
	.settings_size = sizeof(struct settings),
	.default_settings =
		&(const struct settings){ .fail_over = -1,
					  .report = { .keys = { { KEY_FUNCTION }, 1 },
						      .percent_limit = -1,
						      .screen_lines = USUAL_LINES,
						      .screen_columns = USUAL_COLUMNS } },
	.input = READS_SEVERAL,
	.takes_output = true,
	.shapes_stacks = true,
	.run = run,
	.free_settings = free_settings,
};
