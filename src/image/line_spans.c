#include "image/line_spans.h"

#include "image/dwarf/debug_info.h"
#include "image/source.h"

static bool add_table(struct image *image, struct line_table *table, struct line_spans *spans)
{
	AUTO_FREE uint32_t *numbers = calloc(table->files.count + 1, sizeof(*numbers));
	if (!numbers || !vec_reserve(&spans->all, table->rows.count))
		return false;
	vec_for_each(sequence, &table->sequences) {
		const struct line_row *row = &table->rows.items[sequence->first_row];
		uint64_t offset;
		if (!binary_offset(image, sequence->start, &offset))
			continue;
		for (size_t left = sequence->row_count; left--; row++) {
			const char *path = line_table_path(table, row->file);
			uint64_t end = left ? row[1].start : sequence->end;
			if (!path || !row->line || row->start < sequence->start ||
			    end < row->start || row->start >= sequence->end || end > sequence->end)
				continue;
			if (!numbers[row->file] &&
			    !(numbers[row->file] = intern_bytes(&spans->files, path, strlen(path))))
				return false;
			spans->all.items[spans->all.count++] =
				(struct line_span){ offset + (row->start - sequence->start),
						    MIN(end - row->start, UINT32_MAX), row->line,
						    numbers[row->file] };
		}
	}
	return true;
}

bool line_spans_read(struct image *image, struct line_spans *spans)
{
	struct debug_info *info = image_debug_info(image);
	for (size_t i = 0; info && i < info->file.units.count; i++) {
		struct dwarf_unit *unit = &info->file.units.items[i];
		CLEANUP(line_table_free) struct line_table table = { .keeps_empty_rows = true };
		if (unit->type != DW_UT_compile && unit->type != DW_UT_skeleton)
			continue;
		line_table_read(unit, &table);
		if (!add_table(image, &table, spans))
			return false;
	}
	return true;
}

void line_spans_free(struct line_spans *spans)
{
	vec_free(&spans->all);
	intern_free(&spans->files);
}
