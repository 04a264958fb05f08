#include "pipeline/trace/calls.h"

#include "pipeline/trace/survey.h"

static void push_call(struct replay *replay, const struct function *function, uint32_t flags)
{
	if (function && function->is_kernel)
		flags |= FRAME_KERNEL;
	replay->failed |= !vec_push(&replay->next_calls, (struct open_call){ function, flags });
}

static void push_caller(struct replay *replay, const struct caller *caller)
{
	push_call(replay, caller->function, caller->function ? caller->marks : FRAME_LOST);
}

static void list_base(struct replay *replay, const struct base *base)
{
	struct verdict verdict = survey_verdict(replay->plan, base);
	for (const struct caller *caller; (caller = verdict_next(&verdict));)
		push_caller(replay, caller);
	if (verdict.is_truncated)
		push_call(replay, NULL, FRAME_TRUNCATED);
	struct open_call *calls = replay->next_calls.items;
	for (size_t i = 0, j = replay->next_calls.count; i + 1 < j; i++, j--) {
		struct open_call inner = calls[i];
		calls[i] = calls[j - 1];
		calls[j - 1] = inner;
	}
}

/** Lists the stack's functions from the caller at `depth` inwards, into `next_calls`. */
static void list_calls(struct replay *replay, size_t depth)
{
	const struct stack *stack = &replay->thread->stack;
	const struct callers *callers = &stack->callers;
	if (!callers->frames.count && !stack->leaf)
		return;
	if (!depth) {
		list_base(replay, &callers->base);
		replay->unknown_calls = replay->next_calls.count;
	}
	for (; depth < callers->frames.count; depth++)
		push_caller(replay, &callers->frames.items[depth]);
	if (stack->leaf)
		push_call(replay, stack->leaf, 0);
}

static void emit(struct replay *replay, enum call_event_kind kind, size_t depth, bool observed)
{
	struct sink *sink = replay->plan->sink;
	const struct thread_progress *thread = replay->thread;
	struct open_call open =
		kind == CALL_GAP ? (struct open_call){ 0 } : replay->open_calls.items[depth];
	struct call_event call = { .kind = kind,
				   .context = replay->context,
				   .function = open.function,
				   .flags = open.flags,
				   .observed = observed,
				   .depth = depth,
				   .cpu = replay->cpu,
				   .time_ns = thread->time_ns,
				   .instructions = thread->instructions };
	sink->call(sink, replay->worker, &call, replay_output(replay));
}

static void leave_calls(struct replay *replay, size_t depth, bool observed)
{
	for (; replay->open_calls.count > depth; replay->open_calls.count--)
		emit(replay, CALL_LEAVE, replay->open_calls.count - 1, observed);
}

/** With no call open: takes all of the stack's functions as open, emitting nothing. */
static void open_whole_stack(struct replay *replay)
{
	replay->next_calls.count = 0;
	list_calls(replay, 0);
	replay->failed |= !vec_append(&replay->open_calls, replay->next_calls.items,
				      replay->next_calls.count);
}

void calls_resume(struct replay *replay)
{
	const struct filter *filter = &replay->plan->session->options.filter;
	const struct thread_progress *thread = replay->thread;
	replay->open_calls.count = 0;
	if (thread->context.thread && filter_keeps_context(filter, &thread->context, thread->cpu) &&
	    filter_keeps_time(filter, thread->time_ns))
		open_whole_stack(replay);
}

bool calls_approach(struct replay *replay)
{
	struct thread_progress *thread = replay->thread;
	const struct filter *filter = &replay->plan->session->options.filter;
	uint64_t now_ns = MAX(thread->time_ns, replay->queue->time_ns);
	bool is_kept = replay->keeps_context &&
		       (!filter->times_ns.count || filter_keeps_time(filter, now_ns));
	replay->was_visible |= is_kept;
	if (!is_kept)
		leave_calls(replay, 0, false);
	thread->time_ns = now_ns;
	if (!is_kept || replay->open_calls.count)
		return is_kept;
	open_whole_stack(replay);
	for (size_t depth = 0; depth < replay->open_calls.count; depth++)
		emit(replay, CALL_ENTER, depth, false);
	return true;
}

void calls_follow(struct replay *replay, const struct branch *event)
{
	const struct thread_progress *thread = replay->thread;
	bool was_shown = replay->open_calls.count;
	if (event->flags & BRANCH_AFTER_GAP) {
		leave_calls(replay, 0, false);
		emit(replay, CALL_GAP, 0, false);
		was_shown = false;
	}
	size_t unchanged = was_shown ? thread->stack.unchanged : 0;
	size_t kept = unchanged ? replay->unknown_calls + unchanged : 0;
	replay->next_calls.count = 0;
	list_calls(replay, unchanged);

	const struct open_call *next = replay->next_calls.items;
	size_t count = replay->next_calls.count;
	for (; count && kept < replay->open_calls.count &&
	       replay->open_calls.items[kept].function == next->function;
	     count--, next++, kept++) {
		if (replay->open_calls.items[kept].flags == next->flags)
			continue;
		replay->open_calls.items[kept].flags = next->flags;
		emit(replay, CALL_REMARK, kept, false);
	}
	leave_calls(replay, kept, event->kind != BRANCH_GAP);
	if (event->kind == BRANCH_GAP)
		emit(replay, CALL_GAP, 0, false);
	for (; count && !replay->failed; count--, next++) {
		replay->failed |= !vec_push(&replay->open_calls, *next);
		bool observed = count == 1 && next->function &&
				(event->flags & BRANCH_TO_ENTRY || event->kind == BRANCH_CALL ||
				 (was_shown && event->kind <= BRANCH_JUMP));
		if (!replay->failed)
			emit(replay, CALL_ENTER, replay->open_calls.count - 1, observed);
	}
}

void calls_finish(struct replay *replay)
{
	replay->context = &replay->thread->context;
	replay->cpu = replay->thread->cpu;
	calls_resume(replay);
	leave_calls(replay, 0, false);
}
