// Runs are taken in batches, and each batch in passes. The first only steers: it finds the order of
// the runs, and how one ends cannot be predicted, so it chooses with masks instead of branches. The
// others make events, time marks and counts of what it found, and none of their steps waits for
// another.
#include "trace/pt/runs.h"

#include "base/cursor.h"

enum {
	BATCH_SIZE = 256, // exits, and also steps if those are kept
	// A 64-bit load that starts within a byte holds the bits of this many.
	STEPS_PER_WINDOW = 56 / PT_RUN_BITS,
	BITS_PER_BATCH = 1 << 16, // keeps the count of instructions far from overflowing
	PACKETS_PER_RUN = PT_RUN_BITS + 1,
};

/** A run that ended in an exit. */
struct passage {
	uint32_t exit, table;
	uint32_t instructions; // up to here, from the event before the batch
};

/** Any run. */
struct step {
	uint32_t slot;
	uint32_t position;     // bits and TIPs of the batch that came before
	uint32_t instructions; // before it
	uint32_t passages;     // before it
};

struct batch {
	struct passage passages[BATCH_SIZE];
	// The rest is kept only for times and counts.
	struct step steps[BATCH_SIZE];
	uint8_t step_at[BATCH_SIZE * PACKETS_PER_RUN + sizeof(uint64_t)]; // by position
	struct last_event {
		uint32_t count, instructions;
	} before_passage[BATCH_SIZE + 1];
};

_Static_assert(BATCH_SIZE <= UINT8_MAX + 1 && PACKETS_PER_RUN <= sizeof(uint64_t),
	       "one store marks all positions of a step");

/** What changes with every run. It lives in registers. */
struct runner {
	size_t bit, table;
	struct pt_tip *tip;
	struct pt_call *call; // the innermost
	struct passage *passage;
	uint32_t instructions;
	uint32_t steps, position;
};

static ALWAYS_INLINE void take_run(struct runner *runner, struct batch *batch, size_t slot,
				   union pt_run run, uint32_t next_table, bool keeps_steps)
{
	if (keeps_steps) {
		uint64_t everywhere = runner->steps * 0x0101010101010101;
		memcpy(&batch->step_at[runner->position], &everywhere, sizeof(everywhere));
		batch->steps[runner->steps++] =
			(struct step){ slot, runner->position, runner->instructions,
				       runner->passage - batch->passages };
		runner->position += run.bits - run.takes_tip;
	}
	runner->bit += run.bits;
	runner->table = next_table;
	runner->tip -= run.takes_tip;
	runner->instructions += run.instructions;
	// Both are written either way, and kept only if the pointer moves on.
	runner->call[1].table = run.exit;
	runner->call += run.depth;
	*runner->passage = (struct passage){ run.exit, next_table, runner->instructions };
	runner->passage += run.exit != 0;
}

static ALWAYS_INLINE bool has_room(const struct runner *runner, const struct batch *batch,
				   bool keeps_steps)
{
	size_t used = keeps_steps ? runner->steps : runner->passage - batch->passages;
	return used + STEPS_PER_WINDOW < BATCH_SIZE;
}

static ALWAYS_INLINE uint64_t bits_from(const uint8_t *bits, size_t bit)
{
	return load_u64(bits + bit / 8, false) >> bit % 8;
}

/** Takes the usual runs. True if it stopped at another, and false at a limit. */
static ALWAYS_INLINE bool steer(const struct pt_walker *walker, struct runner *runner,
				struct batch *batch, size_t bit_limit, bool keeps_steps)
{
	_Atomic uint64_t *runs = walker->tables.runs;
	const uint8_t *bits = walker->segment.bits.items;
	while (has_room(runner, batch, keeps_steps)) {
		uint64_t window = bits_from(bits, runner->bit);
#pragma GCC unroll 16
		for (unsigned i = 0; i < STEPS_PER_WINDOW; i++) {
			if (unlikely(runner->bit >= bit_limit))
				return false;
			size_t slot =
				runner->table * PT_RUNS_PER_TABLE + window % PT_RUNS_PER_TABLE;
			union pt_run run = pt_run_at(runs, slot);
			uint32_t next_table = run.next_table | (runner->call->table & run.pops) |
					      (runner->tip->table & run.takes_tip);
			// A run must not reach past the next TIP, nor end short of its own.
			uint64_t bits_to_tip = runner->tip->bits_before - (runner->bit + run.bits);
			if (unlikely(next_table < PT_FIRST_TABLE) ||
			    unlikely(bits_to_tip > (uint32_t)~run.takes_tip))
				return true;
			window >>= run.bits;
			take_run(runner, batch, slot, run, next_table, keeps_steps);
		}
	}
	return false;
}

static NOINLINE bool steer_for_events(const struct pt_walker *walker, struct runner *runner,
				      struct batch *batch, size_t bit_limit)
{
	struct runner local = *runner;
	bool is_unusual = steer(walker, &local, batch, bit_limit, false);
	*runner = local;
	return is_unusual;
}

static NOINLINE bool steer_keeping_steps(const struct pt_walker *walker, struct runner *runner,
					 struct batch *batch, size_t bit_limit)
{
	struct runner local = *runner;
	bool is_unusual = steer(walker, &local, batch, bit_limit, true);
	*runner = local;
	return is_unusual;
}

/** The table after a run that steer() stopped at, which this may correct. 0 for the walker. */
static uint32_t find_way_on(struct pt_walker *walker, const struct runner *runner,
			    union pt_run *run)
{
	const struct pt_tip *tip = runner->tip;
	size_t bit = runner->bit + run->bits + run->pops; // at which its exit takes a packet
	bool has_call = runner->call > walker->calls.items;
	if (bit > tip->bits_before)
		return 0;
	if (run->is_return && bit < tip->bits_before)
		return run->pops && has_call
			       ? pt_table_at(&walker->tables, pt_return_vaddr(walker, runner->call))
			       : 0;
	if (run->is_return) {
		run->bits = bit - runner->bit;
		run->depth = -has_call;
		run->takes_tip = -1;
	}
	if (!run->takes_tip)
		return run->next_table;
	if (tip->bits_before - bit > PT_TIP_DEFERRAL_LIMIT)
		return 0;
	walker->defers_tips |= tip->bits_before != bit;
	return pt_table_at(&walker->tables, tip->ip);
}

/** False if the walker must go on. */
static bool fill_batch(struct pt_walker *walker, struct runner *runner, struct batch *batch,
		       size_t bit_limit, bool keeps_steps)
{
	while ((keeps_steps ? steer_keeping_steps : steer_for_events)(walker, runner, batch,
								      bit_limit)) {
		uint64_t window = bits_from(walker->segment.bits.items, runner->bit);
		size_t slot = runner->table * PT_RUNS_PER_TABLE + window % PT_RUNS_PER_TABLE;
		union pt_run run = pt_run_at(walker->tables.runs, slot);
		if (!run.is_known) {
			pt_learn_run(&walker->tables, slot);
			continue;
		}
		uint32_t next_table = find_way_on(walker, runner, &run);
		if (!next_table)
			return false;
		take_run(runner, batch, slot, run, next_table, keeps_steps);
	}
	return true;
}

/** Gives the count of instructions that the last event took with it. */
static ALWAYS_INLINE uint32_t emit_events(struct pt_walker *walker, struct batch *batch,
					  size_t passages, bool for_times)
{
	const struct pt_exit *exits = walker->tables.exits;
	const struct pt_landing *landings = walker->tables.landings;
	struct flow *flow = walker->tracer->flow;
	struct branch *events = flow->branches.items;
	size_t count = flow->branches.count;
	uint32_t emitted = 0;
	for (size_t i = 0; i < passages; i++) {
		struct passage passage = batch->passages[i];
		const struct pt_exit *exit = &exits[passage.exit];
		const struct pt_landing *landing = &landings[passage.table];
		if (for_times)
			batch->before_passage[i] = (struct last_event){ count, emitted };
		uint32_t instructions = passage.instructions - emitted;
		uint32_t is_event = exit->quiet_in != landing->function;
		events[count] = (struct branch){ .from = exit->from,
						 .to = landing->vaddr,
						 .function = landing->function,
						 .instructions = instructions,
						 .kind = exit->kind,
						 .length = exit->length,
						 .flags = exit->flags | landing->flags };
		count += is_event;
		emitted += instructions & -is_event;
	}
	batch->before_passage[passages] = (struct last_event){ count, emitted };
	flow->branches.count = count;
	return emitted;
}

/**
 * Puts each timing packet where the walker would have taken it in: at the start of the block that
 * takes the next bit or TIP. Call it before the walker moves on.
 */
static void mark_times(struct pt_walker *walker, const struct batch *batch, uint32_t positions)
{
	struct tracer *tracer = walker->tracer;
	struct flow *flow = tracer->flow;
	uint32_t first = pt_position(walker), end = first + positions;
	const struct pt_tick *tick = walker->tick;
	if (!positions || tick->position >= end)
		return;
	// Each position has at most one, but some may be left over from before the batch.
	size_t most = positions + (first - MIN(tick->position, first)) + 1;
	if (!vec_reserve(&flow->marks, most)) {
		flow->failed = true;
		return;
	}
	const struct pt_clock_config config = *walker->clock_config;
	struct time_mark *mark = flow->marks.items + flow->marks.count;
	uint64_t time_ns = 0;
	for (; tick->position < end; tick++) {
		uint32_t position = MAX(tick->position, first) - first;
		const struct step *step = &batch->steps[batch->step_at[position]];
		struct last_event event = batch->before_passage[step->passages];
		uint32_t into_run =
			pt_packet_offset(&walker->tables, step->slot, position - step->position);
		time_ns = pt_time_ns(&config, tick->tsc) ?: time_ns;
		*mark++ = (struct time_mark){ event.count,
					      step->instructions + into_run - event.instructions,
					      time_ns ?: tracer->time_ns, tick->cycles };
	}
	flow->marks.count = mark - flow->marks.items;
	walker->tick = tick;
	pt_set_time(walker, time_ns);
}

static void count_runs(struct pt_walker *walker, const struct batch *batch,
		       const struct runner *runner)
{
	struct pt_run_counts *counts = &walker->counts;
	if (!pt_run_counts_reserve(counts))
		return;
	for (uint32_t i = 0; i < runner->steps; i++)
		pt_count_run(counts, batch->steps[i].slot);
	// The few that have targets to count are picked out first, without a branch.
	struct passage indirect[BATCH_SIZE];
	size_t count = 0;
	for (const struct passage *passage = batch->passages; passage < runner->passage;
	     passage++) {
		const struct pt_exit *exit = &walker->tables.exits[passage->exit];
		indirect[count] = *passage;
		count += !!(exit->flags & BRANCH_INDIRECT) & (exit->kind != BRANCH_RETURN);
	}
	for (size_t i = 0; i < count; i++)
		pt_count_target(counts, indirect[i].exit, indirect[i].table);
}

/** Gives the TIPs of the next batch their tables, where those are at hand, and else 0. */
static void look_up_tips(struct pt_walker *walker)
{
	struct pt_tip *tip = MAX(walker->tip, walker->looked_up);
	size_t left = walker->segment.tips.items + walker->segment.tips.count - walker->tip;
	struct pt_tip *end = walker->tip + MIN(left, BATCH_SIZE);
	uint32_t view = walker->tables_view;
	for (; tip < end; tip++) {
		const struct pt_target *target = pt_target_slot(&walker->tables, tip->ip);
		bool is_known = (target->vaddr == tip->ip) & (target->view == view);
		tip->table = target->table & -is_known;
	}
	walker->looked_up = tip;
}

/** In another view, other code may lie where the calls return to and where the TIPs lead. */
static void forget_tables(struct pt_walker *walker)
{
	for (struct pt_call *call = vec_last(&walker->calls);
	     call > walker->calls.items && call->table != PT_CALL_FORGOTTEN; call--)
		*call = (struct pt_call){ pt_return_vaddr(walker, call), PT_CALL_FORGOTTEN };
	walker->looked_up = walker->tip;
	walker->tables_view = walker->tracer->code->view;
}

/** False if the walker must go on. */
static bool take_batch(struct pt_walker *walker, uint32_t table, size_t bit_limit)
{
	const struct tracer *tracer = walker->tracer;
	struct batch batch;
	struct runner runner = { .bit = walker->bit,
				 .table = table,
				 .tip = walker->tip,
				 .call = vec_last(&walker->calls),
				 .passage = batch.passages,
				 .instructions = walker->instructions };
	look_up_tips(walker);
	bool goes_on = fill_batch(walker, &runner, &batch, bit_limit,
				  tracer->detail.times || tracer->counter);
	size_t passages = runner.passage - batch.passages;
	uint32_t emitted = tracer->detail.times ? emit_events(walker, &batch, passages, true)
						: emit_events(walker, &batch, passages, false);
	if (tracer->detail.times)
		mark_times(walker, &batch, runner.position);
	if (tracer->counter)
		count_runs(walker, &batch, &runner);
	walker->block = walker->tables.landings[runner.table].block;
	walker->bit = runner.bit;
	walker->tip = runner.tip;
	walker->calls.count = runner.call - walker->calls.items + 1;
	walker->instructions = runner.instructions - emitted;
	return goes_on;
}

void pt_take_runs(struct pt_walker *walker)
{
	struct tracer *tracer = walker->tracer;
	if (unlikely(walker->tables_view != tracer->code->view))
		forget_tables(walker);
	size_t bit_end = MAX(walker->segment.bit_count, PT_RUN_BITS) - PT_RUN_BITS;
	while (walker->bit < bit_end && !pt_has_run_long(walker) && !tracer->code->failed) {
		uint32_t table = pt_table_of(&walker->tables, walker->block);
		tracer->flow->failed |= !vec_reserve(&walker->calls, BATCH_SIZE + 1);
		if (!table || tracer->flow->failed || !flow_reserve(tracer->flow, BATCH_SIZE) ||
		    !take_batch(walker, table, MIN(bit_end, walker->bit + BITS_PER_BATCH)))
			return;
	}
}
