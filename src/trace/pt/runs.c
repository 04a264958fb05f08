// Runs are taken in batches, and each batch in passes. The first only steers: it finds the order of
// the runs, and how one ends cannot be predicted, so it chooses by tables and conditional moves.
// The others make events, time marks and counts of what it found, and none of their steps waits for
// another.
#include "trace/pt/runs.h"

enum {
	BATCH_SIZE = 1024,	  // exits
	KEPT_STEPS = 256,	  // in a batch that keeps them
	STEPS_PER_WINDOW = 12,	  // whose bits one load brings
	BITS_PER_BATCH = 1 << 16, // keeps the count of instructions far from overflowing
	PACKETS_PER_RUN = PT_RUN_BITS + 1,
};

_Static_assert(STEPS_PER_WINDOW <= 57 / PT_RUN_BITS, "pt_bits_from() gives no more");
_Static_assert(KEPT_STEPS <= UINT8_MAX + 1 && PACKETS_PER_RUN <= sizeof(uint64_t),
	       "one store marks all positions of a step");

/**
 * A sum of pt_run_progress(). Its lower half is the next bit of the segment, and its upper half the
 * instructions since the last event before the batch.
 */
typedef uint64_t progress;

static inline uint32_t bit_of(progress at)
{
	return (uint32_t)at;
}

static inline uint32_t instructions_of(progress at)
{
	return at >> 32;
}

/** A run that ended in an exit. */
struct passage {
	uint32_t exit, table;
	progress after;
};

/** Any run. */
struct step {
	progress before;
	const struct passage *passage; // the next, which may be its own
	uint32_t slot;
	uint32_t position; // how many bits and TIPs of the batch came before
};

struct batch {
	struct passage passages[BATCH_SIZE];
	// The rest is kept only for times and counts.
	struct step steps[KEPT_STEPS];
	uint8_t step_at[KEPT_STEPS * PACKETS_PER_RUN + sizeof(uint64_t)]; // by position
	struct events_so_far {
		uint32_t count, instructions;
	} before_passage[KEPT_STEPS + 1];
};

/** What changes with every run. It lives in registers. */
struct runner {
	progress at;
	size_t table;
	struct pt_tip *tip;
	struct pt_call *call; // the innermost
	struct passage *passage;
	size_t steps, position;
};

// The value of an expression for each combination of the flags in PT_RUN_END.
#define FOUR_ENDS(of, first) of(first), of((first) + 8), of((first) + 16), of((first) + 24)
#define BY_END(of)                                                                                 \
	{                                                                                          \
		FOUR_ENDS(of, 0), FOUR_ENDS(of, 32), FOUR_ENDS(of, 64), FOUR_ENDS(of, 96)          \
	}
#define CALL_MOVE(end) ((!!((end)&PT_PUSHES) - !!((end)&PT_POPS)) * (int)sizeof(struct pt_call))
#define TIP_MOVE(end) ((end)&PT_TAKES_TIP ? sizeof(struct pt_tip) : 0)
#define PASSAGE_MOVE(end) ((end)&PT_EXITS ? sizeof(struct passage) : 0)
#define MOST_BITS_TO_TIP(end) ((end)&PT_TAKES_TIP ? 0 : INT32_MAX)

/** What the end of a run does to the runner. Looking that up takes one instruction for each. */
static const struct {
	int64_t call[16], tip[16], passage[16]; // in bytes
	int64_t most_bits_to_tip[16];
} effects = { BY_END(CALL_MOVE), BY_END(TIP_MOVE), BY_END(PASSAGE_MOVE), BY_END(MOST_BITS_TO_TIP) };

static ALWAYS_INLINE int64_t effect_of(const int64_t *effect, pt_run run)
{
	return *(const int64_t *)((const char *)effect + (run & PT_RUN_END));
}

_Static_assert(PT_RUN_END == 15 * sizeof(int64_t), "the flags are an offset into the effects");

#define move_by(pointer, bytes) ((pointer) = (void *)((char *)(pointer) + (bytes)))

/** A conditional move: the compiler may neither skip the loads nor reason about the result. */
static ALWAYS_INLINE size_t choose(bool condition, size_t chosen, size_t otherwise)
{
	__asm__("" : "+r"(chosen), "+r"(otherwise));
	size_t result = __builtin_expect_with_probability(condition, 1, 0.5) ? chosen : otherwise;
	__asm__("" : "+r"(result));
	return result;
}

static ALWAYS_INLINE void take_run(struct runner *runner, struct batch *batch, size_t slot,
				   pt_run run, size_t next_table, bool keeps_steps)
{
	if (keeps_steps) {
		uint64_t everywhere = runner->steps * 0x0101010101010101;
		memcpy(&batch->step_at[runner->position], &everywhere, sizeof(everywhere));
		batch->steps[runner->steps++] =
			(struct step){ runner->at, runner->passage, slot, runner->position };
		runner->position += bit_of(pt_run_progress(run)) + !!(run & PT_TAKES_TIP);
	}
	runner->at += pt_run_progress(run);
	runner->table = next_table;
	// Both are written either way, and kept only if the pointer moves on.
	runner->call[1].table = pt_run_exit(run);
	*runner->passage = (struct passage){ pt_run_exit(run), next_table, runner->at };
	move_by(runner->call, effect_of(effects.call, run));
	move_by(runner->tip, effect_of(effects.tip, run));
	move_by(runner->passage, effect_of(effects.passage, run));
}

static ALWAYS_INLINE size_t slot_of(size_t table, uint64_t window)
{
	return table * PT_RUNS_PER_TABLE + (window >> (64 - PT_RUN_BITS));
}

/** False, having done nothing, if the next run is not a usual one. */
static ALWAYS_INLINE bool take_step(_Atomic uint64_t *runs, struct runner *runner,
				    struct batch *batch, uint64_t *window, bool keeps_steps)
{
	size_t slot = slot_of(runner->table, *window);
	pt_run run = pt_run_at(runs, slot);
	size_t next_table = choose(run & PT_POPS, runner->call->table, pt_run_next_table(run));
	next_table = choose(run & PT_TAKES_TIP, runner->tip->table, next_table);
	// A run must neither reach past the next TIP nor end short of its own.
	uint32_t bits_to_tip = runner->tip->bits_before - bit_of(runner->at + pt_run_progress(run));
	if (unlikely(next_table < PT_FIRST_TABLE) ||
	    unlikely(bits_to_tip > effect_of(effects.most_bits_to_tip, run)))
		return false;
	// Tables lie in the order in which they first ran, and code tends to run so again.
	const char *later = (const char *)&runs[(next_table + 2) * PT_RUNS_PER_TABLE];
	__builtin_prefetch(later);
	__builtin_prefetch(later + CACHE_LINE);
	*window <<= pt_run_progress(run) % 64;
	take_run(runner, batch, slot, run, next_table, keeps_steps);
	return true;
}

static ALWAYS_INLINE bool has_room(const struct runner *runner, const struct batch *batch,
				   bool keeps_steps)
{
	return keeps_steps ? runner->steps < KEPT_STEPS - STEPS_PER_WINDOW
			   : runner->passage < &batch->passages[BATCH_SIZE - STEPS_PER_WINDOW];
}

// GCC does not unroll a loop of these, whatever it is told.
#define FOUR_TIMES(step) ((step) && (step) && (step) && (step))
#define FOR_A_WINDOW(step) (FOUR_TIMES(step) && FOUR_TIMES(step) && FOUR_TIMES(step))
_Static_assert(STEPS_PER_WINDOW == 3 * 4, "FOR_A_WINDOW takes as many steps");

/** Takes the usual runs. True if it stopped at another, and false at a limit. */
static ALWAYS_INLINE bool steer(const struct pt_walker *walker, struct runner *runner,
				struct batch *batch, size_t bit_limit, bool keeps_steps)
{
	_Atomic uint64_t *runs = walker->tables.runs;
	while (bit_of(runner->at) < bit_limit && has_room(runner, batch, keeps_steps)) {
		uint64_t window = pt_bits_from(walker->segment.bits.items, bit_of(runner->at));
		if (!FOR_A_WINDOW(take_step(runs, runner, batch, &window, keeps_steps)))
			return true;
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
static uint32_t find_way_on(struct pt_walker *walker, const struct runner *runner, pt_run *run)
{
	const struct pt_tip *tip = runner->tip;
	bool pops = *run & PT_POPS, has_call = runner->call > walker->calls.items;
	uint32_t bit = bit_of(runner->at + pt_run_progress(*run)) - pops; // where its exit lies
	if (bit > tip->bits_before)
		return 0;
	if (*run & PT_RETURNS && bit < tip->bits_before)
		return pops && has_call
			       ? pt_table_at(&walker->tables, pt_return_vaddr(walker, runner->call))
			       : 0;
	if (*run & PT_RETURNS) // by a TIP, and so without the bit that it may have had
		*run = ((*run - pops) & ~PT_POPS) | PT_TAKES_TIP | (has_call ? PT_POPS : 0);
	if (!(*run & PT_TAKES_TIP))
		return pt_run_next_table(*run);
	if (!tip->ip || tip->bits_before - bit > PT_TIP_DEFERRAL_LIMIT)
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
		if (bit_of(runner->at) >= bit_limit) // the pattern may reach past the last bit
			return true;
		size_t slot = slot_of(runner->table,
				      pt_bits_from(walker->segment.bits.items, bit_of(runner->at)));
		pt_run run = pt_run_at(walker->tables.runs, slot);
		if (!run) {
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

/** Gives how many of the batch's instructions its events took with them. */
static ALWAYS_INLINE uint32_t emit_events(struct pt_walker *walker, struct batch *batch,
					  const struct passage *end, bool for_times)
{
	const struct pt_exit *exits = walker->tables.exits;
	const struct pt_landing *landings = walker->tables.landings;
	struct flow *flow = walker->tracer->flow;
	struct branch *first = flow->branches.items, *event = first + flow->branches.count;
	struct events_so_far *so_far = batch->before_passage;
	uint32_t emitted = 0;
	for (const struct passage *passage = batch->passages; passage < end; passage++) {
		const struct pt_exit *exit = &exits[passage->exit];
		const struct pt_landing *landing = &landings[passage->table];
		uint32_t instructions = instructions_of(passage->after) - emitted;
		uint32_t tail = exit->tail.word | landing->tail.word;
		size_t kept = -(size_t)(exit->quiet_in != landing->function);
		if (for_times)
			*so_far++ = (struct events_so_far){ event - first, emitted };
		event->from = exit->from;
		event->to = landing->vaddr;
		event->function = landing->function;
		event->instructions = instructions;
		memcpy((char *)event + offsetof(struct branch, kind), &tail, sizeof(tail));
		move_by(event, sizeof(*event) & kept);
		emitted += instructions & kept;
	}
	flow->branches.count = event - first;
	*so_far = (struct events_so_far){ event - first, emitted };
	return emitted;
}

static NOINLINE uint32_t emit_batch(struct pt_walker *walker, struct batch *batch,
				    const struct passage *end)
{
	return walker->tracer->detail.times ? emit_events(walker, batch, end, true)
					    : emit_events(walker, batch, end, false);
}

/**
 * Puts each timing packet where the walker would have taken it in: at the start of the block that
 * takes the next bit or TIP. Call it before the walker moves on.
 */
static NOINLINE void mark_times(struct pt_walker *walker, const struct batch *batch,
				uint32_t positions)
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
		struct events_so_far events =
			batch->before_passage[step->passage - batch->passages];
		uint32_t into_run =
			pt_packet_offset(&walker->tables, step->slot, position - step->position);
		time_ns = pt_time_ns(&config, tick->tsc) ?: time_ns;
		*mark++ = (struct time_mark){ events.count,
					      instructions_of(step->before) + into_run -
						      events.instructions,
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
	struct passage indirect[KEPT_STEPS];
	size_t count = 0;
	for (const struct passage *passage = batch->passages; passage < runner->passage;
	     passage++) {
		const struct pt_exit *exit = &walker->tables.exits[passage->exit];
		indirect[count] = *passage;
		count +=
			!!(exit->tail.flags & BRANCH_INDIRECT) & (exit->tail.kind != BRANCH_RETURN);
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
		bool is_known = likely(target->vaddr == tip->ip) && likely(target->view == view);
		tip->table = is_known ? target->table : 0;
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
	struct runner runner = { .at = walker->bit | (progress)walker->instructions << 32,
				 .table = table,
				 .tip = walker->tip,
				 .call = vec_last(&walker->calls),
				 .passage = batch.passages };
	look_up_tips(walker);
	bool goes_on = fill_batch(walker, &runner, &batch, bit_limit,
				  tracer->detail.times || tracer->counter);
	uint32_t emitted = emit_batch(walker, &batch, runner.passage);
	if (tracer->detail.times)
		mark_times(walker, &batch, runner.position);
	if (tracer->counter)
		count_runs(walker, &batch, &runner);
	walker->block = walker->tables.landings[runner.table].block;
	walker->bit = bit_of(runner.at);
	walker->tip = runner.tip;
	walker->calls.count = runner.call - walker->calls.items + 1;
	walker->instructions = instructions_of(runner.at) - emitted;
	return goes_on;
}

void pt_take_runs(struct pt_walker *walker)
{
	struct tracer *tracer = walker->tracer;
	if (unlikely(walker->tables_view != tracer->code->view))
		forget_tables(walker);
	struct pt_segment *segment = &walker->segment;
	if (walker->bit + PT_RUN_BITS >= segment->bit_count)
		return;
	// No run reaches past the next TIP, so this keeps them from the bit that may be the last
	// packet.
	struct pt_tip *sentinel = &segment->tips.items[segment->tips.count];
	sentinel->bits_before = segment->bit_count - 1;
	size_t bit_end = segment->bit_count - PT_RUN_BITS;
	bool goes_on = true;
	while (goes_on && walker->bit < bit_end && !pt_has_run_long(walker) &&
	       !tracer->code->failed) {
		uint32_t table = pt_table_of(&walker->tables, walker->block);
		tracer->flow->failed |= !vec_reserve(&walker->calls, BATCH_SIZE + 1);
		goes_on = table && !tracer->flow->failed &&
			  flow_reserve(tracer->flow, BATCH_SIZE) &&
			  take_batch(walker, table, MIN(bit_end, walker->bit + BITS_PER_BATCH));
	}
	sentinel->bits_before = UINT32_MAX;
}
