// The text report: where the work went, by function and as a call tree.
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

enum report_sort {
	SORT_SELF,
	SORT_TOTAL,
	SORT_COUNT,
	SORT_NAME,
	// These change what a row is.
	SORT_MODULE,
	SORT_COMMAND,
	SORT_THREAD,
};

enum report_graph {
	GRAPH_DEFAULT, // by caller where rows are functions and there is no base
	GRAPH_CALLER,  // from the outermost callers down
	GRAPH_CALLEE,  // from the hottest functions up
	GRAPH_NONE,
};

struct report_options {
	const char *title;
	const char *base_title; // NULL unless the profile has a base
	enum report_sort sort;
	enum report_graph graph;
	const char *focus;    // a function's name, or a part that only one has; may be NULL
	double percent_limit; // negative: as much as fits the screen
	size_t screen_lines, screen_columns;
	bool is_utf8, has_styles;
	unsigned jobs;
};

struct unspool_error *report_format(const struct profile *profile,
				    const struct report_options *options, struct buffer *out);
