// A function's source lines, with the figures of `report --sort function,srcline`.
#pragma once

#include "cli/browse/selection.h"
#include "cli/source_options.h"

struct listing_line {
	enum {
		LINE_OF_SOURCE,
		LINE_NAMING_FILE,
		LINE_OF_WARNING,
		LINE_LEFT_OUT, // stands for several on which nothing ran
	} kind;
	uint32_t number; // 0 for the code that has no line
	uint32_t row;	 // in the listing's selection; 0 if nothing ran there
	size_t text;	 // where it starts in the listing's
};

/** A zeroed one may be freed. It must not move once it is filled. */
struct listing {
	// Read once, for all functions.
	bool is_loaded;
	struct profile profile;
	struct selection selection;

	VEC(struct listing_line) lines;
	struct buffer text; // each line's ends in a NUL
};

/** What to list, in the terms of another profile of the same inputs. */
struct listing_request {
	const struct profile_event *event;
	const struct profile_root *thread; // NULL for all
	const char *function, *module;
	const source_maps *maps;
};

/** The first call reads the invocation's inputs. */
struct unspool_error *listing_fill(struct listing *listing, struct invocation *invocation,
				   const struct listing_request *request);
void listing_free(struct listing *listing);
