// The flame graph, from the top down. Only the boxes that get drawn are ever added up.
#include <math.h>

#include "cli/browse/cells.h"
#include "cli/browse/list.h"
#include "model/wait.h"

enum {
	LEAST_FOUND_WIDTH = 12,	 // a box that was searched for is zoomed to until it has this
	LEAST_FITTED_WIDTH = 12, // a narrower box shows the start of its name
};

/** An entry of the tree, with its place in columns from the left. */
struct box {
	uint32_t entry;
	double left, width;
};

struct flame {
	struct report_tree tree;
	uint32_t zoom, cursor; // entries; the cursor is at or below the other
	VEC(struct box) boxes; // level by level, from `zoom` down to the last in sight
	VEC(uint32_t) path;    // from `zoom` to the cursor
	struct list_cursor levels;
	uint32_t found;		    // the row that a search went to last
	struct list_cursor matches; // its place among those that match
	unsigned search_revision;
};

static void free_state(void *state)
{
	struct flame *flame = state;
	report_tree_free(&flame->tree);
	vec_free(&flame->boxes);
	vec_free(&flame->path);
}

static struct tree_entry *entry_of(const struct flame *flame, uint32_t index)
{
	return &flame->tree.entries.items[index];
}

/** How many children the entry has. */
static uint32_t expand(struct browser *browser, struct flame *flame, uint32_t index)
{
	return browser_allocated(browser, report_tree_expand(&flame->tree, index))
		       ? entry_of(flame, index)->child_count
		       : 0;
}

static bool trace_path(struct flame *flame)
{
	size_t count =
		entry_of(flame, flame->cursor)->depth - entry_of(flame, flame->zoom)->depth + 1;
	flame->path.count = 0;
	if (!vec_reserve(&flame->path, count))
		return false;
	flame->path.count = count;
	for (uint32_t at = flame->cursor; count--; at = entry_of(flame, at)->parent)
		flame->path.items[count] = at;
	return true;
}

/** Adds the children that fill a column, and the one on the way to the cursor however narrow. */
static void add_children(struct browser *browser, struct flame *flame, struct box parent,
			 size_t level)
{
	uint32_t count = expand(browser, flame, parent.entry);
	const struct tree_entry *above = entry_of(flame, parent.entry);
	uint32_t wanted = level < flame->path.count ? flame->path.items[level] : 0;
	double left = parent.left;
	for (uint32_t i = above->first_child; i < above->first_child + count; i++) {
		double width =
			parent.width * (double)entry_of(flame, i)->weight / (double)above->weight;
		if (width >= 1 || i == wanted)
			browser_allocated(browser,
					  vec_push(&flame->boxes, (struct box){ i, left, width }));
		left += width;
	}
}

static void lay_out(struct browser *browser, struct flame *flame, size_t levels)
{
	flame->boxes.count = 0;
	browser_allocated(browser, vec_push(&flame->boxes,
					    (struct box){ flame->zoom, 0, browser->screen.width }));
	for (size_t level = 1, i = 0; level < levels; level++)
		for (size_t end = flame->boxes.count; i < end; i++)
			add_children(browser, flame, flame->boxes.items[i], level);
}

static bool is_wait(const char *name)
{
	for (enum wait_state state = WAIT_BLOCKED; state <= WAIT_UNKNOWN; state++)
		if (!strcmp(name, wait_frame_name(state)))
			return true;
	return false;
}

static enum look look_of(struct browser *browser, const struct tree_entry *entry)
{
	const struct selection *selection = &browser->selection;
	if (search_fits_row(browser_search(browser), entry->row))
		return LOOK_MATCH;
	uint32_t flags = entry->row ? selection_frame(selection, entry->row)->flags : 0;
	if (!entry->row || flags & FRAME_MARKERS)
		return LOOK_BOX_OTHER;
	if (is_wait(selection_function(selection, entry->row)->name))
		return LOOK_BOX_WAIT;
	if (flags & FRAME_KERNEL)
		return LOOK_BOX_KERNEL;
	if (!selection->functions.totals.rows[entry->row].seen_real)
		return LOOK_BOX_INLINED;
	return LOOK_BOX_USER + entry->row % (LOOK_BOX_USER_LAST - LOOK_BOX_USER + 1);
}

static void draw_box(struct browser *browser, const struct flame *flame, struct box box, int y)
{
	struct screen *screen = &browser->screen;
	const struct tree_entry *entry = entry_of(flame, box.entry);
	enum look look = box.entry == flame->cursor ? LOOK_CURSOR : look_of(browser, entry);
	screen->y = y;
	screen->x = MIN((int)lround(box.left), screen->width - 1);
	int end = MAX((int)lround(box.left + box.width), screen->x + 1);
	// Without colour, brackets show how far a box goes.
	bool has_brackets = !screen->has_colour && end - screen->x > 1;
	screen_text(screen, look,
		    entry->inferred	 ? "?"
		    : has_brackets	 ? "["
		    : screen->has_colour ? screen_glyph(screen, "▏", "|")
					 : "|");
	int room = end - screen->x - has_brackets;
	screen_cell(screen, look, room,
		    entry_name(browser, entry,
			       room < LEAST_FITTED_WIDTH ? 2 * LEAST_FITTED_WIDTH : room));
	screen_text(screen, look, has_brackets ? "]" : "");
}

/** The callers that the zoom leaves out, as many of the nearest as fit on a line. */
static void draw_trail(struct browser *browser, const struct flame *flame, int y)
{
	struct screen *screen = &browser->screen;
	const struct glyphs *glyphs = browser->selection.functions.glyphs;
	AUTO_VEC(uint32_t) trail = { 0 };
	int step = screen_width_of(screen, glyphs->calls);
	int room = screen->width - step - screen_width_of(screen, glyphs->ellipsis) - 1;
	uint32_t at = flame->zoom;
	while (at) {
		uint32_t parent = entry_of(flame, at)->parent;
		const char *name = entry_name(browser, entry_of(flame, parent), screen->width / 2);
		room -= screen_width_of(screen, name) + step;
		if (room < 0 || !browser_allocated(browser, vec_push(&trail, parent)))
			break;
		at = parent;
	}
	screen_line(screen, y, LOOK_PLAIN);
	screen_printf(screen, LOOK_FAINT, " %s%s", at ? glyphs->ellipsis : "",
		      at ? glyphs->calls : "");
	while (trail.count--)
		screen_printf(screen, LOOK_FAINT, "%s%s",
			      entry_name(browser, entry_of(flame, trail.items[trail.count]),
					 screen->width / 2),
			      glyphs->calls);
}

static void describe(struct browser *browser, const struct flame *flame)
{
	const struct tree_entry *entry = entry_of(flame, flame->cursor);
	const struct search *search = browser_search(browser);
	const struct report_page *page = &browser->selection.functions;
	struct buffer *out = &browser->detail;
	if (search->rows && search->revision == flame->search_revision && flame->found &&
	    entry->row == flame->found)
		buffer_printf(out, "Match %zu of %zu:  ", flame->matches.at + 1,
			      flame->matches.count);
	text_add_percent(out, entry->weight, page->totals.weight);
	buffer_add_string(out, ", ");
	add_weight_with_unit(page, out, entry->weight);
	if (entry->row && page->event->counting == COUNTS_CALLS) {
		buffer_add_string(out, ", ");
		text_add_amount(out, entry->count, "call");
	}
	buffer_add_string(out, ", self ");
	text_add_percent(out, entry->self, page->totals.weight);
	buffer_add_string(out, ":  ");
	describe_entry(browser, entry);
}

static void draw(struct browser *browser, void *state, struct area area)
{
	struct flame *flame = state;
	if (!flame->tree.entries.count) {
		flame->tree = selection_tree(&browser->selection, TREE_TO_CALLEES, NULL);
		if (!browser_allocated(browser, report_tree_expand(&flame->tree, 0)))
			return;
		entry_of(flame, 0)->weight = browser->selection.functions.totals.weight;
	}
	if (!browser_allocated(browser, trace_path(flame)))
		return;
	if (flame->zoom && area.height > 1) {
		draw_trail(browser, flame, area.top++);
		area.height--;
	}
	// Some of the cursor's callees stay in sight.
	struct list_cursor *levels = &flame->levels;
	levels->at = flame->path.count - 1 + area.height / 4;
	list_fit(levels, SIZE_MAX, area.height);
	levels->first = MIN(levels->first, flame->path.count - 1 - MIN(flame->path.count - 1, 2));
	lay_out(browser, flame, levels->first + area.height);

	size_t top = entry_of(flame, flame->zoom)->depth + levels->first;
	// The boxes that are too narrow for a column come last, so that none hides them.
	for (int is_narrow = 0; is_narrow < 2; is_narrow++) {
		vec_for_each(box, &flame->boxes) {
			size_t depth = entry_of(flame, box->entry)->depth;
			browser->screen.is_cursor_line = false;
			if (depth >= top && (box->width < 1) == is_narrow)
				draw_box(browser, flame, *box, area.top + (int)(depth - top));
		}
	}
	describe(browser, flame);
}

/** To the next sibling, however narrow, or else to the next box in sight on that level. */
static void move_sideways(struct flame *flame, int step)
{
	const struct tree_entry *entry = entry_of(flame, flame->cursor);
	const struct tree_entry *parent = entry_of(flame, entry->parent);
	if (flame->cursor == flame->zoom)
		return;
	if (flame->cursor + step - parent->first_child < parent->child_count) {
		flame->cursor += step;
		return;
	}
	for (size_t i = 0; i < flame->boxes.count; i++) {
		if (flame->boxes.items[i].entry != flame->cursor || i + step >= flame->boxes.count)
			continue;
		uint32_t next = flame->boxes.items[i + step].entry;
		flame->cursor = entry_of(flame, next)->depth == entry->depth ? next : flame->cursor;
		return;
	}
}

static void move_up(struct flame *flame)
{
	uint32_t parent = entry_of(flame, flame->cursor)->parent;
	flame->zoom = flame->zoom == flame->cursor ? parent : flame->zoom;
	flame->cursor = parent;
}

static void move_down(struct browser *browser, struct flame *flame)
{
	if (expand(browser, flame, flame->cursor))
		flame->cursor = entry_of(flame, flame->cursor)->first_child;
}

static struct place_in_tree find_heaviest_node(const struct report_page *page, uint32_t row)
{
	struct place_in_tree best = { 0 };
	for (uint32_t tree = 0; tree < page->totals.forest->count; tree++) {
		const struct call_tree *calls = &page->totals.forest->items[tree];
		for (uint32_t i = 1; i < calls->nodes.count; i++) {
			const struct call_node *node = &calls->nodes.items[i];
			uint64_t weight = page->totals.subtrees[tree][i];
			if (weight > best.weight && node->parent &&
			    page->map.frames.ranks[node->label] == row)
				best = (struct place_in_tree){ tree, i, weight, 0 };
		}
	}
	return best;
}

static uint32_t find_child(struct browser *browser, struct flame *flame, uint32_t parent,
			   const struct call_node *node)
{
	const struct report_page *page = &browser->selection.functions;
	const uint32_t *commands = page->commands.ranks;
	for (uint32_t count = expand(browser, flame, parent); count--;) {
		uint32_t child = entry_of(flame, parent)->first_child + count;
		const struct tree_entry *entry = entry_of(flame, child);
		if (node->parent ? entry->row == page->map.frames.ranks[node->label]
				 : commands[entry->command] == commands[node->label])
			return child;
	}
	return parent; // memory ran out
}

/** Puts the cursor on the function's heaviest stack, and zooms until its box can be read. */
static void go_to_function(struct browser *browser, struct flame *flame, uint32_t row)
{
	const struct report_page *page = &browser->selection.functions;
	struct place_in_tree place = find_heaviest_node(page, row);
	const struct call_node *nodes = page->totals.forest->items[place.tree].nodes.items;
	AUTO_VEC(uint32_t) stack = { 0 };
	for (uint32_t node = place.node; node; node = nodes[node].parent)
		browser_allocated(browser, vec_push(&stack, node));
	for (flame->cursor = 0; stack.count--;)
		flame->cursor =
			find_child(browser, flame, flame->cursor, &nodes[stack.items[stack.count]]);
	double most = (double)entry_of(flame, flame->cursor)->weight * browser->screen.width /
		      LEAST_FOUND_WIDTH;
	flame->zoom = flame->cursor;
	while (flame->zoom &&
	       (double)entry_of(flame, entry_of(flame, flame->zoom)->parent)->weight <= most)
		flame->zoom = entry_of(flame, flame->zoom)->parent;
	flame->levels.first = 0;
}

static int heaviest_first(const void *left, const void *right, void *arg)
{
	const struct row_totals *rows = arg;
	uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
	return COMPARE(rows[b].total, rows[a].total) ?: COMPARE(a, b);
}

/** Goes through the functions that match, the heaviest first; without a search, to the chosen. */
static void go_to_match(struct browser *browser, struct flame *flame, bool is_forward)
{
	const struct report_page *page = &browser->selection.functions;
	const struct search *search = browser_search(browser);
	AUTO_FREE row_list rows = { 0 };
	for (uint32_t row = 1; row <= page->map.count; row++)
		if (page->totals.rows[row].total &&
		    (search->rows ? search_fits_row(search, row) : row == browser->row))
			browser_allocated(browser, vec_push(&rows, row));
	if (!rows.count) {
		browser->message = "No function matches";
		return;
	}
	qsort_r(rows.items, rows.count, sizeof(*rows.items), heaviest_first, page->totals.rows);
	struct list_cursor matches = { .at = is_forward ? rows.count - 1 : 0, .count = rows.count };
	for (size_t i = 0; flame->search_revision == search->revision && i < rows.count; i++)
		matches.at = rows.items[i] == flame->found ? i : matches.at;
	matches.at = list_round(&matches, 1, is_forward);
	flame->matches = matches;
	flame->found = rows.items[matches.at];
	flame->search_revision = search->revision;
	go_to_function(browser, flame, flame->found);
}

static bool move(struct browser *browser, struct flame *flame, int key)
{
	size_t steps = key == PRESS_UP || key == PRESS_DOWN ? 1 : flame->levels.height;
	if (key == PRESS_UP || key == PRESS_PAGE_UP) {
		while (steps--)
			move_up(flame);
	} else if (key == PRESS_DOWN || key == PRESS_PAGE_DOWN) {
		while (steps--)
			move_down(browser, flame);
	} else if (key == PRESS_END) {
		while (expand(browser, flame, flame->cursor))
			move_down(browser, flame);
	} else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
		move_sideways(flame, key == PRESS_LEFT ? -1 : 1);
	} else if (key == PRESS_HOME) {
		flame->cursor = flame->zoom;
	} else if (key == PRESS_ENTER) {
		flame->zoom = flame->cursor;
	} else if (key == PRESS_BACKSPACE) {
		flame->zoom = entry_of(flame, flame->zoom)->parent;
	} else if (key == PRESS_ESCAPE && flame->zoom) {
		flame->zoom = 0;
	} else if (key == 'n' || key == 'N') {
		go_to_match(browser, flame, key == 'n');
	} else {
		return false;
	}
	return true;
}

static bool press(struct browser *browser, void *state, int key)
{
	struct flame *flame = state;
	if (!move(browser, flame, key))
		return false;
	browser->row = entry_of(flame, flame->cursor)->row ?: browser->row;
	return true;
}

const struct view flame_view = {
	.name = "Flame",
	.keys = "Enter:zoom|Backspace:out|Esc:all|n:find",
	.state_size = sizeof(struct flame),
	.free_state = free_state,
	.draw = draw,
	.press = press,
};
