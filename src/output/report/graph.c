// Draws the report's call trees.
#include "output/escape.h"
#include "output/report/page.h"

enum {
	/** The drawing starts again at the left after so many levels, so that lines stay short. */
	LEVELS_ACROSS = 100
};

/** A line of the drawing: the entries from `first` to `last`, each the child of the one before. */
struct line {
	uint32_t first, last;
	uint32_t level;	   // how many trunks stand before its branch
	size_t trunk_size; // of those
};

struct drawing {
	struct report_page *page;
	struct report_tree tree;
	VEC(struct line) lines;
	struct text_table table; // its last column holds the branches
	struct buffer trunks, name;
	VEC(size_t) trunk_starts; // by level
};

static void drawing_free(struct drawing *drawing)
{
	drawing->page->out->failed |= drawing->trunks.failed || drawing->name.failed;
	report_tree_free(&drawing->tree);
	vec_free(&drawing->lines);
	vec_free(&drawing->trunk_starts);
	text_table_free(&drawing->table);
	buffer_free(&drawing->trunks);
	buffer_free(&drawing->name);
}

static bool goes_down(const struct drawing *drawing)
{
	return drawing->tree.direction == TREE_TO_CALLEES;
}

static const char *arrow(const struct drawing *drawing)
{
	return goes_down(drawing) ? drawing->page->glyphs->calls : drawing->page->glyphs->called_by;
}

static bool has_counts(const struct drawing *drawing)
{
	return drawing->page->event->counting == COUNTS_CALLS &&
	       (goes_down(drawing) || drawing->tree.focus);
}

static void add_headings(struct drawing *drawing)
{
	struct text_table *table = &drawing->table;
	bool has_focus = drawing->tree.focus;
	page_cell_text(table, goes_down(drawing) || has_focus ? "Total" : "Self", true);
	page_cell_text(table, page_weight_heading(drawing->page), true);
	if (goes_down(drawing))
		page_cell_text(table, "Self", true);
	if (has_counts(drawing))
		page_cell_text(table, "Calls", true);
	if (goes_down(drawing))
		page_cell_text(table, has_focus ? "What it calls" : "Call tree, from the top down",
			       false);
	else
		page_cell_text(table,
			       has_focus ? "What calls it"
					 : "Call tree, from the hottest functions up",
			       false);
	text_table_end_row(table);
}

static void add_numbers(struct drawing *drawing, const struct tree_entry *entry)
{
	struct text_table *table = &drawing->table;
	page_cell_share(drawing->page, table, entry->weight);
	page_cell_weight(drawing->page, table, entry->weight);
	if (goes_down(drawing))
		page_cell_share(drawing->page, table, entry->self);
	if (has_counts(drawing)) {
		if (entry->row || !goes_down(drawing))
			text_add_grouped(&table->cells, entry->count);
		text_table_end_number(table);
	}
}

/** An only child goes below its parent without moving right, so deep stacks stay narrow. */
static bool add_branch(struct drawing *drawing, const struct line *line)
{
	const struct glyphs *glyphs = drawing->page->glyphs;
	const struct tree_entry *entries = drawing->tree.entries.items;
	uint32_t above = entries[line->first].parent;
	const struct tree_entry *parent = &entries[above];
	struct buffer *cell = &drawing->table.cells;
	drawing->trunks.size = line->trunk_size;
	drawing->trunk_starts.count = line->level;
	uint32_t skipped = line->level ? (line->level - 1) / LEVELS_ACROSS * LEVELS_ACROSS : 0;
	if (skipped)
		buffer_printf(cell, "[+%u] ", skipped);
	if (line->level) {
		size_t start = drawing->trunk_starts.items[skipped];
		buffer_add(cell, drawing->trunks.bytes + start, drawing->trunks.size - start);
	}
	if (above && parent->shown_children == 1) {
		buffer_add_string(cell, arrow(drawing) + 1);
	} else if (above) {
		bool is_last = line->first + 1 == parent->first_child + parent->shown_children;
		buffer_add_string(cell, is_last ? glyphs->last_branch : glyphs->branch);
		if (!vec_push(&drawing->trunk_starts, drawing->trunks.size))
			return false;
		buffer_add_string(&drawing->trunks, is_last ? "  " : glyphs->trunk);
	}
	text_table_end_text(&drawing->table);
	text_table_end_row(&drawing->table);
	return !drawing->trunks.failed;
}

static bool lay_out(struct drawing *drawing)
{
	const struct tree_entry *entries = drawing->tree.entries.items;
	AUTO_VEC(struct line) pending = { 0 };
	for (struct line line = { 0 };;) {
		const struct tree_entry *parent = &entries[line.last];
		for (uint32_t i = parent->shown_children; i--;) {
			uint32_t child = parent->first_child + i;
			if (!vec_push(&pending,
				      (struct line){ child, child, drawing->trunk_starts.count,
						     drawing->trunks.size }))
				return false;
		}
		if (!pending.count)
			return true;
		line = pending.items[--pending.count];
		while (entries[line.last].shown_children &&
		       entries[entries[line.last].first_child].joins_parent)
			line.last = entries[line.last].first_child;
		add_numbers(drawing, &entries[line.last]);
		if (!add_branch(drawing, &line) || !vec_push(&drawing->lines, line))
			return false;
	}
}

/** Valid until the next call. */
static const char *name_of(struct drawing *drawing, uint32_t index)
{
	const struct tree_entry *entry = &drawing->tree.entries.items[index];
	drawing->name.size = 0;
	if (entry->row)
		page_add_function(drawing->page, &drawing->name,
				  page_function(drawing->page, entry->row), SIZE_MAX);
	else
		page_add_command(&drawing->name,
				 drawing->page->profile->roots.items[entry->command].command);
	return buffer_string(&drawing->name);
}

static size_t width_of(const char *text)
{
	return text_width(text, strlen(text));
}

/** Writes the line's first name, and as many of its last ones as there is room for. */
static void add_names(struct drawing *drawing, const struct line *line, size_t room)
{
	const struct tree_entry *entries = drawing->tree.entries.items;
	const char *ellipsis = drawing->page->glyphs->ellipsis;
	struct buffer *out = drawing->page->out;
	if (line->first == line->last) {
		text_add_fitted_function(out, name_of(drawing, line->first), room, ellipsis);
		return;
	}
	size_t step = width_of(arrow(drawing)), gap = step + width_of(ellipsis);
	uint32_t second = entries[line->first].first_child, from = line->last;
	size_t names_room = room - step - (second == from ? 0 : gap);
	size_t head = width_of(name_of(drawing, line->first)),
	       tail = width_of(name_of(drawing, from));
	size_t tail_room = MAX(names_room / 2, names_room - MIN(head, names_room));
	size_t head_room = names_room - MIN(tail, tail_room);
	for (size_t used = head + tail; from != second; from = entries[from].parent) {
		used += step + width_of(name_of(drawing, entries[from].parent));
		if (used > names_room + (entries[from].parent == second ? gap : 0))
			break;
	}
	text_add_fitted_function(out, name_of(drawing, line->first), head_room, ellipsis);
	if (from != second)
		buffer_printf(out, "%s%s", arrow(drawing), ellipsis);
	for (;; from = entries[from].first_child) {
		buffer_add_string(out, arrow(drawing));
		text_add_fitted_function(out, name_of(drawing, from),
					 from == line->last ? tail_room : room, ellipsis);
		if (from == line->last)
			return;
	}
}

void page_add_tree(struct report_page *page, enum tree_direction direction, size_t lines)
{
	CLEANUP(drawing_free)
	struct drawing drawing = { .page = page,
				   .tree = { .totals = &page->totals,
					     .map = &page->map,
					     .command_ranks = page->commands.ranks,
					     .focus = page->focus,
					     .direction = direction,
					     .least_weight = page->least_weight,
					     .most_lines = page->fits_screen ? lines - 1 : 0 } };
	add_headings(&drawing);
	if (!report_tree_grow(&drawing.tree) || !lay_out(&drawing)) {
		page->out->failed = true;
		return;
	}
	size_t indent = text_table_indent(&drawing.table), at = 0;
	page_set_style(page, STYLE_HEADING);
	buffer_add_string(page->out, text_table_print_row(&drawing.table, &at, page->out) ?: "");
	page_set_style(page, STYLE_PLAIN);
	buffer_add_char(page->out, '\n');
	vec_for_each(line, &drawing.lines) {
		const char *branch = text_table_print_row(&drawing.table, &at, page->out) ?: "";
		page_set_style(page, STYLE_FAINT);
		buffer_add_string(page->out, branch);
		page_set_style(page, STYLE_PLAIN);
		add_names(&drawing, line, page_room(page, indent + width_of(branch)));
		buffer_add_char(page->out, '\n');
	}
}
