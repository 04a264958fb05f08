#include "cli/browse/listing.h"

#include <assert.h>

#include "cli/profile_input.h"

enum {
	CONTEXT_LINES = 12, // around each that ran
	TAB_WIDTH = 8,
	LONGEST_LINE = 1000, // in bytes; a generated file may be all one line
};

static struct unspool_error *load(struct listing *listing, struct invocation *invocation)
{
	struct profile *profile = &listing->profile;
	listing_free(listing);
	profile->keeps_threads = invocation->inputs.count == 1;
	profile->checks_sources = true;
	profile_input_keep_lines(invocation, profile);
	struct unspool_error *err = profile_input_load(invocation, NULL, profile);
	if (err || invocation->distrust)
		return err;
	struct report_options options = { .keys = { { KEY_FUNCTION, KEY_LINE }, 2 },
					  .jobs = invocation->options.jobs };
	listing->is_loaded = selection_start(&listing->selection, profile, options);
	return listing->is_loaded ? NULL : error_no_memory();
}

static uint32_t find_event(const struct profile *profile, const struct profile_event *wanted)
{
	uint32_t event = profile_next_event(profile, 0);
	for (; event; event = profile_next_event(profile, event)) {
		const struct profile_event *own = &profile->events.items[event];
		if (!strcmp(own->name, wanted->name) && !strcmp(own->unit, wanted->unit) &&
		    own->counting == wanted->counting)
			break;
	}
	return event;
}

static uint32_t find_thread(const struct selection *selection, const struct profile_root *wanted)
{
	for (size_t i = 1; wanted && i < selection->whole->roots.count; i++) {
		const struct profile_root *root = &selection->whole->roots.items[i];
		if (root->pid == wanted->pid && root->tid == wanted->tid &&
		    !strcmp(root->command, wanted->command))
			return selection->threads.map.roots.ranks[i];
	}
	return 0;
}

/** They come in the order of their files and lines, and the one without a line comes last. */
static bool find_rows(const struct selection *selection, const struct listing_request *request,
		      row_list *rows)
{
	const struct report_page *page = &selection->functions;
	for (uint32_t row = 1; row <= page->map.count; row++) {
		const struct profile_function *function = selection_function(selection, row);
		if (page->totals.rows[row].total && !strcmp(function->name, request->function) &&
		    !strcmp(selection->whole->modules.items[function->module].path ?: "",
			    request->module) &&
		    !vec_push(rows, row))
			return false;
	}
	return true;
}

static void add_line(struct listing *listing, struct listing_line line, const char *text,
		     size_t size)
{
	struct buffer *out = &listing->text;
	line.text = out->size;
	out->failed |= !vec_push(&listing->lines, line);
	for (size_t i = 0; i < MIN(size, LONGEST_LINE); i++) {
		if (text[i] == '\t')
			buffer_add_repeated(out, ' ',
					    TAB_WIDTH - (out->size - line.text) % TAB_WIDTH);
		else if (text[i] != '\r' || i + 1 < size)
			buffer_add_char(out, text[i]);
	}
	buffer_add_char(out, '\0');
}

static void add_remark(struct listing *listing, int kind, const char *text)
{
	add_line(listing, (struct listing_line){ .kind = kind }, text, strlen(text));
}

static uint32_t number_of(const struct listing *listing, uint32_t row)
{
	return selection_frame(&listing->selection, row)->line;
}

/** `row` to `end` are of this text. Those that it does not reach are listed without theirs. */
static void add_source(struct listing *listing, const struct buffer *text, const uint32_t *row,
		       const uint32_t *end)
{
	size_t last_run = 0, last_added = 0;
	for (size_t at = 0, number = 1, size; at < text->size; at += size + 1, number++) {
		const char *start = text->bytes + at;
		const char *newline = memchr(start, '\n', text->size - at);
		size = newline ? (size_t)(newline - start) : text->size - at;
		size_t next_run = row < end ? number_of(listing, *row) : SIZE_MAX;
		if (number + CONTEXT_LINES < next_run &&
		    (!last_run || number > last_run + CONTEXT_LINES))
			continue;
		if (last_added && last_added + 1 != number)
			add_remark(listing, LINE_LEFT_OUT, "");
		struct listing_line line = { .number = number };
		if (number == next_run) {
			line.row = *row++;
			last_run = number;
		}
		add_line(listing, line, start, size);
		last_added = number;
	}
	for (; row < end; row++)
		add_line(listing,
			 (struct listing_line){ .number = number_of(listing, *row), .row = *row },
			 "", 0);
}

static void add_file(struct listing *listing, struct source_finder *finder, const uint32_t *row,
		     const uint32_t *end)
{
	const struct profile *profile = &listing->profile;
	uint32_t frame = listing->selection.functions.map.rows.items[*row].frame;
	const struct profile_module *module =
		&profile->modules.items[profile_function_of(profile, frame)->module];
	struct source_file file = { profile->frames.items[frame].file, module->build_id,
				    profile_source_md5(profile, frame), module->found_at };
	CLEANUP(buffer_free) struct buffer text = { 0 };
	enum source_state state = source_read(finder, &file, &text);
	add_remark(listing, LINE_NAMING_FILE, file.path);
	if (state != SOURCE_FOUND)
		add_remark(listing, LINE_OF_WARNING,
			   state == SOURCE_MISSING ? "The file was not found; " SOURCE_REMEDY
						   : "The file may have changed since the build");
	add_source(listing, &text, row, end);
	listing->text.failed |= text.failed;
}

static void add_files(struct listing *listing, struct source_finder *finder, const row_list *rows)
{
	const struct selection *selection = &listing->selection;
	for (size_t first = 0, end; first < rows->count; first = end) {
		const struct profile_frame *frame = selection_frame(selection, rows->items[first]);
		for (end = first + 1;
		     end < rows->count && number_of(listing, rows->items[end]) &&
		     !strcmp(selection_frame(selection, rows->items[end])->file, frame->file);)
			end++;
		if (frame->line) {
			add_file(listing, finder, rows->items + first, rows->items + end);
			continue;
		}
		assert(end == rows->count);
		add_remark(listing, LINE_OF_WARNING,
			   first ? "Code without a line"
				 : "No source lines: build with -g, or install debug information");
		add_line(listing, (struct listing_line){ .row = rows->items[first] }, "", 0);
	}
}

struct unspool_error *listing_fill(struct listing *listing, struct invocation *invocation,
				   const struct listing_request *request)
{
	struct unspool_error *err = listing->is_loaded ? NULL : load(listing, invocation);
	listing->lines.count = listing->text.size = 0;
	if (!listing->is_loaded)
		return err;
	struct selection *selection = &listing->selection;
	uint32_t event = find_event(&listing->profile, request->event);
	uint32_t thread = find_thread(selection, request->thread);
	bool is_selected = event == selection->functions.map.event && thread == selection->thread;
	AUTO_FREE row_list rows = { 0 };
	if ((!is_selected && !selection_change(selection, event, thread)) ||
	    !find_rows(selection, request, &rows))
		return error_no_memory();

	CLEANUP(notices_free) struct notices notices = NOTICES_INIT;
	struct source_finder finder = source_finder_of(invocation, request->maps, &notices);
	add_files(listing, &finder, &rows);
	for (size_t i = 0; i < notices_count(&notices); i++)
		invocation_warn(invocation, "%s", notices_get(&notices, i));
	return notices_check(&notices, listing->text.failed ? error_no_memory() : NULL);
}

void listing_free(struct listing *listing)
{
	selection_free(&listing->selection);
	profile_free(&listing->profile);
	vec_free(&listing->lines);
	buffer_free(&listing->text);
	*listing = (struct listing){ 0 };
}
