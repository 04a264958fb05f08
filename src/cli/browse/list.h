// The cursor of a list that may be longer than its part of the screen.
#pragma once

#include "base/util.h"

/** A zeroed one is at the start of an empty list. */
struct list_cursor {
	size_t at, first; // `first` is the item at the top
	size_t count, height;
};

/** Takes note of both sizes, and scrolls the cursor into sight. Gives the end of what is shown. */
size_t list_fit(struct list_cursor *list, size_t count, int height);

/** Moves the cursor. False if the key is not one that does. */
bool list_press(struct list_cursor *list, int key);

/** Puts the cursor on an item, and that in the middle unless it is in sight. */
void list_jump(struct list_cursor *list, size_t item);

/** The item that comes so many steps after the cursor, or before it, going round at the ends. */
static inline size_t list_round(const struct list_cursor *list, size_t steps, bool is_forward)
{
	return (list->at + (is_forward ? steps : list->count - steps)) % list->count;
}
