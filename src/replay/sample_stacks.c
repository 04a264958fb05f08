#include "replay/sample_stacks.h"

#include "schedule/look_ahead.h"

void sample_stacks_free(struct sample_stacks *self)
{
	vec_free(&self->frames);
	vec_free(&self->branches);
}

static void push_frame(struct sample_stacks *self, struct frame frame)
{
	self->replay->failed |= !vec_push(&self->frames, frame);
}

static void start_stack(struct sample_stacks *self, const struct sample *sample, uint32_t flags)
{
	self->frames.count = 0;
	push_frame(self, (struct frame){ sample->ip, flags | (sample->kernel ? FRAME_KERNEL : 0) });
}

static void end_stack(struct sample_stacks *self, struct sample *sample)
{
	sample->has_stack = true;
	sample->frames = self->frames.items;
	sample->frame_count = self->frames.count;
}

/** Adds the outermost `depth` callers, and what lies above them. */
static void push_callers(struct sample_stacks *self, size_t depth)
{
	const struct plan *plan = self->replay->plan;
	const struct stack *stack = &self->replay->thread->stack;
	const struct callers *callers = &stack->callers;
	uint32_t max_stack = plan->session->options.max_stack;
	size_t limit = MIN(self->itrace->stack_size, max_stack ? max_stack : UINT32_MAX);
	if (stack->excess)
		limit = 1;
	while (depth && self->frames.count < limit && !self->replay->failed)
		push_frame(self, caller_frame(&callers->frames.items[--depth]));
	struct verdict verdict = { .is_truncated = true };
	if (!depth && (self->frames.count < limit || !callers->base.is_restart))
		verdict = look_ahead_verdict(plan->look_ahead, &callers->base);
	const struct caller *caller;
	while ((caller = verdict_next(&verdict)) && self->frames.count < limit &&
	       !self->replay->failed)
		push_frame(self, caller_frame(caller));
	if (caller || verdict.is_truncated || stack->excess)
		push_frame(self, (struct frame){ .flags = FRAME_TRUNCATED });
}

void sample_add_stack(struct sample_stacks *self, struct sample *sample)
{
	start_stack(self, sample, 0);
	push_callers(self, self->replay->thread->stack.callers.frames.count);
	end_stack(self, sample);
}

/** The last of the thread's first `end` branches, newest first. */
static void set_branches(struct sample_stacks *self, struct sample *sample, size_t end)
{
	size_t count = MIN(end, self->itrace->last_branch_count);
	if (!vec_reserve(&self->branches, count)) {
		self->replay->failed = true;
		return;
	}
	for (size_t i = 0; i < count; i++)
		self->branches.items[i] =
			self->replay->thread->last_branches.branches.items[end - 1 - i];
	sample->branches = self->branches.items;
	sample->branch_count = count;
}

void sample_add_branches(struct sample_stacks *self, struct sample *sample)
{
	set_branches(self, sample, self->replay->thread->last_branches.branches.count);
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

static void complete_stack(struct sample_stacks *self, struct sample *sample, bool is_covered)
{
	bool is_exact = false;
	ptrdiff_t depth =
		is_covered ? depth_at_event(&self->replay->thread->stack, sample, &is_exact) : -1;
	start_stack(self, sample, is_exact ? 0 : frame_inferred(DOUBT_LATE_SAMPLE));
	const struct stack *stack = is_covered ? &self->replay->thread->stack : NULL;
	if (depth >= 0) {
		push_callers(self, depth);
	} else if (stack && sample->kernel && !stack->leaf && stack->callers.frames.count) {
		// The trace leaves the kernel out, but holds the code that entered it.
		push_frame(self, (struct frame){ .flags = FRAME_LOST });
		push_callers(self, stack->callers.frames.count);
	}
	// One entry of a recorded chain goes to the marker of its context.
	if (self->itrace->stack_size < 2)
		self->frames.count = 0;
	end_stack(self, sample);
}

static bool leaves_for_kernel(const struct machine *machine, const struct last_branch *branch)
{
	return !branch->to || machine_is_kernel(machine, branch->to);
}

/** How many of the thread's branches came before the event. */
static size_t branches_at_event(const struct sample_stacks *self, const struct sample *sample)
{
	const struct machine *machine = self->replay->plan->session->machine;
	const struct last_branch *branches = self->replay->thread->last_branches.branches.items;
	size_t count = self->replay->thread->last_branches.branches.count;
	size_t oldest = count - MIN(count, self->replay->plan->needs.last_branches);
	for (size_t i = count; i-- > oldest;) {
		if (branches[i].from == sample->ip && branches[i].is_interrupt)
			return i;
		bool from_user = branches[i].from && !machine_is_kernel(machine, branches[i].from);
		if (from_user && leaves_for_kernel(machine, &branches[i]))
			return sample->kernel ? count : i;
	}
	return count;
}

void sample_complete_late(struct sample_stacks *self, struct sample *sample)
{
	const struct itrace *itrace = self->itrace;
	bool is_covered =
		self->replay->thread && self->replay->context->thread == sample->context->thread;
	if (itrace->late_stacks && !sample->has_stack)
		complete_stack(self, sample, is_covered);
	if (itrace->late_last_branches && !sample->branch_count && is_covered)
		set_branches(self, sample, branches_at_event(self, sample));
}
