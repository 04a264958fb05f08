// What the user is looking for: any part of a name in any letter case, or a /regex/.
#pragma once

#include "cli/browse/selection.h"
#include "profile/name_search.h"

/** A zeroed one looks for nothing. */
struct search {
	struct buffer text;
	bool is_typing;
	struct unspool_error *fault; // of a regex, which then matches nothing
	struct name_search names;
	bool *rows;	   // whether a function's name or module matches; NULL without a text
	unsigned revision; // goes up at each change
};

void search_clear(struct search *search);

/** Takes a key while the text is being typed. False when out of memory. */
bool search_press(struct search *search, const struct selection *selection, int key);

bool search_fits(const struct search *search, const char *text);

static inline bool search_fits_row(const struct search *search, uint32_t row)
{
	return search->rows && search->rows[row];
}

void search_free(struct search *search);
