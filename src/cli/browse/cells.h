// The columns that the tables of all views are made of. Their text is the report's.
#pragma once

#include "cli/browse/browser.h"

enum {
	GUTTER = 2,
	SHARE_WIDTH = sizeof("100.00%") - 1,
	BAR_WIDTH = 8,
};

/** The widths of the columns that a narrow screen does without: 0 for those. */
struct columns {
	const struct report_page *page;
	int weight, count, module, bar;
};

/** Fits them beside a name and so many shares, each of which has a weight. */
struct columns columns_fit(struct browser *browser, const struct report_page *page, int shares);

/** Each draws a cell and the gap before it, or nothing if its width is 0. */
void cell_number(struct browser *browser, enum look look, int width, const char *text);
void cell_share(struct browser *browser, uint64_t part, uint64_t whole);
void cell_weight(struct browser *browser, const struct columns *columns, uint64_t weight);
void cell_count(struct browser *browser, const struct columns *columns, uint64_t count);
void cell_bar(struct browser *browser, const struct columns *columns, uint64_t part,
	      uint64_t whole);

/** "Calls" or "Samples". */
const char *count_heading(const struct report_page *page);

/** The last columns: a module, a ? if the frame is inferred, and a name. */
void cell_function_headings(struct browser *browser, const struct columns *columns, enum look look,
			    const char *name);
void cell_function(struct browser *browser, const struct columns *columns, uint32_t row,
		   bool is_inferred, bool shows_match);

/** The name of a function or a command in a tree, shortened to a width. It uses `scratch`. */
const char *entry_name(struct browser *browser, const struct tree_entry *entry, int width);

/** Both add to the browser's `detail`. */
void describe_function(struct browser *browser, uint32_t row);
void describe_entry(struct browser *browser, const struct tree_entry *entry);

/** Such as "1,234 instructions". */
void add_weight_with_unit(const struct report_page *page, struct buffer *out, uint64_t weight);
