#include "replay/straight_code.h"

#include "base/huge_pages.h"

enum {
	LEAST_TO_SUM = 1 << 16,
	GROWTH_TO_SUM = 4,
};

bool straight_counts_start(struct straight_counts *counts)
{
	counts->recent = calloc(1 << RECENT_STRAIGHT_BITS, sizeof(*counts->recent));
	return counts->recent;
}

void straight_counts_free(struct straight_counts *counts)
{
	free(take(counts->recent));
	table_free(&counts->piece_numbers);
	vec_free(&counts->pieces);
	vec_free(&counts->shares);
	vec_free(&counts->counts);
}

/** Seldom the same for two pieces. If it is, each displaces the other. */
static uint64_t key_of(struct straight straight)
{
	return straight.vaddr ^ (uint64_t)(uintptr_t)straight.function << 16 ^
	       (uint64_t)straight.instructions << 48;
}

static bool is_same(const struct straight *a, const struct straight *b)
{
	return a->vaddr == b->vaddr && a->function == b->function &&
	       a->instructions == b->instructions;
}

/** Its number, or 0 when out of memory. */
static NOINLINE uint32_t add_piece(struct straight_counts *counts, struct tally *tally,
				   struct straight straight, struct code_cache *code)
{
	struct straight_piece piece = { straight, .first_share = counts->shares.count };
	uint64_t vaddr = straight.vaddr, place_vaddr = vaddr, reach = 0;
	uint32_t place = 0;
	for (uint32_t i = 0; i < straight.instructions;
	     i++, vaddr = code_cache_step(code, vaddr, 1)) {
		if (vaddr - place_vaddr >= reach) {
			place = tally_place_at(tally, &code->context, vaddr, &reach);
			place_vaddr = vaddr;
		}
		if (piece.share_count && vec_last(&counts->shares)->place == place)
			vec_last(&counts->shares)->instructions++;
		else if (place && vec_push(&counts->shares, (struct straight_share){ place, 1 }))
			piece.share_count++;
		else
			return 0;
	}
	return vec_push(&counts->pieces, piece) &&
			       table_set(&counts->piece_numbers, key_of(straight), 0,
					 counts->pieces.count)
		       ? counts->pieces.count
		       : 0;
}

/** A counting sort of `counts` into `sorted`. False when out of memory. */
static bool sort_by_parent(const struct straight_counts *counts, size_t node_count,
			   struct straight_count *sorted)
{
	AUTO_FREE size_t *starts = calloc(node_count + 1, sizeof(*starts));
	if (!starts)
		return false;
	vec_for_each(count, &counts->counts)
		starts[count->parent + 1]++;
	for (size_t i = 1; i < node_count; i++)
		starts[i] += starts[i - 1];
	vec_for_each(count, &counts->counts)
		sorted[starts[count->parent]++] = *count;
	return true;
}

/** Leaves one count of each piece and parent, in order of parent. False when out of memory. */
static bool sum_counts(struct straight_counts *counts, const struct tally *tally)
{
	size_t total = counts->counts.count, size = total * sizeof(struct straight_count);
	if (!total)
		return true;
	AUTO_FREE struct straight_count *sorted = prefer_huge_pages(malloc(size), size);
	AUTO_FREE size_t *latest = calloc(counts->pieces.count + 1, sizeof(*latest)); // by piece
	if (!sorted || !latest || !sort_by_parent(counts, tally->nodes.count, sorted))
		return false;
	struct straight_count *sums = counts->counts.items;
	size_t kept = 0;
	for (const struct straight_count *count = sorted; count < sorted + total; count++) {
		size_t number = latest[count->piece];
		if (number && sums[number - 1].parent == count->parent) {
			sums[number - 1].runs += count->runs;
		} else {
			sums[kept++] = *count;
			latest[count->piece] = kept;
		}
	}
	counts->counts.count = counts->summed = kept;
	return true;
}

static void evict(struct straight_counts *counts, const struct recent_straight *slot)
{
	struct straight_count count = { slot->runs, slot->piece, slot->parent };
	counts->failed |= slot->piece && !vec_push(&counts->counts, count);
}

void straight_counts_replace(struct straight_counts *counts, struct recent_straight *slot,
			     struct recent_straight run, struct tally *tally,
			     struct code_cache *code)
{
	if (counts->failed)
		return;
	evict(counts, slot);
	if (counts->counts.count >
	    LEAST_TO_SUM + GROWTH_TO_SUM * MAX(counts->summed, tally->nodes.count))
		counts->failed |= !sum_counts(counts, tally);
	struct straight straight = { run.vaddr, run.function, run.instructions };
	run.piece = table_get(&counts->piece_numbers, key_of(straight), 0);
	if (!run.piece || !is_same(&counts->pieces.items[run.piece - 1].straight, &straight))
		run.piece = add_piece(counts, tally, straight, code);
	counts->failed |= !run.piece;
	*slot = run;
}

bool straight_counts_finish(struct straight_counts *counts, const struct tally *tally)
{
	for (size_t i = 0; counts->recent && i < 1 << RECENT_STRAIGHT_BITS; i++)
		evict(counts, &counts->recent[i]);
	free(take(counts->recent));
	table_free(&counts->piece_numbers);
	return !counts->failed && sum_counts(counts, tally);
}

void straight_counts_share_out(const struct straight_counts *counts, struct tally *tally)
{
	// A parent's counts lie together, so only the latest node of a place can be the right one.
	AUTO_FREE uint32_t *latest = calloc(tally->places.count + 1, sizeof(*latest));
	tally->failed |= !latest;
	uint32_t parent = 0, first_child = 1;
	vec_for_each(count, &counts->counts) {
		if (tally->failed)
			return;
		if (count->parent != parent) {
			parent = count->parent;
			first_child = tally->nodes.count;
		}
		const struct straight_piece *piece = &counts->pieces.items[count->piece - 1];
		const struct function *function = piece->straight.function;
		uint16_t flags = function && function->is_kernel ? FRAME_KERNEL : 0;
		for (uint32_t i = 0; i < piece->share_count; i++) {
			struct straight_share share = counts->shares.items[piece->first_share + i];
			uint32_t *node = &latest[share.place];
			if (*node < first_child || tally->nodes.items[*node].flags != flags)
				*node = tally_add_node(tally,
						       (struct tally_node){ .key = share.place - 1,
									    .parent = parent,
									    .kind = TALLY_ADDRESS,
									    .flags = flags });
			tally->nodes.items[*node].weight += count->runs * share.instructions;
		}
	}
}
