#include "output/report/page.h"

#include "output/escape.h"
#include "profile/function_name.h"

enum {
	LEAST_ROOM = 24,
	/** A unit of time is used once the whole is so many of it. */
	LEAST_UNITS = 100,
};

const struct glyphs *report_glyphs(bool is_utf8)
{
	static const struct glyphs ascii = { "...", " > ", " < ", "|-", "`-", "| " };
	static const struct glyphs unicode = { "…", " → ", " ← ", "├ ", "└ ", "│ " };
	return is_utf8 ? &unicode : &ascii;
}

void report_page_free(struct report_page *page)
{
	report_totals_free(&page->totals);
	report_totals_free(&page->base);
	row_map_free(&page->map);
	ranking_free(&page->commands);
	free(page->focus);
}

void page_cell_text(struct text_table *table, const char *text, bool is_number)
{
	escape_text(&table->cells, text);
	(is_number ? text_table_end_number : text_table_end_text)(table);
}

void page_cell_share(const struct report_page *page, struct text_table *table, uint64_t weight)
{
	text_add_percent(&table->cells, weight, page->totals.weight);
	text_table_end_number(table);
}

static bool weighs_time(const struct report_page *page)
{
	return !strcmp(page->event->unit, "nanoseconds");
}

struct time_unit {
	const char *name;
	uint64_t ns;
};

/** A report that is not for the screen may be read by a script, and has only ns and ms. */
static struct time_unit time_unit_of(const struct report_page *page)
{
	static const struct time_unit units[] = {
		{ "ns", 1 }, { "us", 1000 }, { "ms", 1000000 }, { "s", NS_PER_SECOND }
	};
	size_t step = page->fits_screen ? 1 : 2, index = 0;
	while (index + step < ARRAY_SIZE(units) &&
	       page->totals.weight >= LEAST_UNITS * units[index + step].ns)
		index += step;
	return units[index];
}

void page_cell_weight(const struct report_page *page, struct text_table *table, uint64_t weight)
{
	uint64_t hundredth = weighs_time(page) ? time_unit_of(page).ns / 100 : 0;
	if (hundredth) {
		uint64_t hundredths = (weight + hundredth / 2) / hundredth;
		text_add_grouped(&table->cells, hundredths / 100);
		buffer_add_char(&table->cells, '.');
		buffer_add_decimal(&table->cells, hundredths % 100, 2, '0');
	} else {
		text_add_grouped(&table->cells, weight);
	}
	text_table_end_number(table);
}

const char *page_weight_heading(const struct report_page *page)
{
	if (weighs_time(page))
		return time_unit_of(page).name;
	if (strcmp(page->event->unit, "count") != 0)
		return page->event->unit;
	return strlen(page->event->name) <= strlen("instructions") ? page->event->name : "events";
}

void page_add_whole(const struct report_page *page, const struct report_totals *totals,
		    struct buffer *out)
{
	const struct profile_event *event = page->event;
	page_set_style(page, STYLE_HEADING);
	if (weighs_time(page) && page->fits_screen) {
		text_add_duration(out, totals->weight);
	} else {
		text_add_grouped(out, totals->weight);
		if (strcmp(event->unit, "count") != 0) {
			buffer_add_char(out, ' ');
			escape_text(out, event->unit);
		}
	}
	buffer_add_string(out, strcmp(event->unit, "count") != 0 ? " of " : " ");
	escape_text(out, event->name);
	page_set_style(page, STYLE_PLAIN);
	if (event->counting != COUNTS_NOTHING) {
		buffer_add_string(out, " in ");
		text_add_amount(out, totals->count,
				event->counting == COUNTS_CALLS ? "call" : "sample");
	}
}

void page_add_command(struct buffer *out, const char *command)
{
	escape_text(out, *command ? command : "[unnamed]");
}

void page_add_function(const struct report_page *page, struct buffer *out, uint32_t function,
		       size_t width)
{
	CLEANUP(buffer_free) struct buffer escaped = { 0 }, brief = { 0 };
	escape_text(&escaped, page->profile->functions.items[function].name);
	if (page->fits_screen)
		name_add_without_templates(&brief, buffer_string(&escaped), page->glyphs->ellipsis);
	text_add_fitted_function(out, buffer_string(page->fits_screen ? &brief : &escaped), width,
				 page->glyphs->ellipsis);
	out->failed |= escaped.failed || brief.failed;
}

void page_set_style(const struct report_page *page, enum page_style style)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "\033[m", [STYLE_HEADING] = "\033[1m", [STYLE_FAINT] = "\033[2m"
	};
	if (page->options->has_styles)
		buffer_add_string(page->out, codes[style]);
}

size_t page_room(const struct report_page *page, size_t used)
{
	return page->fits_screen ? MAX(page->options->screen_columns, used + LEAST_ROOM) - used
				 : SIZE_MAX;
}
