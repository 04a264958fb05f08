// Which row of a report each frame and each root counts toward.
#pragma once

#include "output/report/report.h"
#include "profile/ranking.h"

/** One of the roots and one of the frames that a row stands for. 0 if no key looks at those. */
struct report_row {
	uint32_t root, frame;
};

/** Rows count from 1, in the order of their keys, those of roots first. */
struct row_map {
	const struct profile *profile;
	uint32_t event;		      // only its roots count
	struct ranking roots, frames; // by their keys; all ranks are 0 if there are none
	struct table pairs;	      // with both kinds of key: the row, by both ranks
	VEC(struct report_row) rows;
	uint32_t count;
};

/** False when out of memory. */
bool row_map_make(struct row_map *map, const struct profile *profile,
		  const struct report_options *options);
void row_map_free(struct row_map *map);

/** The row of a frame under a root, by their ranks. */
static inline uint32_t row_map_find(const struct row_map *map, uint32_t root_rank,
				    uint32_t frame_rank)
{
	return root_rank && frame_rank ? table_get(&map->pairs, root_rank, frame_rank) : frame_rank;
}

/** Where rows are modules, each kind of wait has its own. Its name, or NULL for any other row. */
const char *row_wait_name(const struct profile *profile, const struct report_keys *keys,
			  uint32_t function);

/** Of roots, by their command alone. */
ranking_order order_commands;
