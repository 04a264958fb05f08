// The report: where the work went, as a table and as a call tree.
#pragma once

#include "output/data.h"
#include "profile/shape.h"

/** What the rows are sorted by. */
enum report_sort {
	SORT_SELF,
	SORT_TOTAL,
	SORT_COUNT,
	SORT_NAME,
};

/** What tells one row from another. */
enum report_key {
	// Of a frame.
	KEY_FUNCTION,
	KEY_MODULE,
	KEY_LINE,
	// Of a root.
	KEY_COMMAND,
	KEY_PROCESS,
	KEY_THREAD,
	KEY_CPU,
	KEY_TIME,
	KEY_COUNT,
};

/** In the order of their columns. No key is there twice. */
struct report_keys {
	enum report_key items[KEY_COUNT];
	unsigned count;
};

static inline bool report_has_key(const struct report_keys *keys, enum report_key key)
{
	for (unsigned i = 0; i < keys->count; i++)
		if (keys->items[i] == key)
			return true;
	return false;
}

/** Only such a report has call trees, and a focus of its own. */
static inline bool report_lists_functions(const struct report_keys *keys)
{
	return keys->count == 1 && keys->items[0] == KEY_FUNCTION;
}

enum report_graph {
	GRAPH_DEFAULT, // by caller where rows are functions and there is no base
	GRAPH_CALLER,  // from the outermost callers down
	GRAPH_CALLEE,  // from the hottest functions up
	GRAPH_NONE,
};

struct report_options {
	const char *title;
	const char *base_title; // NULL unless the profile has a base
	bool normalises;	// the base is scaled to weigh as much as the profile
	enum data_format format;
	enum report_sort sort;
	struct report_keys keys;
	enum report_graph graph;
	name_patterns focus;  // only what runs in or below these, as shares of the whole
	double percent_limit; // negative: as much as fits the screen, or for scripts all
	size_t screen_lines, screen_columns;
	bool is_utf8, has_styles;
	unsigned jobs;
};

/** The weight of the whole, or of the focus, for the event of which that grew the most. */
struct report_growth {
	const char *event; // NULL if none grew
	uint64_t before, after;
};

struct unspool_error *report_format(const struct profile *profile,
				    const struct report_options *options, struct buffer *out,
				    struct report_growth *growth);
