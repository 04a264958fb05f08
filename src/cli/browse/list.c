#include "cli/browse/list.h"

#include "cli/browse/terminal.h"

size_t list_fit(struct list_cursor *list, size_t count, int height)
{
	list->count = count;
	list->height = MAX(height, 1);
	list->at = MIN(list->at, count ? count - 1 : 0);
	list->first = MIN(list->first, MIN(list->at, count - MIN(count, list->height)));
	if (list->at >= list->first + list->height)
		list->first = list->at + 1 - list->height;
	return MIN(count, list->first + MAX(height, 0));
}

bool list_press(struct list_cursor *list, int key)
{
	size_t last = list->count ? list->count - 1 : 0;
	switch (key) {
	case PRESS_UP:
		list->at -= !!list->at;
		return true;
	case PRESS_DOWN:
		list->at = MIN(list->at + 1, last);
		return true;
	case PRESS_PAGE_UP:
		list->at -= MIN(list->at, list->height);
		list->first -= MIN(list->first, list->height);
		return true;
	case PRESS_PAGE_DOWN:
		list->at = MIN(list->at + list->height, last);
		list->first += list->height;
		return true;
	case PRESS_HOME:
		list->at = 0;
		return true;
	case PRESS_END:
		list->at = last;
		return true;
	default:
		return false;
	}
}

void list_jump(struct list_cursor *list, size_t item)
{
	if (item < list->first || item >= list->first + list->height)
		list->first = item - MIN(item, list->height / 2);
	list->at = item;
}
