// The report's table of functions. A search leaves only the rows that match.
#include "cli/browse/cells.h"
#include "cli/browse/list.h"

struct functions {
	row_list all, shown;
	struct list_cursor list;
	uint64_t largest; // of what the bars show
	uint64_t self;	  // of those that are shown
	bool is_sorted;
	unsigned search_revision;
};

static void free_state(void *state)
{
	struct functions *functions = state;
	vec_free(&functions->all);
	vec_free(&functions->shown);
}

static uint64_t bar_value(const struct report_page *page, uint32_t row)
{
	const struct row_totals *totals = &page->totals.rows[row];
	enum report_sort sort = page->options->sort;
	return sort == SORT_TOTAL   ? totals->total
	       : sort == SORT_COUNT ? totals->count
				    : totals->self;
}

static void list_rows(struct browser *browser, struct functions *functions)
{
	const struct report_page *page = &browser->selection.functions;
	const struct search *search = browser_search(browser);
	if (!functions->is_sorted) {
		functions->all.count = 0;
		browser_allocated(browser, page_list_rows(page, SIZE_MAX, &functions->all));
	}
	functions->shown.count = functions->largest = functions->self = 0;
	vec_for_each(row, &functions->all) {
		if (search->rows && !search_fits_row(search, *row))
			continue;
		browser_allocated(browser, vec_push(&functions->shown, *row));
		functions->largest = MAX(functions->largest, bar_value(page, *row));
		functions->self += page->totals.rows[*row].self;
	}
	// A new search starts at its heaviest match. Otherwise the cursor stays on its function.
	if (functions->is_sorted && search->is_typing && search->rows && functions->shown.count)
		browser->row = functions->shown.items[0];
	functions->list.at = 0;
	functions->is_sorted = true;
	functions->search_revision = search->revision;
}

static void follow_chosen_function(const struct browser *browser, struct functions *functions)
{
	const row_list *shown = &functions->shown;
	if (!shown->count || shown->items[functions->list.at] == browser->row)
		return;
	for (size_t i = 0; i < shown->count; i++)
		if (shown->items[i] == browser->row)
			list_jump(&functions->list, i);
}

static const char *sorted_heading(struct browser *browser, enum report_sort sort, const char *name)
{
	if (browser->selection.function_options.sort == sort)
		buffer_add_string(&browser->scratch, screen_glyph(&browser->screen, "▾", "*"));
	buffer_add_string(&browser->scratch, name);
	return browser_text(browser);
}

static enum look heading_look(const struct browser *browser, enum report_sort sort)
{
	return browser->selection.function_options.sort == sort ? LOOK_KEY : LOOK_STRONG;
}

static void draw_heading(struct browser *browser, enum report_sort sort, int width,
			 const char *name)
{
	cell_number(browser, heading_look(browser, sort), width,
		    sorted_heading(browser, sort, name));
}

static void draw_headings(struct browser *browser, const struct columns *columns)
{
	const char *weight = page_weight_heading(columns->page);
	draw_heading(browser, SORT_SELF, SHARE_WIDTH, "Self");
	cell_number(browser, LOOK_STRONG, columns->weight, weight);
	draw_heading(browser, SORT_TOTAL, SHARE_WIDTH, "Total");
	cell_number(browser, LOOK_STRONG, columns->weight, weight);
	draw_heading(browser, SORT_COUNT, columns->count, count_heading(columns->page));
	cell_function_headings(browser, columns, heading_look(browser, SORT_NAME),
			       sorted_heading(browser, SORT_NAME, "Function"));
}

static void draw_row(struct browser *browser, const struct functions *functions,
		     const struct columns *columns, uint32_t row)
{
	const struct report_totals *whole = &columns->page->totals;
	const struct row_totals *totals = &whole->rows[row];
	cell_share(browser, totals->self, whole->weight);
	cell_weight(browser, columns, totals->self);
	cell_share(browser, totals->total, whole->weight);
	cell_weight(browser, columns, totals->total);
	cell_count(browser, columns, totals->count);
	cell_bar(browser, columns, bar_value(columns->page, row), functions->largest);
	cell_function(browser, columns, row, totals->seen_inferred, false);
}

static void describe(struct browser *browser, const struct functions *functions)
{
	struct buffer *out = &browser->detail;
	if (!functions->shown.count)
		return buffer_add_string(out, functions->all.count ? "No function matches"
								   : "Nothing was recorded");
	text_add_grouped(out, functions->list.at + 1);
	buffer_add_string(out, " of ");
	text_add_grouped(out, functions->shown.count);
	if (browser_search(browser)->rows) {
		buffer_add_string(out, " that match, with ");
		text_add_percent(out, functions->self, browser->selection.functions.totals.weight);
		buffer_add_string(out, " self");
	}
	buffer_add_string(out, ":  ");
	describe_function(browser, browser->row);
}

static void draw(struct browser *browser, void *state, struct area area)
{
	struct functions *functions = state;
	struct list_cursor *list = &functions->list;
	if (!functions->is_sorted ||
	    functions->search_revision != browser_search(browser)->revision)
		list_rows(browser, functions);
	list_fit(list, functions->shown.count, area.height - 1);
	follow_chosen_function(browser, functions);
	if (list->count)
		browser->row = functions->shown.items[list->at];

	struct columns columns = columns_fit(browser, &browser->selection.functions, 2);
	screen_line(&browser->screen, area.top++, LOOK_PLAIN);
	draw_headings(browser, &columns);
	for (size_t end = list_fit(list, list->count, area.height - 1), i = list->first; i < end;
	     i++) {
		screen_line(&browser->screen, area.top++, i == list->at ? LOOK_CURSOR : LOOK_PLAIN);
		draw_row(browser, functions, &columns, functions->shown.items[i]);
	}
	describe(browser, functions);
}

static void sort_by_next_column(struct browser *browser, struct functions *functions)
{
	enum report_sort *sort = &browser->selection.function_options.sort;
	*sort = *sort == SORT_NAME ? SORT_SELF : *sort + 1;
	if (*sort == SORT_COUNT && browser->selection.functions.event->counting == COUNTS_NOTHING)
		*sort = SORT_NAME;
	functions->is_sorted = false;
	if (functions->shown.count)
		browser->row = 0; // so that the cursor goes to the top
}

static bool press(struct browser *browser, void *state, int key)
{
	struct functions *functions = state;
	struct list_cursor *list = &functions->list;
	if (key == 's')
		sort_by_next_column(browser, functions);
	else if (list->count && (key == PRESS_ENTER || key == PRESS_RIGHT))
		browser_open(browser, VIEW_CALLERS);
	else if (list->count && list_press(list, key == 'n'   ? PRESS_DOWN
						 : key == 'N' ? PRESS_UP
							      : key))
		browser->row = functions->shown.items[list->at];
	else
		return false;
	return true;
}

const struct view functions_view = {
	.name = "Functions",
	.keys = "Enter:callers|s:sort",
	.state_size = sizeof(struct functions),
	.free_state = free_state,
	.draw = draw,
	.press = press,
};
