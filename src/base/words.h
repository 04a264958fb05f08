// Pieces of text that a user typed: split, trimmed and compared without regard to case.
#pragma once

#include "base/util.h"

struct word {
	const char *text; // not terminated
	int size;
};

/** The text without the white space around it. */
struct word word_of(const char *text);

/**
 * Takes the text up to the next of the `separators` off *list, and trims it. It may be empty. False
 * once the list is used up.
 */
bool word_next(const char **list, const char *separators, struct word *word);

bool word_is(struct word word, const char *text);

/** False unless it is all decimal digits, and fits. */
bool word_number(struct word word, uint64_t *number);

/** The power of ten by which "ns", "us", "ms" or "s" exceeds a nanosecond; -1 for any other. */
int word_time_unit(struct word word);

/** Cuts it at the first `separator` into two trimmed words. False if there is none. */
bool word_split(struct word word, char separator, struct word *before, struct word *after);
