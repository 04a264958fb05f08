// All the keys.
#include "cli/browse/pager.h"

static const struct {
	const char *heading, *text;
} sections[] = {
	{ "Everywhere",
	  "  1 to 5, Tab   change the view; the chosen function goes along\n"
	  "  arrows, hjkl  move; so do Page Up, Page Down, Home (g) and End (G)\n"
	  "  /             search for a part of a name, or for a /regex/\n"
	  "  n, N          go to the next match, or the one before\n"
	  "  Esc           end the search, or go back\n"
	  "  t             choose a thread\n"
	  "  e             go to the next event\n"
	  "  w             show the filters, the warnings and why stacks are doubtful\n"
	  "  q             leave" },
	{ "1 Functions", "  s             sort by self, total, count or name\n"
			 "  Enter         show the function's callers and callees" },
	{ "2 Callers", "  Enter         go to that caller or callee\n"
		       "  Backspace     go back" },
	{ "3 Flame", "  Enter         zoom to the box\n"
		     "  Backspace     zoom out by one level; Esc, all the way\n"
		     "  n             without a search, go to the chosen function" },
	{ "4 Source", "  n             without a search, go to the next line that ran" },
	{ "5 Slow calls", "  left, right   scroll sideways, as in the source" },
	{ "Marks", "  ?             a frame that is inferred, in some or all of its stacks\n"
		   "  !             a filter or a warning" },
};

static void draw(struct browser *browser, void *state, struct area area)
{
	pager_clear(state);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		pager_add(state, LOOK_KEY, 0, sections[i].heading);
		pager_add(state, LOOK_PLAIN, browser->screen.width - 2, sections[i].text);
	}
	pager_draw(browser, state, area);
}

const struct view help_view = {
	.name = "Help",
	.keys = "Esc:close",
	.state_size = sizeof(struct pager),
	.free_state = pager_free,
	.draw = draw,
	.press = pager_press,
};
