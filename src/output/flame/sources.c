#include "output/flame/sources.h"

enum {
	CONTEXT_LINES = 6,
	LONGEST_LINE = 400, // in bytes; a generated file may be all one line
};

struct source_line {
	const struct profile_frame *frame;
	const struct profile_module *module;
	const uint8_t *md5;
	uint32_t rank;
};

/** Two binaries may have been built from different versions of a file. */
static int order_files(const struct source_line *a, const struct source_line *b)
{
	return strcmp(a->frame->file, b->frame->file) ?: strcmp(a->module->path, b->module->path) ?: strcmp(a->module->build_id, b->module->build_id);
}

static int by_file_and_line(const void *left, const void *right)
{
	const struct source_line *a = left, *b = right;
	return order_files(a, b) ?: COMPARE(a->frame->line, b->frame->line);
}

/** `wanted` to `end` are lines of this text, in rising order. */
static void add_lines(const struct buffer *text, const struct source_line *wanted,
		      const struct source_line *end, struct data_writer *data)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };
	data_open_table(data, "lines", "number,text", false);
	for (size_t at = 0, number = 1, size; at < text->size; at += size + 1, number++) {
		const char *start = text->bytes + at,
			   *newline = memchr(start, '\n', text->size - at);
		size = newline ? (size_t)(newline - start) : text->size - at;
		while (wanted < end && (size_t)wanted->frame->line + CONTEXT_LINES < number)
			wanted++;
		if (wanted == end || number + CONTEXT_LINES < wanted->frame->line)
			continue;
		line.size = 0;
		buffer_add(&line, start,
			   MIN(size - (size && start[size - 1] == '\r'), LONGEST_LINE));
		data_integer(data, NULL, number);
		data_text(data, NULL, buffer_string(&line));
	}
	data_close_table(data);
	data->out->failed |= line.failed || text->failed;
}

typedef VEC(struct source_line) source_lines;

static bool list_lines(const struct flame_tree *tree, const uint32_t *used, source_lines *lines)
{
	static const struct profile_module none = { .path = "", .build_id = "" };
	const struct profile *profile = tree->profile;
	for (uint32_t rank = 1; rank <= tree->frames.count; rank++) {
		uint32_t frame = tree->frames.members[rank];
		uint32_t module = profile_function_of(profile, frame)->module;
		struct source_line line = { &profile->frames.items[frame],
					    module ? &profile->modules.items[module] : &none,
					    profile_source_md5(profile, frame), rank };
		if (used[rank] && line.frame->line && !vec_push(lines, line))
			return false;
	}
	vec_sort(lines, by_file_and_line);
	return true;
}

/** Whether the file was found. */
static bool add_file(struct source_finder *finder, const struct source_line *first,
		     const struct source_line *end, struct data_writer *data)
{
	struct source_file file = { first->frame->file, first->module->build_id, first->md5,
				    first->module->found_at };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	enum source_state state = source_read(finder, &file, &text);
	data_open_object(data, NULL);
	data_text(data, "path", file.path);
	data_text(data, "problem",
		  state == SOURCE_MISSING   ? "not found"
		  : state == SOURCE_CHANGED ? "may have changed"
					    : NULL);
	add_lines(&text, first, end, data);
	data_close_object(data);
	return state != SOURCE_MISSING;
}

void flame_add_sources(const struct flame_tree *tree, struct source_finder *finder,
		       const uint32_t *used, uint32_t *files, struct data_writer *data)
{
	AUTO_FREE source_lines lines = { 0 };
	data->out->failed |= finder && !list_lines(tree, used, &lines);
	data_integer(data, "sourceContext", CONTEXT_LINES);
	data_open_list(data, "sources");
	size_t count = 0, missing = 0, most_lines = 0;
	const char *example = NULL;
	for (size_t first = 0, end; first < lines.count; first = end, count++) {
		const struct source_line *line = &lines.items[first];
		for (end = first; end < lines.count && !order_files(line, &lines.items[end]); end++)
			files[lines.items[end].rank] = count;
		if (add_file(finder, line, lines.items + end, data))
			continue;
		missing++;
		example = end - first > most_lines ? line->frame->file : example;
		most_lines = MAX(most_lines, end - first);
	}
	data_close_list(data);
	if (missing)
		notices_add(
			finder->servers.notices,
			"no text was found for %zu of %zu source files, such as %s; " SOURCE_REMEDY,
			missing, count, example);
	else if (finder && !count)
		notices_add(finder->servers.notices,
			    "no frame has a source line, which --source needs; build with -g");
}
