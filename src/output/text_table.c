#include "output/text_table.h"

#include "profile/function_name.h"

enum {
	GUTTER = 2
};

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

size_t text_width(const char *text, size_t size)
{
	size_t width = 0;
	for (size_t i = 0; i < size; i++)
		width += starts_character(text[i]);
	return width;
}

const char *text_skip_characters(const char *text, size_t count)
{
	while (*text && (!starts_character(*text) || count--))
		text++;
	return text;
}

void text_add_fitted(struct buffer *out, const char *text, size_t width, const char *ellipsis)
{
	size_t whole = text_width(text, strlen(text));
	size_t mark = text_width(ellipsis, strlen(ellipsis));
	if (whole > width && width > mark) {
		size_t kept = width - mark;
		buffer_add(out, text, text_skip_characters(text, kept / 2) - text);
		buffer_add_string(out, ellipsis);
		text = text_skip_characters(text, whole - (kept - kept / 2));
	}
	buffer_add_string(out, text);
}

void text_add_fitted_function(struct buffer *out, const char *name, size_t width,
			      const char *ellipsis)
{
	if (text_width(name, strlen(name)) <= width)
		return buffer_add_string(out, name);
	struct word kept = name_qualified(name);
	for (struct word inner; text_width(kept.text, kept.size) > width &&
				(inner = name_without_outer_scope(kept)).size;)
		kept = inner;
	AUTO_FREE char *text = strndup(kept.text, kept.size);
	out->failed |= !text;
	text_add_fitted(out, text ?: "", width, ellipsis);
}

void text_add_duration(struct buffer *out, uint64_t ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	double value = (double)ns;
	size_t unit = 0;
	for (; value >= 999.95 && unit + 1 < ARRAY_SIZE(units); unit++)
		value /= 1000;
	int decimals = !unit ? 0 : value < 9.9995 ? 3 : value < 99.995 ? 2 : 1;
	buffer_printf(out, "%.*f %s", decimals, value, units[unit]);
}

void text_add_grouped(struct buffer *out, uint64_t value)
{
	uint64_t scale = 1;
	while (value / scale >= 1000)
		scale *= 1000;
	buffer_add_decimal(out, value / scale, 0, ' ');
	while (scale /= 1000) {
		buffer_add_char(out, ',');
		buffer_add_decimal(out, value / scale % 1000, 3, '0');
	}
}

void text_add_amount(struct buffer *out, uint64_t count, const char *noun)
{
	text_add_grouped(out, count);
	buffer_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

void text_add_percent(struct buffer *out, uint64_t part, uint64_t whole)
{
	uint64_t hundredths = whole ? (uint64_t)((double)part * 10000 / (double)whole + 0.5) : 0;
	if (part < whole)
		hundredths = MIN(hundredths, 9999);
	if (part && !hundredths) {
		buffer_add_char(out, '<');
		hundredths = 1;
	}
	buffer_add_decimal(out, hundredths / 100, 0, ' ');
	buffer_add_char(out, '.');
	buffer_add_decimal(out, hundredths % 100, 2, '0');
	buffer_add_char(out, '%');
}

static void end_cell(struct text_table *table, bool is_left_aligned)
{
	size_t size = table->cells.size - table->cell_start;
	size_t width = size ? text_width(table->cells.bytes + table->cell_start, size) : 0;
	table->widths[table->column] = MAX(table->widths[table->column], width);
	table->is_left_aligned[table->column++] = is_left_aligned;
	buffer_add_char(&table->cells, '\0');
	table->cell_start = table->cells.size;
}

void text_table_end_number(struct text_table *table)
{
	end_cell(table, false);
}

void text_table_end_text(struct text_table *table)
{
	end_cell(table, true);
}

void text_table_end_row(struct text_table *table)
{
	table->column_count = table->column;
	table->column = 0;
}

size_t text_table_indent(const struct text_table *table)
{
	size_t indent = 0;
	for (unsigned i = 0; i + 1 < table->column_count; i++)
		indent += table->widths[i] + GUTTER;
	return indent;
}

const char *text_table_print_row(struct text_table *table, size_t *at, struct buffer *out)
{
	out->failed |= table->cells.failed;
	for (unsigned i = 0; !table->cells.failed && *at < table->cells.size; i++) {
		const char *cell = table->cells.bytes + *at;
		size_t size = strlen(cell), padding = table->widths[i] - text_width(cell, size);
		*at += size + 1;
		if (i + 1 == table->column_count)
			return cell;
		size_t before = table->is_left_aligned[i] ? 0 : padding;
		buffer_add_repeated(out, ' ', before);
		buffer_add(out, cell, size);
		buffer_add_repeated(out, ' ', padding - before + GUTTER);
	}
	return NULL;
}

void text_table_print(struct text_table *table, const char *indent, struct buffer *out)
{
	for (size_t at = 0; !table->cells.failed && at < table->cells.size;) {
		buffer_add_string(out, indent);
		buffer_add_string(out, text_table_print_row(table, &at, out));
		while (out->size && out->bytes[out->size - 1] == ' ')
			out->size--;
		buffer_add_char(out, '\n');
	}
	out->failed |= table->cells.failed;
	text_table_free(table);
	*table = (struct text_table){ 0 };
}

void text_table_free(struct text_table *table)
{
	buffer_free(&table->cells);
}
