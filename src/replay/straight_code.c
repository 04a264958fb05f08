#include "replay/straight_code.h"

void straight_counts_free(struct straight_counts *counts)
{
	table_free(&counts->piece_numbers);
	table_free(&counts->count_numbers);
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
				   struct straight straight, struct code_cache *code,
				   const struct context *context)
{
	struct straight_piece piece = { straight, .first_share = counts->shares.count };
	uint64_t vaddr = straight.vaddr;
	for (uint32_t i = 0; i < straight.instructions;
	     i++, vaddr = code_cache_step(code, vaddr, 1)) {
		uint32_t place = tally_place_at(tally, context, vaddr);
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

bool straight_counts_add(struct straight_counts *counts, struct tally *tally, uint32_t parent,
			 struct straight straight, struct code_cache *code,
			 const struct context *context)
{
	uint64_t key = key_of(straight);
	uint32_t number = table_get(&counts->count_numbers, key, parent);
	if (likely(number && is_same(&counts->counts.items[number - 1].straight, &straight))) {
		counts->counts.items[number - 1].runs++;
		return true;
	}
	uint32_t piece = table_get(&counts->piece_numbers, key, 0);
	if (!piece || !is_same(&counts->pieces.items[piece - 1].straight, &straight))
		piece = add_piece(counts, tally, straight, code, context);
	return piece &&
	       vec_push(&counts->counts, (struct straight_count){ straight, 1, piece, parent }) &&
	       table_set(&counts->count_numbers, key, parent, counts->counts.count);
}

void straight_counts_share_out(const struct straight_counts *counts, struct tally *tally)
{
	vec_for_each(count, &counts->counts) {
		const struct straight_piece *piece = &counts->pieces.items[count->piece - 1];
		const struct function *function = piece->straight.function;
		uint16_t flags = function && function->is_kernel ? FRAME_KERNEL : 0;
		for (uint32_t i = 0; i < piece->share_count; i++) {
			struct straight_share share = counts->shares.items[piece->first_share + i];
			uint32_t node = tally_child(tally, count->parent, TALLY_ADDRESS,
						    share.place - 1, flags);
			tally->nodes.items[node].weight += count->runs * share.instructions;
		}
	}
}
