// The chosen function's source, with the work on each line. The first use reads the inputs again.
#include "cli/browse/cells.h"
#include "cli/browse/listing.h"
#include "cli/browse/pager.h"
#include "cli/browse/task.h"

enum {
	NUMBER_WIDTH = 5,
	SIDEWAYS_STEP = 8,
	WIDE_SCREEN = 120, // a narrower one needs its room for the text
};

struct source {
	uint32_t row, event, thread; // that it is about
	struct task task;
	struct listing_request request;
	struct listing listing; // the task's, while that runs
	bool is_shown;
	struct list_cursor list;
	size_t indent;	  // the characters that are scrolled off to the left
	uint64_t largest; // total of a line
};

static void free_state(void *state)
{
	struct source *source = state;
	task_free(&source->task);
	listing_free(&source->listing);
}

static struct unspool_error *fill(struct invocation *invocation, void *arg)
{
	struct source *source = arg;
	return listing_fill(&source->listing, invocation, &source->request);
}

static void start(struct browser *browser, struct source *source)
{
	const struct selection *selection = &browser->selection;
	const struct profile_function *function = selection_function(selection, browser->row);
	source->row = browser->row;
	source->event = selection->functions.map.event;
	source->thread = selection->thread;
	source->is_shown = false;
	source->request = (struct listing_request){
		.event = selection->functions.event,
		.thread = selection_thread(selection),
		.function = function->name,
		.module = selection->whole->modules.items[function->module].path ?: "",
		.maps = browser->source_maps,
	};
	task_free(&source->task);
	source->task.err = source->listing.is_loaded ? NULL : task_check_inputs(browser);
	if (!source->task.err)
		task_start(&source->task, browser->invocation, fill, source);
}

static const struct row_totals *totals_of(const struct source *source, size_t line)
{
	return &source->listing.selection.functions.totals
			.rows[source->listing.lines.items[line].row];
}

static const char *text_of(const struct source *source, size_t line)
{
	return source->listing.text.bytes + source->listing.lines.items[line].text;
}

/** Passes the task's warnings on, and starts at the heaviest line. */
static void receive(struct browser *browser, struct source *source, int height)
{
	vec_for_each(warning, &source->task.invocation.warnings.entries)
		browser_allocated(browser, intern_bytes(&browser->invocation->warnings,
							warning->bytes, warning->size));
	source->is_shown = true;
	source->list = (struct list_cursor){ 0 };
	source->indent = source->largest = 0;
	size_t heaviest = 0;
	for (size_t i = 0; !source->task.err && i < source->listing.lines.count; i++) {
		heaviest = totals_of(source, i)->total > source->largest ? i : heaviest;
		source->largest = totals_of(source, heaviest)->total;
	}
	list_fit(&source->list, source->task.err ? 0 : source->listing.lines.count, height * 2 / 3);
	list_jump(&source->list, heaviest);
}

static void draw_line(struct browser *browser, const struct source *source,
		      const struct columns *columns, size_t index)
{
	struct screen *screen = &browser->screen;
	const struct listing_line *line = &source->listing.lines.items[index];
	const struct row_totals *totals = totals_of(source, index);
	const char *text = text_of(source, index);
	if (line->kind == LINE_NAMING_FILE || line->kind == LINE_OF_WARNING)
		return screen_printf(screen,
				     line->kind == LINE_OF_WARNING ? LOOK_WARNING : LOOK_KEY, " %s",
				     text);
	const uint64_t weights[] = { totals->self, totals->total };
	for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
		if (weights[i]) {
			cell_share(browser, weights[i], columns->page->totals.weight);
			cell_weight(browser, columns, weights[i]);
		} else {
			cell_number(browser, LOOK_PLAIN, SHARE_WIDTH, "");
			cell_number(browser, LOOK_PLAIN, columns->weight, "");
		}
	}
	cell_bar(browser, columns, totals->total, source->largest);
	if (line->number)
		buffer_printf(&browser->scratch, "%u", line->number);
	else if (line->kind == LINE_LEFT_OUT)
		buffer_add_string(&browser->scratch, browser->selection.functions.glyphs->ellipsis);
	const char *number = browser_text(browser);
	cell_number(browser, LOOK_FAINT, MAX(NUMBER_WIDTH, screen_width_of(screen, number)),
		    number);
	screen_text(screen, LOOK_WARNING, totals->seen_inferred ? " ? " : "   ");
	screen_text(screen,
		    search_fits(browser_search(browser), text) ? LOOK_MATCH
		    : line->row				       ? LOOK_STRONG
							       : LOOK_FAINT,
		    text_skip_characters(text, source->indent));
}

static void draw_listing(struct browser *browser, struct source *source, struct area area)
{
	struct screen *screen = &browser->screen;
	struct list_cursor *list = &source->list;
	struct columns columns = columns_fit(browser, &browser->selection.functions, 2);
	if (screen->width < WIDE_SCREEN)
		columns.weight = columns.bar = 0;
	screen_line(screen, area.top++, LOOK_PLAIN);
	cell_number(browser, LOOK_STRONG, SHARE_WIDTH, "Self");
	cell_number(browser, LOOK_STRONG, columns.weight, page_weight_heading(columns.page));
	cell_number(browser, LOOK_STRONG, SHARE_WIDTH, "Total");
	cell_number(browser, LOOK_STRONG, columns.weight, page_weight_heading(columns.page));
	cell_number(browser, LOOK_STRONG, columns.bar, "");
	cell_number(browser, LOOK_STRONG, NUMBER_WIDTH, "Line");
	for (size_t end = list_fit(list, list->count, area.height - 1), i = list->first; i < end;
	     i++) {
		screen_line(screen, area.top++, i == list->at ? LOOK_CURSOR : LOOK_PLAIN);
		draw_line(browser, source, &columns, i);
	}
}

static void draw(struct browser *browser, void *state, struct area area)
{
	static const char waiting[] = "Weighing the source lines";
	struct source *source = state;
	const struct selection *selection = &browser->selection;
	if (!browser->row)
		return buffer_add_string(&browser->detail, "No function is chosen");
	describe_function(browser, browser->row);
	// What is being read for another function serves this one too.
	if (task_show_progress(&source->task, browser, area, waiting))
		return;
	if (source->row != browser->row || source->event != selection->functions.map.event ||
	    source->thread != selection->thread)
		start(browser, source);
	if (task_show_progress(&source->task, browser, area, waiting))
		return;
	if (!source->is_shown)
		receive(browser, source, area.height);
	if (source->list.count)
		return draw_listing(browser, source, area);
	CLEANUP(pager_free) struct pager reason = { 0 };
	pager_add(&reason, LOOK_WARNING, browser->screen.width - 2,
		  source->task.err ? source->task.err->message : "Nothing ran in this function");
	pager_draw(browser, &reason, area);
}

/** Without a search, the lines on which something ran match. */
static void go_to_match(struct browser *browser, struct source *source, bool is_forward)
{
	for (size_t steps = 1; steps <= source->list.count; steps++) {
		size_t line = list_round(&source->list, steps, is_forward);
		if (browser_search(browser)->rows
			    ? search_fits(browser_search(browser), text_of(source, line))
			    : source->listing.lines.items[line].row)
			return list_jump(&source->list, line);
	}
	browser->message = "No line matches";
}

static bool press(struct browser *browser, void *state, int key)
{
	struct source *source = state;
	if (!source->is_shown)
		return false;
	if (key == 'n' || key == 'N')
		go_to_match(browser, source, key == 'n');
	else if (key == PRESS_RIGHT)
		source->indent += SIDEWAYS_STEP;
	else if (key == PRESS_LEFT)
		source->indent -= MIN(source->indent, SIDEWAYS_STEP);
	else
		return list_press(&source->list, key);
	return true;
}

const struct view source_view = {
	.name = "Source",
	.keys = "n:next line",
	.state_size = sizeof(struct source),
	.keeps_state = true,
	.free_state = free_state,
	.draw = draw,
	.press = press,
};
