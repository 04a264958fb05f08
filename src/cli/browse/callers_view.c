// One function with its callers above it and its callees below, as in `report --focus`.
#include "cli/browse/cells.h"
#include "cli/browse/list.h"

enum {
	FUNCTION_ENTRY = 1, // in both trees
	HEADING_LINES = 3,
};

/** The callers or the callees. */
struct side {
	struct report_tree tree;
	const struct tree_entry *entries; // the heaviest first
	size_t count;
	struct list_cursor scroll;
};

struct callers {
	uint32_t row; // that it is about
	bool *focus;
	struct side above, below;
	struct tree_entry own;
	struct list_cursor list; // over the callers, lightest first, the function and the callees
	row_list history;
};

static void forget_function(struct callers *callers)
{
	report_tree_free(&callers->above.tree);
	report_tree_free(&callers->below.tree);
	free(callers->focus);
	*callers = (struct callers){ .history = callers->history };
}

static void free_state(void *state)
{
	struct callers *callers = state;
	forget_function(callers);
	vec_free(&callers->history);
}

static bool find_side(struct side *side, struct report_tree tree)
{
	side->tree = tree;
	if (!report_tree_expand(&side->tree, 0))
		return false;
	if (!side->tree.entries.items[0].child_count)
		return true;
	if (!report_tree_expand(&side->tree, FUNCTION_ENTRY))
		return false;
	const struct tree_entry *own = &side->tree.entries.items[FUNCTION_ENTRY];
	side->entries = side->tree.entries.items + own->first_child;
	side->count = own->child_count;
	return true;
}

static bool turn_to(struct callers *callers, const struct selection *selection, uint32_t row)
{
	forget_function(callers);
	callers->focus = calloc(selection->whole->functions.count, sizeof(*callers->focus));
	if (!callers->focus)
		return false;
	callers->focus[page_function(&selection->functions, row)] = true;
	if (!find_side(&callers->above,
		       selection_tree(selection, TREE_TO_CALLERS, callers->focus)) ||
	    !find_side(&callers->below, selection_tree(selection, TREE_TO_CALLEES, callers->focus)))
		return false;
	if (callers->below.tree.entries.count > FUNCTION_ENTRY)
		callers->own = callers->below.tree.entries.items[FUNCTION_ENTRY];
	const struct row_totals *totals = &selection->functions.totals.rows[row];
	callers->own.row = callers->row = row;
	callers->own.count = totals->count;
	callers->own.self = totals->self;
	callers->list.at = callers->above.count;
	return true;
}

static const struct tree_entry *entry_at(const struct callers *callers, size_t item)
{
	size_t own = callers->above.count;
	return item < own   ? &callers->above.entries[own - 1 - item]
	       : item > own ? &callers->below.entries[item - own - 1]
			    : &callers->own;
}

static void draw_entry(struct browser *browser, const struct callers *callers,
		       const struct columns *columns, size_t item, int y)
{
	const struct tree_entry *entry = entry_at(callers, item);
	screen_line(&browser->screen, y, item == callers->list.at ? LOOK_CURSOR : LOOK_PLAIN);
	cell_share(browser, entry->weight, columns->page->totals.weight);
	cell_weight(browser, columns, entry->weight);
	cell_count(browser, columns, entry->count);
	cell_bar(browser, columns, entry->weight, callers->own.weight);
	cell_function(browser, columns, entry->row, entry->inferred, true);
	if (!entry->row)
		screen_printf(&browser->screen, LOOK_FAINT, "%s (the command)",
			      entry_name(browser, entry, INT32_MAX));
}

static void draw_rule(struct browser *browser, int y, const char *arrow, const char *label)
{
	struct screen *screen = &browser->screen;
	const char *dash = screen_glyph(screen, "─", "-");
	screen_line(screen, y, LOOK_PLAIN);
	screen_printf(screen, LOOK_FAINT, "%s%s ", dash, dash);
	screen_printf(screen, LOOK_KEY, "%s %s ", arrow, label);
	while (screen_room(screen) && !screen->failed)
		screen_text(screen, LOOK_FAINT, dash);
}

static const char *count_side(struct browser *browser, const struct side *side, const char *noun)
{
	text_add_amount(&browser->scratch, side->count, noun);
	if (side->count > side->scroll.height)
		buffer_printf(&browser->scratch, ", %zu in sight", side->scroll.height);
	return browser_text(browser);
}

static void draw_sides(struct browser *browser, struct callers *callers,
		       const struct columns *columns, struct area area)
{
	struct screen *screen = &browser->screen;
	struct side *above = &callers->above, *below = &callers->below;
	size_t own = above->count, at = callers->list.at;
	int room = MAX(area.height - HEADING_LINES, 0);
	int upper = MIN((int)own, MAX(room / 2, room - (int)below->count));
	above->scroll.at = at < own ? own - 1 - at : 0;
	below->scroll.at = at > own ? at - own - 1 : 0;

	int y = area.top + upper;
	for (size_t end = list_fit(&above->scroll, own, upper), i = above->scroll.first; i < end;
	     i++)
		draw_entry(browser, callers, columns, own - 1 - i,
			   y - 1 - (int)(i - above->scroll.first));
	draw_rule(browser, y++, screen_glyph(screen, "↑", "^"),
		  count_side(browser, above, "caller"));
	draw_entry(browser, callers, columns, own, y++);
	size_t end = list_fit(&below->scroll, below->count, room - upper);
	const char *callees = count_side(browser, below, "callee");
	CLEANUP(buffer_free) struct buffer label = { 0 };
	buffer_printf(&label, "%s; self ", callees);
	text_add_percent(&label, callers->own.self, columns->page->totals.weight);
	draw_rule(browser, y++, screen_glyph(screen, "↓", "v"), screen_take(screen, &label));
	for (size_t i = below->scroll.first; i < end; i++)
		draw_entry(browser, callers, columns, own + 1 + i, y++);
}

static void draw(struct browser *browser, void *state, struct area area)
{
	struct callers *callers = state;
	const struct report_page *page = &browser->selection.functions;
	if (!browser->row)
		return buffer_add_string(&browser->detail, "No function is chosen");
	if (callers->row != browser->row &&
	    !browser_allocated(browser, turn_to(callers, &browser->selection, browser->row)))
		return;
	list_fit(&callers->list, callers->above.count + 1 + callers->below.count, area.height / 2);

	struct columns columns = columns_fit(browser, page, 1);
	// Samples are counted where they end, which says nothing about a call.
	columns.count = page->event->counting == COUNTS_CALLS ? columns.count : 0;
	screen_line(&browser->screen, area.top, LOOK_PLAIN);
	cell_number(browser, LOOK_STRONG, SHARE_WIDTH, "Total");
	cell_number(browser, LOOK_STRONG, columns.weight, page_weight_heading(page));
	cell_number(browser, LOOK_STRONG, columns.count, "Calls");
	cell_function_headings(browser, &columns, LOOK_STRONG, "Function");
	draw_sides(browser, callers, &columns, (struct area){ area.top + 1, area.height - 1 });
	describe_entry(browser, entry_at(callers, callers->list.at));
}

static void go_to_match(struct browser *browser, struct callers *callers, bool is_forward)
{
	for (size_t steps = 1; steps <= callers->list.count; steps++) {
		size_t item = list_round(&callers->list, steps, is_forward);
		if (search_fits_row(browser_search(browser), entry_at(callers, item)->row))
			return list_jump(&callers->list, item);
	}
	browser->message = "No caller or callee matches";
}

static bool press(struct browser *browser, void *state, int key)
{
	struct callers *callers = state;
	uint32_t row = entry_at(callers, callers->list.at)->row;
	if (key == PRESS_ENTER || key == PRESS_RIGHT) {
		if (row && row != callers->row) {
			browser_allocated(browser, vec_push(&callers->history, callers->row));
			browser->row = row;
		}
	} else if (key == PRESS_BACKSPACE || key == PRESS_LEFT) {
		if (callers->history.count)
			browser->row = callers->history.items[--callers->history.count];
		else
			browser_open(browser, VIEW_FUNCTIONS);
	} else if (key == 'n' || key == 'N') {
		go_to_match(browser, callers, key == 'n');
	} else {
		if (row && browser_tab_of(browser, key) < TAB_COUNT)
			browser->row = row;
		return list_press(&callers->list, key);
	}
	return true;
}

const struct view callers_view = {
	.name = "Callers",
	.keys = "Enter:go there|Backspace:back",
	.state_size = sizeof(struct callers),
	.free_state = free_state,
	.draw = draw,
	.press = press,
};
