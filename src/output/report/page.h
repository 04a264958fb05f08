// What the parts of a report share while they write about one event.
#pragma once

#include "output/report/tree.h"
#include "output/text_table.h"

struct glyphs {
	const char *ellipsis, *calls, *called_by, *branch, *last_branch, *trunk;
};

/** Those for UTF-8, or plain ASCII. */
const struct glyphs *report_glyphs(bool is_utf8);

struct report_page {
	const struct profile *profile;
	const struct report_options *options;
	const struct glyphs *glyphs;
	struct buffer *out;
	bool fits_screen;
	struct ranking commands; // of roots, by name alone
	struct row_map map;

	const struct profile_event *event;
	struct report_totals totals, base;
	uint64_t whole; // what shares are of
	bool *focus;	// by function; NULL without one
	uint64_t least_weight;
};

void report_page_free(struct report_page *page);

static inline uint32_t page_function(const struct report_page *page, uint32_t row)
{
	return page->profile->frames.items[page->map.rows.items[row].frame].function;
}

static inline const struct row_totals *page_base_row(const struct report_page *page, uint32_t row)
{
	static const struct row_totals none;
	return page->base.rows ? &page->base.rows[row] : &none;
}

typedef VEC(uint32_t) row_list;

/** The heaviest `most` of the rows that reach the limit, in the order to show them in. */
bool page_list_rows(const struct report_page *page, size_t most, row_list *rows);

/** The members of one event, for scripts. */
void page_add_data(const struct report_page *page, struct data_writer *data);

/** Both write at most `lines` lines if the page is to fit the screen, headings included. */
void page_add_table(struct report_page *page, size_t lines);
void page_add_tree(struct report_page *page, enum tree_direction direction, size_t lines);

/** The shares of exact and other stacks, and why and where stacks were inferred. */
void page_add_qualities(const struct report_page *page, struct buffer *out);

/** Why stacks stop short and why the trace has gaps, for all events together. */
void report_add_causes(const struct summary *summary, struct buffer *out);
void report_add_causes_as_data(const struct summary *summary, struct data_writer *data);

/** How many rows the table would have with room for all. */
size_t page_count_rows(const struct report_page *page);

// Cells of a table.
void page_cell_text(struct text_table *table, const char *text, bool is_number);
void page_cell_share(const struct report_page *page, struct text_table *table, uint64_t weight);
void page_cell_weight(const struct report_page *page, struct text_table *table, uint64_t weight);

/** The columns that say what a row is, and the text of one. The caller shortens the last. */
struct report_keys page_columns(const struct report_page *page);
const char *report_key_heading(enum report_key key);
void page_add_key(const struct report_page *page, struct buffer *out, uint32_t row,
		  enum report_key key, bool is_last);

/** The heading for page_cell_weight(). */
const char *page_weight_heading(const struct report_page *page);

/** Such as "1,234 instructions in 56 calls". */
void page_add_whole(const struct report_page *page, const struct report_totals *totals,
		    struct buffer *out);

void page_add_command(struct buffer *out, const char *command);

/** Its name, without long template arguments if the page is to fit a screen. */
void page_add_function(const struct report_page *page, struct buffer *out, uint32_t function,
		       size_t width);

enum page_style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_FAINT,
};

void page_set_style(const struct report_page *page, enum page_style style);

/** The columns that are left after `used`. */
size_t page_room(const struct report_page *page, size_t used);
