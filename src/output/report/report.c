// Puts a report together: a page for each event, then what kept the stacks from being whole.
#include <math.h>

#include "output/escape.h"
#include "output/report/page.h"

enum {
	LEAST_PART_LINES = 4,
	DATA_VERSION = 1,
};

static void add_heading(const struct report_page *page, const char *title,
			const struct report_totals *totals)
{
	struct buffer *out = page->out;
	escape_text(out, title);
	buffer_add_string(out, ": ");
	page_add_whole(page, totals, out);
	if (totals == &page->base && page->options->normalises && totals->weight)
		buffer_printf(out, ", scaled below by %.3g",
			      (double)page->whole / (double)totals->weight);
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
	bool has_trees = report_lists_functions(&page->options->keys) && !page->base.rows &&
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

/** The one name that the focus means, or else its patterns. */
static void add_focus_line(const struct report_page *page)
{
	const char *name = NULL;
	bool is_one = true;
	for (size_t i = 1; i < page->profile->functions.count; i++) {
		if (!page->focus[i])
			continue;
		is_one &= !name || name == page->profile->functions.items[i].name;
		name = page->profile->functions.items[i].name;
	}
	text_add_percent(page->out, page->totals.focused_weight, page->totals.weight);
	buffer_add_string(page->out, " of it is in or below ");
	const name_patterns *patterns = &page->options->focus;
	for (size_t i = 0; i < (is_one ? 1 : patterns->count); i++) {
		buffer_add_string(page->out, i ? " or " : "");
		escape_text(page->out, is_one ? name : patterns->items[i]);
	}
	if (page->base.focused_weight)
		buffer_printf(page->out, ", %+.2f%%",
			      100 * ((double)page->totals.focused_weight /
					     (double)page->base.focused_weight -
				     1));
	buffer_add_char(page->out, '\n');
}

static void add_page(struct report_page *page, size_t lines)
{
	bool compares = page->base.rows;
	if (compares)
		add_heading(page, page->options->base_title, &page->base);
	add_heading(page, page->options->title, &page->totals);
	if (page->focus)
		add_focus_line(page);
	CLEANUP(buffer_free) struct buffer qualities = { 0 };
	page_add_qualities(page, &qualities);
	size_t other_lines = 1 + compares + !!page->focus + count_lines(&qualities);
	add_parts(page, MAX(lines, other_lines) - other_lines);
	buffer_add(page->out, qualities.bytes, qualities.size);
	page->out->failed |= qualities.failed;
}

static void note_growth(const struct report_page *page, struct report_growth *most)
{
	struct report_growth own = { page->event->name, page->base.focused_weight,
				     page->totals.focused_weight };
	if (own.after > own.before &&
	    (!most->event ||
	     (double)own.after * (double)most->before > (double)most->after * (double)own.before))
		*most = own;
}

/** Makes the page's sums those of an event, or of nothing for 0. False when out of memory. */
static bool turn_to_event(struct report_page *page, uint32_t event, struct report_growth *growth)
{
	static const struct profile_event none = { .name = "", .unit = "" };
	const struct profile *profile = page->profile;
	const struct report_options *options = page->options;
	bool compares = profile_has_event(profile, &profile->base_trees, event);
	page->event = event ? &profile->events.items[event] : &none;
	page->map.event = event;
	report_totals_free(&page->totals);
	report_totals_free(&page->base);
	if (!report_totals_make(&page->totals, &profile->trees, &page->map, page->focus,
				options->jobs) ||
	    (compares && !report_totals_make(&page->base, &profile->base_trees, &page->map,
					     page->focus, options->jobs)))
		return false;
	if (compares && options->normalises)
		report_totals_scale(&page->base, page->map.count, page->totals.weight);
	if (compares)
		note_growth(page, growth);
	page->whole = compares && !options->normalises ? page->base.weight : page->totals.weight;
	page->least_weight =
		(uint64_t)ceil((double)page->whole * MAX(options->percent_limit, 0) / 100);
	return true;
}

static bool format_text(struct report_page *page, struct report_growth *growth)
{
	const struct profile *profile = page->profile;
	size_t events = 0;
	for (uint32_t event = 0; (event = profile_next_event(profile, event));)
		events++;
	if (!events) {
		escape_text(page->out, page->options->title);
		buffer_add_string(page->out, ": no samples and no traced instructions to report\n");
	}
	CLEANUP(buffer_free) struct buffer causes = { 0 };
	report_add_causes(&profile->summary, &causes);
	size_t other_lines = count_lines(&causes) + (events ? events - 1 : 0);
	size_t lines = MAX(page->options->screen_lines, other_lines) - other_lines;
	for (uint32_t event = 0, done = 0; (event = profile_next_event(profile, event)); done++) {
		if (done)
			buffer_add_char(page->out, '\n');
		if (!turn_to_event(page, event, growth))
			return false;
		add_page(page, lines / MAX(events, 1));
	}
	buffer_add(page->out, causes.bytes, causes.size);
	return !causes.failed;
}

static bool format_data(struct report_page *page, struct report_growth *growth)
{
	struct data_writer data;
	data_open(&data, page->out, page->options->format, DATA_VERSION);
	uint32_t event = profile_next_event(page->profile, 0);
	if (!turn_to_event(page, event, growth))
		return false;
	page_add_data(page, &data);
	data_open_list(&data, "other_events");
	while (event && (event = profile_next_event(page->profile, event))) {
		if (!turn_to_event(page, event, growth))
			return false;
		data_open_object(&data, NULL);
		page_add_data(page, &data);
		data_close_object(&data);
	}
	data_close_list(&data);
	report_add_causes_as_data(&page->profile->summary, &data);
	data_close(&data);
	return true;
}

struct unspool_error *report_format(const struct profile *profile,
				    const struct report_options *options, struct buffer *out,
				    struct report_growth *growth)
{
	bool is_text = options->format == FORMAT_TEXT;
	CLEANUP(report_page_free)
	struct report_page page = { .profile = profile,
				    .options = options,
				    .glyphs = report_glyphs(options->is_utf8),
				    .out = out,
				    .fits_screen = is_text && options->percent_limit < 0 };
	*growth = (struct report_growth){ 0 };
	struct unspool_error *err =
		options->focus.count
			? profile_find_functions(profile, &options->focus, false, &page.focus)
			: NULL;
	if (err)
		return error_wrap(err, "--focus");
	bool ok = row_map_make(&page.map, profile, options) &&
		  ranking_make(&page.commands, profile->roots.count, order_commands, profile) &&
		  (is_text ? format_text : format_data)(&page, growth);
	return ok && !out->failed ? NULL : error_no_memory();
}
