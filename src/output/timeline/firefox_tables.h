// The parts of a Firefox profile that its threads share: binaries, functions, frames and stacks.
#pragma once

#include "output/timeline/firefox_json.h"
#include "output/timeline/timeline.h"

/** The index of "[gap]" among the strings. */
#define FIREFOX_GAP_STRING "0"

/** Puts the member "categories" of the profile's "meta". */
void firefox_put_categories(struct json *json);

/** Puts the members "libs" and "shared". A stack's index is its number less 1. */
void firefox_put_tables(struct json *json, const struct timeline *timeline);
