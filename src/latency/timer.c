#include "latency/timer.h"

#include <assert.h>

#include "replay/calls.h"

static struct timed_thread *find_thread(struct timer *timer, const struct call_batch *batch)
{
	// The idle task, and a thread that is not known, have a stack on each CPU.
	const struct thread *thread = batch->context->thread;
	uint32_t cpu = thread->tid > 0 ? 0 : batch->cpu;
	uint32_t number =
		table_get(&timer->thread_numbers, thread->tid > 0 ? (uintptr_t)thread : 0, cpu);
	if (number)
		return &timer->threads.items[number - 1];
	bool fits =
		vec_push(&timer->threads, (struct timed_thread){ .index = timer->threads.count }) &&
		table_set(&timer->thread_numbers, thread->tid > 0 ? (uintptr_t)thread : 0, cpu,
			  timer->threads.count);
	return fits ? vec_last(&timer->threads) : NULL;
}

static void leave(struct timer *timer, struct timed_thread *thread, const struct call_batch *batch,
		  const struct call_event *event)
{
	assert(event->depth + 1 == thread->calls.count);
	const struct running_call *running = vec_last(&thread->calls);
	struct timed_call call = { .thread = batch->context->thread,
				   .caller = event->depth ? running[-1].function : NULL,
				   .start_ns = running->start_ns,
				   .duration_ns = batch->time_ns - running->start_ns,
				   .first_instruction = running->first_instruction,
				   .instructions = event->instructions - running->first_instruction,
				   .cpu = batch->cpu,
				   .is_caller_inferred = event->depth && running[-1].is_inferred };
	timer->leave(timer, thread, &call, running->is_observed && event->observed);
	thread->calls.count--;
}

static void take_calls(struct call_sink *sink, UNUSED unsigned worker,
		       const struct call_batch *batch, UNUSED struct buffer *out)
{
	struct timer *timer = container_of(sink, struct timer, sink);
	struct timed_thread *thread = find_thread(timer, batch);
	timer->failed |= !thread;
	for (uint32_t i = 0; i < batch->count && !timer->failed; i++) {
		const struct call_event *event = &batch->events[i];
		struct running_call call = { event->function,	  batch->time_ns,
					     event->instructions, 0,
					     event->observed,	  event->flags & FRAME_INFERRED };
		if (event->kind == CALL_LEAVE)
			leave(timer, thread, batch, event);
		else if (event->kind == CALL_ENTER && vec_push(&thread->calls, call))
			timer->enter(timer, thread);
		else
			timer->failed |= event->kind == CALL_ENTER;
	}
}

static void take_clock(struct call_sink *sink, bool has_times)
{
	container_of(sink, struct timer, sink)->by_instructions |= !has_times;
}

struct unspool_error *timer_run(struct timer *timer, struct session *session)
{
	if (session->options.no_itrace)
		return error_usage("only a trace shows each call, so leave out --no-itrace");
	if (!session_has_trace(session))
		return error_format(
			"%s holds samples, and only a trace shows each call: record with "
			"`unspool record --stacks trace`, on Intel PT or CoreSight",
			session->recording->path);
	timer->sink = (struct call_sink){ .start = take_clock,
					  .calls = take_calls,
					  .is_serial = true,
					  .is_preliminary = timer->is_preliminary };
	struct unspool_error *err = replay_calls(session, &timer->sink);
	vec_for_each(thread, &timer->threads)
		vec_free(&thread->calls);
	vec_free(&timer->threads);
	table_free(&timer->thread_numbers);
	return err || !timer->failed ? err : error_no_memory();
}
