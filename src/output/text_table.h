// Columns of text for a terminal, each as wide as its widest cell.
#pragma once

#include "base/buffer.h"

enum {
	TABLE_COLUMN_LIMIT = 16
};

/** A zeroed table is empty. Write a cell's text to `cells`, then end the cell. */
struct text_table {
	struct buffer cells;
	size_t cell_start;
	unsigned column, column_count;
	size_t widths[TABLE_COLUMN_LIMIT];
	bool is_left_aligned[TABLE_COLUMN_LIMIT];
};

void text_table_end_number(struct text_table *table);
void text_table_end_text(struct text_table *table);
void text_table_end_row(struct text_table *table);

/** How far in the last column starts. */
size_t text_table_indent(const struct text_table *table);

/** Appends the next row's cells but the last, which is left to the caller. Start `*at` at 0. */
const char *text_table_print_row(struct text_table *table, size_t *at, struct buffer *out);

/** Appends all rows, each after `indent`, and empties the table. */
void text_table_print(struct text_table *table, const char *indent, struct buffer *out);

void text_table_free(struct text_table *table);

/** In characters of UTF-8. */
size_t text_width(const char *text, size_t size);

/** What follows so many of them; the end if the text has fewer. */
const char *text_skip_characters(const char *text, size_t count);

/** Appends the text, with `ellipsis` for its middle if it is wider than `width`. */
void text_add_fitted(struct buffer *out, const char *text, size_t width, const char *ellipsis);

/**
 * The same for a function's name, of which the return type, the parameters and then the outer
 * scopes give way first.
 */
void text_add_fitted_function(struct buffer *out, const char *name, size_t width,
			      const char *ellipsis);

/** Such as 850 ns, 12.35 ms or 1.235 s. */
void text_add_duration(struct buffer *out, uint64_t ns);

/** Such as 1,234,567. */
void text_add_grouped(struct buffer *out, uint64_t value);

/** Such as "1 call" or "1,234 calls". */
void text_add_amount(struct buffer *out, uint64_t count, const char *noun);

/** Such as 12.34%. It never rounds a part up to all, or something down to nothing. */
void text_add_percent(struct buffer *out, uint64_t part, uint64_t whole);
