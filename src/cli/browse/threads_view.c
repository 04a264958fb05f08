// The choice of a thread, from the rows of `report --sort thread`.
#include "cli/browse/cells.h"
#include "cli/browse/list.h"

struct threads {
	row_list rows; // the first is 0, for all threads
	struct list_cursor list;
};

static void free_state(void *state)
{
	vec_free(&((struct threads *)state)->rows);
}

static bool list_threads(struct threads *threads, const struct selection *selection)
{
	AUTO_FREE row_list rows = { 0 };
	if (!page_list_rows(&selection->threads, SIZE_MAX, &rows) || !vec_push(&threads->rows, 0) ||
	    !vec_append(&threads->rows, rows.items, rows.count))
		return false;
	for (size_t i = 0; i < threads->rows.count; i++)
		if (threads->rows.items[i] == selection->thread)
			threads->list.at = i;
	return true;
}

static const char *name_of(struct browser *browser, uint32_t row)
{
	if (!row)
		return "all threads";
	page_add_key(&browser->selection.threads, &browser->scratch, row, KEY_THREAD, true);
	return browser_text(browser);
}

static void draw_row(struct browser *browser, const struct columns *columns, uint32_t row)
{
	const struct report_totals *totals = &columns->page->totals;
	uint64_t weight = row ? totals->rows[row].total : totals->weight;
	cell_share(browser, weight, totals->weight);
	cell_weight(browser, columns, weight);
	cell_count(browser, columns, row ? totals->rows[row].count : totals->count);
	cell_bar(browser, columns, weight, totals->weight);
	screen_text(&browser->screen, LOOK_PLAIN, "   ");
	const char *name = name_of(browser, row);
	screen_text(&browser->screen,
		    search_fits(browser_search(browser), name) ? LOOK_MATCH : LOOK_PLAIN, name);
}

static void draw(struct browser *browser, void *state, struct area area)
{
	struct threads *threads = state;
	struct list_cursor *list = &threads->list;
	const struct report_page *page = &browser->selection.threads;
	if (!threads->rows.count &&
	    !browser_allocated(browser, list_threads(threads, &browser->selection)))
		return;
	struct columns columns = columns_fit(browser, page, 1);
	screen_line(&browser->screen, area.top++, LOOK_PLAIN);
	cell_number(browser, LOOK_STRONG, SHARE_WIDTH, "Total");
	cell_number(browser, LOOK_STRONG, columns.weight, page_weight_heading(page));
	cell_number(browser, LOOK_STRONG, columns.count, count_heading(page));
	cell_function_headings(browser, &columns, LOOK_STRONG, "Thread");
	for (size_t end = list_fit(list, threads->rows.count, area.height - 1), i = list->first;
	     i < end; i++) {
		screen_line(&browser->screen, area.top++, i == list->at ? LOOK_CURSOR : LOOK_PLAIN);
		draw_row(browser, &columns, threads->rows.items[i]);
	}
	text_add_amount(&browser->detail, threads->rows.count - 1, "thread");
}

static void go_to_match(struct browser *browser, struct threads *threads, bool is_forward)
{
	for (size_t steps = 1; steps <= threads->list.count; steps++) {
		size_t item = list_round(&threads->list, steps, is_forward);
		if (search_fits(browser_search(browser),
				name_of(browser, threads->rows.items[item])))
			return list_jump(&threads->list, item);
	}
	browser->message = "No thread matches";
}

static bool press(struct browser *browser, void *state, int key)
{
	struct threads *threads = state;
	struct selection *selection = &browser->selection;
	if (key == 'n' || key == 'N') {
		go_to_match(browser, threads, key == 'n');
	} else if (key == PRESS_ENTER) {
		browser_allocated(browser, selection_change(selection, selection->threads.map.event,
							    threads->rows.items[threads->list.at]));
		browser_open(browser, browser->tab);
	} else {
		return list_press(&threads->list, key);
	}
	return true;
}

const struct view threads_view = {
	.name = "Threads",
	.keys = "Enter:choose|Esc:close",
	.state_size = sizeof(struct threads),
	.free_state = free_state,
	.draw = draw,
	.press = press,
};
