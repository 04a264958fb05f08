// Results for scripts, written once for two formats: JSON with everything, or CSV with one table.
//
//	data_open(&data, out, format, 1);
//	data_integer(&data, "total", 12);
//	data_open_table(&data, "rows", "function,self", true);
//	data_text(&data, NULL, "main");
//	data_integer(&data, NULL, 12);
//	data_close_table(&data);
//	data_close(&data);
#pragma once

#include "base/buffer.h"

enum data_format {
	FORMAT_TEXT, // for people, and not this writer's job
	FORMAT_JSON,
	FORMAT_CSV,
};

struct data_writer {
	struct buffer *out;
	enum data_format format;
	unsigned depth;
	bool needs_comma;
	const char *columns, *next_column; // of the open table; NULL outside any
	bool is_in_csv;			   // the open table is
	bool has_csv_heading;
};

/** `version` rises when a member goes away or changes its meaning. */
void data_open(struct data_writer *data, struct buffer *out, enum data_format format,
	       unsigned version);
void data_close(struct data_writer *data);

/** `name` is NULL in a table, whose cells come row by row, and in a list. NULL text is null. */
void data_text(struct data_writer *data, const char *name, const char *text);
void data_integer(struct data_writer *data, const char *name, uint64_t value);
void data_boolean(struct data_writer *data, const char *name, bool value);

/** A process, a thread or a CPU: null if it is negative. */
void data_id(struct data_writer *data, const char *name, int64_t id);

void data_open_object(struct data_writer *data, const char *name);
void data_close_object(struct data_writer *data);
void data_open_list(struct data_writer *data, const char *name);
void data_close_list(struct data_writer *data);

/**
 * In JSON, a list with an object for each row. `columns` has their names between commas, and lasts
 * until the table is closed. The tables that are `in_csv` make one there, so their columns agree.
 */
void data_open_table(struct data_writer *data, const char *name, const char *columns, bool in_csv);
void data_close_table(struct data_writer *data);
