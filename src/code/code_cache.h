// One worker's blocks, keyed by placement and address, so that processes share only what is theirs.
#pragma once

#include "base/intern.h"
#include "code/block.h"
#include "machine/machine.h"

#define RECENT_BLOCK_BITS 14
#define PLAIN_FUNCTION_BITS 10

struct listed_block {
	struct block *block;
	uint32_t older; // the number of the next in its region, or 0
	uint8_t offset; // in the region
};

struct code_cache {
	const struct machine *machine;
	struct x86_decoder *x86;
	struct arena arena;
	// Blocks are listed by region of code, so that looking up a neighbour misses no cache.
	VEC(struct listed_block) blocks;
	struct table by_region;	    // to the number of its newest block: an index plus 1
	struct intern_set versions; // numbers the views, and the versions of each placement's code
	uint32_t view;
	const struct mapping *mapping; // the last one looked up
	uint32_t mapping_version;
	struct context context;
	enum isa isa;
	uint32_t generation; // decoders drop what they keep of blocks when it changes
	bool failed;	     // memory ran out
	// Some of those that are known not to switch stacks.
	const struct function *plain_functions[1 << PLAIN_FUNCTION_BITS];
	struct recent_block {
		uint64_t vaddr;
		struct block *block;
		uint32_t view;
	} recent[1 << RECENT_BLOCK_BITS];
};

/** NULL when out of memory. */
struct code_cache *code_cache_create(const struct machine *machine);
void code_cache_destroy(struct code_cache *cache);

/** Between chunks: forgets all blocks once there are too many, as after many processes. */
void code_cache_trim(struct code_cache *cache);

/** Chooses the code that later lookups see. */
void code_cache_view(struct code_cache *cache, const struct context *context, enum isa isa);

static inline struct recent_block *code_cache_slot(struct code_cache *cache, uint64_t vaddr)
{
	return &cache->recent[hash_to_slot(vaddr, RECENT_BLOCK_BITS)];
}

/** The quick half of code_cache_block(): NULL if the block was not used lately. */
static inline struct block *code_cache_recent(struct code_cache *cache, uint64_t vaddr)
{
	const struct recent_block *slot = code_cache_slot(cache, vaddr);
	return slot->vaddr == vaddr && slot->view == cache->view ? slot->block : NULL;
}

/** NULL if the code cannot be read. */
struct block *code_cache_block(struct code_cache *cache, uint64_t vaddr);

/** The block's direct target, or the block after it, which it links to where that is safe. */
struct block *code_cache_link(struct code_cache *cache, struct block *block, bool taken);

/** How many of the block's instructions come before `vaddr`; -1 if none starts there. */
int code_cache_count_before(struct code_cache *cache, const struct block *block, uint64_t vaddr);

/** The address of the instruction that is `count` after the one at `vaddr`, taking no branch. */
uint64_t code_cache_step(struct code_cache *cache, uint64_t vaddr, uint64_t count);
