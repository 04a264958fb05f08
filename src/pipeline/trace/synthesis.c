#include "pipeline/trace/synthesis.h"

#include "pipeline/trace/calls.h"
#include "pipeline/trace/chain.h"
#include "pipeline/trace/survey.h"

struct synthesis {
	struct replay *replay;
	const struct trace_plan *plan;
	const struct flow *flow;
	struct sample sample; // the fields that all of a piece's samples share
	size_t event, mark, note, record;
	size_t history_end; // the thread's history holds the events before this one

	// Within the next event's instructions: how many are counted, and one whose address is
	// known.
	uint32_t counted, stepped;
	uint64_t stepped_vaddr;
};

static void update_history(struct synthesis *self)
{
	if (self->plan->history_size && self->event > self->history_end)
		history_add(&self->replay->thread->history,
			    self->flow->branches.items + self->history_end,
			    self->event - self->history_end, self->plan->history_size);
	self->history_end = self->event;
}

static void emit_record(struct synthesis *self, const struct lane_record *record)
{
	struct replay *replay = self->replay;
	struct sink *sink = self->plan->sink;
	struct sample sample;
	if (!replay->piece->job->chunk)
		replay->queue->order_ns = MAX(replay->queue->order_ns, record->time_ns);
	if (!record->is_sample) {
		sink->sideband(sink, replay->worker,
			       &self->plan->session->recording->sideband.items[record->index],
			       replay_output(replay));
	} else if (recorded_sample(self->plan->recorded, replay->worker, record->index, &sample)) {
		update_history(self);
		chain_complete_late(replay, &sample);
		sink->sample(sink, replay->worker, &sample, replay_output(replay));
	}
}

static void emit_records_before(struct synthesis *self, uint64_t time_ns)
{
	const struct piece *piece = self->replay->piece;
	const struct lane_record *records = piece->job->lane->records.items;
	for (; self->record < piece->records.end &&
	       (records[self->record].time_ns < time_ns || time_ns == UINT64_MAX);
	     self->record++)
		emit_record(self, &records[self->record]);
}

/** NULL if the sample is not wanted. */
static inline struct sample *start_sample(struct synthesis *self, enum sample_kind kind,
					  uint64_t ip)
{
	struct replay *replay = self->replay;
	if (unlikely(replay->queue->skipped < self->plan->itrace.skip) && kind != SAMPLE_NOTE) {
		replay->queue->skipped++;
		return NULL;
	}
	if (!replay->is_visible)
		return NULL;
	struct sample *sample = &self->sample;
	const struct stack *stack = &replay->thread->stack;
	sample->kind = kind;
	sample->branch = NULL;
	sample->note = NULL;
	sample->time_ns = replay->queue->time_ns;
	sample->period = 1;
	sample->ip = ip;
	sample->addr = 0;
	sample->kernel = machine_is_kernel(self->plan->session->machine, ip);
	sample->has_stack = false;
	sample->frame_count = sample->branch_count = 0;
	sample->call_depth = stack->callers.frames.count + stack->excess;
	if (unlikely(self->plan->sink->wants_depth) && !stack->callers.base.is_restart) {
		struct verdict verdict = survey_verdict(self->plan, &stack->callers.base);
		sample->call_depth += verdict_depth(&verdict);
	}
	sample->ipc_instructions = sample->ipc_cycles = 0;
	return sample;
}

static void add_ipc(struct queue_progress *queue, struct sample *sample, uint64_t instructions)
{
	if (!queue->ipc_cycles)
		return;
	sample->ipc_instructions = instructions - queue->ipc_instructions;
	sample->ipc_cycles = queue->ipc_cycles;
	queue->ipc_instructions = instructions;
	queue->ipc_cycles = 0;
}

static inline void emit_sample(struct synthesis *self)
{
	struct sink *sink = self->plan->sink;
	sink->sample(sink, self->replay->worker, &self->sample, replay_output(self->replay));
}

static void emit_with_chains(struct synthesis *self)
{
	if (self->plan->itrace.stacks)
		chain_add_stack(self->replay, &self->sample);
	if (self->plan->itrace.last_branches) {
		update_history(self);
		chain_add_branches(self->replay, &self->sample);
	}
	emit_sample(self);
}

static NOINLINE void sample_instruction(struct synthesis *self, uint32_t offset)
{
	struct replay *replay = self->replay;
	struct sampler *sampler = &replay->queue->sampler;
	if (!self->stepped)
		self->stepped_vaddr = replay_start_of(replay, self->event);
	self->stepped_vaddr =
		code_cache_step(replay->code, self->stepped_vaddr, offset - self->stepped);
	self->stepped = offset;
	struct sample *sample = start_sample(self, SAMPLE_INSTRUCTIONS, self->stepped_vaddr);
	if (sample) {
		sample->period = sampler->next - sampler->last;
		if (self->plan->sink->wants_ipc)
			add_ipc(replay->queue, sample, sampler->next);
		emit_with_chains(self);
	}
	sampler_pass(sampler, &self->plan->period, sampler->next);
}

/** Counts the next event's instructions up to the given number. */
static inline void count_instructions(struct synthesis *self, uint32_t up_to)
{
	struct queue_progress *queue = self->replay->queue;
	if (up_to <= self->counted)
		return;
	uint64_t before_event = queue->instructions - self->counted;
	while (unlikely(queue->sampler.next <= before_event + up_to))
		sample_instruction(self, queue->sampler.next - before_event - 1);
	queue->instructions = before_event + up_to;
	self->replay->thread->instructions += up_to - self->counted;
	self->counted = up_to;
}

static void pass_mark(struct synthesis *self, const struct time_mark *mark)
{
	struct replay *replay = self->replay;
	// A range of time may start or end between two events.
	if (self->plan->sink->call && mark->branch < replay->piece->branches.end)
		calls_approach(replay);
	count_instructions(self, mark_instructions(mark, self->flow, replay->piece->branches.end));
	emit_records_before(self, mark->time_ns);
	replay_set_time(replay, mark->time_ns);
	replay->queue->ipc_cycles += mark->cycles;
	if (self->plan->period.ticks_per_ns > 0)
		sampler_pass_mark(&replay->queue->sampler, &self->plan->period, mark->time_ns,
				  replay->queue->instructions, flow_runs_at(self->flow, mark));
}

static bool wants_note(const struct itrace *itrace, const struct trace_note *note)
{
	switch (note->kind) {
	case NOTE_FAULT:
		return itrace->errors &&
		       !(itrace->hide_overflow_errors && note->code == FAULT_OVERFLOW) &&
		       !(itrace->hide_lost_errors && note->code == FAULT_LOST_DATA);
	case NOTE_PTWRITE:
		return itrace->ptwrites;
	case NOTE_EVENT:
		return itrace->events;
	default:
		return itrace->power;
	}
}

static void pass_note(struct synthesis *self, const struct trace_note *note)
{
	struct queue_progress *queue = self->replay->queue;
	if (note->kind == NOTE_CBR && note->code == queue->core_ratio)
		return;
	if (note->kind == NOTE_CBR)
		queue->core_ratio = note->code;
	struct sample *sample = wants_note(&self->plan->itrace, note)
					? start_sample(self, SAMPLE_NOTE, note->ip)
					: NULL;
	if (!sample)
		return;
	sample->note = note;
	sample->time_ns = note->time_ns;
	emit_sample(self);
}

static inline bool wants_branch(const struct itrace *itrace, const struct branch *event)
{
	const unsigned calls = 1 << BRANCH_CALL | 1 << BRANCH_SYSCALL |
			       1 << BRANCH_SOFTWARE_INTERRUPT | 1 << BRANCH_INTERRUPT |
			       1 << BRANCH_TX_ABORT;
	const unsigned returns = 1 << BRANCH_RETURN | 1 << BRANCH_SYSRET |
				 1 << BRANCH_INTERRUPT_RETURN | 1 << BRANCH_TRACE_BEGIN;
	if (!itrace->branches || !branch_is_real(event))
		return false;
	if (!itrace->calls && !itrace->returns)
		return true;
	return (itrace->calls && (calls >> event->kind & 1 || event->flags & BRANCH_ENDS_TRACE)) ||
	       (itrace->returns && returns >> event->kind & 1);
}

static inline void sample_branch(struct synthesis *self, const struct branch *event)
{
	struct sample *sample = start_sample(self, SAMPLE_BRANCH, event->from);
	if (!sample)
		return;
	sample->branch = event;
	sample->addr = event->to;
	if (!event->from)
		sample->kernel = event->flags & BRANCH_TO_KERNEL;
	if (self->plan->sink->wants_ipc && !self->plan->itrace.instructions)
		add_ipc(self->replay->queue, sample, self->replay->queue->instructions);
	// perf gives branch samples no chain, but a profile of them is made of stacks.
	if (self->plan->itrace.stacks && self->plan->sink->wants_branch_stacks && event->from)
		chain_add_stack(self->replay, sample);
	emit_sample(self);
}

static void sample_transaction(struct synthesis *self, const struct branch *event)
{
	struct sample *sample = start_sample(self, SAMPLE_TRANSACTION, event->from);
	if (!sample)
		return;
	sample->branch = event;
	sample->addr = event->to;
	emit_with_chains(self);
}

static inline void pass_event(struct synthesis *self, const struct branch *event)
{
	const struct trace_plan *plan = self->plan;
	struct thread_progress *thread = self->replay->thread;
	bool shows_calls = plan->sink->call && calls_approach(self->replay);
	count_instructions(self, event->instructions);
	self->counted = self->stepped = 0;
	if (unlikely(event->kind >= BRANCH_TX_BEGIN && event->kind <= BRANCH_TX_ABORT) &&
	    plan->itrace.transactions)
		sample_transaction(self, event);
	if (wants_branch(&plan->itrace, event))
		sample_branch(self, event);
	if (!plan->keeps_stacks)
		return;
	struct stack *stack = &thread->stack;
	stack->unchanged = stack->callers.frames.count;
	if (stack_is_plain_jump(event, stack->leaf))
		stack->leaf = event->function;
	else
		stack_apply(stack, event, &self->replay->surroundings);
	if (shows_calls)
		calls_follow(self->replay, event);
}

/** Passes the events up to `end` that come before the next instruction sample. */
static void skip_to_sample(struct synthesis *self, size_t end)
{
	struct queue_progress *queue = self->replay->queue;
	const struct branch *events = self->flow->branches.items;
	uint64_t instructions = queue->instructions;
	size_t at = self->event;
	while (at < end && instructions + events[at].instructions < queue->sampler.next)
		instructions += events[at++].instructions;
	self->replay->thread->instructions += instructions - queue->instructions;
	queue->instructions = instructions;
	self->event = at;
}

/** Passes the marks and notes before the next event. Returns the next event that has any. */
static size_t pass_asides(struct synthesis *self)
{
	const struct piece *piece = self->replay->piece;
	const struct time_mark *marks = self->flow->marks.items;
	const struct trace_note *notes = self->flow->notes.items;
	for (;;) {
		size_t mark_at =
			self->mark < piece->marks.end ? marks[self->mark].branch : SIZE_MAX;
		size_t note_at =
			self->note < piece->notes.end ? notes[self->note].branch : SIZE_MAX;
		if (MIN(mark_at, note_at) > self->event)
			return MIN(mark_at, note_at);
		if (mark_at < note_at ||
		    (mark_at == note_at && marks[self->mark].time_ns <= notes[self->note].time_ns))
			pass_mark(self, &marks[self->mark++]);
		else
			pass_note(self, &notes[self->note++]);
	}
}

static void pass_events(struct synthesis *self)
{
	struct replay *replay = self->replay;
	const struct piece *piece = replay->piece;
	self->event = self->history_end = piece->branches.first;
	self->mark = piece->marks.first;
	self->note = piece->notes.first;
	replay_set_time(replay, piece->slice.time_ns);
	replay_view_code(replay);
	if (self->plan->sink->call && piece->branches.end > piece->branches.first)
		calls_resume(replay);
	const struct itrace *itrace = &self->plan->itrace;
	bool only_counts = !self->plan->keeps_stacks && !itrace->branches && !itrace->transactions;
	for (;;) {
		size_t end = pass_asides(self);
		if (self->event == piece->branches.end)
			break;
		for (end = MIN(end, piece->branches.end); self->event < end;) {
			pass_event(self, &self->flow->branches.items[self->event]);
			self->event++;
			if (only_counts)
				skip_to_sample(self, end);
		}
	}
	update_history(self);
}

void synthesise_piece(struct replay *replay)
{
	const struct piece *piece = replay->piece;
	struct synthesis self = { .replay = replay,
				  .plan = replay->plan,
				  .flow = &piece->job->flow,
				  .sample = { .context = replay->context,
					      .event = replay->plan->source->event,
					      .cpu = replay->cpu,
					      .code_bits = isa_bits(piece->slice.isa) },
				  .record = piece->records.first };
	if (piece->job->chunk)
		pass_events(&self);
	emit_records_before(&self, UINT64_MAX);
}
