// Puts a report together: a page for each event, then what kept the stacks from being whole.
#include <math.h>

#include "output/escape.h"
#include "output/report/page.h"

enum {
	LEAST_PART_LINES = 4,
	MOST_CANDIDATES = 6, // that a message about an unclear --focus lists
};

static const struct glyphs ascii = { "...", " > ", " < ", "|-", "`-", "| " };
static const struct glyphs unicode = { "…", " → ", " ← ", "├ ", "└ ", "│ " };

static int order_function_names(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_function *functions =
		((const struct profile *)context)->functions.items;
	return strcmp(functions[a].name, functions[b].name);
}

static const char *path_of(const struct profile *profile, uint32_t function)
{
	uint32_t module = profile->functions.items[function].module;
	return module ? profile->modules.items[module].path : "";
}

static int order_module_paths(const void *profile, uint32_t a, uint32_t b)
{
	return strcmp(path_of(profile, a), path_of(profile, b));
}

static int order_commands(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_root *roots = ((const struct profile *)context)->roots.items;
	return strcmp(roots[a].command, roots[b].command);
}

static int order_threads(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_root *roots = ((const struct profile *)context)->roots.items;
	return order_commands(context, a, b) ?: COMPARE(roots[a].pid, roots[b].pid) ?: COMPARE(roots[a].tid, roots[b].tid);
}

static bool map_rows(struct report_page *page)
{
	const struct profile *profile = page->profile;
	enum report_sort sort = page->options->sort;
	bool by_root = sort > SORT_MODULE;
	// A base is often another build, so only the names of its functions can match.
	ranking_order *order = page->options->base_title ? order_function_names : order_functions;
	if (sort >= SORT_MODULE)
		order = sort == SORT_MODULE    ? order_module_paths
			: sort == SORT_COMMAND ? order_commands
					       : order_threads;
	struct row_map *map = &page->map;
	*map = (struct row_map){ .profile = profile,
				 .of_frame = calloc(profile->frames.count + 1, sizeof(uint32_t)),
				 .of_root = calloc(profile->roots.count + 1, sizeof(uint32_t)) };
	if (!map->of_frame || !map->of_root ||
	    !ranking_make(&page->commands, profile->roots.count, order_commands, profile) ||
	    !ranking_make(&page->rows, by_root ? profile->roots.count : profile->functions.count,
			  order, profile))
		return false;
	map->count = page->rows.count;
	for (size_t i = 1; by_root && i < profile->roots.count; i++)
		map->of_root[i] = page->rows.ranks[i];
	for (size_t i = 1; !by_root && i < profile->frames.count; i++)
		map->of_frame[i] = page->rows.ranks[profile->frames.items[i].function];
	// Of functions that share a row, the one to show must not depend on their numbers.
	for (size_t i = 1; !by_root && i < profile->functions.count; i++) {
		uint32_t *member = &page->rows.members[page->rows.ranks[i]];
		if (order_functions(profile, i, *member) > 0)
			*member = i;
	}
	return true;
}

static bool matches_focus(const struct report_page *page, uint32_t row, bool exactly)
{
	const char *name = page_function(page, row)->name, *wanted = page->options->focus;
	if (exactly)
		return !strcmp(name, wanted);
	CLEANUP(buffer_free) struct buffer shown = { 0 };
	page_add_function(page, &shown, page->rows.members[row], SIZE_MAX);
	return strcasestr(name, wanted) || strcasestr(buffer_string(&shown), wanted);
}

/** Marks the functions of one name, in whichever modules. */
static struct unspool_error *find_focus(struct report_page *page)
{
	page->focus = calloc(page->rows.count + 1, sizeof(*page->focus));
	if (!page->focus)
		return error_no_memory();
	CLEANUP(buffer_free) struct buffer candidates = { 0 };
	const char *last = NULL;
	size_t names = 0;
	for (int exactly = 1; exactly >= 0 && !names; exactly--) {
		for (uint32_t row = 1; row <= page->rows.count; row++) {
			page->focus[row] = matches_focus(page, row, exactly);
			const char *name = page_function(page, row)->name;
			if (!page->focus[row] || name == last)
				continue;
			last = name;
			if (names++ < MOST_CANDIDATES)
				buffer_printf(&candidates, "%s%s", names > 1 ? ", " : "", name);
		}
	}
	if (!names)
		return error_format("--focus: no function named like '%s' is on any stack",
				    page->options->focus);
	if (names > 1)
		return error_usage("--focus: %zu functions are named like '%s': %s%s", names,
				   page->options->focus, buffer_string(&candidates),
				   names > MOST_CANDIDATES ? ", ..." : "");
	return NULL;
}

static void add_heading(const struct report_page *page, const char *title,
			const struct report_totals *totals)
{
	struct buffer *out = page->out;
	const struct profile_event *event = page->event;
	escape_text(out, title);
	buffer_add_string(out, ": ");
	page_set_style(page, STYLE_HEADING);
	text_add_grouped(out, totals->weight);
	buffer_add_char(out, ' ');
	if (strcmp(event->unit, "count") != 0) {
		escape_text(out, event->unit);
		buffer_add_string(out, " of ");
	}
	escape_text(out, event->name);
	page_set_style(page, STYLE_PLAIN);
	if (event->counting != COUNTS_NOTHING) {
		buffer_add_string(out, " in ");
		text_add_amount(out, totals->count,
				event->counting == COUNTS_CALLS ? "call" : "sample");
	}
	if (totals == &page->totals && page->base.weight)
		buffer_printf(out, ", %+.2f%%",
			      100 * ((double)totals->weight / (double)page->base.weight - 1));
	buffer_add_char(out, '\n');
}

static size_t count_lines(const struct buffer *text)
{
	size_t lines = 0;
	for (size_t i = 0; i < text->size; i++)
		lines += text->bytes[i] == '\n';
	return lines;
}

/** Shares `lines` out between the table and the trees, each of which follows a blank line. */
static void add_parts(struct report_page *page, size_t lines)
{
	enum report_graph graph = page->options->graph;
	bool has_trees = page_lists_functions(page) && !page->base.rows &&
			 page->totals.has_callers && graph != GRAPH_NONE;
	bool goes_up =
		has_trees && (graph == GRAPH_CALLEE || (graph == GRAPH_DEFAULT && page->focus));
	bool goes_down = has_trees && graph != GRAPH_CALLEE;
	size_t trees = goes_up + goes_down, parts = trees + 1;
	lines = MAX(lines, parts * (LEAST_PART_LINES + 1)) - parts;
	size_t table_lines = MIN(lines / parts, page_count_rows(page) + 1);
	buffer_add_char(page->out, '\n');
	page_add_table(page, table_lines);
	if (goes_up) {
		buffer_add_char(page->out, '\n');
		page_add_tree(page, TREE_TO_CALLERS, (lines - table_lines) / trees);
	}
	if (goes_down) {
		buffer_add_char(page->out, '\n');
		page_add_tree(page, TREE_TO_CALLEES, (lines - table_lines) / trees);
	}
}

static void add_focus_line(const struct report_page *page)
{
	uint64_t weight = 0;
	const char *name = NULL;
	for (uint32_t row = 1; row <= page->rows.count; row++) {
		weight += page->totals.rows[row].self;
		name = page->focus[row] ? page_function(page, row)->name : name;
	}
	text_add_percent(page->out, weight, page->totals.weight);
	buffer_add_string(page->out, " of it is in or below ");
	escape_text(page->out, name);
	buffer_add_char(page->out, '\n');
}

static bool add_page(struct report_page *page, uint32_t event, size_t lines)
{
	const struct profile *profile = page->profile;
	const struct report_options *options = page->options;
	bool compares = profile_has_event(profile, &profile->base_trees, event);
	page->event = &profile->events.items[event];
	page->map.event = event;
	bool ok = report_totals_make(&page->totals, &profile->trees, &page->map, page->focus,
				     options->jobs) &&
		  (!compares || report_totals_make(&page->base, &profile->base_trees, &page->map,
						   page->focus, options->jobs));
	if (ok) {
		uint64_t whole = compares ? page->base.weight : page->totals.weight;
		page->least_weight =
			(uint64_t)ceil((double)whole * MAX(options->percent_limit, 0) / 100);
		if (compares)
			add_heading(page, options->base_title, &page->base);
		add_heading(page, options->title, &page->totals);
		if (page->focus)
			add_focus_line(page);
		CLEANUP(buffer_free) struct buffer qualities = { 0 };
		page_add_qualities(page, &qualities);
		size_t other_lines = 1 + count_lines(&qualities) + compares + !!page->focus;
		add_parts(page, MAX(lines, other_lines) - other_lines);
		buffer_add(page->out, qualities.bytes, qualities.size);
		ok = !qualities.failed;
	}
	report_totals_free(&page->totals);
	report_totals_free(&page->base);
	return ok;
}

static void page_free(struct report_page *page)
{
	ranking_free(&page->rows);
	ranking_free(&page->commands);
	free(page->map.of_frame);
	free(page->map.of_root);
	free(page->focus);
}

struct unspool_error *report_format(const struct profile *profile,
				    const struct report_options *options, struct buffer *out)
{
	CLEANUP(page_free)
	struct report_page page = { .profile = profile,
				    .options = options,
				    .glyphs = options->is_utf8 ? &unicode : &ascii,
				    .out = out,
				    .fits_screen = options->percent_limit < 0 };
	if (!map_rows(&page))
		return error_no_memory();
	struct unspool_error *err = options->focus ? find_focus(&page) : NULL;
	if (err)
		return err;
	size_t events = 0;
	for (uint32_t event = 0; (event = profile_next_event(profile, event));)
		events++;
	if (!events) {
		escape_text(out, options->title);
		buffer_add_string(out, ": no samples and no traced instructions to report\n");
	}
	CLEANUP(buffer_free) struct buffer causes = { 0 };
	report_add_causes(&profile->summary, &causes);
	size_t other_lines = count_lines(&causes) + (events ? events - 1 : 0);
	size_t lines = MAX(options->screen_lines, other_lines) - other_lines;
	for (uint32_t event = 0, done = 0; (event = profile_next_event(profile, event)); done++) {
		if (done)
			buffer_add_char(out, '\n');
		if (!add_page(&page, event, lines / events))
			return error_no_memory();
	}
	buffer_add(out, causes.bytes, causes.size);
	return causes.failed ? error_no_memory() : NULL;
}
