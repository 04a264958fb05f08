#include "trace/pt/walker.h"

#include "trace/pt/runs.h"

// Real code needs a packet long before this many blocks.
#define STALL_LIMIT 10000

void pt_fault(struct pt_walker *walker, enum trace_fault fault, uint64_t ip)
{
	tracer_fault(walker->tracer, fault, ip, walker->instructions, walker->position);
	walker->state = PT_LOST;
	walker->unreadable_ip = fault == FAULT_NO_CODE ? ip : 0;
	walker->instructions = 0;
	pt_forget_calls(walker);
}

void pt_advance_time(struct pt_walker *walker)
{
	struct tracer *tracer = walker->tracer;
	for (;
	     walker->tick->position != UINT32_MAX && walker->tick->position <= pt_position(walker);
	     walker->tick++) {
		if (!tracer->detail.times && walker->tick[1].position <= pt_position(walker))
			continue;
		pt_set_time(walker, pt_time_ns(walker->clock_config, walker->tick->tsc));
		tracer_mark(tracer, walker->instructions, tracer->time_ns, walker->tick->cycles);
	}
}

void pt_land(struct pt_walker *walker, uint64_t ip)
{
	walker->block = tracer_block(walker->tracer, ip);
	walker->stalled = 0;
	if (walker->block)
		walker->state = PT_RUNNING;
	else
		pt_fault(walker, FAULT_NO_CODE, ip);
}

/** Straight code has run, and has taken no branch. */
static void run_straight(struct pt_walker *walker, uint64_t vaddr, uint32_t instructions)
{
	struct tracer *tracer = walker->tracer;
	walker->instructions += instructions;
	if (tracer->counter)
		counter_add_leg(tracer->counter, tracer->code,
				(struct leg){ vaddr, .instructions = instructions });
}

/** The current block has run to its end. */
static void run_block(struct pt_walker *walker, uint64_t to, bool taken)
{
	const struct block *block = walker->block;
	struct tracer *tracer = walker->tracer;
	walker->instructions += block->instructions;
	if (tracer->counter)
		counter_add_leg(tracer->counter, tracer->code,
				(struct leg){ block->vaddr, block->instructions,
					      taken ? block->kind : BRANCH_FALL_THROUGH,
					      block_last_vaddr(block), to });
}

static struct branch take_event(struct pt_walker *walker, enum branch_kind kind, uint64_t from,
				uint64_t to)
{
	struct branch event = { .from = from,
				.to = to,
				.instructions = walker->instructions,
				.kind = kind,
				.flags = walker->tx_flag };
	walker->instructions = 0;
	return event;
}

/** The same, for the branch that ends the current block. */
static struct branch take_branch(struct pt_walker *walker, uint64_t to, bool taken)
{
	const struct block *block = walker->block;
	run_block(walker, to, taken);
	struct branch event = take_event(walker, taken ? block->kind : BRANCH_FALL_THROUGH,
					 block_last_vaddr(block), to);
	event.length = block->last_length;
	event.flags |= block->exit_flags;
	return event;
}

/**
 * Without MTC or CYC packets, time stands still from one PSB to the next, even across a fork or an
 * exec. Those then move it on themselves.
 */
static void pass_landmark(struct tracer *tracer, uint32_t instructions, uint64_t ip)
{
	int32_t tid = tracer->context.thread->tid;
	uint64_t until_ns = machine_next_leave(tracer->machine, tracer->cpu, tracer->time_ns);
	uint64_t time_ns = landmark_pass(&tracer->program.watch, tracer->machine, tid,
					 tracer->time_ns, until_ns, ip, tracer->flow);
	if (time_ns) {
		tracer_mark(tracer, instructions, time_ns, 0);
		tracer_locate(tracer, tid, time_ns);
	}
}

static void locate_in_user_code(struct pt_walker *walker, const struct branch *event)
{
	tracer_follow_exec(walker->tracer, event->to);
	tracer_locate_in_scheduler(walker->tracer);
	if (!walker->clock_config->timeless &&
	    walker->tracer->program.watch.state != WATCH_IN_USER_CODE)
		pass_landmark(walker->tracer, event->instructions, event->to);
}

/** For an event that may change the mode, the thread or the maps. */
static void emit_far(struct pt_walker *walker, struct branch event)
{
	struct tracer *tracer = walker->tracer;
	pt_advance_time(walker);
	if (!machine_is_kernel(tracer->machine, event.to))
		locate_in_user_code(walker, &event);
	else if (event.kind == BRANCH_TRACE_BEGIN)
		tracer_locate_in_scheduler(tracer);
	else if (tracer->time_ns >= tracer->context.valid_until_ns)
		tracer_inherit(tracer, tracer->time_ns);
	tracer_set_isa(tracer, walker->next_isa);
	tracer_emit_to(tracer, event);
	pt_land(walker, event.to);
}

/** The same, for a place that has been run up to. Of these events only `int` is an instruction. */
static struct branch take_transfer(struct pt_walker *walker, enum branch_kind kind, uint64_t from,
				   uint64_t to)
{
	bool has_run = kind == BRANCH_SOFTWARE_INTERRUPT;
	run_straight(walker, from, has_run);
	struct branch event = take_event(walker, kind, from, to);
	event.length = has_run ? walker->block->last_length : 0;
	return event;
}

void pt_transfer(struct pt_walker *walker, enum branch_kind kind, uint64_t from, uint64_t to)
{
	struct branch event = take_transfer(walker, kind, from, to);
	if (branch_is_real(&event)) {
		emit_far(walker, event);
		return;
	}
	tracer_emit_to(walker->tracer, event);
	pt_land(walker, to);
}

static void emit_last(struct pt_walker *walker, struct branch event)
{
	pt_advance_time(walker);
	event.flags |= BRANCH_ENDS_TRACE;
	tracer_emit_to(walker->tracer, event);
	walker->state = PT_OFF;
}

void pt_transfer_out(struct pt_walker *walker, enum branch_kind kind, uint64_t from, uint64_t to)
{
	emit_last(walker, take_transfer(walker, kind, from, to));
}

void pt_begin(struct pt_walker *walker, uint64_t ip)
{
	pt_transfer(walker, BRANCH_TRACE_BEGIN, 0, ip);
}

/** The sideband's switch records are stamped a little before this, the true moment. */
static NOINLINE void switch_threads(struct pt_walker *walker)
{
	uint64_t ip = walker->block->vaddr;
	pt_advance_time(walker);
	tracer_locate_in_scheduler(walker->tracer);
	pt_transfer(walker, BRANCH_FALL_THROUGH, ip, ip);
}

/** Leaves the current block for `next`, the block at `target` or NULL if that cannot be read. */
static ALWAYS_INLINE void leave_block(struct pt_walker *walker, struct block *next, uint64_t target,
				      bool taken)
{
	struct block *block = walker->block;
	struct tracer *tracer = walker->tracer;
	if (taken && pt_call_is_stacked(block))
		tracer->flow->failed |=
			!vec_push(&walker->calls, (struct pt_call){ .vaddr = block_end(block) });
	if (unlikely(!next)) {
		tracer_emit_to(tracer, take_branch(walker, target, taken));
		pt_fault(walker, FAULT_NO_CODE, target);
		return;
	}
	run_block(walker, target, taken);
	walker->block = next;
	if (!pt_is_event(&tracer->detail, block, next, taken))
		return;
	struct branch event = block_branch(block, next, walker->instructions);
	event.kind = taken ? event.kind : BRANCH_FALL_THROUGH;
	event.flags |= walker->tx_flag;
	walker->instructions = 0;
	tracer_emit(tracer, event);
	if (unlikely(event.flags & BRANCH_TO_SWITCH))
		switch_threads(walker);
}

static ALWAYS_INLINE void follow(struct pt_walker *walker, bool taken)
{
	struct block *block = walker->block;
	leave_block(walker, tracer_follow(walker->tracer, block, taken),
		    taken ? block_target(block) : block_end(block), taken);
}

/** Where the innermost call returns to; 0 if there is none. */
static inline uint64_t pop_call(struct pt_walker *walker)
{
	return walker->calls.count > 1
		       ? pt_return_vaddr(walker, &walker->calls.items[--walker->calls.count])
		       : 0;
}

static inline void step_without_packet(struct pt_walker *walker)
{
	if (unlikely(++walker->stalled > STALL_LIMIT))
		pt_fault(walker, FAULT_ENDLESS_LOOP, walker->block->vaddr);
	else
		follow(walker, !walker->block->is_cut);
}

static void mismatch(struct pt_walker *walker)
{
	pt_fault(walker, FAULT_MISMATCH, block_last_vaddr(walker->block));
}

static inline void step_by_tip(struct pt_walker *walker)
{
	const struct pt_tip *tip = walker->tip;
	if (tip->bits_before != walker->bit) {
		if (tip->bits_before - walker->bit > PT_TIP_DEFERRAL_LIMIT) {
			mismatch(walker);
			return;
		}
		walker->defers_tips = true;
	}
	if (walker->block->kind > BRANCH_RETURN || walker->next_isa != walker->tracer->isa) {
		emit_far(walker, take_branch(walker, tip->ip, true));
	} else {
		leave_block(walker, tracer_block(walker->tracer, tip->ip), tip->ip, true);
	}
	walker->tip++;
}

static inline void step_by_packet(struct pt_walker *walker)
{
	const struct block *block = walker->block;
	const struct pt_segment *segment = &walker->segment;
	bool bit_is_next = walker->bit < MIN(walker->tip->bits_before, segment->bit_count);
	walker->stalled = 0;
	if (block->kind == BRANCH_CONDITIONAL) {
		if (likely(bit_is_next))
			follow(walker, pt_segment_bit(segment, walker->bit++));
		else
			mismatch(walker);
		return;
	}
	uint64_t after_call = block->kind == BRANCH_RETURN ? pop_call(walker) : 0;
	if (block->kind != BRANCH_RETURN || !bit_is_next)
		step_by_tip(walker);
	else if (pt_segment_bit(segment, walker->bit++) && after_call)
		leave_block(walker, tracer_block(walker->tracer, after_call), after_call, true);
	else if (!after_call && walker->unreadable_ip)
		pt_fault(walker, FAULT_NO_CODE, walker->unreadable_ip);
	else
		mismatch(walker);
}

static bool is_used_up(const struct pt_walker *walker)
{
	return walker->bit == walker->segment.bit_count && walker->tip->bits_before == UINT32_MAX;
}

/** Skips to the next TIP that leads into readable code, or to the end of the segment. */
static void resynchronise(struct pt_walker *walker)
{
	if (walker->state == PT_OFF)
		pt_fault(walker, FAULT_MISMATCH, 0);
	// What comes shortly before a bad packet is likely to be garbage too.
	bool trusted = !walker->defers_tips && walker->segment.last.kind != PT_BAD;
	for (; walker->tip->bits_before != UINT32_MAX; walker->tip++) {
		walker->bit = walker->tip->bits_before;
		if (trusted && tracer_block(walker->tracer, walker->tip->ip)) {
			pt_begin(walker, walker->tip->ip);
			walker->tip++;
			return;
		}
	}
	walker->bit = walker->segment.bit_count;
}

void pt_walk_segment(struct pt_walker *walker)
{
	struct trace_detail detail = walker->tracer->detail;
	while (!is_used_up(walker) && !walker->tracer->flow->failed) {
		if (walker->state != PT_RUNNING) {
			resynchronise(walker);
			continue;
		}
		if (unlikely(pt_has_run_long(walker))) {
			uint64_t ip = walker->block->vaddr;
			pt_transfer(walker, BRANCH_FALL_THROUGH, ip, ip);
			continue;
		}
		bool is_plain = !walker->stalled && !walker->tx_flag;
		if (is_plain && walker->next_isa == walker->tracer->isa)
			pt_take_runs(walker);
		if (is_used_up(walker))
			return;
		if (!pt_needs_packet(walker->block)) {
			step_without_packet(walker);
			continue;
		}
		// As in perf, a branch that takes no packet has the time of the last that did.
		if (detail.times && walker->tick->position <= pt_position(walker))
			pt_advance_time(walker);
		step_by_packet(walker);
	}
}

bool pt_walk_to(struct pt_walker *walker, uint64_t ip)
{
	while (walker->state == PT_RUNNING) {
		int before = code_cache_count_before(walker->tracer->code, walker->block, ip);
		if (before >= 0) {
			run_straight(walker, walker->block->vaddr, before);
			pt_advance_time(walker);
			return true;
		}
		if (pt_needs_packet(walker->block))
			mismatch(walker);
		else
			step_without_packet(walker);
	}
	return false;
}

void pt_walk_out(struct pt_walker *walker, uint64_t ip)
{
	while (walker->state == PT_RUNNING) {
		struct block *block = walker->block;
		// An address filter can end in the middle of straight code.
		int before = ip ? code_cache_count_before(walker->tracer->code, block, ip) : -1;
		bool falls_out = ip == block_end(block) &&
				 (block->is_cut || block->kind == BRANCH_CONDITIONAL);
		if (falls_out || (before > 0 && !pt_needs_packet(block))) {
			run_straight(walker, block->vaddr,
				     falls_out ? (int)block->instructions : before);
			pt_transfer_out(walker, BRANCH_FALL_THROUGH, ip, ip);
		} else if (pt_needs_packet(block) ||
			   (!block->is_cut && ip == block_target(block))) {
			if (block->kind == BRANCH_RETURN)
				pop_call(walker);
			emit_last(walker, take_branch(walker, ip, true));
		} else {
			step_without_packet(walker);
		}
	}
	walker->state = PT_OFF;
}
