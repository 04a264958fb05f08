// The blocks that workers share. Finding one takes no lock, and adding one seldom does.
//
// Blocks are not freed one by one. Once there are too many, as after many processes, each worker
// moves on to a new generation between two chunks, and the last to leave the old one frees it.
#pragma once

#include "code/block.h"

// Chunks that are under way may take a generation beyond it.
#define BLOCK_COUNT_LIMIT (1U << 19)

/** One worker's handle. A zeroed one may be closed. */
struct block_store {
	struct shared_blocks *shared;
	struct block_generation *generation;
	struct block *spare, *spare_end; // numbered already, and this worker's to fill
};

/** With a sibling it opens the same store, and otherwise a new one. False when out of memory. */
bool block_store_open(struct block_store *store, const struct block_store *sibling);
void block_store_close(struct block_store *store);

bool block_store_is_full(const struct block_store *store);

/** Gives up all blocks so far. False when out of memory. */
bool block_store_renew(struct block_store *store);

/** The one copy that all workers use, which outlasts generations. NULL when out of memory. */
const struct code_version *block_store_version(struct block_store *store,
					       const struct code_version *version);

/** NULL if no worker has added it. */
struct block *block_store_find(const struct block_store *store, const struct code_version *version,
			       uint64_t vaddr);

/** Gives the stored copy, which is another worker's if that was first. NULL when out of memory. */
struct block *block_store_add(struct block_store *store, const struct block *decoded);

/**
 * Zeroed memory for what the decoders keep beside this generation's blocks. Every worker asks for
 * the same size and gets the same memory, of which only the pages in use cost anything. NULL when
 * out of memory.
 */
void *block_store_annex(struct block_store *store, size_t size);
