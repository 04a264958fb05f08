// An annotation for people: its source, or its instructions, each with notes on what follows from
// it.
#include <inttypes.h>

#include "image/find/files.h"
#include "output/annotate/print.h"
#include "output/annotate/targets.h"
#include "output/escape.h"
#include "output/text_table.h"
#include "symbolize/site.h"

enum {
	LINES_BEFORE = 2,  // the first with code, for the function's heading
	LONGEST_GAP = 12,  // of lines without code that is shown
	MOST_BRANCHES = 4, // in the note of a line
	MOST_TARGETS = 5,
	TAB_WIDTH = 4,
	SCREEN_LINES = 40, // a function with more has its heaviest lines named first
	MOST_HEAVY_LINES = 5,
};

struct printer {
	const struct annotation_page *page;
	const struct annotation *annotation;
	struct text_table table;
	uint32_t *next_on_line; // by instruction; 0 after the last
};

struct figures {
	uint64_t self, total, runs;
	bool has_code;
};

static void add_weight(const struct annotation *annotation, struct buffer *out, uint64_t weight)
{
	if (!strcmp(annotation->event.unit, "nanoseconds"))
		text_add_duration(out, weight);
	else
		text_add_grouped(out, weight);
}

static const char *estimate_mark(const struct printer *self)
{
	return self->annotation->counts == COUNTS_ESTIMATED ? "~" : "";
}

/** The cells before the line's number or the address. */
static void start_row(struct printer *self, struct figures figures)
{
	const struct annotation *annotation = self->annotation;
	struct text_table *table = &self->table;
	if (figures.total)
		text_add_percent(&table->cells, figures.total, annotation->total);
	text_table_end_number(table);
	if (figures.total)
		add_weight(annotation, &table->cells, figures.total);
	text_table_end_number(table);
	if (figures.self)
		add_weight(annotation, &table->cells, figures.self);
	text_table_end_number(table);
	if (!annotation->counts)
		return;
	if (figures.runs || (figures.has_code && annotation->counts == COUNTS_EXACT))
		text_add_grouped(&table->cells, figures.runs);
	text_table_end_number(table);
}

static void end_row(struct printer *self)
{
	text_table_end_text(&self->table);
	text_table_end_row(&self->table);
}

/** A row that has only its last cell, which is left open. */
static struct buffer *start_remark(struct printer *self)
{
	start_row(self, (struct figures){ 0 });
	text_table_end_number(&self->table);
	return &self->table.cells;
}

static void add_headings(struct printer *self, const char *place, const char *text)
{
	enum count_source counts = self->annotation->counts;
	const char *headings[] = { "Share", "Total", "Self",
				   counts == COUNTS_EXACT ? "Runs"
				   : counts		  ? "Seen"
							  : NULL,
				   place };
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++) {
		if (!headings[i])
			continue;
		buffer_add_string(&self->table.cells, headings[i]);
		text_table_end_number(&self->table);
	}
	escape_text(&self->table.cells, text);
	end_row(self);
}

static void print_table(struct printer *self)
{
	buffer_add_char(self->page->out, '\n');
	text_table_print(&self->table, "", self->page->out);
}

static void add_source(struct buffer *out, const char *text)
{
	CLEANUP(buffer_free) struct buffer expanded = { 0 };
	for (; *text; text++) {
		if (*text == '\t')
			buffer_add_repeated(&expanded, ' ', TAB_WIDTH - expanded.size % TAB_WIDTH);
		else
			buffer_add_char(&expanded, *text);
	}
	escape_text(out, buffer_string(&expanded));
	out->failed |= expanded.failed;
}

static void add_taken(struct printer *self, const struct annotated_instruction *item)
{
	buffer_add_string(&self->table.cells, estimate_mark(self));
	text_add_percent(&self->table.cells, item->taken, MAX(item->runs, item->taken));
}

static void add_loops(struct printer *self, uint32_t index)
{
	const struct annotated_loop *loops = self->annotation->loops.items;
	for (size_t i = count_up_to(loops, self->annotation->loops.count, test, index);
	     i-- && loops[i].test == index;) {
		struct buffer *out = start_remark(self);
		buffer_add_string(out, "^ loop: ");
		if (loops[i].entries)
			buffer_printf(out, "%s%.1f trips on average, ", estimate_mark(self),
				      (double)loops[i].iterations / (double)loops[i].entries);
		text_add_grouped(out, loops[i].iterations);
		buffer_add_string(out, *estimate_mark(self) ? " seen" : " in all");
		end_row(self);
	}
}

static void add_targets(struct printer *self, uint32_t index)
{
	const struct annotated_instruction *item = &self->annotation->instructions.items[index];
	AUTO_FREE branch_targets targets = { 0 };
	self->table.cells.failed |= !targets_list(self->annotation, index, &targets);
	// The runs of its cases say where a switch went.
	if (!targets.count || (targets.count == 1 && item->kind != BRANCH_CALL &&
			       !strcmp(targets.items->name, self->annotation->name)))
		return;
	struct buffer *out = start_remark(self);
	buffer_add_string(out, item->kind == BRANCH_CALL ? "^ calls " : "^ jumps to ");
	for (size_t i = 0; i < MIN(targets.count, MOST_TARGETS); i++) {
		buffer_add_string(out, i ? ", " : "");
		escape_text(out, targets.items[i].name);
		buffer_printf(out, " %s", estimate_mark(self));
		text_add_percent(out, targets.items[i].times, item->taken);
	}
	if (targets.count > MOST_TARGETS)
		buffer_printf(out, " and %zu more", targets.count - MOST_TARGETS);
	end_row(self);
}

static void add_line_notes(struct printer *self, const struct annotated_line *line)
{
	const struct annotated_instruction *items = self->annotation->instructions.items;
	size_t branches = 0;
	uint32_t i = line->instruction;
	do {
		if (!items[i].runs || !annotated_is_conditional(&items[i]) ||
		    branches++ >= MOST_BRANCHES)
			continue;
		if (branches == 1)
			start_remark(self);
		buffer_add_string(&self->table.cells, branches == 1 ? "^ branch taken " : ", ");
		add_taken(self, &items[i]);
		buffer_add_string(&self->table.cells, " of ");
		text_add_grouped(&self->table.cells, items[i].runs);
	} while ((i = self->next_on_line[i]));
	if (branches > MOST_BRANCHES)
		buffer_printf(&self->table.cells, ", and %zu more", branches - MOST_BRANCHES);
	if (branches)
		end_row(self);
	i = line->instruction;
	do {
		add_loops(self, i);
		add_targets(self, i);
	} while ((i = self->next_on_line[i]));
}

static void add_line(struct printer *self, const struct annotated_line *line, const char *text)
{
	start_row(self, (struct figures){ line->self, line->total, line->line ? line->runs : 0,
					  line->file && line->line });
	if (line->line)
		buffer_add_decimal(&self->table.cells, line->line, 0, ' ');
	text_table_end_number(&self->table);
	add_source(&self->table.cells, text ?: "");
	end_row(self);
	if (line->file && line->line)
		add_line_notes(self, line);
}

static void add_file(struct printer *self, const struct annotated_file *file)
{
	uint32_t shown = 0;
	for (size_t i = file->first_line; i < file->end_line; i++) {
		const struct annotated_line *line = &self->annotation->lines.items[i];
		if (!shown || line->line - shown - 1 > LONGEST_GAP) {
			if (shown && file->lines.count) {
				buffer_add_string(start_remark(self), "...");
				end_row(self);
			}
			shown = line->line - 1 - MIN(line->line - 1, LINES_BEFORE);
		}
		for (const char *text; ++shown < line->line;)
			if ((text = annotated_file_line(file, shown)))
				add_line(self, &(struct annotated_line){ .line = shown }, text);
		add_line(self, line, annotated_file_line(file, line->line));
	}
}

static void add_files(struct printer *self)
{
	const struct annotated_line *last = vec_last(&self->annotation->lines);
	vec_for_each(file, self->page->files) {
		add_headings(self, "Line", file->path);
		add_file(self, file);
		if (file == vec_last(self->page->files) && !last->line && last->total)
			add_line(self, last, "(code without a line)");
		print_table(self);
	}
}

static void add_line_remark(struct printer *self, const struct annotated_line *line)
{
	struct buffer *out = start_remark(self);
	escape_text(out, line->line ? path_basename(line->file) : "(no line)");
	vec_for_each(file, self->page->files) {
		if (strcmp(file->path, line->file) != 0)
			continue;
		const char *text = annotated_file_line(file, line->line) ?: "";
		buffer_printf(out, ":%" PRIu32 "  ", line->line);
		add_source(out, text + strspn(text, " \t"));
	}
	end_row(self);
}

static void add_instruction(struct printer *self, uint32_t index)
{
	const struct annotation *annotation = self->annotation;
	const struct annotated_instruction *item = &annotation->instructions.items[index];
	struct buffer *cells = &self->table.cells;
	// A call that recurses is among its own callees.
	uint64_t total = MIN(item->self + item->callees, annotation->lines.items[item->line].total);
	start_row(self, (struct figures){ item->self, total, item->runs, true });
	buffer_add_hex(cells, item->address, 0, ' ');
	text_table_end_number(&self->table);
	buffer_printf(cells, "    %s", item->text ?: "");
	if (item->callee) {
		buffer_add_string(cells, " <");
		escape_text(cells,
			    function_name(item->callee, annotation->naming & NAME_DEMANGLED));
		buffer_add_char(cells, '>');
	}
	if (item->runs && annotated_is_conditional(item)) {
		buffer_add_string(cells, "    taken ");
		add_taken(self, item);
	}
	end_row(self);
	add_loops(self, index);
	add_targets(self, index);
}

static void add_instructions(struct printer *self)
{
	const struct annotation *annotation = self->annotation;
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		const struct annotated_instruction *item = &annotation->instructions.items[i];
		bool starts = !i || item[-1].function != item->function;
		if (starts && i)
			print_table(self);
		if (starts) {
			CLEANUP(buffer_free) struct buffer title = { 0 };
			buffer_printf(
				&title, "%s in %s",
				function_name(item->function, annotation->naming & NAME_DEMANGLED),
				image_path(item->function->image));
			add_headings(self, "Address", buffer_string(&title));
			self->table.cells.failed |= title.failed;
		}
		if (self->page->files->count && (starts || item[-1].line != item->line))
			add_line_remark(self, &annotation->lines.items[item->line]);
		add_instruction(self, i);
	}
	print_table(self);
}

static void add_share(const struct printer *self, const char *before, uint64_t weight)
{
	struct buffer *out = self->page->out;
	buffer_add_string(out, before);
	add_weight(self->annotation, out, weight);
	buffer_add_string(out, " (");
	text_add_percent(out, weight, self->annotation->whole);
	buffer_add_char(out, ')');
}

static void add_caveat(const struct printer *self, uint64_t weight, const char *text)
{
	if (!weight)
		return;
	add_share(self, "", weight);
	buffer_printf(self->page->out, " %s\n", text);
}

static int by_self(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;
	return COMPARE(b->self, a->self) ?: COMPARE(a->instruction, b->instruction);
}

static void add_heaviest_lines(const struct printer *self)
{
	const struct annotation *annotation = self->annotation;
	struct buffer *out = self->page->out;
	AUTO_VEC(struct annotated_line) lines = { 0 };
	vec_for_each(line, &annotation->lines)
		out->failed |= line->line && line->self && !vec_push(&lines, *line);
	vec_sort(&lines, by_self);
	for (size_t i = 0; i < MIN(lines.count, MOST_HEAVY_LINES); i++) {
		buffer_add_string(out, i ? ", " : "Heaviest lines, by self: ");
		escape_text(out, path_basename(lines.items[i].file));
		buffer_printf(out, ":%" PRIu32 " ", lines.items[i].line);
		text_add_percent(out, lines.items[i].self, annotation->self);
	}
	buffer_add_string(out, lines.count ? "\n" : "");
}

static void add_summary(const struct printer *self)
{
	const struct annotation *annotation = self->annotation;
	struct buffer *out = self->page->out;
	escape_text(out, annotation->name);
	add_share(self, ": total ", annotation->total);
	add_share(self, ", self ", annotation->self);
	buffer_add_string(out, ", of ");
	add_weight(annotation, out, annotation->whole);
	buffer_add_char(out, ' ');
	escape_text(out, annotation->event.name);
	buffer_add_char(out, '\n');
	add_caveat(self, annotation->inferred,
		   "of the total is in stacks where its frame is inferred.");
	add_caveat(self, annotation->incomplete,
		   "is in stacks with unknown callers, of which it may be one.");
	add_caveat(self, annotation->inlined,
		   "more is where it was inlined; --inline adds those copies.");
	if (!annotation->has_stacks)
		buffer_add_string(out, "Totals leave out the callees: the samples have no stacks. "
				       "unspool record takes them.\n");
	if (annotation->counts == COUNTS_ESTIMATED)
		buffer_add_string(out, "Seen is how often branch stacks caught the code. Figures "
				       "with ~ are estimates from that.\n");
	else if (!annotation->counts)
		buffer_add_string(out, "For runs, branches and loops, record a trace, or branch "
				       "stacks with record -b.\n");
}

void annotation_print_text(const struct annotation_page *page)
{
	const struct annotation *annotation = page->annotation;
	AUTO_FREE uint32_t *links = calloc(
		annotation->instructions.count + annotation->lines.count + 1, sizeof(*links));
	if (!links) {
		page->out->failed = true;
		return;
	}
	uint32_t *firsts = links + annotation->instructions.count;
	for (uint32_t i = annotation->instructions.count; i--;) {
		links[i] = firsts[annotation->instructions.items[i].line];
		firsts[annotation->instructions.items[i].line] = i;
	}
	struct printer self = { page, annotation, .next_on_line = links };
	add_summary(&self);
	if (annotation->lines.count > SCREEN_LINES)
		add_heaviest_lines(&self);
	if (page->shows_instructions || !page->files->count)
		add_instructions(&self);
	else
		add_files(&self);
}
