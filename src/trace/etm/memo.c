#include "trace/etm/memo.h"

#define RUN_BITS 16
#define EVENT_CAPACITY (4U << RUN_BITS)
#define EVENTS_PER_RUN_LIMIT 64
#define EVENTS_COPIED_BLINDLY 3 // cheaper than a loop whose length cannot be predicted
#define INSTRUCTIONS_LIMIT (1U << 30)

struct run {
	uint64_t key;
	const struct block *start;
	struct block *end; // NULL if the last event is an indirect branch that awaits its target
	uint32_t first_event;
	uint16_t instructions; // after the last event
	uint8_t event_count;
};

/** How an address packet changes the latest addresses. */
struct address_form {
	uint64_t mask; // of the bits that it gives
	uint8_t size;  // 0 if this is not a plain A64 address
	uint8_t base;  // which of the latest addresses gives the other bits
};

struct etm_memo {
	struct run runs[1 << RUN_BITS];
	struct branch events[EVENT_CAPACITY + EVENTS_COPIED_BLINDLY];
	uint32_t event_count;
};

/** By header, and by bit 7 of the byte after it. */
static const struct address_form address_forms[16][2] = {
	[0x0] = { { 0, 1, 0 }, { 0, 1, 0 } },
	[0x1] = { { 0, 1, 1 }, { 0, 1, 1 } },
	[0x2] = { { 0, 1, 2 }, { 0, 1, 2 } },
	[0x5] = { { 0x1ff, 2, 0 }, { 0x1ffff, 3, 0 } },
	[0xa] = { { UINT32_MAX, 5, 0 }, { UINT32_MAX, 5, 0 } },
	[0xd] = { { UINT64_MAX, 9, 0 }, { UINT64_MAX, 9, 0 } },
};

struct etm_memo *etm_memo_create(void)
{
	return calloc(1, sizeof(struct etm_memo));
}

void etm_memo_clear(struct etm_memo *memo)
{
	memset(memo->runs, 0, sizeof(memo->runs));
	memo->event_count = 0;
}

static inline struct run *run_for(struct etm_memo *memo, const struct block *start, uint64_t key)
{
	return &memo->runs[hash_to_slot(key ^ (uintptr_t)start << 20, RUN_BITS)];
}

void etm_memo_keep(struct etm_memo *memo, const struct block *start, uint64_t key,
		   size_t first_event, uint32_t instructions, const struct etm_path *path,
		   struct block *end)
{
	const struct flow *flow = path->tracer->flow;
	size_t emitted = flow->branches.count - first_event, count = emitted + !end;
	uint32_t after = !end ? 0 : count ? path->instructions : path->instructions - instructions;
	if (count > EVENTS_PER_RUN_LIMIT || after > UINT16_MAX)
		return;
	if (memo->event_count + count > EVENT_CAPACITY)
		etm_memo_clear(memo);
	struct branch *events = &memo->events[memo->event_count];
	memcpy(events, flow->branches.items + first_event, emitted * sizeof(*events));
	if (!end) {
		events[emitted] = path->pending;
		events[emitted].instructions = path->instructions;
	}
	events[0].instructions -= instructions;
	*run_for(memo, start, key) = (struct run){ .key = key,
						   .start = start,
						   .end = end,
						   .first_event = memo->event_count,
						   .instructions = after,
						   .event_count = count };
	memo->event_count += count;
}

/** The block at the address in the packet at *at, if it is known and atoms run in it. */
static ALWAYS_INLINE struct block *read_target(struct code_cache *code, const uint8_t **at,
					       uint64_t *addresses)
{
	uint8_t header = **at;
	uint64_t raw = load_u64(*at + 1, false);
	const struct address_form *form = &address_forms[header & 15][raw >> 7 & 1];
	if (unlikely(header >> 4 != 9 || !form->size || (*at)[form->size] < ETM_FIRST_ATOM_HEADER))
		return NULL;
	// The second byte of a short address has eight bits, and that of a long one seven.
	uint64_t high =
		header == 0x95 ? (raw & 0xff00) << 1 : (raw & 0x7f00) << 1 | raw >> 16 << 16;
	uint64_t vaddr =
		(addresses[form->base] & ~form->mask) | (((raw & 0x7f) << 2 | high) & form->mask);
	struct block *block = code_cache_recent(code, vaddr);
	if (likely(block)) {
		addresses[2] = addresses[1];
		addresses[1] = addresses[0];
		addresses[0] = vaddr;
		*at += form->size;
	}
	return block;
}

struct block *etm_memo_replay(struct etm_memo *memo, struct etm_path *path,
			      struct etm_packets *packets, const uint8_t *limit,
			      struct block *block)
{
	struct flow *flow = path->tracer->flow;
	struct code_cache *code = path->tracer->code;
	if (!vec_reserve(&flow->branches, 2 * EVENTS_PER_RUN_LIMIT))
		return block;
	struct branch *out = flow->branches.items + flow->branches.count;
	const struct branch *out_limit =
		flow->branches.items + flow->branches.capacity - EVENTS_PER_RUN_LIMIT;
	const uint8_t *at = packets->in.at;
	uint32_t instructions = path->instructions;

	while (at + ETM_MEMO_REACH < limit && out < out_limit &&
	       instructions < INSTRUCTIONS_LIMIT) {
		uint64_t key = etm_memo_key(at);
		const struct run *run = run_for(memo, block, key);
		if (unlikely(run->key != key || run->start != block))
			break;
		const struct branch *events = &memo->events[run->first_event];
		unsigned count = run->event_count;
		memcpy(out, events, EVENTS_COPIED_BLINDLY * sizeof(*out));
		for (unsigned i = EVENTS_COPIED_BLINDLY; unlikely(i < count); i++)
			out[i] = events[i];
		out->instructions = events->instructions + instructions;
		out += count;
		instructions = (count ? 0 : instructions) + run->instructions;
		at += __builtin_ctzll(~key & 0x8080808080808080U) / 8;
		block = run->end;
		if (block)
			continue;

		struct branch *pending = out - 1;
		if (unlikely(!(block = read_target(code, &at, packets->addresses)))) {
			instructions = (--out)->instructions;
			etm_path_leave(path, *pending, pending->function);
			break;
		}
		bool is_quiet = pending->function == block->function;
		pending->to = block->vaddr;
		pending->function = block->function;
		pending->flags |= block->entry_flags;
		instructions = is_quiet ? pending->instructions : 0;
		out -= is_quiet;
	}
	flow->branches.count = out - flow->branches.items;
	path->instructions = instructions;
	packets->in.at = at;
	return block;
}
