// What the profile leaves out, and how far its stacks can be trusted.
#include "cli/browse/pager.h"

static void draw(struct browser *browser, void *state, struct area area)
{
	struct pager *pager = state;
	const struct buffer *notes = &browser->notes;
	int width = browser->screen.width - 2;
	pager_clear(pager);
	pager_add(pager, LOOK_STRONG, width, "Filters and warnings");
	for (size_t at = 0; at < notes->size; at += strlen(notes->bytes + at) + 1)
		pager_add(pager, LOOK_WARNING, width, notes->bytes + at);
	if (!notes->size)
		pager_add(pager, LOOK_PLAIN, width, "None");
	pager_add(pager, LOOK_PLAIN, width, buffer_string(&browser->selection.qualities));
	pager_draw(browser, pager, area);
}

const struct view notes_view = {
	.name = "Warnings",
	.keys = "Esc:close",
	.state_size = sizeof(struct pager),
	.free_state = pager_free,
	.draw = draw,
	.press = pager_press,
};
