// For the commands that show source lines.
#pragma once

#include "cli/invocation.h"
#include "image/find/sources.h"

option_setter option_source_map; // source_maps, for the command to free

/** An entry of a command's table of options. */
#define SOURCE_MAP_OPTION(offset)                                                                  \
	{                                                                                          \
		"source-map", 0, "OLD=NEW", "look under NEW for the sources that were under OLD",  \
			option_source_map, offset                                                  \
	}

/** Heeds the invocation's --symfs. Warnings go to `notices`. */
struct source_finder source_finder_of(const struct invocation *invocation, const source_maps *maps,
				      struct notices *notices);
