#include "pipeline/trace/chain.h"

#include "pipeline/trace/survey.h"

static void push_frame(struct replay *replay, struct frame frame)
{
	replay->failed |= !vec_push(&replay->frames, frame);
}

static void start_chain(struct replay *replay, const struct sample *sample, uint32_t flags)
{
	replay->frames.count = 0;
	push_frame(replay,
		   (struct frame){ sample->ip, flags | (sample->kernel ? FRAME_KERNEL : 0) });
}

static void end_chain(struct replay *replay, struct sample *sample)
{
	sample->has_stack = true;
	sample->frames = replay->frames.items;
	sample->frame_count = replay->frames.count;
}

/** Adds the outermost `depth` callers, and what lies above them. */
static void push_callers(struct replay *replay, size_t depth)
{
	const struct trace_plan *plan = replay->plan;
	const struct stack *stack = &replay->thread->stack;
	const struct callers *callers = &stack->callers;
	uint32_t max_stack = plan->session->options.max_stack;
	size_t limit = MIN(plan->itrace.stack_size, max_stack ? max_stack : UINT32_MAX);
	if (stack->excess)
		limit = 1;
	while (depth && replay->frames.count < limit && !replay->failed)
		push_frame(replay, caller_frame(&callers->frames.items[--depth]));
	struct verdict verdict = { .is_truncated = true };
	if (!depth && (replay->frames.count < limit || !callers->base.is_restart))
		verdict = survey_verdict(plan, &callers->base);
	const struct caller *caller;
	while ((caller = verdict_next(&verdict)) && replay->frames.count < limit && !replay->failed)
		push_frame(replay, caller_frame(caller));
	if (caller || verdict.is_truncated || stack->excess)
		push_frame(replay, (struct frame){ .flags = FRAME_TRUNCATED });
}

void chain_add_stack(struct replay *replay, struct sample *sample)
{
	start_chain(replay, sample, 0);
	push_callers(replay, replay->thread->stack.callers.frames.count);
	end_chain(replay, sample);
}

/** The last of the history's first `end` branches, newest first. */
static void set_branches(struct replay *replay, struct sample *sample, size_t end)
{
	size_t count = MIN(end, replay->plan->itrace.last_branch_count);
	if (!vec_reserve(&replay->branches, count)) {
		replay->failed = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		replay->branches.items[i] = replay->thread->history.branches.items[end - 1 - i];
	sample->branches = replay->branches.items;
	sample->branch_count = count;
}

void chain_add_branches(struct replay *replay, struct sample *sample)
{
	set_branches(replay, sample, replay->thread->history.branches.count);
}

static const struct function *function_at(const struct sample *sample)
{
	const struct mapping *mapping = context_find(sample->context, sample->ip);
	const struct function *function =
		mapping ? image_function(mapping->image, mapping_offset(mapping, sample->ip))
			: NULL;
	return function ? function->parent : NULL;
}

/** How many callers the sampled code had; -1 if the trace does not show it. */
static ptrdiff_t depth_at_event(const struct stack *stack, const struct sample *sample,
				bool *is_exact)
{
	const struct caller *frames = stack->callers.frames.items;
	*is_exact = true;
	for (size_t depth = stack->callers.frames.count; depth-- > 0;)
		if (caller_is_suspended(&frames[depth]) && frames[depth].vaddr == sample->ip)
			return depth;

	// A precise event lies a few instructions before its interrupt.
	const struct function *function = function_at(sample);
	*is_exact = false;
	for (size_t depth = stack->callers.frames.count; function && depth-- > 0;)
		if (caller_is_suspended(&frames[depth]) && frames[depth].function == function)
			return depth;
	if (function && function == stack->leaf)
		return stack->callers.frames.count;
	return -1;
}

static void complete_stack(struct replay *replay, struct sample *sample, bool is_covered)
{
	bool is_exact = false;
	ptrdiff_t depth =
		is_covered ? depth_at_event(&replay->thread->stack, sample, &is_exact) : -1;
	start_chain(replay, sample, is_exact ? 0 : frame_inferred(DOUBT_LATE_SAMPLE));
	const struct stack *stack = is_covered ? &replay->thread->stack : NULL;
	if (depth >= 0) {
		push_callers(replay, depth);
	} else if (stack && sample->kernel && !stack->leaf && stack->callers.frames.count) {
		// The trace leaves the kernel out, but holds the code that entered it.
		push_frame(replay, (struct frame){ .flags = FRAME_LOST });
		push_callers(replay, stack->callers.frames.count);
	}
	// One entry of a recorded chain goes to the marker of its context.
	if (replay->plan->itrace.stack_size < 2)
		replay->frames.count = 0;
	end_chain(replay, sample);
}

static bool leaves_for_kernel(const struct machine *machine, const struct last_branch *branch)
{
	return !branch->to || machine_is_kernel(machine, branch->to);
}

/** How many of the history's branches came before the event. */
static size_t branches_at_event(const struct replay *replay, const struct sample *sample)
{
	const struct machine *machine = replay->plan->session->machine;
	const struct last_branch *branches = replay->thread->history.branches.items;
	size_t count = replay->thread->history.branches.count;
	size_t oldest = count - MIN(count, replay->plan->history_size);
	for (size_t i = count; i-- > oldest;) {
		if (branches[i].from == sample->ip && branches[i].is_interrupt)
			return i;
		bool from_user = branches[i].from && !machine_is_kernel(machine, branches[i].from);
		if (from_user && leaves_for_kernel(machine, &branches[i]))
			return sample->kernel ? count : i;
	}
	return count;
}

void chain_complete_late(struct replay *replay, struct sample *sample)
{
	const struct itrace *itrace = &replay->plan->itrace;
	bool is_covered = replay->thread && replay->context->thread == sample->context->thread;
	if (itrace->late_stacks && !sample->has_stack)
		complete_stack(replay, sample, is_covered);
	if (itrace->late_last_branches && !sample->branch_count && is_covered)
		set_branches(replay, sample, branches_at_event(replay, sample));
}
