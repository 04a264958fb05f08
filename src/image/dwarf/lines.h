// A compilation unit's table of source lines.
#pragma once

#include "base/arena.h"
#include "image/dwarf/die.h"

struct line_row {
	uint64_t start; // a link address; it reaches to the next row
	uint32_t file, line;
};

struct line_sequence {
	uint64_t start, end;
	size_t first_row, row_count;
};

/** Not thread-safe. */
struct line_table {
	bool keeps_empty_rows; // those that another follows at the same address; set before reading
	VEC(struct line_row) rows;
	VEC(struct line_sequence) sequences; // runs of rows, sorted
	VEC(struct line_file) files;	     // by number
	VEC(const char *) directories;
	const char *unit_directory;
	struct dwarf_file *dwarf;
	struct arena paths;
};

/** Leaves out the rows of discarded code, and with a warning what is damaged. */
void line_table_read(struct dwarf_unit *unit, struct line_table *table);
void line_table_free(struct line_table *table);

/** NULL if no row covers the address. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t link_vaddr);

/** With the directory of the compilation. NULL if there is no such file. */
const char *line_table_path(struct line_table *table, uint32_t number);

/** The 16 bytes that the compiler noted for a path that line_table_path() gave, or NULL. */
const uint8_t *line_table_md5(struct line_table *table, const char *path);
