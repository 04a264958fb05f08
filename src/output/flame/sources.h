// The source lines that go into the page: those that are on a stack, and a few around each.
#pragma once

#include "output/flame/tree.h"

/**
 * Writes the members "sources" and "sourceContext". Of the frames, by rank, it takes those that are
 * `used`, and sets `files` to their places in the list. Without a finder the list is empty.
 */
void flame_add_sources(const struct flame_tree *tree, struct source_finder *finder,
		       const uint32_t *used, uint32_t *files, struct data_writer *data);
