// Writes an annotation for people, or for scripts.
#pragma once

#include "output/annotate/sources.h"
#include "output/data.h"

struct annotation_page {
	const struct annotation *annotation;
	const annotated_files *files;
	bool shows_instructions;
	struct buffer *out;
};

void annotation_print_text(const struct annotation_page *page);

/** CSV has the lines, or else the instructions if the page shows those. */
void annotation_print_data(const struct annotation_page *page, enum data_format format);
