// The JSON of the Firefox Profiler's tables, each of which is an object of columns and a length.
#pragma once

#include "output/file.h"

struct json {
	struct output_file *file;
	struct buffer out;
	struct unspool_error *error; // the first
};

static inline void put(struct json *json, const char *text)
{
	buffer_add_string(&json->out, text);
	if (json->out.size < 1 << 18)
		return;
	json->error = json->error ?: output_file_drain(json->file, &json->out);
	json->out.size = 0;
}

static inline void put_number(struct json *json, uint64_t number)
{
	buffer_add_decimal(&json->out, number, 0, ' ');
}

/** The index of an entry that we number from 1, where 0 is none. */
static inline void put_index(struct json *json, uint64_t number, const char *none)
{
	if (number)
		put_number(json, number - 1);
	else
		put(json, none);
}

/** Puts `"name":[...],` and runs the statement to put each item `i`. */
#define COLUMN(json, name, count, ...)                                                             \
	do {                                                                                       \
		put(json, "\"" name "\":[");                                                       \
		for (size_t i = 0; i < (count); i++) {                                             \
			if (i)                                                                     \
				put(json, ",");                                                    \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		put(json, "],");                                                                   \
	} while (0)

/** Ends a table, after its columns. */
static inline void put_length(struct json *json, size_t count)
{
	buffer_printf(&json->out, "\"length\":%zu},\n", count);
}
