#include "replay/weigher.h"

#include "schedule/replay.h"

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
	struct stack *stack = weigher->stack;
	struct callers *callers = &stack->callers;
	if (stack->excess || !stack->leaf || !callers->frames.count || weigher->tally->failed)
		return event;
	struct tally *tally = weigher->tally;
	struct caller *frames = callers->frames.items, *top = vec_last(&callers->frames);
	const struct caller *highest =
		frames + MIN(callers->frames.capacity, STACK_DEPTH_LIMIT) - 1;
	// Below this, a return has more to do: it ends a jump point's life, or leaves no caller.
	const struct caller *lowest =
		frames +
		(callers->jump_points.count ? MAX(vec_last(&callers->jump_points)->depth, 1) : 1);
	const struct function *leaf = stack->leaf;
	uint32_t node = weigher->leaf;
	uint64_t instructions = 0;
	struct tally_node *nodes = tally->nodes.items;
	for (; event < end; event++) {
		uint64_t weight = has_weights ? *weights++ : event->instructions;
		uint32_t parent = node;
		bool enters = true;
		if (stack_is_plain_return(event, top)) {
			if (unlikely(top < lowest || top->function != event->function ||
				     top->marks))
				break;
			nodes[node].weight += weight;
			instructions += event->instructions;
			leaf = top->function;
			node = top--->node;
			continue;
		}
		if (unlikely(!event->function))
			break;
		if (likely(stack_is_plain_call(event) && top < highest)) {
			*++top = (struct caller){ .vaddr = event->from + event->length,
						  .function = leaf,
						  .node = node,
						  .call_length = event->length };
			if (splits_calls && function_is_chosen(weigher->choice, leaf)) {
				parent = top->node = call_node(weigher, top[-1].node, top);
				nodes = tally->nodes.items;
			}
		} else if (stack_is_plain_jump(event, leaf)) {
			parent = top->node;
			enters = enters_function(event, leaf);
		} else {
			break;
		}
		nodes[node].weight += weight;
		instructions += event->instructions;
		leaf = event->function;
		node = tally_child(tally, parent, TALLY_FUNCTION, (uintptr_t)leaf, 0);
		nodes = tally->nodes.items;
		nodes[node].count += enters;
	}
	callers->frames.count = top - frames + 1;
	stack->leaf = leaf;
	weigher->parent = top->node;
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
