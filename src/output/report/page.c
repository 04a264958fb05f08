#include "output/report/page.h"

#include "output/escape.h"

enum {
	LEAST_ROOM = 24,
	LONGEST_TEMPLATE_ARGUMENTS = 16, // in bytes, with their brackets
	/** Time is shown in milliseconds once the whole is this long. */
	MILLISECONDS_FROM_NS = 100 * 1000 * 1000,
};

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

static bool shows_milliseconds(const struct report_page *page)
{
	return weighs_time(page) && page->totals.weight >= MILLISECONDS_FROM_NS;
}

void page_cell_weight(const struct report_page *page, struct text_table *table, uint64_t weight)
{
	if (shows_milliseconds(page)) {
		uint64_t hundredths = (weight + 5000) / 10000;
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
		return shows_milliseconds(page) ? "ms" : "ns";
	if (strcmp(page->event->unit, "count") != 0)
		return page->event->unit;
	return strlen(page->event->name) <= strlen("instructions") ? page->event->name : "events";
}

void page_add_command(struct buffer *out, const char *command)
{
	escape_text(out, *command ? command : "[unnamed]");
}

/** Any other bracket is an operator, or starts a Rust type that is the heart of the name. */
static bool opens_arguments(const char *name, const char *at)
{
	ptrdiff_t word = strlen("operator");
	return *at == '<' && at > name && at[-1] != '<' && at[-1] != ':' &&
	       (at - name < word || strncmp(at - word, "operator", word) != 0);
}

static const char *find_closing_bracket(const char *at)
{
	for (size_t depth = 0; *at; at++) {
		depth += *at == '<';
		if (*at == '>' && at[-1] != '-' && !--depth)
			return at;
	}
	return NULL;
}

void page_add_function(const struct report_page *page, struct buffer *out, uint32_t function,
		       size_t width)
{
	CLEANUP(buffer_free) struct buffer escaped = { 0 }, brief = { 0 };
	escape_text(&escaped, page->profile->functions.items[function].name);
	const char *name = buffer_string(&escaped), *rest = name;
	for (const char *at = name; page->fits_screen && *at; at++) {
		if (!opens_arguments(name, at))
			continue;
		const char *end = find_closing_bracket(at);
		if (!end)
			break;
		if (end - at >= LONGEST_TEMPLATE_ARGUMENTS) {
			buffer_add(&brief, rest, at + 1 - rest);
			buffer_add_string(&brief, page->glyphs->ellipsis);
			rest = end;
		}
		at = end;
	}
	buffer_add_string(&brief, rest);
	text_add_fitted(out, buffer_string(&brief), width, page->glyphs->ellipsis);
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
