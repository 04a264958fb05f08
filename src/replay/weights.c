#include "replay/weights.h"

#include <assert.h>

#include "replay/counts.h"
#include "replay/wall_time.h"
#include "replay/weigher.h"
#include "schedule/look_ahead.h"
#include "schedule/replay.h"
#include "schedule/run.h"
#include "session/waiting.h"

// Each guess gets a subtree of its own until it is settled. A program that switches stacks all the
// time would fill the memory with those, so past both limits it is cheaper to look ahead.
#define LINK_LIMIT 4096
#define LINKED_NODE_LIMIT (1 << 20)

struct weights {
	struct consumer consumer;
	const struct plan *plan;
	struct weigher *weighers;	  // by worker
	struct straight_counts *straight; // likewise, as the request's places have them
	struct waits waits;
};

static inline uint32_t function_node(struct tally *tally, uint32_t parent,
				     const struct function *function, uint16_t flags)
{
	return tally_child(tally, parent, TALLY_FUNCTION, (uintptr_t)function, flags);
}

static uint32_t caller_node(struct weigher *weigher, uint32_t parent, const struct caller *caller,
			    const struct context *context)
{
	struct tally *tally = weigher->tally;
	struct frame frame = caller_frame(caller);
	if (is_by_address(weigher, caller->function) ||
	    (weigher->splits_calls && function_is_chosen(weigher->choice, caller->function)))
		return tally_frame(tally, parent, context, &frame);
	return function_node(tally, parent, caller->function, caller->marks);
}

static uint32_t truncated_node(struct tally *tally, uint32_t thread_node)
{
	return tally_child(tally, thread_node, TALLY_MARKER, 0, FRAME_TRUNCATED);
}

/** The node of the callers that a base stands for. */
static uint32_t verdict_node(struct weigher *weigher, const struct base *base, uint32_t thread_node,
			     const struct context *context)
{
	struct verdict verdict = look_ahead_verdict(weigher->plan->look_ahead, base);
	struct table *known = &weigher->verdict_nodes;
	uint32_t node = 0;
	weigher->unattached.count = 0;
	for (chain at = verdict.callers;
	     !(node = table_get(known, at, thread_node)) && verdict_next(&verdict);
	     at = verdict.callers)
		weigher->failed |= !vec_push(&weigher->unattached, at);
	if (!node)
		node = verdict.is_truncated ? truncated_node(weigher->tally, thread_node)
					    : thread_node;
	while (weigher->unattached.count) {
		chain at = weigher->unattached.items[--weigher->unattached.count];
		node = caller_node(weigher, node, &chain_link(verdict.chains, at)->caller, context);
		weigher->failed |= node && !table_set(known, at, thread_node, node);
	}
	return node;
}

/** The node below which the stack's own frames hang. */
static uint32_t base_node(struct weigher *weigher)
{
	struct tally *tally = weigher->tally;
	const struct base *base = &weigher->stack->callers.base;
	const struct context *context = weigher->replay->context;
	if (!base_is_guess(base) || weigher->plan->look_ahead->is_done ||
	    (weigher->links.count > LINK_LIMIT && tally->nodes.count > LINKED_NODE_LIMIT))
		return verdict_node(weigher, base, weigher->thread_node, context);
	uint32_t origin = tally_child(tally, weigher->thread_node, TALLY_LINK, base->origin, 0);
	size_t known = tally->nodes.count;
	uint32_t node = tally_child(tally, origin, TALLY_LINK, base->revealed, 0);
	struct pending_link link = { node, weigher->thread_node, *base, *context };
	weigher->failed |= node == known && !vec_push(&weigher->links, link);
	return node;
}

/** Finds the nodes of all frames but the stack's outer `unchanged` ones. */
static void find_nodes(struct weigher *weigher)
{
	struct stack *stack = weigher->stack;
	struct caller *frames = stack->callers.frames.items;
	// A thread that has not begun has unknown callers, which are no reason to look ahead.
	weigher->has_nodes =
		weigher->replay->is_visible && (stack->leaf || stack->callers.frames.count);
	if (!weigher->has_nodes)
		return;
	uint32_t node = stack->unchanged ? frames[stack->unchanged - 1].node : base_node(weigher);
	for (; stack->unchanged < stack->callers.frames.count; stack->unchanged++)
		node = frames[stack->unchanged].node = caller_node(
			weigher, node, &frames[stack->unchanged], weigher->replay->context);
	weigher->parent =
		stack->excess ? truncated_node(weigher->tally, weigher->thread_node) : node;
	weigher->leaf = !is_by_address(weigher, stack->leaf)
				? function_node(weigher->tally, weigher->parent, stack->leaf, 0)
				: 0;
}

/** For weight that comes with no stack at all, as it can right after a gap. */
static void need_nodes(struct weigher *weigher)
{
	if (weigher->has_nodes)
		return;
	weigher->parent = base_node(weigher);
	weigher->leaf = 0;
}

/** The thread has a root for each slot of time, if the profile has slots. */
static void find_root(struct weigher *weigher, uint64_t time_ns)
{
	const struct replay *replay = weigher->replay;
	weigher->slot_start_ns = tally_slot_start(weigher->tally, time_ns);
	weigher->thread_node = tally_root(weigher->tally, replay->context,
					  replay->plan->source->event, replay->cpu, time_ns);
	weigher->has_nodes = false;
}

static void set_time(struct weigher *weigher, uint64_t time_ns)
{
	replay_set_time(weigher->replay, time_ns);
	weigher->now_ns = time_ns;
	uint64_t slot_ns = weigher->tally->slot_ns;
	if (slot_ns && time_ns - weigher->slot_start_ns >= slot_ns)
		find_root(weigher, time_ns);
	if (weigher->has_nodes == weigher->replay->is_visible)
		return;
	weigher->stack->unchanged = 0;
	find_nodes(weigher);
}

static uint32_t address_node(struct weigher *weigher, uint64_t vaddr)
{
	const struct function *leaf = weigher->stack->leaf;
	struct frame frame = { vaddr, leaf && leaf->is_kernel ? FRAME_KERNEL : 0 };
	return tally_frame(weigher->tally, weigher->parent, weigher->replay->context, &frame);
}

static NOINLINE void apply_rule(struct weigher *weigher, const struct branch *event)
{
	struct stack *stack = weigher->stack;
	size_t depth = stack->unchanged = stack->callers.frames.count;
	const struct caller *top = depth ? vec_last(&stack->callers.frames) : NULL;
	bool resumes = top && top->vaddr == event->to && caller_is_suspended(top);
	bool enters = !resumes && enters_function(event, stack->leaf);
	stack_apply(stack, event, &weigher->replay->surroundings);
	find_nodes(weigher);
	if (enters && stack->leaf && weigher->has_nodes) {
		uint32_t node = weigher->leaf ?: address_node(weigher, event->to);
		weigher->tally->nodes.items[node].count++;
	}
}

static void weigh_straight_code(struct weigher *weigher, uint64_t vaddr, uint32_t instructions)
{
	struct straight straight = { vaddr, weigher->stack->leaf, instructions };
	straight_counts_add(&weigher->straight, weigher->tally, weigher->parent, straight,
			    weigher->replay->code);
}

/** Takes the events from `at` on that need no rule, and gives the index of the next. */
static size_t weigh_plain_span(struct weigher *weigher, size_t at, size_t end)
{
	const struct branch *events = weigher->replay->flow->branches.items;
	if (!weigher->by_address)
		return weigh_plain_events(weigher, events + at, events + end) - events;
	return weigh_plain_events_by_address(weigher, events + at, events + end,
					     replay_start_of(weigher->replay, at)) -
	       events;
}

static void add_weight(struct weigher *weigher, size_t index, uint64_t weight)
{
	uint32_t node = weigher->leaf
				? weigher->leaf
				: address_node(weigher, replay_start_of(weigher->replay, index));
	weigher->tally->nodes.items[node].weight += weight;
}

/** Weighs the instructions of the event at `index` up to the given number. */
static void weigh_instructions(struct weigher *weigher, size_t index, uint32_t up_to)
{
	struct replay *replay = weigher->replay;
	if (up_to <= weigher->counted)
		return;
	if (replay->is_visible && weigher->unit == WEIGHT_DEFAULT) {
		need_nodes(weigher);
		if (weigher->by_address && !weigher->leaf)
			weigh_straight_code(weigher,
					    code_cache_step(replay->code,
							    replay_start_of(replay, index),
							    weigher->counted),
					    up_to - weigher->counted);
		else
			add_weight(weigher, index, up_to - weigher->counted);
	}
	weigher->counted = up_to;
}

/** The node of the whole stack at a time, be it outside --time. `vaddr` is 0 if unknown. */
static uint32_t waiting_node(struct weigher *weigher, uint64_t time_ns, uint64_t vaddr)
{
	struct replay *replay = weigher->replay;
	if (tally_slot_start(weigher->tally, time_ns) != weigher->slot_start_ns)
		find_root(weigher, time_ns);
	if (!weigher->has_nodes) {
		bool was_visible = replay->is_visible;
		replay->is_visible = replay->was_visible = true;
		weigher->stack->unchanged = 0;
		find_nodes(weigher);
		need_nodes(weigher);
		replay->is_visible = was_visible;
	}
	const struct function *leaf = weigher->stack->leaf;
	if (weigher->leaf || !leaf)
		return weigher->leaf ?: weigher->parent;
	return vaddr ? address_node(weigher, vaddr)
		     : function_node(weigher->tally, weigher->parent, leaf, 0);
}

/**
 * All time since the thread's last event goes to the stack that it has had since, whether it ran,
 * was in a kernel that is not traced, or waited.
 */
static void weigh_wall_time(struct weigher *weigher, uint64_t vaddr)
{
	struct tally *tally = weigher->tally;
	const struct thread *thread = weigher->replay->context->thread;
	uint64_t from_ns = weigher->weighed_ns, now_ns = weigher->weighed_ns = weigher->now_ns;
	// The idle task waits for nothing, and an unknown thread may be many.
	bool counts = thread->tid > 0 || (thread->tid && weigher->stack->leaf);
	if (!counts || !from_ns || !weigher->replay->keeps_context)
		return;
	while (ranges_overlap(tally->window, from_ns, now_ns)) {
		from_ns = ranges_next(tally->window, from_ns);
		uint64_t until_ns =
			tally->slot_ns
				? MIN(now_ns, tally_slot_start(tally, from_ns) + tally->slot_ns)
				: now_ns;
		tally_wall_time(tally, waiting_node(weigher, from_ns, vaddr), weigher->unit,
				&weigher->waits->threads[thread->index], from_ns, until_ns);
		from_ns = until_ns;
	}
}

static void weigh_event(struct weigher *weigher, size_t index)
{
	const struct branch *event = &weigher->replay->flow->branches.items[index];
	weigher->instructions += event->instructions;
	weigh_instructions(weigher, index, event->instructions);
	weigher->counted = 0;
	if (unlikely(weigher->waits) && weigher->now_ns > weigher->weighed_ns)
		weigh_wall_time(weigher,
				index ? replay_start_of(weigher->replay, index) : event->to);
	apply_rule(weigher, event);
}

/** The time up to a mark goes to the code that runs into it, and to none while tracing is off. */
static void weigh_mark(struct weigher *weigher, const struct time_mark *mark)
{
	struct replay *replay = weigher->replay;
	enum weight unit = weigher->unit;
	uint64_t weight = mark_weight(mark, unit, replay->queue->time_ns);
	weigh_instructions(weigher, mark->branch, replay_instructions_at(replay, mark));
	set_time(weigher, mark->time_ns);
	if (unit != WEIGHT_DEFAULT && !weigher->waits && weight && replay->is_visible &&
	    weigher->stack->leaf)
		add_weight(weigher, mark->branch, weight);
}

/** For time or cycles, where no mark changes the nodes or what is visible. */
static NOINLINE void weigh_summed_marks(struct weigher *weigher)
{
	struct replay *replay = weigher->replay;
	if (!event_weights_sum(&weigher->event_weights, replay, weigher->unit)) {
		weigher->failed = true;
		return;
	}
	const struct branch *events = replay->flow->branches.items;
	const struct span span = replay->slice->branches;
	const uint64_t *weights = weigher->event_weights.items;
	for (size_t at = span.first; at <= span.end; at++) {
		if (weigher->has_nodes && at < span.end)
			at = weigh_plain_events_by(weigher, events + at, events + span.end,
						   &weights[at - span.first]) -
			     events;
		if (weights[at - span.first] && weigher->stack->leaf)
			add_weight(weigher, at, weights[at - span.first]);
		if (at < span.end)
			weigh_event(weigher, at);
	}
}

static void weigh_mark_by_mark(struct weigher *weigher)
{
	const struct job_slice *slice = weigher->replay->slice;
	const struct flow *flow = weigher->replay->flow;
	bool is_plain = weigher->unit == WEIGHT_DEFAULT;
	size_t at = slice->branches.first;
	for (size_t mark = slice->marks.first; mark <= slice->marks.end; mark++) {
		size_t end = mark < slice->marks.end ? flow->marks.items[mark].branch
						     : slice->branches.end;
		while (at < end) {
			if (is_plain && weigher->has_nodes && !weigher->counted)
				at = weigh_plain_span(weigher, at, end);
			if (at < end)
				weigh_event(weigher, at++);
		}
		if (mark < slice->marks.end)
			weigh_mark(weigher, &flow->marks.items[mark]);
	}
}

/** A worker gets them with its first slice, since many may have none. False when out of memory. */
static bool need_caches(struct weigher *weigher)
{
	if (!weigher->by_address || weigher->unit != WEIGHT_DEFAULT || weigher->recent_nodes)
		return true;
	if (weigher->straight.recent || straight_counts_start(&weigher->straight))
		weigher->recent_nodes =
			calloc(1 << RECENT_NODE_BITS, sizeof(*weigher->recent_nodes));
	return weigher->recent_nodes;
}

static void weigh_slice(struct consumer *consumer, struct replay *replay)
{
	struct weigher *weigher =
		&container_of(consumer, struct weights, consumer)->weighers[replay->worker];
	const struct job_slice *slice = replay->slice;
	if (!need_caches(weigher)) {
		replay->failed = true;
		return;
	}
	weigher->replay = replay;
	weigher->stack = &replay->thread->stack;
	weigher->counted = 0;
	find_root(weigher, slice->start.time_ns);
	weigher->weighed_ns = replay->thread->time_ns;
	replay_view_code(replay);
	// The time since the queue's last mark is still to be weighed.
	uint64_t before_ns = replay->queue->time_ns;
	set_time(weigher, slice->start.time_ns);
	replay->queue->time_ns = before_ns;

	if (weigher->unit != WEIGHT_DEFAULT && !weigher->waits && !weigher->by_address &&
	    !weigher->tally->slot_ns && replay->is_visible &&
	    !replay->plan->session->options.filter.times_ns.count)
		weigh_summed_marks(weigher);
	else
		weigh_mark_by_mark(weigher);
	replay->failed |= weigher->failed || weigher->straight.failed;
}

static struct unspool_error *start(struct consumer *consumer, const struct plan *plan)
{
	struct weights *self = container_of(consumer, struct weights, consumer);
	const struct session *session = plan->session;
	const struct trace_source *source = plan->source;
	self->plan = plan;
	for (unsigned i = 0; i < session->options.jobs; i++)
		self->weighers[i].plan = plan;
	enum weight unit = session->options.weight;
	if ((unit == WEIGHT_TIME || weight_counts_waits(unit)) && !trace_source_has_clock(source))
		return error_format("%s: the trace has no times, which --weight %s needs; record "
				    "it with timestamps",
				    session->recording->path,
				    unit == WEIGHT_TIME ? "time" : waiting_weight_name(unit));
	if (session->options.weight == WEIGHT_CYCLES && !source->has_cycles)
		return error_format(
			"%s: the trace has no cycle counts, which --weight cycles needs; "
			"record with intel_pt/cyc/ or cs_etm/cycacc/",
			session->recording->path);
	return weight_counts_waits(unit) ? session_find_waits(plan->session, &self->waits) : NULL;
}

/** A thread may still be waiting when its trace ends. */
static void weigh_last_wait(struct weigher *weigher, struct thread_progress *thread)
{
	const struct context *context = &thread->context;
	if (!context->thread)
		return;
	const struct filter *filter = &weigher->plan->session->options.filter;
	struct replay replay = { .plan = weigher->plan,
				 .context = context,
				 .cpu = thread->cpu,
				 .keeps_context =
					 filter_keeps_context(filter, context, thread->cpu) };
	weigher->replay = &replay;
	weigher->stack = &thread->stack;
	find_root(weigher, thread->time_ns);
	weigher->weighed_ns = thread->time_ns;
	weigher->now_ns = weigher->waits->threads[context->thread->index].last_ns;
	weigh_wall_time(weigher, 0);
	weigher->replay = NULL;
}

static void finish_tally(struct weigher *weigher, struct straight_counts *straight)
{
	struct tally *tally = weigher->tally;
	weigher->failed |= !straight_counts_finish(&weigher->straight, tally);
	if (straight) {
		*straight = weigher->straight;
		weigher->straight = (struct straight_counts){ 0 };
	}
	straight_counts_share_out(&weigher->straight, tally);
	vec_for_each(link, &weigher->links) {
		uint32_t node =
			verdict_node(weigher, &link->base, link->thread_node, &link->context);
		tally->nodes.items[link->node].parent = node;
	}
}

static struct unspool_error *finish(struct consumer *consumer, struct thread_progress *threads,
				    size_t thread_count)
{
	struct weights *self = container_of(consumer, struct weights, consumer);
	struct session *session = self->plan->session;
	for (size_t i = 0; self->weighers->waits && i < thread_count; i++)
		weigh_last_wait(self->weighers, &threads[i]);
	for (unsigned i = 0; i < session->options.jobs; i++) {
		finish_tally(&self->weighers[i], self->straight ? &self->straight[i] : NULL);
		session->summary.instructions += self->weighers[i].instructions;
		if (self->weighers[i].failed)
			return error_no_memory();
	}
	return NULL;
}

static void weigher_free(struct weigher *weigher)
{
	vec_free(&weigher->links);
	table_free(&weigher->verdict_nodes);
	vec_free(&weigher->unattached);
	vec_free(&weigher->event_weights);
	straight_counts_free(&weigher->straight);
	free(weigher->recent_nodes);
}

struct unspool_error *replay_weights(const struct request *request, struct tally *tallies)
{
	struct session *session = request->session;
	enum weight unit = session->options.weight;
	const struct places places = request->places ? *request->places : (struct places){ 0 };
	bool by_address = request->places ? !places.only_calls : session_inlines(session);
	bool is_all_by_address = by_address && !places.functions;
	assert(!places.only_calls || unit == WEIGHT_DEFAULT);
	unsigned jobs = session->options.jobs;
	AUTO_FREE struct weigher *weighers = calloc(jobs, sizeof(*weighers));
	if (!weighers)
		return error_no_memory();
	for (unsigned i = 0; i < jobs; i++)
		weighers[i] = (struct weigher){ .tally = &tallies[i],
						.unit = unit,
						.by_address = by_address,
						.choice = places.functions,
						.splits_calls = places.only_calls };
	// It counts the instructions itself: its pass is too quick to afford another loop over
	// them.
	struct weights self = {
		.consumer = { .needs = { .detail = { .all_branches = is_all_by_address &&
								     tallies->naming & NAME_LINES,
						     .branches_with_source = is_all_by_address,
						     .branches_in =
							     by_address ? places.functions : NULL,
						     .times = unit != WEIGHT_DEFAULT ||
							      tallies->slot_ns },
					 .stacks = STACKS_AT_THE_END,
					 .is_light = unit == WEIGHT_DEFAULT && !by_address &&
						     !tallies->slot_ns },
			      .start = start,
			      .replay = weigh_slice,
			      .finish = finish },
		.weighers = weighers,
		.straight = places.straight,
	};
	for (unsigned i = 0; weight_counts_waits(unit) && i < jobs; i++)
		weighers[i].waits = &self.waits;
	struct unspool_error *err = places.counts
					    ? replay_counts(session, &self.consumer, places.counts)
					    : run_trace(session, &self.consumer);
	waits_free(&self.waits);
	for (unsigned i = 0; i < jobs; i++)
		weigher_free(&weighers[i]);
	return err;
}
