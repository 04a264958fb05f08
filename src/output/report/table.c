// The report's table, with a row for each function, or for whatever else its keys tell apart.
#include "output/report/page.h"

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/** What the row is sorted by. With a base, how far that has moved. */
static uint64_t measure(const struct report_page *page, uint32_t row, enum report_sort sort)
{
	const struct row_totals *now = &page->totals.rows[row], *then = page_base_row(page, row);
	if (sort == SORT_TOTAL)
		return distance(now->total, then->total);
	return sort == SORT_COUNT ? distance(now->count, then->count)
				  : distance(now->self, then->self);
}

static bool ran(const struct report_page *page, uint32_t row)
{
	return page->totals.rows[row].total || page->totals.rows[row].count ||
	       page_base_row(page, row)->total;
}

static bool is_listed(const struct report_page *page, uint32_t row)
{
	enum report_sort by = page->options->sort == SORT_TOTAL ? SORT_TOTAL : SORT_SELF;
	return ran(page, row) && measure(page, row, by) >= page->least_weight;
}

size_t page_count_rows(const struct report_page *page)
{
	size_t count = 0;
	for (uint32_t row = 1; row <= page->map.count; row++)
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

static int by_time(const void *left, const void *right, void *arg)
{
	const struct report_page *page = arg;
	const struct profile_root *roots = page->profile->roots.items;
	const struct report_row *rows = page->map.rows.items;
	return COMPARE(roots[rows[*(const uint32_t *)left].root].slot_start_ns,
		       roots[rows[*(const uint32_t *)right].root].slot_start_ns)
		       ?: heaviest_first(left, right, arg);
}

bool page_list_rows(const struct report_page *page, size_t most, row_list *rows)
{
	for (uint32_t row = 1; row <= page->map.count; row++)
		if (is_listed(page, row) && !vec_push(rows, row))
			return false;
	if (!rows->count)
		return true;
	qsort_r(rows->items, rows->count, sizeof(*rows->items), heaviest_first, (void *)page);
	rows->count = MIN(rows->count, most);
	if (page->options->sort == SORT_NAME)
		vec_sort(rows, by_name);
	else if (report_has_key(&page->options->keys, KEY_TIME))
		qsort_r(rows->items, rows->count, sizeof(*rows->items), by_time, (void *)page);
	return true;
}

static bool has_totals(const struct report_page *page)
{
	return page->map.frames.count && page->totals.has_callers;
}

/** A call is counted at its function's first instruction, which says nothing about a line. */
static bool has_counts(const struct report_page *page)
{
	enum counting counting = page->event->counting;
	return counting == COUNTS_SAMPLES ||
	       (counting == COUNTS_CALLS && !report_has_key(&page->options->keys, KEY_LINE));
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
	if (has_counts(page))
		page_cell_text(table, page->event->counting == COUNTS_CALLS ? "Calls" : "Samples",
			       true);
	struct report_keys columns = page_columns(page);
	for (unsigned i = 0; i < columns.count; i++)
		page_cell_text(table, report_key_heading(columns.items[i]), false);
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
		      100 * ((double)now - (double)then) / (double)MAX(page->whole, 1));
	text_table_end_number(table);
	add_sign(table, now, then);
	page_cell_weight(page, table, distance(now, then));
}

static void add_row(const struct report_page *page, struct text_table *table, uint32_t row)
{
	const struct row_totals *now = &page->totals.rows[row], *then = page_base_row(page, row);
	add_weight(page, table, now->self, then->self);
	if (page->base.rows)
		page_cell_weight(page, table, then->self);
	if (has_totals(page))
		add_weight(page, table, now->total, then->total);
	if (has_counts(page)) {
		if (page->base.rows)
			add_sign(table, now->count, then->count);
		text_add_grouped(&table->cells, distance(now->count, then->count));
		text_table_end_number(table);
	}
	struct report_keys columns = page_columns(page);
	for (unsigned i = 0; i < columns.count; i++) {
		page_add_key(page, &table->cells, row, columns.items[i], i + 1 == columns.count);
		text_table_end_text(table);
	}
	text_table_end_row(table);
}

static void add_remainder(const struct report_page *page, const uint32_t *shown, size_t count)
{
	size_t hidden = page_count_rows(page) - count;
	if (!hidden)
		return;
	uint64_t self = 0;
	for (uint32_t row = 1; row <= page->map.count; row++)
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
	AUTO_FREE row_list rows = { 0 };
	bool overflows = page->fits_screen && page_count_rows(page) + 1 > lines;
	page->out->failed |= !page_list_rows(page, overflows ? lines - 2 : SIZE_MAX, &rows);

	CLEANUP(text_table_free) struct text_table table = { 0 };
	add_headings(page, &table);
	vec_for_each(row, &rows)
		add_row(page, &table, *row);
	size_t room = page_room(page, text_table_indent(&table)), at = 0;
	page_set_style(page, STYLE_HEADING);
	bool is_heading = true;
	struct report_keys columns = page_columns(page);
	bool ends_in_function = columns.items[columns.count - 1] == KEY_FUNCTION;
	for (const char *name; (name = text_table_print_row(&table, &at, page->out));
	     is_heading = false) {
		(ends_in_function ? text_add_fitted_function
				  : text_add_fitted)(page->out, name, room, page->glyphs->ellipsis);
		if (is_heading)
			page_set_style(page, STYLE_PLAIN);
		buffer_add_char(page->out, '\n');
	}
	add_remainder(page, rows.items, rows.count);
}
