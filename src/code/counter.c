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

static void flush_recent(struct counter *counter, size_t slot)
{
	uint64_t times = counter->recent[slot].times;
	if (!times)
		return;
	struct leg_numbers numbers = counter->recent_numbers[slot];
	counter->recent[slot].times = 0;
	counter->stretches.times.items[numbers.stretch - 1] += times;
	if (numbers.branch)
		counter->branches.times.items[numbers.branch - 1] += times;
}

void counter_flush(struct counter *counter)
{
	if (counter->flush)
		counter->flush(counter->decoder);
	for (size_t slot = 0; counter->stretches.times.count && slot < ARRAY_SIZE(counter->recent);
	     slot++)
		flush_recent(counter, slot);
}

static NOINLINE void add_new_leg(struct counter *counter, struct code_cache *code,
				 const struct leg *leg, size_t slot)
{
	const struct code_version *version =
		leg->instructions ? code_cache_version(code, leg->vaddr) : NULL;
	if (!version)
		return;
	struct leg_numbers numbers = { .stretch = add_stretch(counter, version, leg->vaddr,
							      leg->instructions, 1) };
	if (leg->to)
		numbers.branch =
			add_branch(counter, version, code_cache_version(code, leg->to), *leg, 1);
	if (counter->failed)
		return;
	flush_recent(counter, slot);
	counter->recent[slot] =
		(struct recent_leg){ leg->vaddr, leg->to, leg->instructions, code->view, 0 };
	counter->recent_numbers[slot] = numbers;
}

static ALWAYS_INLINE void add_leg(struct counter *counter, struct code_cache *code, struct leg leg)
{
	// Nothing is mapped at the top, so that stands for an unknown target.
	uint64_t to = (leg.to - !leg.to) & -(uint64_t)counter_wants_branch(leg.kind);
	size_t slot = hash_to_slot(leg.vaddr ^ to << 20 ^ (uint64_t)leg.instructions << 44,
				   RECENT_LEG_BITS);
	struct recent_leg *recent = &counter->recent[slot];
	if (likely(recent->vaddr == leg.vaddr && recent->to == to &&
		   recent->instructions == leg.instructions && recent->view == code->view))
		recent->times++;
	else
		add_new_leg(counter, code,
			    &(struct leg){ leg.vaddr, leg.instructions, leg.kind, leg.from, to },
			    slot);
}

void counter_add_leg(struct counter *counter, struct code_cache *code, struct leg leg)
{
	add_leg(counter, code, leg);
}

void counter_add_events(struct counter *counter, struct code_cache *code,
			const struct branch *event, const struct branch *end)
{
	for (; event < end; event++)
		add_leg(counter, code, leg_of_event(event, event[-1].to));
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
