// All the code of a binary that has source lines, whether it ran or not.
#pragma once

#include "base/intern.h"
#include "image/image.h"

struct line_span {
	uint64_t offset;
	uint32_t
		size; // 0 if another line starts at the same instruction, as after an opening brace
	uint32_t line;
	uint32_t file; // a number in `files`
};

/** A zeroed one is empty. */
struct line_spans {
	VEC(struct line_span) all; // those of a function follow each other
	struct intern_set files;
};

/** From DWARF's line tables. False when out of memory. */
bool line_spans_read(struct image *image, struct line_spans *spans);
void line_spans_free(struct line_spans *spans);
