#include "cli/browse/loop.h"

#include "cli/browse/border.h"
#include "cli/browse/task.h"
#include "cli/profile_input.h"
#include "output/flame/notes.h"

enum {
	WAITING_MILLISECONDS = 25 // between pictures while a view waits for work in the background
};

static const struct view *const views[VIEW_COUNT] = {
	[VIEW_FUNCTIONS] = &functions_view, [VIEW_CALLERS] = &callers_view,
	[VIEW_FLAME] = &flame_view,	    [VIEW_SOURCE] = &source_view,
	[VIEW_CALLS] = &calls_view,	    [VIEW_THREADS] = &threads_view,
	[VIEW_NOTES] = &notes_view,	    [VIEW_HELP] = &help_view,
};

struct loop {
	struct browser browser;
	void *states[VIEW_COUNT]; // NULL until a view is drawn
	size_t warning_count;	  // that the notes hold
};

static void forget_state(struct loop *loop, enum view_id id)
{
	if (loop->states[id])
		views[id]->free_state(loop->states[id]);
	free(take(loop->states[id]));
}

static void loop_free(struct loop *loop)
{
	struct browser *browser = &loop->browser;
	for (enum view_id id = 0; id < VIEW_COUNT; id++)
		forget_state(loop, id);
	free(browser->inputs);
	search_free(&browser->function_search);
	search_free(&browser->text_search);
	selection_free(&browser->selection);
	buffer_free(&browser->title);
	buffer_free(&browser->notes);
	buffer_free(&browser->detail);
	buffer_free(&browser->scratch);
}

static void gather_notes(struct loop *loop)
{
	struct browser *browser = &loop->browser;
	profile_input_describe_filters(browser->invocation, &browser->scratch);
	struct flame_options run = { .filters = browser_text(browser),
				     .warnings = &browser->invocation->warnings };
	browser->notes.size = 0;
	flame_add_notes(browser->selection.whole, &run, &browser->notes);
	browser_allocated(browser, !browser->notes.failed);
	loop->warning_count = run.warnings->entries.count;
}

static void draw(struct loop *loop)
{
	struct browser *browser = &loop->browser;
	const struct view *view = views[browser->view];
	void **state = &loop->states[browser->view];
	*state = *state ?: calloc(1, view->state_size);
	if (loop->warning_count != browser->invocation->warnings.entries.count)
		gather_notes(loop);
	if (!browser_allocated(browser, *state) || browser->screen.failed)
		return;
	browser->is_waiting = false;
	screen_begin(&browser->screen);
	view->draw(browser, *state, border_draw_top(browser, views));
	border_draw_bottom(browser, view);
	screen_show();
	// The view may have come upon a warning.
	browser->is_waiting |= loop->warning_count != browser->invocation->warnings.entries.count;
}

static void go_to_next_event(struct browser *browser)
{
	struct selection *selection = &browser->selection;
	uint32_t event = selection->functions.map.event;
	uint32_t next = profile_next_event(selection->whole, event)
				?: profile_next_event(selection->whole, 0);
	if (next == event)
		browser->message = "There is only this event";
	else
		browser_allocated(browser, selection_change(selection, next, selection->thread));
}

static void toggle(struct browser *browser, enum view_id view)
{
	browser_open(browser, browser->view == view ? browser->tab : view);
}

static void press_anywhere(struct browser *browser, int key)
{
	if (browser_tab_of(browser, key) < TAB_COUNT)
		browser_open(browser, browser_tab_of(browser, key));
	else if (key == 't')
		toggle(browser, VIEW_THREADS);
	else if (key == 'w')
		toggle(browser, VIEW_NOTES);
	else if (key == '?')
		toggle(browser, VIEW_HELP);
	else if (key == 'e')
		go_to_next_event(browser);
	else if (key == PRESS_ESCAPE)
		browser_open(browser, browser->view < TAB_COUNT ? VIEW_FUNCTIONS : browser->tab);
}

/** The keys of vi and less. */
static int translate_letter(int key)
{
	static const char letters[] = "kjhlb gG";
	static const enum press presses[] = { PRESS_UP,	   PRESS_DOWN,	  PRESS_LEFT,
					      PRESS_RIGHT, PRESS_PAGE_UP, PRESS_PAGE_DOWN,
					      PRESS_HOME,  PRESS_END };
	const char *letter = key > 0 && key < 0x80 ? strchr(letters, key) : NULL;
	return letter ? (int)presses[letter - letters] : key;
}

static void press_in_search(struct loop *loop, int key)
{
	struct browser *browser = &loop->browser;
	browser_allocated(browser, search_press(browser_search(browser), &browser->selection, key));
	// The table has narrowed to the matches as they were typed. Other views go to the first.
	if (key == PRESS_ENTER && browser_search(browser)->rows && browser->view != VIEW_FUNCTIONS)
		views[browser->view]->press(browser, loop->states[browser->view], 'n');
}

/** False if it is time to leave. */
static bool press(struct loop *loop, int key)
{
	struct browser *browser = &loop->browser;
	struct search *search = browser_search(browser);
	if (key == PRESS_HANG_UP || (key == 'q' && !search->is_typing))
		return false;
	if (key == PRESS_NOTHING)
		return true;
	browser->message = NULL;
	if (search->is_typing ? key < PRESS_NOTHING : key == PRESS_ESCAPE && search->rows) {
		press_in_search(loop, key);
	} else if (key == '/') {
		search_clear(search);
		search->is_typing = true;
	} else if (!views[browser->view]->press(browser, loop->states[browser->view],
						translate_letter(key))) {
		press_anywhere(browser, key);
	}
	return true;
}

/** What a view has worked out holds only for one thread and event. */
static void start_again(struct loop *loop)
{
	struct browser *browser = &loop->browser;
	const struct report_page *page = &browser->selection.functions;
	for (enum view_id id = 0; id < VIEW_COUNT; id++)
		if (!views[id]->keeps_state)
			forget_state(loop, id);
	if (browser->view == VIEW_FUNCTIONS || !page->totals.rows[browser->row].total) {
		AUTO_FREE row_list rows = { 0 };
		browser_allocated(browser, page_list_rows(page, 1, &rows));
		browser->row = rows.count ? rows.items[0] : 0;
	}
}

static void run(struct loop *loop, struct terminal *terminal)
{
	struct browser *browser = &loop->browser;
	const struct selection *selection = &browser->selection;
	for (draw(loop); !browser->screen.failed; draw(loop)) {
		uint32_t event = selection->functions.map.event, thread = selection->thread;
		int key = terminal_read_key(terminal,
					    browser->is_waiting ? WAITING_MILLISECONDS : -1);
		if (!press(loop, key) || browser->screen.failed)
			return;
		if (event != selection->functions.map.event || thread != selection->thread)
			start_again(loop);
	}
}

static bool start(struct browser *browser, const struct profile *profile)
{
	screen_start(&browser->screen);
	profile_input_describe(browser->invocation, &browser->title);
	struct report_options options = { .keys = { { KEY_FUNCTION }, 1 },
					  .is_utf8 = browser->screen.is_utf8,
					  .jobs = browser->invocation->options.jobs };
	return !browser->title.failed && task_note_inputs(browser) &&
	       selection_start(&browser->selection, profile, options);
}

struct unspool_error *browse_profile(struct invocation *invocation, const struct profile *profile,
				     const source_maps *maps, struct terminal *terminal)
{
	CLEANUP(loop_free)
	struct loop loop = { .browser = { .invocation = invocation, .source_maps = maps } };
	struct unspool_error *err = terminal_take_over(terminal);
	if (!err && browser_allocated(&loop.browser, start(&loop.browser, profile))) {
		gather_notes(&loop);
		run(&loop, terminal);
	}
	terminal_close(terminal); // at once: work in the background may take a moment to stop
	return loop.browser.screen.failed ? error_no_memory() : err;
}
