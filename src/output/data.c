#include "output/data.h"

#include <assert.h>

#include "output/escape.h"

static void start_line(struct data_writer *data)
{
	buffer_add_char(data->out, '\n');
	buffer_add_repeated(data->out, ' ', (size_t)2 * data->depth);
}

static void start_member(struct data_writer *data, const char *name)
{
	if (data->needs_comma)
		buffer_add_char(data->out, ',');
	if (data->depth)
		start_line(data);
	if (name)
		buffer_printf(data->out, "\"%s\": ", name);
	data->needs_comma = true;
}

static void open_bracket(struct data_writer *data, const char *name, char bracket)
{
	assert(!data->columns);
	if (data->format != FORMAT_JSON)
		return;
	start_member(data, name);
	buffer_add_char(data->out, bracket);
	data->depth++;
	data->needs_comma = false;
}

static void close_bracket(struct data_writer *data, char bracket)
{
	if (data->format != FORMAT_JSON)
		return;
	data->depth--;
	if (data->needs_comma)
		start_line(data);
	buffer_add_char(data->out, bracket);
	data->needs_comma = true;
}

/** Writes what comes before a value. False if the format leaves the value out. */
static bool start_value(struct data_writer *data, const char *name)
{
	bool is_json = data->format == FORMAT_JSON;
	if (!data->columns) {
		if (is_json)
			start_member(data, name);
		return is_json;
	}
	assert(!name);
	bool starts_row = data->next_column == data->columns;
	if (!is_json) {
		if (data->is_in_csv && !starts_row)
			buffer_add_char(data->out, ',');
		return data->is_in_csv;
	}
	if (starts_row)
		start_member(data, NULL);
	buffer_add_string(data->out, starts_row ? "{\"" : ", \"");
	buffer_add(data->out, data->next_column, strcspn(data->next_column, ","));
	buffer_add_string(data->out, "\": ");
	return true;
}

static void end_value(struct data_writer *data)
{
	if (!data->columns)
		return;
	const char *comma = strchr(data->next_column, ',');
	data->next_column = comma ? comma + 1 : data->columns;
	if (!comma)
		buffer_add_char(data->out, data->format == FORMAT_JSON ? '}' : '\n');
}

/** Whether a spreadsheet would take the cell for a formula, a number or a date, even in quotes. */
static bool looks_like_more_than_text(const char *text)
{
	text += strspn(text, " ");
	return *text && (strchr("=+-@'", *text) || (strchr("0123456789.", *text) &&
						    !text[strspn(text, "0123456789.,:/%+-eE ")]));
}

static void add_csv_text(struct buffer *out, const char *text)
{
	CLEANUP(buffer_free) struct buffer escaped = { 0 };
	escape_text(&escaped, text);
	out->failed |= escaped.failed;
	buffer_add_string(out, looks_like_more_than_text(text) ? "\"'" : "\"");
	for (size_t i = 0; i < escaped.size; i++)
		buffer_add_repeated(out, escaped.bytes[i], escaped.bytes[i] == '"' ? 2 : 1);
	buffer_add_char(out, '"');
}

void data_text(struct data_writer *data, const char *name, const char *text)
{
	if (!start_value(data, name))
		return;
	if (text)
		(data->format == FORMAT_JSON ? escape_json : add_csv_text)(data->out, text);
	else if (data->format == FORMAT_JSON)
		buffer_add_string(data->out, "null");
	end_value(data);
}

void data_integer(struct data_writer *data, const char *name, uint64_t value)
{
	if (!start_value(data, name))
		return;
	buffer_add_decimal(data->out, value, 0, ' ');
	end_value(data);
}

void data_boolean(struct data_writer *data, const char *name, bool value)
{
	if (!start_value(data, name))
		return;
	buffer_add_string(data->out, value ? "true" : "false");
	end_value(data);
}

void data_id(struct data_writer *data, const char *name, int64_t id)
{
	if (id < 0)
		data_text(data, name, NULL);
	else
		data_integer(data, name, id);
}

void data_open_object(struct data_writer *data, const char *name)
{
	open_bracket(data, name, '{');
}

void data_close_object(struct data_writer *data)
{
	close_bracket(data, '}');
}

void data_open_list(struct data_writer *data, const char *name)
{
	open_bracket(data, name, '[');
}

void data_close_list(struct data_writer *data)
{
	close_bracket(data, ']');
}

void data_open_table(struct data_writer *data, const char *name, const char *columns, bool in_csv)
{
	data_open_list(data, name);
	data->columns = data->next_column = columns;
	data->is_in_csv = in_csv;
	if (data->format == FORMAT_CSV && in_csv && !data->has_csv_heading) {
		buffer_printf(data->out, "%s\n", columns);
		data->has_csv_heading = true;
	}
}

void data_close_table(struct data_writer *data)
{
	assert(data->next_column == data->columns || data->out->failed);
	data->columns = data->next_column = NULL;
	data_close_list(data);
}

void data_open(struct data_writer *data, struct buffer *out, enum data_format format,
	       unsigned version)
{
	assert(format != FORMAT_TEXT);
	*data = (struct data_writer){ .out = out, .format = format };
	data_open_object(data, NULL);
	data_integer(data, "version", version);
}

void data_close(struct data_writer *data)
{
	data_close_object(data);
	if (data->format == FORMAT_JSON)
		buffer_add_char(data->out, '\n');
}
