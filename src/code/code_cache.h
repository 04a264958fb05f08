// One worker's way to the blocks that all workers share, through the address space at hand.
#pragma once

#include "base/intern.h"
#include "code/block_store.h"

#define RECENT_BLOCK_BITS 14
#define PLAIN_FUNCTION_BITS 10

struct code_cache {
	const struct machine *machine;
	struct x86_decoder *x86;
	struct block_store store;
	struct intern_set views;
	uint32_t view; // numbers what `context` and `isa` say about code
	// The last of each that were looked up.
	const struct mapping *mapping;
	const struct code_version *version, *recent_versions[256];
	const struct function *function;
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

/** NULL when out of memory. A sibling shares its blocks; they may be destroyed in any order. */
struct code_cache *code_cache_create(const struct machine *machine);
struct code_cache *code_cache_create_sibling(const struct code_cache *sibling);
void code_cache_destroy(struct code_cache *cache);

/** Between chunks, once the store is full: forgets all blocks. */
void code_cache_renew(struct code_cache *cache);

/** Chooses the code that later lookups see. */
void code_cache_view(struct code_cache *cache, const struct context *context, enum isa isa);

/** Of the code at `vaddr`; NULL if nothing is mapped there. */
const struct code_version *code_cache_version(struct code_cache *cache, uint64_t vaddr);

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
