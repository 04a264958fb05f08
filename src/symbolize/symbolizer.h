// One worker's cache of sites, so that naming an address again takes no lock and no search.
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "symbolize/site.h"

/** Set `naming` and zero the rest. Not thread-safe, but any thread may read the sites it gave. */
struct symbolizer {
	_Alignas(128) unsigned naming; // no two workers share a cache line
	struct arena arena;
	VEC(const struct site *) sites;
	struct table site_numbers;   // by offset and image
	struct table callee_numbers; // of sites in folded code, by function and distance into it
};

void symbolizer_free(struct symbolizer *symbolizer);

/** `caller` may be NULL. The site lasts as long as the symbolizer. NULL when out of memory. */
const struct site *symbolizer_find(struct symbolizer *symbolizer, const struct context *context,
				   const struct frame *frame, const struct frame *caller);
