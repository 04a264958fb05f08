#include "code/block_store.h"

#include "base/huge_pages.h"
#include "base/intern.h"
#include "base/lock.h"

enum {
	BUCKET_BITS = 19,
	BYTES_PER_BUCKET = 16,
	REGION_SIZE = 1024,
	FIRST_ARENA_SIZE = 16 << 20, // of address space; smaller steps would get few huge pages
	BLOCKS_PER_BATCH = 64,	     // that a worker takes at once
};

struct block_generation {
	_Atomic(struct block *) *buckets;
	_Atomic uint32_t block_count;
	// Under the mutex.
	struct arena arena;
	void *annex;
	unsigned users;
};

struct shared_blocks {
	pthread_mutex_t mutex;
	struct block_generation *newest; // or NULL
	struct intern_set versions;
	unsigned users;
};

static struct block_generation *create_generation(void)
{
	struct block_generation *generation = calloc(1, sizeof(*generation));
	if (!generation)
		return NULL;
	generation->arena.next_page_size = FIRST_ARENA_SIZE;
	generation->buckets = arena_allocate(
		&generation->arena, sizeof(*generation->buckets) << BUCKET_BITS, HUGE_PAGE_SIZE);
	if (!generation->buckets)
		free(take(generation));
	return generation;
}

static void leave_generation(struct block_store *store)
{
	struct block_generation *generation = take(store->generation);
	store->spare = store->spare_end = NULL;
	if (!generation || --generation->users)
		return;
	if (store->shared->newest == generation)
		store->shared->newest = NULL;
	arena_free(&generation->arena);
	free(generation->annex);
	free(generation);
}

bool block_store_renew(struct block_store *store)
{
	struct shared_blocks *shared = store->shared;
	LOCK_SCOPE(&shared->mutex);
	if (!shared->newest || shared->newest == store->generation) {
		struct block_generation *fresh = create_generation();
		if (!fresh)
			return false;
		shared->newest = fresh;
	}
	leave_generation(store);
	store->generation = shared->newest;
	store->generation->users++;
	return true;
}

bool block_store_open(struct block_store *store, const struct block_store *sibling)
{
	struct shared_blocks *shared = sibling ? sibling->shared : calloc(1, sizeof(*shared));
	*store = (struct block_store){ .shared = shared };
	if (!shared)
		return false;
	if (!sibling)
		pthread_mutex_init(&shared->mutex, NULL);
	pthread_mutex_lock(&shared->mutex);
	shared->users++;
	pthread_mutex_unlock(&shared->mutex);
	return block_store_renew(store);
}

void block_store_close(struct block_store *store)
{
	struct shared_blocks *shared = store->shared;
	if (!shared)
		return;
	pthread_mutex_lock(&shared->mutex);
	leave_generation(store);
	bool is_last = !--shared->users;
	pthread_mutex_unlock(&shared->mutex);
	store->shared = NULL;
	if (!is_last)
		return;
	pthread_mutex_destroy(&shared->mutex);
	intern_free(&shared->versions);
	free(shared);
}

bool block_store_is_full(const struct block_store *store)
{
	return store->generation->block_count >= BLOCK_COUNT_LIMIT;
}

const struct code_version *block_store_version(struct block_store *store,
					       const struct code_version *version)
{
	struct intern_set *versions = &store->shared->versions;
	LOCK_SCOPE(&store->shared->mutex);
	uint32_t number = intern_bytes(versions, version, sizeof(*version));
	return number ? (const void *)intern_get(versions, number)->bytes : NULL;
}

/** Neighbours in the code are neighbours here, so that looking one up misses no cache. */
static _Atomic(struct block *) *bucket_of(const struct block_store *store,
					  const struct code_version *version, uint64_t vaddr)
{
	size_t region = hash_to_slot(vaddr / REGION_SIZE ^ (uintptr_t)version << 16, BUCKET_BITS);
	return &store->generation->buckets[region ^ vaddr % REGION_SIZE / BYTES_PER_BUCKET];
}

static struct block *search(struct block *block, const struct code_version *version, uint64_t vaddr)
{
	while (block && (block->vaddr != vaddr || block->version != version))
		block = block->older;
	return block;
}

struct block *block_store_find(const struct block_store *store, const struct code_version *version,
			       uint64_t vaddr)
{
	return search(atomic_load_explicit(bucket_of(store, version, vaddr), memory_order_acquire),
		      version, vaddr);
}

static bool take_batch(struct block_store *store)
{
	struct block_generation *generation = store->generation;
	pthread_mutex_lock(&store->shared->mutex);
	struct block *batch =
		arena_allocate(&generation->arena, BLOCKS_PER_BATCH * sizeof(*batch), CACHE_LINE);
	pthread_mutex_unlock(&store->shared->mutex);
	if (!batch)
		return false;
	uint32_t first = atomic_fetch_add(&generation->block_count, BLOCKS_PER_BATCH);
	for (uint32_t i = 0; i < BLOCKS_PER_BATCH; i++)
		batch[i].number = first + i;
	store->spare = batch;
	store->spare_end = batch + BLOCKS_PER_BATCH;
	return true;
}

struct block *block_store_add(struct block_store *store, const struct block *decoded)
{
	if (store->spare == store->spare_end && !take_batch(store))
		return NULL;
	struct block *block = store->spare;
	uint32_t number = block->number;
	*block = *decoded;
	block->number = number;
	_Atomic(struct block *) *bucket = bucket_of(store, block->version, block->vaddr);
	struct block *newest = *bucket;
	do {
		struct block *rival = search(newest, block->version, block->vaddr);
		if (rival)
			return rival;
		block->older = newest;
	} while (!atomic_compare_exchange_weak(bucket, &newest, block));
	return store->spare++;
}

void *block_store_annex(struct block_store *store, size_t size)
{
	struct block_generation *generation = store->generation;
	LOCK_SCOPE(&store->shared->mutex);
	if (!generation->annex)
		generation->annex = prefer_huge_pages(calloc(1, size + CACHE_LINE), size);
	char *annex = generation->annex;
	return annex ? annex + -(uintptr_t)annex % CACHE_LINE : NULL;
}
