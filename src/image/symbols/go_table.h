// The table of functions, lines and inlined calls that the Go runtime keeps for its tracebacks, in
// .gopclntab. Stripping leaves it in place. This reads the layouts of Go 1.16 and later.
#pragma once

#include "image/elf_file.h"
#include "image/image.h"

/** Immutable once it is open. A zeroed one has no functions. */
struct go_table {
	const struct elf_file *file;
	unsigned version; // the first Go 1.x with this layout: 16, 18 or 20
	uint8_t instruction_size;
	uint64_t function_count;
	struct cursor names, unit_files, file_names, pc_values, functions;
	uint64_t text_vaddr;	      // that entries count from
	uint64_t function_data_vaddr; // that trees of inlined calls count from; 0 if unknown
};

/** Leaves the table empty if this is no Go program, and with a warning if it cannot be read. */
void go_table_open(struct go_table *table, const struct elf_file *file);

struct go_function {
	uint64_t start, end; // link addresses
	const char *name;    // NULL if the entry is damaged
};

struct go_function go_table_function(const struct go_table *table, uint64_t index);

/** Fills up to `most` zeroed frames, as image_source() gives them, and counts them. */
size_t go_table_frames(const struct go_table *table, uint64_t link_vaddr,
		       struct source_frame *frames, size_t most);
