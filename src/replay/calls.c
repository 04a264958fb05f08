#include "replay/calls.h"

#include "schedule/look_ahead.h"
#include "schedule/replay.h"
#include "schedule/run.h"
#include "stack/plain_walk.h"

#define BATCH_EVENTS 256

/** A function that a timeline shows as running. */
struct open_call {
	const struct function *function;
	uint32_t flags;
};

/** The encoded exits of the calls that a thread had open when --time or the trace ended. */
struct held_exits {
	uint32_t thread;
	struct buffer bytes;
};

/** One worker's view of the thread at hand. */
struct follower {
	struct call_sink *sink;
	const struct plan *plan;
	unsigned worker;
	bool failed; // memory ran out

	struct thread_progress *thread;
	struct call_batch batch; // its time is set when it is handed over
	struct call_event events[BATCH_EVENTS];
	struct buffer *out;
	VEC(struct open_call) open, next; // outermost first; the second is scratch
	struct base base;		  // of the stack, when its callers were last listed
	size_t base_calls;		  // how many of the open calls it stands for
	VEC(struct held_exits) held;
	WORKER_PADDING;
};

struct calls {
	struct consumer consumer;
	struct call_sink *sink;
	struct follower *followers; // by worker
	unsigned jobs;
};

static inline struct open_call call_of(const struct function *function, uint32_t marks)
{
	uint32_t kernel = function && function->is_kernel ? FRAME_KERNEL : 0;
	return (struct open_call){ function, frame_without_doubt(marks) | kernel };
}

static void list_call(struct follower *self, const struct function *function, uint32_t marks)
{
	self->failed |= !vec_push(&self->next, call_of(function, marks));
}

static void list_caller(struct follower *self, const struct caller *caller)
{
	list_call(self, caller->function, caller->function ? caller->marks : FRAME_LOST);
}

static void list_base(struct follower *self, const struct base *base)
{
	struct verdict verdict = look_ahead_verdict(self->plan->look_ahead, base);
	for (const struct caller *caller; (caller = verdict_next(&verdict));)
		list_caller(self, caller);
	if (verdict.is_truncated)
		list_call(self, NULL, FRAME_TRUNCATED);
	struct open_call *calls = self->next.items;
	for (size_t i = 0, j = self->next.count; i + 1 < j; i++, j--) {
		struct open_call inner = calls[i];
		calls[i] = calls[j - 1];
		calls[j - 1] = inner;
	}
	self->base = *base;
	self->base_calls = self->next.count;
}

/**
 * Lists into `next` the stack's functions that may differ from the open calls. Returns how many of
 * those come before them. The stack's outer `unchanged` callers are as they were.
 */
static size_t list_changes(struct follower *self, size_t unchanged)
{
	const struct stack *stack = &self->thread->stack;
	const struct callers *callers = &stack->callers;
	self->next.count = 0;
	if (!callers->frames.count && !stack->leaf)
		return 0;
	bool keeps_base = self->open.count && callers->base.origin == self->base.origin &&
			  callers->base.revealed == self->base.revealed;
	size_t depth = keeps_base ? unchanged : 0, kept = keeps_base ? self->base_calls + depth : 0;
	if (!keeps_base)
		list_base(self, &callers->base);
	for (; depth < callers->frames.count; depth++)
		list_caller(self, &callers->frames.items[depth]);
	if (stack->leaf)
		list_call(self, stack->leaf, 0);
	return kept;
}

static void hand_over(struct follower *self)
{
	self->batch.time_ns = self->thread->time_ns;
	if (self->batch.count)
		self->sink->calls(self->sink, self->worker, &self->batch, self->out);
	self->batch.count = 0;
}

static void emit(struct follower *self, enum call_event_kind kind, size_t depth, bool observed)
{
	struct open_call open =
		kind <= CALL_LEAVE ? self->open.items[depth] : (struct open_call){ 0 };
	if (self->batch.count == BATCH_EVENTS)
		hand_over(self);
	self->events[self->batch.count++] = (struct call_event){
		open.function, self->thread->instructions, depth, open.flags, kind, observed
	};
}

static void leave_calls(struct follower *self, size_t depth, bool observed)
{
	for (; self->open.count > depth; self->open.count--)
		emit(self, CALL_LEAVE, self->open.count - 1, observed);
}

/** With no call open: takes all of the stack's functions as open, emitting nothing. */
static void open_whole_stack(struct follower *self)
{
	list_changes(self, 0);
	self->failed |= !vec_append(&self->open, self->next.items, self->next.count);
}

/** Takes up the calls that the thread's last event left open. */
static void resume(struct follower *self, struct thread_progress *thread)
{
	const struct filter *filter = &self->plan->session->options.filter;
	self->thread = thread;
	self->open.count = 0;
	if (thread->context.thread && !thread->was_outside_call &&
	    filter_keeps_context(filter, &thread->context, thread->cpu) &&
	    filter_keeps_time(filter, thread->time_ns))
		open_whole_stack(self);
}

static void end_slice(struct follower *self)
{
	if (self->sink->end_slice && self->out)
		self->sink->end_slice(self->sink, self->worker, self->out);
	self->out = NULL;
}

/**
 * Whether a thread's first event after --time is decoded at all depends on the chunks. So its exits
 * wait for the end of the pass, where those of the other threads are written.
 */
static void hold_exits(struct follower *self)
{
	end_slice(self);
	if (!vec_push(&self->held, (struct held_exits){ .thread = self->thread->index })) {
		self->failed = true;
		return;
	}
	struct buffer *out = self->out = &vec_last(&self->held)->bytes;
	leave_calls(self, 0, false);
	hand_over(self);
	end_slice(self);
	self->failed |= out->failed;
}

/**
 * Before an event's instructions count: enters or leaves the whole stack where the filters start or
 * stop keeping events. Returns whether they keep this one.
 */
static bool approach(struct follower *self, struct replay *replay)
{
	struct thread_progress *thread = self->thread;
	const struct filter *filter = &self->plan->session->options.filter;
	uint64_t now_ns = MAX(thread->time_ns, replay->queue->time_ns);
	bool is_kept = replay->keeps_context &&
		       (!filter->times_ns.count || filter_keeps_time(filter, now_ns));
	replay->was_visible |= is_kept;
	if (self->open.count && now_ns > self->plan->window_ns.last)
		hold_exits(self);
	self->out = replay_output(replay);
	if (!is_kept) {
		leave_calls(self, 0, false);
		hand_over(self);
	}
	thread->time_ns = now_ns;
	if (!is_kept || self->open.count)
		return is_kept;
	open_whole_stack(self);
	for (size_t depth = 0; depth < self->open.count; depth++)
		emit(self, CALL_ENTER, depth, false);
	return true;
}

/** Makes the open calls those of the stack, which has just taken in `event`. */
static void follow(struct follower *self, const struct branch *event)
{
	if (event->flags & BRANCH_AFTER_GAP) {
		leave_calls(self, 0, false);
		emit(self, CALL_GAP, 0, false);
	}
	bool was_shown = self->open.count;
	const struct base *base = &self->thread->stack.callers.base;
	// Calls that are gone when tracing resumes on a new guess ended while it was paused.
	bool was_paused = event->kind == BRANCH_TRACE_BEGIN && base_is_guess(base) &&
			  base->origin != self->base.origin;
	size_t kept = list_changes(self, self->thread->stack.unchanged);
	const struct open_call *next = self->next.items, *end = next + self->next.count;
	size_t running = kept; // how many calls go on, whatever their marks
	for (const struct open_call *call = next;
	     call < end && running < self->open.count &&
	     self->open.items[running].function == call->function;
	     call++)
		running++;
	for (; kept < running && self->open.items[kept].flags == next->flags; next++)
		kept++;
	leave_calls(self, running, event->kind != BRANCH_GAP && !was_paused);
	leave_calls(self, kept, false);
	if (event->kind == BRANCH_GAP)
		emit(self, CALL_GAP, 0, false);
	bool enters = event->flags & BRANCH_TO_ENTRY || event->kind == BRANCH_CALL ||
		      (was_shown && event->kind <= BRANCH_JUMP);
	for (; next < end && !self->failed; next++) {
		size_t depth = self->open.count;
		self->failed |= !vec_push(&self->open, *next);
		if (!self->failed)
			emit(self, CALL_ENTER, depth,
			     enters && next + 1 == end && next->function && depth >= running);
	}
}

static void pass_event(struct follower *self, struct replay *replay, const struct branch *event,
		       bool is_shown)
{
	struct stack *stack = &self->thread->stack;
	self->thread->instructions += event->instructions;
	stack->unchanged = stack->callers.frames.count;
	stack_apply(stack, event, &replay->surroundings);
	if (!is_shown)
		return;
	if (event->kind == BRANCH_TRACE_BEGIN)
		emit(self, CALL_RESUME, 0, false);
	follow(self, event);
	if (event->flags & (BRANCH_ENDS_TRACE | BRANCH_TO_SWITCH))
		emit(self, CALL_STOP, 0, false);
}

/** What pass_event() does, for nearly all events and much faster. Stops at any other. */
static const struct branch *pass_plain_events(struct follower *self, const struct branch *event,
					      const struct branch *end)
{
	struct stack *stack = &self->thread->stack;
	struct plain_walk walk;
	if (self->open.count != self->base_calls + stack->callers.frames.count + 1 ||
	    !plain_walk_start(&walk, stack))
		return event;
	size_t room = self->open.capacity - self->open.count;
	walk.highest = walk.top + MIN((size_t)(walk.highest - walk.top), room);
	struct open_call *leaf = vec_last(&self->open);
	size_t depth = self->open.count - 1;
	struct call_event *out = self->events + self->batch.count;
	uint64_t now = self->thread->instructions;
	for (; event < end && out < self->events + BATCH_EVENTS - 1; event++) {
		if (unlikely(event->flags & BRANCH_TO_SWITCH))
			break;
		enum plain_step step = plain_walk_step(&walk, event);
		if (step == PLAIN_NONE)
			break;
		now += event->instructions;
		if (step == PLAIN_JUMP && walk.leaf == leaf->function)
			continue;
		if (step != PLAIN_CALL) {
			*out++ = (struct call_event){ leaf->function, now,	  depth--,
						      leaf->flags,    CALL_LEAVE, true };
			leaf--;
		}
		if (step != PLAIN_RETURN) {
			*++leaf = call_of(walk.leaf, 0);
			*out++ = (struct call_event){ leaf->function, now,	  ++depth,
						      leaf->flags,    CALL_ENTER, true };
		}
	}
	plain_walk_end(&walk, stack);
	self->open.count = depth + 1;
	self->batch.count = out - self->events;
	self->thread->instructions = now;
	return event;
}

/** The time stands still from `event` up to `end`. Its first `counted` instructions have run. */
static void pass_events(struct follower *self, struct replay *replay, const struct branch *event,
			const struct branch *end, uint32_t counted)
{
	bool is_shown = approach(self, replay);
	if (event < end)
		self->thread->instructions -= counted;
	while (event < end) {
		if (is_shown)
			event = pass_plain_events(self, event, end);
		if (event < end)
			pass_event(self, replay, event++, is_shown);
	}
	hand_over(self);
}

static void replay_slice(struct consumer *consumer, struct replay *replay)
{
	struct follower *self =
		&container_of(consumer, struct calls, consumer)->followers[replay->worker];
	const struct job_slice *slice = replay->slice;
	const struct branch *events = replay->flow->branches.items;
	self->batch.context = replay->context;
	self->batch.cpu = replay->cpu;
	replay_set_time(replay, slice->start.time_ns);
	if (slice->branches.end > slice->branches.first)
		resume(self, replay->thread);
	size_t at = slice->branches.first;
	uint32_t counted = 0;
	for (size_t i = slice->marks.first; i < slice->marks.end; i++) {
		const struct time_mark *mark = &replay->flow->marks.items[i];
		// Even with no event before the mark, a range of time may start or end there.
		if (at < slice->branches.end)
			pass_events(self, replay, events + at, events + mark->branch, counted);
		counted = at == mark->branch ? counted : 0;
		at = mark->branch;
		uint32_t up_to = MAX(counted, replay_instructions_at(replay, mark));
		replay->thread->instructions += up_to - counted;
		counted = up_to;
		replay_set_time(replay, mark->time_ns);
	}
	if (at < slice->branches.end)
		pass_events(self, replay, events + at, events + slice->branches.end, counted);
	end_slice(self);
	replay->failed |= self->failed;
}

static struct unspool_error *start(struct consumer *consumer, const struct plan *plan)
{
	struct calls *calls = container_of(consumer, struct calls, consumer);
	for (unsigned i = 0; i < plan->session->options.jobs; i++) {
		struct follower *follower = &calls->followers[i];
		follower->sink = calls->sink;
		follower->plan = plan;
		follower->worker = i;
		follower->batch.events = follower->events;
	}
	if (calls->sink->start)
		calls->sink->start(calls->sink, trace_source_has_clock(plan->source));
	return NULL;
}

static struct unspool_error *write_calls(struct consumer *consumer, const char *bytes, size_t size)
{
	struct call_sink *sink = container_of(consumer, struct calls, consumer)->sink;
	return sink->write(sink, bytes, size);
}

static int by_thread(const void *a, const void *b)
{
	return COMPARE(((const struct held_exits *)a)->thread,
		       ((const struct held_exits *)b)->thread);
}

static struct unspool_error *leave_open_calls(struct consumer *consumer,
					      struct thread_progress *threads, size_t count)
{
	struct calls *calls = container_of(consumer, struct calls, consumer);
	struct follower *self = calls->followers;
	for (size_t i = 0; i < count; i++) {
		self->batch.context = &threads[i].context;
		self->batch.cpu = threads[i].cpu;
		resume(self, &threads[i]);
		if (self->open.count)
			hold_exits(self);
	}
	for (struct follower *other = self + 1; other < self + calls->jobs; other++) {
		if (!vec_append(&self->held, other->held.items, other->held.count))
			return error_no_memory();
		other->held.count = 0;
	}
	vec_sort(&self->held, by_thread);
	struct unspool_error *err = self->failed ? error_no_memory() : NULL;
	vec_for_each(exits, &self->held)
		if (!err && exits->bytes.size)
			err = write_calls(consumer, exits->bytes.bytes, exits->bytes.size);
	return err;
}

struct unspool_error *replay_calls(struct session *session, struct call_sink *sink)
{
	unsigned jobs = session->options.jobs;
	AUTO_FREE struct follower *followers = calloc(jobs, sizeof(*followers));
	if (!followers)
		return error_no_memory();
	struct calls self = { .consumer = { .needs = { .detail.times = true,
						       .stacks = STACKS_AT_ONCE,
						       .instruction_counts = true,
						       .output = true,
						       .one_at_a_time = sink->is_serial,
						       .is_preliminary = sink->is_preliminary },
					    .start = start,
					    .replay = replay_slice,
					    .write = write_calls,
					    .finish = leave_open_calls },
			      .sink = sink,
			      .followers = followers,
			      .jobs = jobs };
	struct unspool_error *err = run_trace(session, &self.consumer);
	for (unsigned i = 0; i < jobs; i++) {
		vec_free(&followers[i].open);
		vec_free(&followers[i].next);
		vec_for_each(exits, &followers[i].held)
			buffer_free(&exits->bytes);
		vec_free(&followers[i].held);
	}
	return err;
}
