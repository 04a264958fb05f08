#include "code/counter.h"

static void free_counts(struct key_counts *counts)
{
	intern_free(&counts->keys);
	vec_free(&counts->times);
}

void counter_free(struct counter *counter)
{
	free_counts(&counter->stretches);
	free_counts(&counter->branches);
}

/** Gives the key's number, or 0 when out of memory. */
static uint32_t add_key(struct counter *counter, struct key_counts *counts, const void *key,
			size_t size, uint64_t times)
{
	uint32_t number = counter->failed ? 0 : intern_bytes(&counts->keys, key, size);
	if (!number || (number > counts->times.count && !vec_push(&counts->times, 0))) {
		counter->failed = true;
		return 0;
	}
	counts->times.items[number - 1] += times;
	return number;
}

static uint32_t add_stretch(struct counter *counter, const struct code_version *version,
			    uint64_t vaddr, uint32_t instructions, uint64_t times)
{
	struct counted_stretch key = { *version, vaddr, instructions };
	if (!version->text_pokes) {
		key.vaddr -= version->bias;
		key.version.bias = key.version.placement = 0;
	}
	return add_key(counter, &counter->stretches, &key, sizeof(key), times);
}

static uint32_t add_branch(struct counter *counter, const struct code_version *version,
			   const struct code_version *to_version, struct leg leg, uint64_t times)
{
	struct counted_branch key = { version->image, .from = leg.from - version->bias,
				      .kind = leg.kind };
	if (to_version) {
		key.to_image = to_version->image;
		key.to = leg.to - to_version->bias;
	}
	return add_key(counter, &counter->branches, &key, sizeof(key), times);
}

static NOINLINE void learn_leg(struct counter *counter, struct code_cache *code, struct leg leg,
			       struct recent_leg *recent)
{
	const struct code_version *version = code_cache_version(code, leg.vaddr);
	if (!version)
		return;
	uint32_t stretch = add_stretch(counter, version, leg.vaddr, leg.instructions, 1);
	uint32_t branch =
		leg.to ? add_branch(counter, version, code_cache_version(code, leg.to), leg, 1) : 0;
	if (!counter->failed)
		*recent = (struct recent_leg){ leg.vaddr,  leg.to,  leg.instructions,
					       code->view, stretch, branch };
}

void counter_add_leg(struct counter *counter, struct code_cache *code, struct leg leg)
{
	if (!leg.instructions)
		return;
	// From here on, `to` also says whether there is a branch. Nothing is mapped at the top.
	leg.to = counter_wants_branch(leg.kind) ? leg.to ?: UINT64_MAX : 0;
	uint64_t hash = leg.vaddr ^ leg.to << 20 ^ (uint64_t)leg.instructions << 44;
	struct recent_leg *recent = &counter->recent[hash_to_slot(hash, RECENT_LEG_BITS)];
	if (unlikely(recent->vaddr != leg.vaddr || recent->to != leg.to ||
		     recent->instructions != leg.instructions || recent->view != code->view)) {
		learn_leg(counter, code, leg, recent);
		return;
	}
	counter->stretches.times.items[recent->stretch - 1]++;
	if (recent->branch)
		counter->branches.times.items[recent->branch - 1]++;
}

void counter_add_block(struct counter *counter, const struct block *block, uint64_t times)
{
	add_stretch(counter, block->version, block->vaddr, block->instructions, times);
}

void counter_add_branch(struct counter *counter, const struct block *block,
			const struct code_version *version, uint64_t vaddr, uint64_t times)
{
	struct leg leg = { .kind = block->kind, .from = block_last_vaddr(block), .to = vaddr };
	if (counter_wants_branch(block->kind))
		add_branch(counter, block->version, version, leg, times);
}

static void merge_counts(struct counter *counter, struct key_counts *counts,
			 const struct key_counts *other)
{
	for (uint32_t i = 0; i < other->times.count; i++) {
		const struct interned *key = intern_get(&other->keys, i + 1);
		add_key(counter, counts, key->bytes, key->size, other->times.items[i]);
	}
}

void counter_merge(struct counter *counter, const struct counter *other)
{
	counter->failed |= other->failed;
	merge_counts(counter, &counter->stretches, &other->stretches);
	merge_counts(counter, &counter->branches, &other->branches);
}
