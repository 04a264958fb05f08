#include "replay/samples.h"

#include "replay/sample_stacks.h"
#include "sampled/sample_reader.h"
#include "schedule/look_ahead.h"
#include "schedule/run.h"

enum {
	DENSE_PERIOD = 100, // instructions
	// Enough to reach back past the interrupt that took a late sample.
	LATE_BRANCH_SLACK = 1024,
};

struct samples {
	struct consumer consumer;
	struct sink *sink;
	struct itrace itrace;
	bool gives_branch_stacks;
	struct sample_reader *reader;
	struct sample_stacks *stacks; // by worker
};

/** How far the replay of one slice has come. */
struct synthesis {
	const struct samples *samples;
	struct sink *sink;
	const struct itrace *itrace;
	struct sample_stacks *stacks;
	struct replay *replay;
	const struct plan *plan;
	const struct flow *flow;
	struct sample sample; // the fields that all of a slice's samples share
	size_t event, mark, note, record;
	size_t remembered; // the thread's last branches hold the events before this one

	// Within the next event's instructions: how many are counted, and one whose address is
	// known.
	uint32_t counted, stepped;
	uint64_t stepped_vaddr;
};

static void remember_branches(struct synthesis *self)
{
	if (self->plan->needs.last_branches && self->event > self->remembered)
		last_branches_add(&self->replay->thread->last_branches,
				  self->flow->branches.items + self->remembered,
				  self->event - self->remembered, self->plan->needs.last_branches);
	self->remembered = self->event;
}

/** A sink that writes nothing has no buffer to append to. */
static inline struct buffer *output(const struct synthesis *self)
{
	return self->plan->needs.output ? replay_output(self->replay) : NULL;
}

static void emit_record(struct synthesis *self, const struct lane_record *record)
{
	struct replay *replay = self->replay;
	struct sink *sink = self->sink;
	struct sample sample;
	if (!replay->thread)
		replay->queue->order_ns = MAX(replay->queue->order_ns, record->time_ns);
	if (!record->is_sample) {
		sink->sideband(sink, replay->worker,
			       &self->plan->session->recording->sideband.items[record->index],
			       output(self));
	} else if (sample_reader_get(self->samples->reader, replay->worker, record->index,
				     &sample)) {
		remember_branches(self);
		sample_complete_late(self->stacks, &sample);
		sink->sample(sink, replay->worker, &sample, output(self));
	}
}

static void emit_records_before(struct synthesis *self, uint64_t time_ns)
{
	const struct job_slice *slice = self->replay->slice;
	const struct lane_record *records = slice->job->lane->records.items;
	for (; self->record < slice->records.end &&
	       (records[self->record].time_ns < time_ns || time_ns == UINT64_MAX);
	     self->record++)
		emit_record(self, &records[self->record]);
}

static bool shows_calls_of(const struct synthesis *self, const struct function *function)
{
	return function && self->sink->shows_calls_of(self->sink, self->replay->worker, function,
						      &self->replay->failed);
}

/** Whether one of the sink's functions is on the stack, or is where the branch at hand goes. */
static NOINLINE bool is_in_shown_call(const struct synthesis *self, enum sample_kind kind)
{
	const struct stack *stack = &self->replay->thread->stack;
	if (shows_calls_of(self, stack->leaf) ||
	    (kind == SAMPLE_BRANCH &&
	     shows_calls_of(self, self->flow->branches.items[self->event].function)))
		return true;
	vec_for_each(caller, &stack->callers.frames)
		if (shows_calls_of(self, caller->function))
			return true;
	if (!stack->leaf && !stack->callers.frames.count)
		return false;
	struct verdict verdict = look_ahead_verdict(self->plan->look_ahead, &stack->callers.base);
	for (const struct caller *caller; (caller = verdict_next(&verdict));)
		if (shows_calls_of(self, caller->function))
			return true;
	return false;
}

/** NULL if the sample is not wanted. */
static inline struct sample *start_sample(struct synthesis *self, enum sample_kind kind,
					  uint64_t ip)
{
	struct replay *replay = self->replay;
	if (unlikely(replay->queue->skipped < self->itrace->skip) && kind != SAMPLE_NOTE) {
		replay->queue->skipped++;
		return NULL;
	}
	if (!replay->is_visible ||
	    (unlikely(self->sink->shows_calls_of) && !is_in_shown_call(self, kind)))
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
	if (unlikely(self->sink->wants_depth) && !stack->callers.base.is_restart) {
		struct verdict verdict =
			look_ahead_verdict(self->plan->look_ahead, &stack->callers.base);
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
	struct sink *sink = self->sink;
	sink->sample(sink, self->replay->worker, &self->sample, output(self));
}

static void emit_with_stack(struct synthesis *self)
{
	if (self->itrace->stacks)
		sample_add_stack(self->stacks, &self->sample);
	if (self->itrace->last_branches) {
		remember_branches(self);
		sample_add_branches(self->stacks, &self->sample);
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
		if (self->sink->wants_ipc)
			add_ipc(replay->queue, sample, sampler->next);
		emit_with_stack(self);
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
	count_instructions(self, replay_instructions_at(replay, mark));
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
	struct sample *sample =
		wants_note(self->itrace, note) ? start_sample(self, SAMPLE_NOTE, note->ip) : NULL;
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
	if (self->sink->wants_ipc && !self->itrace->instructions)
		add_ipc(self->replay->queue, sample, self->replay->queue->instructions);
	// perf gives branch samples no chain, but a profile of them is made of stacks.
	if (self->itrace->stacks && self->samples->gives_branch_stacks && event->from)
		sample_add_stack(self->stacks, sample);
	emit_sample(self);
}

static void sample_transaction(struct synthesis *self, const struct branch *event)
{
	struct sample *sample = start_sample(self, SAMPLE_TRANSACTION, event->from);
	if (!sample)
		return;
	sample->branch = event;
	sample->addr = event->to;
	emit_with_stack(self);
}

static inline void pass_event(struct synthesis *self, const struct branch *event)
{
	const struct plan *plan = self->plan;
	struct thread_progress *thread = self->replay->thread;
	count_instructions(self, event->instructions);
	self->counted = self->stepped = 0;
	if (unlikely(event->kind >= BRANCH_TX_BEGIN && event->kind <= BRANCH_TX_ABORT) &&
	    self->itrace->transactions)
		sample_transaction(self, event);
	if (wants_branch(self->itrace, event))
		sample_branch(self, event);
	if (!plan->needs.stacks)
		return;
	struct stack *stack = &thread->stack;
	if (stack_is_plain_jump(event, stack->leaf))
		stack->leaf = event->function;
	else
		stack_apply(stack, event, &self->replay->surroundings);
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
	const struct job_slice *slice = self->replay->slice;
	const struct time_mark *marks = self->flow->marks.items;
	const struct trace_note *notes = self->flow->notes.items;
	for (;;) {
		size_t mark_at =
			self->mark < slice->marks.end ? marks[self->mark].branch : SIZE_MAX;
		size_t note_at =
			self->note < slice->notes.end ? notes[self->note].branch : SIZE_MAX;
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
	const struct job_slice *slice = replay->slice;
	self->event = self->remembered = slice->branches.first;
	self->mark = slice->marks.first;
	self->note = slice->notes.first;
	replay_set_time(replay, slice->start.time_ns);
	replay_view_code(replay);
	const struct itrace *itrace = self->itrace;
	bool only_counts = !self->plan->needs.stacks && !itrace->branches && !itrace->transactions;
	for (;;) {
		size_t end = pass_asides(self);
		if (self->event == slice->branches.end)
			break;
		for (end = MIN(end, slice->branches.end); self->event < end;) {
			pass_event(self, &self->flow->branches.items[self->event]);
			self->event++;
			if (only_counts)
				skip_to_sample(self, end);
		}
	}
	remember_branches(self);
}

static void replay_slice(struct consumer *consumer, struct replay *replay)
{
	const struct samples *samples = container_of(consumer, struct samples, consumer);
	struct synthesis self = { .samples = samples,
				  .sink = samples->sink,
				  .itrace = &samples->itrace,
				  .stacks = &samples->stacks[replay->worker],
				  .replay = replay,
				  .plan = replay->plan,
				  .flow = replay->flow,
				  .sample = { .context = replay->context,
					      .event = replay->plan->source->event,
					      .cpu = replay->cpu,
					      .code_bits = isa_bits(replay->slice->start.isa) },
				  .record = replay->slice->records.first };
	self.stacks->replay = replay;
	self.stacks->itrace = self.itrace;
	if (replay->thread)
		pass_events(&self);
	emit_records_before(&self, UINT64_MAX);
}

static struct unspool_error *start(struct consumer *consumer, const struct plan *plan)
{
	struct samples *self = container_of(consumer, struct samples, consumer);
	return sample_reader_create(plan->session, self->sink->wants_stacks, &self->reader);
}

static struct unspool_error *write_samples(struct consumer *consumer, const char *bytes,
					   size_t size)
{
	struct sink *sink = container_of(consumer, struct samples, consumer)->sink;
	return sink->write(sink, bytes, size);
}

static struct unspool_error *finish(struct consumer *consumer,
				    UNUSED struct thread_progress *threads,
				    UNUSED size_t thread_count)
{
	sample_reader_destroy(take(container_of(consumer, struct samples, consumer)->reader));
	return NULL;
}

/** Translates perf's letters. */
static struct needs needs_of(const struct itrace *itrace, const struct sink *sink)
{
	bool is_late = itrace->late_stacks || itrace->late_last_branches;
	size_t last_branches = itrace->late_last_branches
				       ? itrace->last_branch_count + LATE_BRANCH_SLACK
			       : itrace->last_branches ? itrace->last_branch_count
						       : 0;
	bool all_branches = itrace->instructions || last_branches ||
			    (itrace->branches && !itrace->calls && !itrace->returns);
	bool has_stacks =
		sink->wants_depth || sink->shows_calls_of || itrace->stacks || itrace->late_stacks;
	return (struct needs){
		.detail = { .all_branches = all_branches,
			    .times = sink->write || sink->wants_times || is_late,
			    .notes = itrace->ptwrites || itrace->power || itrace->events },
		.stacks = has_stacks ? STACKS_AT_ONCE : STACKS_NONE,
		.last_branches = last_branches,
		.instruction_counts = true,
		.samples_instructions = itrace->instructions,
		.period_unit = itrace->unit,
		.period = itrace->period,
		.recorded_samples = true,
		.sideband = sink->sideband,
		.samples_in_trace = is_late,
		.output = sink->write,
		.dense_output = (itrace->instructions && itrace->period < DENSE_PERIOD) ||
				(itrace->branches && all_branches),
		.whole_past = itrace->skip || sink->wants_ipc,
		.one_at_a_time = itrace->skip || sink->wants_ipc,
	};
}

struct unspool_error *replay_samples(const struct request *request, struct sink *sink)
{
	struct session *session = request->session;
	unsigned jobs = session->options.jobs;
	AUTO_FREE struct sample_stacks *stacks = calloc(jobs, sizeof(*stacks));
	if (!stacks)
		return error_no_memory();
	struct samples self = { .consumer = { .start = start,
					      .replay = replay_slice,
					      .write = write_samples,
					      .finish = finish },
				.sink = sink,
				.itrace = request->itrace,
				.gives_branch_stacks = request->gives_branch_stacks,
				.stacks = stacks };
	if (!session->recording->samples.count)
		self.itrace.late_stacks = self.itrace.late_last_branches = false;
	self.consumer.needs = needs_of(&self.itrace, sink);
	struct unspool_error *err = run_trace(session, &self.consumer);
	sample_reader_destroy(self.reader);
	for (unsigned i = 0; i < jobs; i++)
		sample_stacks_free(&stacks[i]);
	return err;
}
