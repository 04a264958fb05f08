#include "cli/browse/cells.h"

enum {
	MODULE_WIDTH = 18,
	LEAST_NAME_WIDTH = 24,
	// From these percentages on, a share stands out.
	WARM_PERCENT = 1,
	HOT_PERCENT = 10,
};

static const char *weight_text(struct browser *browser, const struct report_page *page,
			       uint64_t weight)
{
	CLEANUP(text_table_free) struct text_table table = { 0 };
	page_cell_weight(page, &table, weight);
	buffer_add_string(&browser->scratch, screen_take(&browser->screen, &table.cells));
	return browser_text(browser);
}

void add_weight_with_unit(const struct report_page *page, struct buffer *out, uint64_t weight)
{
	CLEANUP(text_table_free) struct text_table table = { 0 };
	page_cell_weight(page, &table, weight);
	buffer_printf(out, "%s %s", buffer_string(&table.cells), page_weight_heading(page));
	out->failed |= table.cells.failed;
}

const char *count_heading(const struct report_page *page)
{
	return page->event->counting == COUNTS_CALLS ? "Calls" : "Samples";
}

static int widest_module(struct screen *screen, const struct profile *profile)
{
	int widest = strlen("Module");
	for (uint32_t i = 1; widest < MODULE_WIDTH && i < profile->modules.count; i++)
		widest = MAX(widest, screen_width_of(screen, profile_module_name(profile, i)));
	return MIN(widest, MODULE_WIDTH);
}

/** Gives the width, if there is room for so many columns of it, and else 0. */
static int claim(int *room, int width, int times)
{
	if (*room < (width + GUTTER) * times)
		return 0;
	*room -= (width + GUTTER) * times;
	return width;
}

struct columns columns_fit(struct browser *browser, const struct report_page *page, int shares)
{
	struct screen *screen = &browser->screen;
	struct columns columns = { .page = page };
	int room = screen->width - shares * (SHARE_WIDTH + GUTTER) - LEAST_NAME_WIDTH;
	int weight = (int)strlen(weight_text(browser, page, page->totals.weight));
	int heading = screen_width_of(screen, page_weight_heading(page));
	columns.weight = claim(&room, MAX(weight, heading), shares);
	text_add_grouped(&browser->scratch, page->totals.count);
	int count = (int)strlen(browser_text(browser));
	if (page->event->counting != COUNTS_NOTHING)
		columns.count = claim(&room, MAX(count, (int)strlen(count_heading(page))), 1);
	if (page->map.frames.count)
		columns.module = claim(&room, widest_module(screen, page->profile), 1);
	columns.bar = claim(&room, BAR_WIDTH, 1);
	return columns;
}

void cell_number(struct browser *browser, enum look look, int width, const char *text)
{
	if (!width)
		return;
	screen_cell(&browser->screen, look, browser->screen.x ? GUTTER : 1, "");
	screen_cell(&browser->screen, look, -width, text);
}

void cell_share(struct browser *browser, uint64_t part, uint64_t whole)
{
	double percent = whole ? 100 * (double)part / (double)whole : 0;
	enum look look = percent >= HOT_PERCENT	   ? LOOK_HOT
			 : percent >= WARM_PERCENT ? LOOK_WARM
			 : part			   ? LOOK_PLAIN
						   : LOOK_FAINT;
	text_add_percent(&browser->scratch, part, whole);
	cell_number(browser, look, SHARE_WIDTH, browser_text(browser));
}

void cell_weight(struct browser *browser, const struct columns *columns, uint64_t weight)
{
	cell_number(browser, weight ? LOOK_PLAIN : LOOK_FAINT, columns->weight,
		    weight_text(browser, columns->page, weight));
}

void cell_count(struct browser *browser, const struct columns *columns, uint64_t count)
{
	text_add_grouped(&browser->scratch, count);
	cell_number(browser, count ? LOOK_PLAIN : LOOK_FAINT, columns->count,
		    browser_text(browser));
}

void cell_bar(struct browser *browser, const struct columns *columns, uint64_t part, uint64_t whole)
{
	if (!columns->bar)
		return;
	screen_cell(&browser->screen, LOOK_PLAIN, GUTTER, "");
	screen_bar(&browser->screen, LOOK_WARM, columns->bar, part, whole);
}

static void cell_module(struct browser *browser, const struct columns *columns, enum look look,
			const char *text)
{
	if (!columns->module)
		return;
	screen_cell(&browser->screen, look, GUTTER, "");
	screen_cell(&browser->screen, look, columns->module, text);
}

void cell_function_headings(struct browser *browser, const struct columns *columns, enum look look,
			    const char *name)
{
	cell_number(browser, LOOK_STRONG, columns->bar, "");
	cell_module(browser, columns, LOOK_STRONG, "Module");
	screen_cell(&browser->screen, LOOK_STRONG, GUTTER + 1, "");
	screen_text(&browser->screen, look, name);
}

void cell_function(struct browser *browser, const struct columns *columns, uint32_t row,
		   bool is_inferred, bool shows_match)
{
	struct screen *screen = &browser->screen;
	const struct report_page *page = &browser->selection.functions;
	if (row)
		page_add_key(page, &browser->scratch, row, KEY_MODULE, false);
	cell_module(browser, columns, LOOK_FAINT, browser_text(browser));
	screen_text(screen, LOOK_WARNING, is_inferred ? " ? " : "   ");
	if (!row)
		return;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	page_add_key(page, &name, row, KEY_FUNCTION, true);
	text_add_fitted_function(&browser->scratch, screen_take(screen, &name), screen_room(screen),
				 page->glyphs->ellipsis);
	bool is_match = shows_match && search_fits_row(browser_search(browser), row);
	screen_text(screen, is_match ? LOOK_MATCH : LOOK_PLAIN, browser_text(browser));
}

const char *entry_name(struct browser *browser, const struct tree_entry *entry, int width)
{
	const struct report_page *page = &browser->selection.functions;
	if (entry->row)
		page_add_function(page, &browser->scratch, page_function(page, entry->row), width);
	else if (entry->command)
		page_add_command(&browser->scratch,
				 page->profile->roots.items[entry->command].command);
	else
		buffer_add_string(&browser->scratch, "all");
	return browser_text(browser);
}

void describe_function(struct browser *browser, uint32_t row)
{
	const struct profile *profile = browser->selection.whole;
	const struct profile_function *function = selection_function(&browser->selection, row);
	buffer_add_string(&browser->detail, function->name);
	if (function->module)
		buffer_printf(&browser->detail, "  in %s",
			      profile->modules.items[function->module].path);
}

void describe_entry(struct browser *browser, const struct tree_entry *entry)
{
	struct buffer *out = &browser->detail;
	if (entry->inferred) {
		buffer_add_string(out, "? ");
		text_add_percent(out, entry->inferred, entry->weight);
		buffer_printf(out, " inferred (%s)  ", doubt_text(entry->doubt));
	}
	if (entry->row)
		describe_function(browser, entry->row);
	else
		buffer_printf(out, "%s%s", entry->command ? "the command " : "",
			      entry_name(browser, entry, INT32_MAX));
}
