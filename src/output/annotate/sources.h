// The text of an annotation's source files.
#pragma once

#include "image/find/sources.h"
#include "output/annotate/annotation.h"

struct annotated_file {
	const char *path;
	enum source_state state;
	size_t first_line, end_line; // in the annotation
	struct buffer text;
	VEC(const char *) lines; // in the text, without their endings
};

/** In the order of the annotation's lines. Code without a line has none. */
typedef VEC(struct annotated_file) annotated_files;

/** Warns of files that are missing or have changed. False when out of memory. */
bool annotated_files_read(annotated_files *files, const struct annotation *annotation,
			  struct source_finder *finder);
void annotated_files_free(annotated_files *files);

/** NULL if the file is missing or is shorter. */
static inline const char *annotated_file_line(const struct annotated_file *file, uint32_t number)
{
	return number - 1 < file->lines.count ? file->lines.items[number - 1] : NULL;
}
