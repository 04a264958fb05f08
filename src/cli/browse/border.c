#include "cli/browse/border.h"

enum {
	LOW_SCREEN = 14,  // lines; a lower one does without the summary of doubt
	HIGH_SCREEN = 36, // from so many on, it shows more than one note
	MOST_NOTES = 3,
	LEAST_TITLE_WIDTH = 12,
};

static void add_place_among_events(const struct selection *selection, struct buffer *out)
{
	unsigned place = 0, count = 0;
	for (uint32_t event = 0; (event = profile_next_event(selection->whole, event));) {
		count++;
		place = event == selection->functions.map.event ? count : place;
	}
	if (count > 1)
		buffer_printf(out, " (event %u of %u)", place, count);
}

static void draw_title(struct browser *browser)
{
	struct screen *screen = &browser->screen;
	const struct selection *selection = &browser->selection;
	const struct report_page *page = &selection->functions;
	CLEANUP(buffer_free) struct buffer buffer = { 0 };
	if (selection->thread) {
		page_add_key(&selection->threads, &buffer, selection->thread, KEY_THREAD, true);
		buffer_add_string(&buffer, ": ");
	}
	page_add_whole(page, &page->totals, &buffer);
	add_place_among_events(selection, &buffer);
	const char *totals = screen_take(screen, &buffer);
	int room = screen->width - screen_width_of(screen, totals) - 4;
	screen_line(screen, 0, LOOK_BAR);
	if (room >= LEAST_TITLE_WIDTH) {
		text_add_fitted(&browser->scratch, buffer_string(&browser->title), room,
				page->glyphs->ellipsis);
		screen_printf(screen, LOOK_BAR, " %s:", browser_text(browser));
	}
	screen_printf(screen, LOOK_BAR_STRONG, " %s", totals);
}

static void draw_tabs(struct browser *browser, const struct view *const *views)
{
	struct screen *screen = &browser->screen;
	size_t needed = 0;
	for (enum view_id id = 0; id < TAB_COUNT; id++)
		needed += strlen(" 1  ") + strlen(views[id]->name);
	screen_line(screen, 1, LOOK_PLAIN);
	for (enum view_id id = 0; id < TAB_COUNT; id++) {
		bool is_open = id == browser->view;
		screen_printf(screen, is_open ? LOOK_CURSOR : LOOK_KEY, " %d ", id + 1);
		if (is_open || needed <= (size_t)screen->width)
			screen_printf(screen, is_open ? LOOK_CURSOR : LOOK_PLAIN, "%s ",
				      views[id]->name);
		screen->x += needed + TAB_COUNT <= (size_t)screen->width;
	}
	if (browser->view >= TAB_COUNT)
		screen_printf(screen, LOOK_CURSOR, " %s ", views[browser->view]->name);
	if (browser_search(browser)->rows) {
		screen_text(screen, LOOK_PLAIN, "  ");
		screen_printf(screen, LOOK_MATCH, " Search: %s ",
			      buffer_string(&browser_search(browser)->text));
	}
}

/** Draws as much of the start of a text as leaves so many columns. */
static void draw_start(struct browser *browser, enum look look, const char *text, int kept)
{
	struct screen *screen = &browser->screen;
	const char *ellipsis = browser->selection.functions.glyphs->ellipsis;
	int room = screen_room(screen) - kept;
	if (screen_width_of(screen, text) <= room)
		return screen_text(screen, look, text);
	screen_cell(screen, look, MAX(room - screen_width_of(screen, ellipsis), 0), text);
	screen_text(screen, look, ellipsis);
}

/** Gives the line after them. */
static int draw_notes(struct browser *browser, int y)
{
	struct screen *screen = &browser->screen;
	const struct buffer *notes = &browser->notes;
	size_t left = 0;
	for (size_t at = 0; at < notes->size; at++)
		left += !notes->bytes[at];
	size_t lines = MIN(left, screen->height >= HIGH_SCREEN ? MOST_NOTES : 1);
	for (const char *note = notes->bytes; lines--; note += strlen(note) + 1) {
		if (--left && !lines)
			buffer_printf(&browser->scratch, "  w: %zu more", left);
		const char *more = browser_text(browser);
		screen_line(screen, y++, LOOK_PLAIN);
		screen_text(screen, LOOK_WARNING, " ! ");
		draw_start(browser, LOOK_WARNING, note, (int)strlen(more));
		screen_text(screen, LOOK_KEY, more);
	}
	return y;
}

static int bottom_lines(const struct screen *screen)
{
	return screen->height < LOW_SCREEN ? 2 : 3;
}

struct area border_draw_top(struct browser *browser, const struct view *const *views)
{
	draw_title(browser);
	draw_tabs(browser, views);
	int top = browser->view == VIEW_NOTES ? 2 : draw_notes(browser, 2);
	return (struct area){
		top, MAX(browser->screen.height - top - bottom_lines(&browser->screen), 1)
	};
}

static void draw_qualities(struct browser *browser, int y)
{
	const struct report_totals *totals = &browser->selection.functions.totals;
	const char *text = buffer_string(&browser->selection.qualities);
	text += strspn(text, "\n");
	int size = (int)strcspn(text, "\n");
	bool is_exact = totals->qualities[QUALITY_EXACT] == totals->weight;
	struct buffer *line = &browser->scratch;
	if (size < browser->screen.width || !totals->has_callers) {
		buffer_printf(line, " %.*s", size, text);
	} else {
		buffer_add_string(line, " Stacks: ");
		text_add_percent(line, totals->qualities[QUALITY_EXACT], totals->weight);
		buffer_add_string(line, " exact");
	}
	screen_line(&browser->screen, y, LOOK_PLAIN);
	draw_start(browser, is_exact ? LOOK_FAINT : LOOK_WARNING, browser_text(browser), 0);
}

/** Draws those of the keys that fit. */
static void draw_keys(struct screen *screen, const char *keys)
{
	while (*keys) {
		int key = (int)strcspn(keys, ":"), all = (int)strcspn(keys, "|");
		if (all + 1 <= screen_room(screen)) {
			screen_printf(screen, LOOK_KEY, " %.*s", key, keys);
			screen_printf(screen, LOOK_PLAIN, " %.*s ", all - key - 1, keys + key + 1);
		}
		keys += all + !!keys[all];
	}
}

static void draw_last_line(struct browser *browser, const struct view *view)
{
	struct screen *screen = &browser->screen;
	const struct selection *selection = &browser->selection;
	screen_line(screen, screen->height - 1, LOOK_PLAIN);
	if (browser_search(browser)->is_typing) {
		screen_text(screen, LOOK_KEY, " Search: ");
		screen_text(screen, LOOK_PLAIN, buffer_string(&browser_search(browser)->text));
		screen_text(screen, LOOK_CURSOR, " ");
		screen->x += 2;
		return draw_keys(screen, "Enter:done|Esc:cancel");
	}
	draw_keys(screen, "q:quit|?:help");
	draw_keys(screen, view->keys);
	draw_keys(screen, "/:search");
	if (selection->threads.map.count > 1)
		draw_keys(screen, "t:thread");
	if (profile_next_event(selection->whole, profile_next_event(selection->whole, 0)))
		draw_keys(screen, "e:event");
	draw_keys(screen, "w:warnings|Tab:view");
}

void border_draw_bottom(struct browser *browser, const struct view *view)
{
	struct screen *screen = &browser->screen;
	int y = screen->height - bottom_lines(screen);
	const char *detail = screen_take(screen, &browser->detail);
	const char *message = browser_search(browser)->fault
				      ? browser_search(browser)->fault->message
				      : browser->message;
	screen_line(screen, y++, LOOK_BAR);
	screen_text(screen, LOOK_BAR, " ");
	draw_start(browser, message ? LOOK_BAR_STRONG : LOOK_BAR, message ?: detail, 0);
	if (y + 1 < screen->height)
		draw_qualities(browser, y);
	draw_last_line(browser, view);
}
