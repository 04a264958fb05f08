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

static NOINLINE uint32_t add_recent_node(struct weigher *weigher, struct recent_node *slot,
					 uint32_t parent, struct frame frame)
{
	const struct replay *replay = weigher->replay;
	*slot = (struct recent_node){ frame.vaddr, frame.flags, parent, replay->code->view,
				      tally_frame(weigher->tally, parent, replay->context,
						  &frame) };
	return slot->node;
}

/** The node of an address in `function`. */
static ALWAYS_INLINE uint32_t recent_node(struct weigher *weigher, uint32_t view, uint32_t parent,
					  const struct function *function, struct frame frame)
{
	frame.flags |= function->is_kernel ? FRAME_KERNEL : 0;
	uint64_t key = frame.vaddr ^ (uint64_t)parent << 28;
	struct recent_node *slot = &weigher->recent_nodes[hash_to_slot(key, RECENT_NODE_BITS)];
	if (likely(slot->vaddr == frame.vaddr && slot->parent == parent &&
		   slot->flags == frame.flags && slot->view == view))
		return slot->node;
	return add_recent_node(weigher, slot, parent, frame);
}

const struct branch *weigh_plain_events_by_address(struct weigher *weigher,
						   const struct branch *event,
						   const struct branch *end, uint64_t vaddr)
{
	struct tally *tally = weigher->tally;
	struct code_cache *code = weigher->replay->code;
	struct plain_walk walk;
	if (tally->failed || !plain_walk_start(&walk, weigher->stack))
		return event;
	uint32_t parent = weigher->parent, node = weigher->leaf;
	uint64_t instructions = 0;
	for (; event < end && walk.leaf; vaddr = event++->to) {
		const struct function *left = walk.leaf;
		enum plain_step step = plain_walk_step(&walk, event);
		if (step == PLAIN_NONE)
			break;
		instructions += event->instructions;
		if (node)
			tally->nodes.items[node].weight += event->instructions;
		else
			straight_counts_add(&weigher->straight, tally, parent,
					    (struct straight){ vaddr, left, event->instructions },
					    code);
		if (step == PLAIN_JUMP && walk.leaf == left)
			continue;
		if (step == PLAIN_RETURN) {
			parent = walk.top->node;
			node = is_by_address(weigher, walk.leaf) ? 0 : walk.top[1].node;
			continue;
		}
		if (step == PLAIN_CALL) {
			struct frame call = { walk.top->vaddr,
					      event->length ? FRAME_RETURN_ADDRESS : 0 };
			parent = walk.top->node =
				node ?: recent_node(weigher, code->view, parent, left, call);
		}
		node = is_by_address(weigher, walk.leaf)
			       ? 0
			       : tally_child(tally, parent, TALLY_FUNCTION, (uintptr_t)walk.leaf,
					     0);
		if (step == PLAIN_CALL || enters_function(event, left)) {
			struct frame entry = { .vaddr = event->to };
			uint32_t entered =
				node ?: recent_node(weigher, code->view, parent, walk.leaf, entry);
			tally->nodes.items[entered].count++;
		}
	}
	plain_walk_end(&walk, weigher->stack);
	weigher->parent = parent;
	weigher->leaf = node;
	weigher->instructions += instructions;
	return event;
}
