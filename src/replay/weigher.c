#include "replay/weigher.h"

#include "schedule/replay.h"
#include "stack/plain_walk.h"

static NOINLINE uint32_t call_node(struct weigher *weigher, uint32_t parent,
				   const struct caller *caller)
{
	struct frame frame = caller_frame(caller);
	return tally_frame(weigher->tally, parent, weigher->replay->context, &frame);
}

/** The hottest loop after the decoder's. */
static ALWAYS_INLINE const struct branch *
weigh_plainly(struct weigher *weigher, const struct branch *event, const struct branch *end,
	      const uint64_t *weights, bool has_weights, bool splits_calls)
{
	struct tally *tally = weigher->tally;
	struct plain_walk walk;
	if (tally->failed || !plain_walk_start(&walk, weigher->stack))
		return event;
	uint32_t node = weigher->leaf;
	uint64_t instructions = 0;
	struct tally_node *nodes = tally->nodes.items;
	for (; event < end; event++) {
		const struct function *left = walk.leaf;
		enum plain_step step = plain_walk_step(&walk, event);
		if (step == PLAIN_NONE)
			break;
		nodes[node].weight += has_weights ? *weights++ : event->instructions;
		instructions += event->instructions;
		if (step == PLAIN_RETURN) {
			node = walk.top[1].node;
			continue;
		}
		if (step == PLAIN_CALL)
			walk.top->node = splits_calls && function_is_chosen(weigher->choice, left)
						 ? call_node(weigher, walk.top[-1].node, walk.top)
						 : node;
		bool enters = step == PLAIN_CALL || enters_function(event, left);
		node = tally_child(tally, walk.top->node, TALLY_FUNCTION, (uintptr_t)walk.leaf, 0);
		nodes = tally->nodes.items;
		nodes[node].count += enters;
	}
	plain_walk_end(&walk, weigher->stack);
	weigher->parent = walk.top->node;
	weigher->leaf = node;
	weigher->instructions += instructions;
	return event;
}

const struct branch *weigh_plain_events(struct weigher *weigher, const struct branch *event,
					const struct branch *end)
{
	if (unlikely(weigher->splits_calls))
		return weigh_plainly(weigher, event, end, NULL, false, true);
	return weigh_plainly(weigher, event, end, NULL, false, false);
}

const struct branch *weigh_plain_events_by(struct weigher *weigher, const struct branch *event,
					   const struct branch *end, const uint64_t *weights)
{
	return weigh_plainly(weigher, event, end, weights, true, false);
}
