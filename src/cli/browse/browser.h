// What the views of `unspool browse` share, and what a view is.
#pragma once

#include "cli/browse/screen.h"
#include "cli/browse/search.h"
#include "cli/browse/terminal.h"
#include "cli/source_options.h"

enum view_id {
	// The tabs, on the keys from 1 up.
	VIEW_FUNCTIONS,
	VIEW_CALLERS,
	VIEW_FLAME,
	VIEW_SOURCE,
	VIEW_CALLS,
	TAB_COUNT,
	// These open over a tab.
	VIEW_THREADS = TAB_COUNT,
	VIEW_NOTES,
	VIEW_HELP,
	VIEW_COUNT,
};

struct browser {
	struct invocation *invocation;
	const source_maps *source_maps;
	struct stat *inputs; // as they were when they had been read
	struct screen screen;
	struct selection selection;
	struct search function_search; // the first three views share it
	struct search text_search;     // of any other, until that is left
	uint32_t row;		       // the chosen function, which goes along from view to view
	enum view_id view, tab;
	struct buffer title;
	struct buffer notes; // filters, gaps and warnings; each ends in a NUL

	// A view sets these while it draws, for that picture.
	struct buffer detail; // a line about what the cursor is on
	const char *message;  // or when it takes a key: why that did nothing
	bool is_waiting;      // for work in the background, so it is to be drawn again soon

	struct buffer scratch; // for screen_take()
};

struct view {
	const char *name;
	const char *keys; // for the last line, such as "s:sort|Enter:open"

	/** Its state starts zeroed, and starts again when the thread or the event changes. */
	size_t state_size;
	bool keeps_state; // unless it sees to those changes itself
	void (*free_state)(void *state);

	/** It is drawn before it is given a key. A lack of memory sets the screen's `failed`. */
	void (*draw)(struct browser *browser, void *state, struct area area);
	/** False if the key means nothing here. */
	bool (*press)(struct browser *browser, void *state, int key);
};

extern const struct view functions_view, callers_view, flame_view, source_view, calls_view,
	threads_view, notes_view, help_view;

static inline void browser_open(struct browser *browser, enum view_id view)
{
	if (view != browser->view)
		search_clear(&browser->text_search);
	browser->view = view;
	browser->tab = view < TAB_COUNT ? view : browser->tab;
}

static inline struct search *browser_search(struct browser *browser)
{
	return browser->view <= VIEW_FLAME ? &browser->function_search : &browser->text_search;
}

/** The tab that a key leads to; TAB_COUNT if it is not such a key. */
static inline enum view_id browser_tab_of(const struct browser *browser, int key)
{
	if (key == PRESS_TAB || key == PRESS_BACK_TAB)
		return (browser->tab + (key == PRESS_TAB ? 1 : TAB_COUNT - 1)) % TAB_COUNT;
	return key >= '1' && key < '1' + TAB_COUNT ? key - '1' : TAB_COUNT;
}

/** Returns `succeeded`, the outcome of an allocation. If false, the browser ends with an error. */
static inline bool browser_allocated(struct browser *browser, bool succeeded)
{
	browser->screen.failed |= !succeeded;
	return succeeded;
}

/** What has been written to `scratch`. */
static inline const char *browser_text(struct browser *browser)
{
	return screen_take(&browser->screen, &browser->scratch);
}
