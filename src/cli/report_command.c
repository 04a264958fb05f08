// unspool report: where the work went.
#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>

#include "cli/profile_input.h"
#include "output/report/report.h"

enum {
	// The screen that a file or a pipe is taken to have.
	USUAL_LINES = 40,
	USUAL_COLUMNS = 120,
	PROMPT_LINES = 2,
};

struct settings {
	struct report_options report;
	bool is_stdio;
};

static struct unspool_error *set_sort(void *field, const char *text)
{
	// The last five are perf's names.
	static const char *const names[] = { "self",   "total",	  "calls",  "samples",	"name",
					     "module", "command", "thread", "overhead", "symbol",
					     "sym",    "dso",	  "comm",   NULL };
	static const enum report_sort sorts[] = { SORT_SELF,	SORT_TOTAL,  SORT_COUNT,
						  SORT_COUNT,	SORT_NAME,   SORT_MODULE,
						  SORT_COMMAND, SORT_THREAD, SORT_SELF,
						  SORT_SELF,	SORT_SELF,   SORT_MODULE,
						  SORT_COMMAND };
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, names, &index);
	*(enum report_sort *)field = sorts[index];
	return err;
}

static struct unspool_error *sort_by_total(void *field, UNUSED const char *text)
{
	return set_sort(field, "total");
}

static struct unspool_error *sort_by_self(void *field, UNUSED const char *text)
{
	return set_sort(field, "self");
}

static struct unspool_error *set_graph(void *field, const char *text)
{
	static const char *const names[] = { "caller", "callee", "none", NULL };
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, names, &index);
	*(enum report_graph *)field = GRAPH_CALLER + index;
	return err;
}

#define REPORT(member) offsetof(struct settings, report.member)

static const struct command_option options[] = {
	{ "sort", 's', "KEY", "self, total, calls or name; or add up by module, command or thread",
	  set_sort, REPORT(sort) },
	{ "call-graph", 'g', "ORDER", "the tree: caller (top down), callee (bottom up) or none",
	  set_graph, REPORT(graph) },
	{ "focus", 0, "FUNCTION", "only FUNCTION: what calls it, and what it calls", option_string,
	  REPORT(focus) },
	{ "percent-limit", 0, "PERCENT", "show all that has this share, however long it gets",
	  option_percent, REPORT(percent_limit) },
	{ "base", 0, "FILE", "show the change since this recording or profile", option_string,
	  REPORT(base_title) },
	{ "children", 0, NULL, NULL, sort_by_total, REPORT(sort) },
	{ "no-children", 0, NULL, NULL, sort_by_self, REPORT(sort) },
	{ "stdio", 0, NULL, "print as to a file, even on a terminal", option_true,
	  offsetof(struct settings, is_stdio) },
	{ 0 },
};

static bool locale_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);
	bool is_utf8 = locale && !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");
	if (locale)
		freelocale(locale);
	return is_utf8;
}

static void fit_terminal(struct report_options *report, int fd)
{
	struct winsize size;
	if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > PROMPT_LINES && size.ws_col) {
		report->screen_lines = size.ws_row - PROMPT_LINES;
		report->screen_columns = size.ws_col;
	}
	const char *terminal = getenv("TERM"), *no_colour = getenv("NO_COLOR");
	report->has_styles =
		terminal && strcmp(terminal, "dumb") != 0 && !(no_colour && *no_colour);
}

static struct unspool_error *check_options(const struct report_options *report)
{
	bool wants_tree = report->graph == GRAPH_CALLER || report->graph == GRAPH_CALLEE;
	if (report->sort >= SORT_MODULE && (report->focus || wants_tree))
		return error_usage("--focus and --call-graph need a --sort that lists functions");
	if (report->base_title && wants_tree)
		return error_usage("--base has no call tree; unspool flame --base draws one");
	return NULL;
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	struct settings *settings = untyped;
	struct report_options *report = &settings->report;
	CLEANUP(profile_free)
	struct profile profile = { .keeps_threads = report->sort == SORT_THREAD };
	struct output_file *file;
	struct unspool_error *err = check_options(report) ?: profile_input_load(invocation, report->base_title, &profile) ?: profile_input_open_output(invocation, report->base_title, &file);
	if (err)
		return err;
	CLEANUP(buffer_free) struct buffer title = { 0 };
	profile_input_describe(invocation, &title);
	report->title = buffer_string(&title);
	report->is_utf8 = locale_is_utf8();
	report->jobs = invocation->options.jobs;
	if (file->is_terminal && !settings->is_stdio)
		fit_terminal(report, file->fd);
	CLEANUP(buffer_free) struct buffer text = { 0 };
	return report_format(&profile, report, &text) ?: output_file_drain(file, &text);
}

const struct command report_command = {
	.name = "report",
	.summary = "show where the work went: functions, with callers and callees",
	.description =
		"Self is a function's own work, and total includes what it calls. The report fits\n"
		"one screen unless --percent-limit is given. -i may be repeated, and takes pprof\n"
		"profiles too.",
	.example = "unspool report\n"
		   "unspool report --focus malloc\n"
		   "unspool report --base before.data -i after.data",
	.options = options,
	.settings_size = sizeof(struct settings),
	.default_settings =
		&(const struct settings){ .report = { .percent_limit = -1,
						      .screen_lines = USUAL_LINES,
						      .screen_columns = USUAL_COLUMNS } },
	.input = READS_SEVERAL,
	.takes_output = true,
	.run = run,
};
