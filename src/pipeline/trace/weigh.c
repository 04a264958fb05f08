#include "pipeline/trace/weigh.h"

#include "pipeline/trace/survey.h"

/** The tally's side of a stack. Each caller's `node` is that of its own function. */
struct scales {
	struct replay *replay;
	struct tally *tally;
	struct stack *stack;
	bool by_address;  // for inlined frames: a node for each call site and each instruction
	uint32_t counted; // of the next event's instructions
	uint32_t thread_node;
	uint32_t parent; // of the leaf's node
	uint32_t leaf;	 // 0 if nothing is running, or with `by_address`
};

static inline uint32_t function_node(struct tally *tally, uint32_t parent,
				     const struct function *function, uint16_t flags)
{
	return tally_child(tally, parent, TALLY_FUNCTION, (uintptr_t)function, flags);
}

static uint32_t caller_node(struct tally *tally, uint32_t parent, const struct caller *caller,
			    const struct context *context, bool by_address)
{
	struct frame frame = caller_frame(caller);
	if (by_address || !caller->function)
		return tally_frame(tally, parent, context, &frame);
	return function_node(tally, parent, caller->function, caller->marks);
}

static uint32_t truncated_node(struct tally *tally, uint32_t thread_node)
{
	return tally_child(tally, thread_node, TALLY_MARKER, 0, FRAME_TRUNCATED);
}

static uint32_t verdict_node(struct replay *replay, struct verdict verdict, uint32_t thread_node,
			     const struct context *context)
{
	struct tally *tally = &replay->plan->tallies[replay->worker];
	uint32_t node = 0;
	replay->unattached.count = 0;
	for (chain at = verdict.callers;
	     !(node = table_get(&replay->verdict_nodes, at, thread_node)) && verdict_next(&verdict);
	     at = verdict.callers)
		replay->failed |= !vec_push(&replay->unattached, at);
	if (!node)
		node = verdict.is_truncated ? truncated_node(tally, thread_node) : thread_node;
	while (replay->unattached.count) {
		chain at = replay->unattached.items[--replay->unattached.count];
		node = caller_node(tally, node, &chain_link(verdict.chains, at)->caller, context,
				   replay->plan->detail.all_branches);
		replay->failed |= node && !table_set(&replay->verdict_nodes, at, thread_node, node);
	}
	return node;
}

static uint32_t origin_node(const struct scales *scales)
{
	struct replay *replay = scales->replay;
	const struct base *base = &scales->stack->callers.base;
	if (!base_is_guess(base) || replay->plan->survey->is_done ||
	    (replay->links.count > 4096 && scales->tally->nodes.count > 1 << 20))
		return verdict_node(replay, survey_verdict(replay->plan, base), scales->thread_node,
				    replay->context);
	uint32_t origin =
		tally_child(scales->tally, scales->thread_node, TALLY_LINK, base->origin, 0);
	size_t known = scales->tally->nodes.count;
	uint32_t node = tally_child(scales->tally, origin, TALLY_LINK, base->revealed, 0);
	if (node == known &&
	    !vec_push(&replay->links,
		      (struct origin_link){ node, scales->thread_node, *base, *replay->context }))
		replay->failed = true;
	return node;
}

/** Finds the nodes again for what a rule has changed. */
static void settle(struct scales *scales)
{
	struct stack *stack = scales->stack;
	struct caller *frames = stack->callers.frames.items;
	uint32_t node = stack->unchanged ? frames[stack->unchanged - 1].node : origin_node(scales);
	for (; stack->unchanged < stack->callers.frames.count; stack->unchanged++)
		node = frames[stack->unchanged].node =
			caller_node(scales->tally, node, &frames[stack->unchanged],
				    scales->replay->context, scales->by_address);
	scales->parent = stack->excess ? truncated_node(scales->tally, scales->thread_node) : node;
	scales->leaf = stack->leaf && !scales->by_address
			       ? function_node(scales->tally, scales->parent, stack->leaf, 0)
			       : 0;
}

static uint32_t address_node(struct scales *scales, uint64_t vaddr)
{
	const struct function *leaf = scales->stack->leaf;
	struct frame frame = { vaddr, leaf && leaf->is_kernel ? FRAME_KERNEL : 0 };
	return tally_frame(scales->tally, scales->parent, scales->replay->context, &frame);
}

static inline bool enters_function(const struct branch *event, const struct function *leaf)
{
	if (event->kind == BRANCH_CALL && event->to != event->from + event->length &&
	    !(event->flags & BRANCH_DECOY))
		return true;
	return event->flags & BRANCH_TO_ENTRY && event->function != leaf;
}

static NOINLINE void apply_rule(struct scales *scales, const struct branch *event)
{
	struct stack *stack = scales->stack;
	size_t depth = stack->unchanged = stack->callers.frames.count;
	const struct caller *top = depth ? vec_last(&stack->callers.frames) : NULL;
	bool resumes = top && top->vaddr == event->to && caller_is_suspended(top);
	bool enters = !resumes && enters_function(event, stack->leaf);
	stack_apply(stack, event, &scales->replay->surroundings);
	settle(scales);
	if (enters && stack->leaf && scales->replay->is_visible) {
		uint32_t node = scales->by_address ? address_node(scales, event->to) : scales->leaf;
		scales->tally->nodes.items[node].count++;
	}
}

/** The usual case, and the hottest loop after the decoder's. Stops where a rule is needed. */
static NOINLINE const struct branch *
weigh_plain_events(struct scales *scales, const struct branch *event, const struct branch *end)
{
	struct stack *stack = scales->stack;
	struct callers *callers = &stack->callers;
	if (stack->excess || !stack->leaf || !callers->frames.count || scales->tally->failed)
		return event;
	struct tally *tally = scales->tally;
	struct caller *frames = callers->frames.items, *top = vec_last(&callers->frames);
	const struct caller *highest =
		frames + MIN(callers->frames.capacity, STACK_DEPTH_LIMIT) - 1;
	// Below this, a return has more to do: it ends a jump point's life, or leaves no caller.
	const struct caller *lowest =
		frames +
		(callers->jump_points.count ? MAX(vec_last(&callers->jump_points)->depth, 1) : 1);
	const struct function *leaf = stack->leaf;
	uint32_t node = scales->leaf;
	uint64_t instructions = 0;
	struct tally_node *nodes = tally->nodes.items;
	for (; event < end; event++) {
		uint32_t parent = node;
		bool enters = true;
		if (stack_is_plain_return(event, top)) {
			if (unlikely(top < lowest || top->function != event->function ||
				     top->marks))
				break;
			nodes[node].weight += event->instructions;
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
		} else if (stack_is_plain_jump(event, leaf)) {
			parent = top->node;
			enters = enters_function(event, leaf);
		} else {
			break;
		}
		nodes[node].weight += event->instructions;
		instructions += event->instructions;
		leaf = event->function;
		node = tally_child(tally, parent, TALLY_FUNCTION, (uintptr_t)leaf, 0);
		nodes = tally->nodes.items;
		nodes[node].count += enters;
	}
	callers->frames.count = top - frames + 1;
	stack->leaf = leaf;
	scales->parent = top->node;
	scales->leaf = node;
	scales->replay->instructions += instructions;
	return event;
}

static struct stretch *add_stretch(struct scales *scales, uint64_t key, uint64_t vaddr,
				   uint32_t instructions)
{
	struct replay *replay = scales->replay;
	struct stretch stretch = { .vaddr = vaddr,
				   .function = scales->stack->leaf,
				   .first_node = replay->stretch_nodes.count,
				   .instructions = instructions };
	if (!vec_reserve(&replay->stretch_nodes, instructions) ||
	    !vec_push(&replay->stretches, stretch) ||
	    !table_set(&replay->stretch_numbers, key, scales->parent, replay->stretches.count))
		return NULL;
	for (; instructions--; vaddr = code_cache_step(replay->code, vaddr, 1))
		replay->stretch_nodes.items[replay->stretch_nodes.count++] =
			address_node(scales, vaddr);
	return vec_last(&replay->stretches);
}

/** Straight code is counted by the stretch, and shared out among its instructions at the end. */
static void weigh_stretch(struct scales *scales, uint64_t vaddr, uint32_t instructions)
{
	struct replay *replay = scales->replay;
	uint64_t key = vaddr ^ (uint64_t)instructions << 48;
	uint32_t number = table_get(&replay->stretch_numbers, key, scales->parent);
	struct stretch *stretch = number ? &replay->stretches.items[number - 1] : NULL;
	if (!stretch || stretch->vaddr != vaddr || stretch->instructions != instructions ||
	    stretch->function != scales->stack->leaf)
		stretch = add_stretch(scales, key, vaddr, instructions);
	if (stretch)
		stretch->runs++;
	else
		replay->failed = true;
}

static void add_weight(struct scales *scales, size_t index, uint64_t weight)
{
	uint32_t node = scales->leaf ? scales->leaf
				     : address_node(scales, replay_start_of(scales->replay, index));
	scales->tally->nodes.items[node].weight += weight;
}

/** Weighs the instructions of the event at `index` up to the given number. */
static void weigh_instructions(struct scales *scales, size_t index, uint32_t up_to)
{
	struct replay *replay = scales->replay;
	if (up_to <= scales->counted)
		return;
	if (replay->is_visible && replay->plan->session->options.weight == WEIGHT_DEFAULT) {
		if (scales->by_address)
			weigh_stretch(scales,
				      code_cache_step(replay->code, replay_start_of(replay, index),
						      scales->counted),
				      up_to - scales->counted);
		else
			add_weight(scales, index, up_to - scales->counted);
	}
	scales->counted = up_to;
}

static void weigh_event(struct scales *scales, size_t index)
{
	const struct branch *event = &scales->replay->piece->job->flow.branches.items[index];
	scales->replay->instructions += event->instructions;
	weigh_instructions(scales, index, event->instructions);
	scales->counted = 0;
	apply_rule(scales, event);
}

/** The time up to a mark goes to the code that runs into it, and to none while tracing is off. */
static void weigh_mark(struct scales *scales, const struct time_mark *mark)
{
	struct replay *replay = scales->replay;
	enum weight unit = replay->plan->session->options.weight;
	uint64_t before_ns = replay->queue->time_ns;
	uint64_t weight = unit == WEIGHT_CYCLES			   ? mark->cycles
			  : before_ns && mark->time_ns > before_ns ? mark->time_ns - before_ns
								   : 0;
	const struct piece *piece = replay->piece;
	weigh_instructions(scales, mark->branch,
			   mark_instructions(mark, &piece->job->flow, piece->branches.end));
	replay_set_time(replay, mark->time_ns);
	if (unit != WEIGHT_DEFAULT && weight && replay->is_visible && scales->stack->leaf)
		add_weight(scales, mark->branch, weight);
}

void weigh_piece(struct replay *replay)
{
	const struct trace_plan *plan = replay->plan;
	const struct piece *piece = replay->piece;
	const struct flow *flow = &piece->job->flow;
	struct scales scales = { .replay = replay,
				 .tally = &plan->tallies[replay->worker],
				 .stack = &replay->thread->stack,
				 .by_address = plan->detail.all_branches };
	uint64_t before_ns = replay->queue->time_ns;
	replay_set_time(replay, piece->slice.time_ns);
	replay->queue->time_ns = before_ns;
	replay_view_code(replay);
	scales.thread_node = tally_root(scales.tally, replay->context, plan->source->event);
	scales.stack->unchanged = 0;
	settle(&scales);

	const struct branch *events = flow->branches.items;
	bool is_plain = !scales.by_address && plan->session->options.weight == WEIGHT_DEFAULT;
	size_t at = piece->branches.first;
	for (size_t mark = piece->marks.first; mark <= piece->marks.end; mark++) {
		size_t end = mark < piece->marks.end ? flow->marks.items[mark].branch
						     : piece->branches.end;
		while (at < end) {
			if (is_plain && replay->is_visible && !scales.counted)
				at = weigh_plain_events(&scales, events + at, events + end) -
				     events;
			if (at < end)
				weigh_event(&scales, at++);
		}
		if (mark < piece->marks.end)
			weigh_mark(&scales, &flow->marks.items[mark]);
	}
}

void weigh_finish(struct replay *replay, const struct journal *journal)
{
	struct tally *tally = &replay->plan->tallies[replay->worker];
	vec_for_each(stretch, &replay->stretches) {
		const uint32_t *nodes = replay->stretch_nodes.items + stretch->first_node;
		for (uint32_t i = 0; i < stretch->instructions; i++)
			tally->nodes.items[nodes[i]].weight += stretch->runs;
	}
	vec_for_each(link, &replay->links) {
		struct verdict verdict = journal ? hindsight_verdict(journal, &link->base)
						 : survey_verdict(replay->plan, &link->base);
		uint32_t node = verdict_node(replay, verdict, link->thread_node, &link->context);
		tally->nodes.items[link->node].parent = node;
	}
}
