#include "latency/function_calls.h"

#include "profile/name_search.h"
#include "symbolize/site.h"

// A running call's note holds these flags, and above them its node among the callees.
enum {
	NOTE_IS_MEANT = 1,
	NOTE_IS_INSIDE = 2, // it is a call that is meant, or lies within one
	NOTE_NODE_SHIFT = 2,
};

struct measuring {
	struct timer timer;
	const struct call_question *question;
	struct function_calls *calls;
	unsigned naming;
	struct name_search search;
	struct table fits; // of each function that has been seen, plus 1
	int best_fit;
	struct callees callees;
	struct timed_call last_kept; // once calls have been dropped: none that comes after it stays
};

static int longest_first(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;
	return COMPARE(b->duration_ns, a->duration_ns) ?: COMPARE(b->instructions, a->instructions) ?: calls_earliest_first(a, b);
}

static int most_instructions_first(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;
	return COMPARE(b->instructions, a->instructions) ?: calls_earliest_first(a, b);
}

static int latest_first(const void *a, const void *b)
{
	return calls_earliest_first(b, a);
}

static int (*order_of(const struct measuring *self))(const void *, const void *)
{
	if (self->question->order != SLOWEST_FIRST)
		return self->question->order == EARLIEST_FIRST ? calls_earliest_first
							       : latest_first;
	return self->timer.by_instructions ? most_instructions_first : longest_first;
}

static void trim_kept(struct measuring *self)
{
	struct function_calls *calls = self->calls;
	vec_sort(&calls->kept, order_of(self));
	if (calls->kept.count <= self->question->most_kept)
		return;
	calls->kept.count = self->question->most_kept;
	self->last_kept = *vec_last(&calls->kept);
}

static bool keep(struct measuring *self, const struct timed_call *call)
{
	if (self->last_kept.thread && order_of(self)(call, &self->last_kept) > 0)
		return true;
	if (!vec_push(&self->calls->kept, *call))
		return false;
	if (self->calls->kept.count / 2 > self->question->most_kept)
		trim_kept(self);
	return true;
}

/** A function has turned up that fits the name better than those that were measured so far. */
static void start_over(struct measuring *self)
{
	function_calls_free(self->calls);
	callees_free(&self->callees);
	self->last_kept.thread = NULL;
	vec_for_each(thread, &self->timer.threads) {
		vec_for_each(call, &thread->calls)
			call->note = 0;
	}
}

/** Which name is meant is clear only at the end, so the best so far is measured meanwhile. */
static bool is_meant(struct measuring *self, const struct function *function)
{
	int fit = (int)table_get(&self->fits, (uintptr_t)function, 0) - 1;
	if (unlikely(fit < 0 && function)) {
		const char *name = site_of_function(function, self->naming).name;
		fit = name_search_fit(&self->search, name);
		self->timer.failed |= fit < 0 || !name_search_offer(&self->search, name) ||
				      !table_set(&self->fits, (uintptr_t)function, 0, fit + 1);
		if (fit > self->best_fit)
			start_over(self);
		self->best_fit = MAX(self->best_fit, fit);
	}
	return fit > 0 && fit == self->best_fit;
}

static void enter(struct timer *timer, struct timed_thread *thread)
{
	struct measuring *self = container_of(timer, struct measuring, timer);
	struct running_call *call = vec_last(&thread->calls);
	if (is_meant(self, call->function))
		call->note = NOTE_IS_MEANT | NOTE_IS_INSIDE;
	uint32_t outer = thread->calls.count > 1 ? call[-1].note : 0;
	if (!outer || !self->question->explains)
		return;
	uint32_t node = callees_enter(&self->callees, thread->index, outer >> NOTE_NODE_SHIFT,
				      call->function);
	call->note |= NOTE_IS_INSIDE | node << NOTE_NODE_SHIFT;
	timer->failed |= !node || node > UINT32_MAX >> NOTE_NODE_SHIFT;
}

static void leave(struct timer *timer, struct timed_thread *thread, const struct timed_call *call,
		  bool is_whole)
{
	uint32_t note = vec_last(&thread->calls)->note, node = note >> NOTE_NODE_SHIFT;
	if (!note)
		return;
	struct measuring *self = container_of(timer, struct measuring, timer);
	struct function_calls *calls = self->calls;
	uint64_t value = timer_value(timer, call);
	if (node)
		timer->failed |= !callees_leave(&self->callees, thread->index, node, value);
	else if (self->question->explains)
		timer->failed |= !callees_end_call(&self->callees, thread->index, value, is_whole);
	if (!(note & NOTE_IS_MEANT))
		return;
	calls->partial += !is_whole;
	calls->nested += is_whole && node;
	if (is_whole)
		timer->failed |=
			!durations_add(&calls->durations, value, call) || !keep(self, call);
}

static void measuring_free(struct measuring *self)
{
	name_search_free(&self->search);
	table_free(&self->fits);
	callees_free(&self->callees);
}

struct unspool_error *function_calls_time(struct session *session,
					  const struct call_question *question,
					  struct function_calls *calls)
{
	CLEANUP(measuring_free)
	struct measuring self = { .timer = { .enter = enter,
					     .leave = leave,
					     .by_instructions = question->by_instructions,
					     .is_preliminary = question->is_preliminary },
				  .question = question,
				  .calls = calls,
				  .naming = session_naming(session) };
	struct unspool_error *err = name_search_start(&self.search, question->function, "function");
	if (!err)
		err = timer_run(&self.timer, session) ?: name_search_conclude(&self.search, false);
	if (err)
		return err;
	calls->name = self.search.is_regex ? question->function : self.search.found;
	calls->by_instructions = self.timer.by_instructions;
	durations_sort(&calls->durations);
	trim_kept(&self);
	return callees_explain(&self.callees, &calls->explanation) ? NULL : error_no_memory();
}

void function_calls_free(struct function_calls *calls)
{
	durations_free(&calls->durations);
	vec_free(&calls->kept);
	vec_free(&calls->explanation.differences);
	*calls = (struct function_calls){ 0 };
}
