// The report's table, with a row for each function, module, command or thread.
#include "output/escape.h"
#include "output/report/page.h"

enum {
	MODULE_WIDTH = 18
};

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/** What the row is sorted by. With a base, how far that has moved. */
static uint64_t measure(const struct report_page *page, uint32_t row, enum report_sort sort)
{
	const struct row_totals none = { 0 }, *now = &page->totals.rows[row];
	const struct row_totals *then = page->base.rows ? &page->base.rows[row] : &none;
	if (sort == SORT_TOTAL)
		return distance(now->total, then->total);
	return sort == SORT_COUNT ? distance(now->count, then->count)
				  : distance(now->self, then->self);
}

static bool ran(const struct report_page *page, uint32_t row)
{
	return page->totals.rows[row].total || page->totals.rows[row].count ||
	       (page->base.rows && page->base.rows[row].total);
}

static bool is_listed(const struct report_page *page, uint32_t row)
{
	enum report_sort by = page->options->sort == SORT_TOTAL ? SORT_TOTAL : SORT_SELF;
	return ran(page, row) && measure(page, row, by) >= page->least_weight;
}

size_t page_count_rows(const struct report_page *page)
{
	size_t count = 0;
	for (uint32_t row = 1; row <= page->rows.count; row++)
		count += ran(page, row);
	return count;
}

static int heaviest_first(const void *left, const void *right, void *arg)
{
	const struct report_page *page = arg;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	enum report_sort sort = page->options->sort;
	return COMPARE(measure(page, b, sort), measure(page, a, sort)) ?:
	       COMPARE(measure(page, b, SORT_TOTAL), measure(page, a, SORT_TOTAL)) ?: COMPARE(a, b);
}

static int by_name(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static bool has_totals(const struct report_page *page)
{
	return page->options->sort <= SORT_MODULE && page->totals.has_callers;
}

static const char *row_noun(const struct report_page *page)
{
	static const char *const nouns[] = {
		[SORT_MODULE] = "Module", [SORT_COMMAND] = "Command", [SORT_THREAD] = "Thread"
	};
	return page_lists_functions(page) ? "Function" : nouns[page->options->sort];
}

static void add_headings(const struct report_page *page, struct text_table *table)
{
	const char *weight = page_weight_heading(page);
	bool compares = page->base.rows;
	page_cell_text(table, compares ? "Self change" : "Self", true);
	page_cell_text(table, weight, true);
	if (compares)
		page_cell_text(table, "from", true);
	if (has_totals(page)) {
		page_cell_text(table, compares ? "Total change" : "Total", true);
		page_cell_text(table, weight, true);
	}
	if (page->event->counting != COUNTS_NOTHING)
		page_cell_text(table, page->event->counting == COUNTS_CALLS ? "Calls" : "Samples",
			       true);
	if (page_lists_functions(page))
		page_cell_text(table, "Module", false);
	page_cell_text(table, row_noun(page), false);
	text_table_end_row(table);
}

static void add_sign(struct text_table *table, uint64_t now, uint64_t then)
{
	if (now != then)
		buffer_add_char(&table->cells, now > then ? '+' : '-');
}

static void add_weight(const struct report_page *page, struct text_table *table, uint64_t now,
		       uint64_t then)
{
	if (!page->base.rows) {
		page_cell_share(page, table, now);
		page_cell_weight(page, table, now);
		return;
	}
	buffer_printf(&table->cells, now == then ? "%.2f%%" : "%+.2f%%",
		      100 * ((double)now - (double)then) / (double)MAX(page->base.weight, 1));
	text_table_end_number(table);
	add_sign(table, now, then);
	page_cell_weight(page, table, distance(now, then));
}

static void add_name(const struct report_page *page, struct text_table *table, uint32_t row)
{
	const struct profile *profile = page->profile;
	uint32_t member = page->rows.members[row];
	if (page_lists_functions(page)) {
		const struct row_totals *totals = &page->totals.rows[row];
		CLEANUP(buffer_free) struct buffer module = { 0 };
		escape_text(&module,
			    profile_module_name(profile, page_function(page, row)->module));
		text_add_fitted(&table->cells, buffer_string(&module),
				page->fits_screen ? MODULE_WIDTH : SIZE_MAX,
				page->glyphs->ellipsis);
		table->cells.failed |= module.failed;
		text_table_end_text(table);
		page_add_function(page, &table->cells, member, SIZE_MAX);
		if (totals->seen_inlined && !totals->seen_real)
			buffer_add_string(&table->cells, " (inlined)");
	} else if (page->options->sort == SORT_MODULE) {
		uint32_t module = page_function(page, row)->module;
		escape_text(&table->cells,
			    module ? profile->modules.items[module].path : UNKNOWN_NAME);
	} else {
		const struct profile_root *root = &profile->roots.items[member];
		page_add_command(&table->cells, root->command);
		if (page->options->sort == SORT_THREAD && root->tid >= 0)
			buffer_printf(&table->cells, " %d/%d", root->pid, root->tid);
	}
	text_table_end_text(table);
}

static void add_row(const struct report_page *page, struct text_table *table, uint32_t row)
{
	const struct row_totals none = { 0 }, *now = &page->totals.rows[row];
	const struct row_totals *then = page->base.rows ? &page->base.rows[row] : &none;
	add_weight(page, table, now->self, then->self);
	if (page->base.rows)
		page_cell_weight(page, table, then->self);
	if (has_totals(page))
		add_weight(page, table, now->total, then->total);
	if (page->event->counting != COUNTS_NOTHING) {
		if (page->base.rows)
			add_sign(table, now->count, then->count);
		text_add_grouped(&table->cells, distance(now->count, then->count));
		text_table_end_number(table);
	}
	add_name(page, table, row);
	text_table_end_row(table);
}

static void add_remainder(const struct report_page *page, const uint32_t *shown, size_t count)
{
	size_t hidden = page_count_rows(page) - count;
	if (!hidden)
		return;
	uint64_t self = 0;
	for (uint32_t row = 1; row <= page->rows.count; row++)
		self += page->totals.rows[row].self;
	for (size_t i = 0; i < count; i++)
		self -= page->totals.rows[shown[i]].self;
	page_set_style(page, STYLE_FAINT);
	buffer_printf(page->out, "%s and ", page->glyphs->ellipsis);
	text_add_grouped(page->out, hidden);
	buffer_add_string(page->out, " more");
	if (!page->base.rows) {
		buffer_add_string(page->out, ", with ");
		text_add_percent(page->out, self, page->totals.weight);
		buffer_add_string(page->out, " self in all");
	}
	buffer_add_string(page->out, "; --percent-limit 0 shows everything");
	page_set_style(page, STYLE_PLAIN);
	buffer_add_char(page->out, '\n');
}

void page_add_table(struct report_page *page, size_t lines)
{
	AUTO_VEC(uint32_t) rows = { 0 };
	for (uint32_t row = 1; row <= page->rows.count; row++)
		if (is_listed(page, row) && !vec_push(&rows, row))
			page->out->failed = true;
	if (rows.count)
		qsort_r(rows.items, rows.count, sizeof(*rows.items), heaviest_first, page);
	if (page->fits_screen && rows.count + 1 > lines)
		rows.count = lines - 2;
	if (page->options->sort == SORT_NAME)
		vec_sort(&rows, by_name);

	CLEANUP(text_table_free) struct text_table table = { 0 };
	add_headings(page, &table);
	vec_for_each(row, &rows)
		add_row(page, &table, *row);
	size_t room = page_room(page, text_table_indent(&table)), at = 0;
	page_set_style(page, STYLE_HEADING);
	bool is_heading = true;
	for (const char *name; (name = text_table_print_row(&table, &at, page->out));
	     is_heading = false) {
		text_add_fitted(page->out, name, room, page->glyphs->ellipsis);
		if (is_heading)
			page_set_style(page, STYLE_PLAIN);
		buffer_add_char(page->out, '\n');
	}
	add_remainder(page, rows.items, rows.count);
}
