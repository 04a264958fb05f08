// Lines of text that can be scrolled and searched.
#pragma once

#include "cli/browse/browser.h"
#include "cli/browse/list.h"

struct pager_line {
	size_t start; // in `text`
	enum look look;
};

/** A zeroed one is empty. */
struct pager {
	struct buffer text; // each line ends in a NUL
	VEC(struct pager_line) lines;
	struct list_cursor scroll; // its cursor is the line at the top
	size_t found;		   // the line that a search went to last
	size_t indent;		   // the characters that are scrolled off to the left
};

/** Adds each line of the text. With a `width`, longer lines are wrapped at their spaces. */
void pager_add(struct pager *pager, enum look look, int width, const char *text);

const char *pager_text(const struct pager *pager, size_t line);

/** Drops the lines, and keeps the place. */
void pager_clear(struct pager *pager);

/** These three have the forms that a view needs, with a pager as its state. */
void pager_draw(struct browser *browser, void *state, struct area area);
bool pager_press(struct browser *browser, void *state, int key);
void pager_free(void *state);
