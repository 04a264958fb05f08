#include "output/annotate/sources.h"

#include "image/elf_file.h"
#include "image/source.h"

static bool split_lines(struct annotated_file *file)
{
	buffer_string(&file->text);
	if (file->text.failed)
		return false;
	char *at = file->text.bytes, *end = at + file->text.size;
	for (at += starts_with(at, "\xef\xbb\xbf") ? 3 : 0; at < end;) {
		char *stop = memchr(at, '\n', end - at) ?: end;
		*stop = '\0';
		if (stop > at && stop[-1] == '\r')
			stop[-1] = '\0';
		if (!vec_push(&file->lines, at))
			return false;
		at = stop + 1;
	}
	return true;
}

static bool read_file(struct annotated_file *file, const struct annotated_instruction *item,
		      struct source_finder *finder)
{
	struct image *image = item->function->image;
	const struct build_id *id = image_build_id(image);
	struct build_id_text id_text = id ? build_id_text(id) : (struct build_id_text){ "" };
	struct source_file known = { file->path, id_text.hex,
				     image_source_md5(image, item->offset, file->path),
				     image_status(image).file };
	file->state = source_read(finder, &known, &file->text);
	if (file->state == SOURCE_MISSING)
		notices_add(finder->servers.notices, "cannot find the source %s; " SOURCE_REMEDY,
			    file->path);
	return split_lines(file);
}

bool annotated_files_read(annotated_files *files, const struct annotation *annotation,
			  struct source_finder *finder)
{
	vec_for_each(line, &annotation->lines) {
		size_t index = line - annotation->lines.items;
		if (!line->line)
			break;
		if ((!files->count || strcmp(vec_last(files)->path, line->file) != 0) &&
		    (!vec_push(files, (struct annotated_file){ line->file, .first_line = index }) ||
		     !read_file(vec_last(files), &annotation->instructions.items[line->instruction],
				finder)))
			return false;
		vec_last(files)->end_line = index + 1;
	}
	return true;
}

void annotated_files_free(annotated_files *files)
{
	vec_for_each(file, files) {
		buffer_free(&file->text);
		vec_free(&file->lines);
	}
	vec_free(files);
}
