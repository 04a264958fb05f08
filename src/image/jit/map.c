#include "image/jit/map.h"

#include "base/heap.h"
#include "image/find/files.h"

/** Splits a copy of the text, since the maps of forked processes start with the original. */
static bool read_lines(struct image *image, struct symbols *entries, const char **own_text)
{
	struct buffer text = image->contents;
	if (text.size && !(text.bytes = arena_string(&image->arena, text.bytes, text.size)))
		return false;
	*own_text = text.size ? text.bytes + image->inherited_size : NULL;
	struct lines lines = lines_of(&text);
	size_t bad_lines = 0;
	for (char *line; (line = lines_next(&lines));) {
		uint64_t start, size;
		if (!line_take_hex(&line, &start) || !line_take_hex(&line, &size) ||
		    start + size < start)
			bad_lines += line >= *own_text;
		else if (size && !vec_push(&entries->all, (struct symbol){ .start = start,
									   .end = start + size,
									   .name = line,
									   .rank = RANK_GLOBAL }))
			return false;
	}
	if (bad_lines)
		notices_add(image->set->notices,
			    "%s: skipped %zu lines that are not START SIZE NAME, in UTF-8 with "
			    "hexadecimal numbers",
			    image->status.file, bad_lines);
	else if (!entries->all.count && image->status.state == IMAGE_NAMES_ONLY)
		notices_add(image->set->notices,
			    "%s is empty, so JIT code has no names; a compiler may fill its map "
			    "only as it exits",
			    image->status.file);
	return true;
}

static bool add_piece(struct symbols *symbols, const struct symbol *entry, uint64_t start,
		      uint64_t end)
{
	struct symbol *last = symbols->all.count ? vec_last(&symbols->all) : NULL;
	if (last && last->name == entry->name && last->end == start) {
		last->end = end;
		return true;
	}
	struct symbol piece = *entry;
	piece.start = start;
	piece.end = end;
	return vec_push(&symbols->all, piece);
}

/** A map has no times, so each address goes to the last line that covers it. */
static bool keep_latest(const struct symbols *entries, struct symbols *symbols)
{
	AUTO_FREE heap covering = { 0 };
	struct symbol *all = entries->all.items;
	uint64_t at = 0;
	for (size_t next = 0; next < entries->all.count || covering.count;) {
		if (!covering.count)
			at = all[next].start;
		// Names point into the text, so their order is that of its lines.
		for (; next < entries->all.count && all[next].start == at; next++)
			if (!heap_push(&covering, (struct heap_entry){ ~(uintptr_t)all[next].name,
								       0, &all[next] }))
				return false;
		const struct symbol *latest = covering.items[0].item;
		uint64_t end =
			MIN(latest->end, next < entries->all.count ? all[next].start : UINT64_MAX);
		if (!add_piece(symbols, latest, at, end))
			return false;
		at = end;
		while (covering.count && ((const struct symbol *)covering.items[0].item)->end <= at)
			heap_pop(&covering);
	}
	return true;
}

/** Among the process's own entries: to replace its parent's is no sign of doubt. */
static size_t count_overlaps(const struct symbols *entries, const char *own_text)
{
	size_t overlaps = 0;
	const struct symbol *furthest = NULL;
	vec_for_each(entry, &entries->all) {
		if (entry->name < own_text)
			continue;
		overlaps += furthest && entry->start < furthest->end &&
			    strcmp(entry->name, furthest->name) != 0;
		if (!furthest || entry->end >= furthest->end)
			furthest = entry;
	}
	return overlaps;
}

bool jit_map_read_symbols(struct image *image, struct symbols *symbols)
{
	struct symbols entries = { 0 };
	const char *own_text = NULL;
	bool fits = read_lines(image, &entries, &own_text) && vec_sort_by_start(&entries.all) &&
		    keep_latest(&entries, symbols);
	size_t overlaps = fits ? count_overlaps(&entries, own_text) : 0;
	if (overlaps)
		notices_add(image->set->notices,
			    "%s: %zu functions share addresses with others, and the latest name is "
			    "used; a jitdump names such code by time",
			    image->status.file, overlaps);
	vec_free(&entries.all);
	return fits;
}
