#include "image/jit/jit.h"

#include "image/find/files.h"

static bool try_file(struct image *image, const char *path, enum image_state state)
{
	if (!file_read_regular(path, &image->contents))
		return false;
	image->status = (struct image_status){ state, image_format(image, "%s", path), NULL };
	return true;
}

/** The ID by which a running process knows itself, which differs inside a container. */
static long own_pid(int32_t pid)
{
	char path[PATH_MAX];
	CLEANUP(buffer_free) struct buffer status = { 0 };
	file_read_regular(path_format(path, "/proc/%d/status", pid), &status);
	struct lines lines = lines_of(&status);
	for (const char *line; (line = lines_next(&lines));)
		if (starts_with(line, "NSpid:\t"))
			return strtol(strrchr(line, '\t'), NULL, 10);
	return pid;
}

void jit_locate_map(struct image *image)
{
	const struct image_set *set = image->set;
	int32_t pid = image->identity.pid;
	char path[PATH_MAX];
	if (try_file(image, path_format(path, "%s/tmp/perf-%d.map", set->root, pid),
		     IMAGE_NAMES_ONLY) ||
	    try_file(image, path_format(path, "/tmp/perf-%d.map", pid), IMAGE_NAMES_ONLY))
		return;
	if (set->is_from_this_host)
		try_file(image,
			 path_format(path, "/proc/%d/root/tmp/perf-%ld.map", pid, own_pid(pid)),
			 IMAGE_NAMES_ONLY);
}

void jit_locate_dump(struct image *image)
{
	const struct image_set *set = image->set;
	const char *name = image->identity.path;
	char path[PATH_MAX];
	if (!try_file(image, path_format(path, "%s/%s", set->root, name + (*name == '/')),
		      IMAGE_FOUND) &&
	    !try_file(image, name, IMAGE_FOUND) &&
	    !(set->is_from_this_host &&
	      try_file(image, path_format(path, "/proc/%d/root%s", image->identity.pid, name),
		       IMAGE_FOUND)))
		return;
	const struct buffer *contents = &image->contents;
	struct unspool_error *err = jitdump_parse(contents->bytes, contents->size, &image->jitdump);
	if (err)
		notices_add(set->notices, "%s: %s; JIT code logged from there on has no name",
			    image->status.file, err->message);
	error_free(err);
	uint16_t machine = image->jitdump.elf_machine;
	image->arch = arch_by_elf(machine, machine != EM_386 && machine != EM_ARM);
	(void)vec_push(&image->segments.all,
		       (struct segment){ 0, 0, contents->size, (const uint8_t *)contents->bytes });
}

/**
 * A map has no times, so where it gives an address to several functions the last one gets it.
 * Returns how many lost some of their code.
 */
static size_t keep_latest(struct symbols *symbols)
{
	size_t kept = 0, overlaps = 0;
	struct symbol widest = { 0 };
	vec_for_each(symbol, &symbols->all) {
		struct symbol *last = kept ? &symbols->all.items[kept - 1] : NULL;
		bool is_inside = symbol->start < widest.end;
		overlaps += is_inside && strcmp(symbol->name, widest.name) != 0;
		// Names point into the map, so their order is that of its lines.
		if (is_inside && symbol->name < widest.name)
			continue;
		if (last && last->start == symbol->start)
			kept--;
		if (symbol->end >= widest.end || symbol->start == widest.start)
			widest = *symbol;
		symbols->all.items[kept++] = *symbol;
	}
	symbols->all.count = kept;
	return overlaps;
}

static bool read_map(struct image *image, struct symbols *symbols)
{
	struct notices *notices = image->set->notices;
	struct lines lines = lines_of(&image->contents);
	size_t bad_lines = 0;
	for (char *line; (line = lines_next(&lines));) {
		uint64_t start, size;
		if (!line_take_hex(&line, &start) || !line_take_hex(&line, &size) ||
		    start + size < start)
			bad_lines++;
		else if (size && !vec_push(&symbols->all, (struct symbol){ .start = start,
									   .end = start + size,
									   .name = line,
									   .rank = RANK_GLOBAL }))
			return false;
	}
	if (!vec_sort_by_start(&symbols->all))
		return false;
	if (bad_lines)
		notices_add(notices,
			    "%s: skipped %zu lines that are not START SIZE NAME, in UTF-8 with "
			    "hexadecimal numbers",
			    image->status.file, bad_lines);
	else if (!symbols->all.count && image->status.file)
		notices_add(notices,
			    "%s is empty, so JIT code has no names; a compiler may fill its map "
			    "only as it exits",
			    image->status.file);
	size_t overlaps = keep_latest(symbols);
	if (overlaps)
		notices_add(notices,
			    "%s: %zu functions share addresses with others, and the latest name is "
			    "used; a jitdump names such code by time",
			    image->status.file, overlaps);
	return true;
}

bool jit_read_symbols(struct image *image, struct symbols *symbols)
{
	if (image->identity.kind == IMAGE_ANONYMOUS)
		return read_map(image, symbols);
	vec_for_each(function, &image->jitdump.functions)
		if (!vec_push(&symbols->all,
			      (struct symbol){ .start = function->offset,
					       .end = function->offset + function->size,
					       .name = function->name,
					       .rank = RANK_GLOBAL }))
			return false;
	return true;
}

const struct jit_line *jit_find_line(struct image *image, uint64_t offset)
{
	const struct function *function = image_function(image, offset);
	const struct jit_line *lines = image->jitdump.lines.items;
	size_t count = count_up_to(lines, image->jitdump.lines.count, offset, offset);
	return count && function && lines[count - 1].offset >= function->start ? &lines[count - 1]
									       : NULL;
}

size_t image_jit_loads(struct image *image, const struct jit_load **loads, bool *counts_cycles)
{
	image_locate(image);
	*loads = image->jitdump.loads.items;
	*counts_cycles = image->jitdump.counts_cycles;
	return image->jitdump.loads.count;
}
