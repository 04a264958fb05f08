#include "trace/bts/decoder.h"

#include <assert.h>

#include "base/cursor.h"

struct bts_walker {
	struct tracer *tracer;
	uint64_t position;
	uint64_t ip;	       // 0 if unknown
	uint32_t instructions; // since the last event
};

static uint64_t source_of(const struct bts_chunk *chunk, size_t index)
{
	return load_u64(chunk->records + index * BTS_RECORD_SIZE, false);
}

static uint64_t target_of(const struct bts_chunk *chunk, size_t index)
{
	return load_u64(chunk->records + index * BTS_RECORD_SIZE + sizeof(uint64_t), false);
}

static void emit(struct bts_walker *walker, struct branch event)
{
	event.instructions = walker->instructions;
	walker->instructions = 0;
	tracer_emit_to(walker->tracer, event);
}

static void imply_arrival(struct bts_walker *walker, uint64_t ip)
{
	emit(walker, (struct branch){ .from = ip, .to = ip, .kind = BRANCH_FALL_THROUGH });
}

static bool enters_kernel(const struct block *block)
{
	return block->kind == BRANCH_SYSCALL || block->kind == BRANCH_SOFTWARE_INTERRUPT;
}

/**
 * Follows straight code from walker->ip, without emitting. Gives the block that holds `ip`, or
 * else the first that ends in a branch that must be taken; NULL if the code cannot be read.
 */
static struct block *look_ahead(struct bts_walker *walker, uint64_t ip)
{
	struct block *block = tracer_block(walker->tracer, walker->ip);
	while (block && ip - block->vaddr >= block->size &&
	       (block->is_cut || block->kind == BRANCH_CONDITIONAL))
		block = tracer_follow(walker->tracer, block, false);
	return block;
}

/** Counts the instructions before `last`, which look_ahead() gave. */
static void run_up_to(struct bts_walker *walker, const struct block *last)
{
	struct block *block = tracer_block(walker->tracer, walker->ip);
	while (block && block->vaddr < last->vaddr) {
		struct block *next = tracer_follow(walker->tracer, block, false);
		walker->instructions += block->instructions;
		if (next && next->function != block->function)
			imply_arrival(walker, next->vaddr);
		block = next;
	}
}

static struct branch take_branch(struct bts_walker *walker, const struct block *block)
{
	run_up_to(walker, block);
	walker->instructions += block->instructions;
	return (struct branch){ .from = block_last_vaddr(block),
				.kind = block->kind,
				.length = block->last_length,
				.flags = block->exit_flags };
}

/** A trace of user space holds the kernel's returns, but not the entries that they answer. */
static void imply_entry(struct bts_walker *walker, uint64_t resumed_at)
{
	struct block *block = look_ahead(walker, resumed_at);
	int before = block ? code_cache_count_before(walker->tracer->code, block, resumed_at) : -1;
	struct branch event = { .from = walker->ip, .kind = BRANCH_INTERRUPT };
	if (before >= 0) {
		run_up_to(walker, block);
		walker->instructions += before;
		event.from = resumed_at;
	} else if (block && enters_kernel(block)) {
		event = take_branch(walker, block);
	}
	event.flags |= BRANCH_ENDS_TRACE | BRANCH_IMPLIED;
	emit(walker, event);
}

/** The branch at `from`, for when the way to it is not known. */
static struct branch describe(struct bts_walker *walker, uint64_t from, uint64_t to)
{
	const struct machine *machine = walker->tracer->machine;
	const struct block *block = tracer_block(walker->tracer, from);
	struct branch event = { .from = from, .to = to, .kind = BRANCH_JUMP };
	if (block && block->instructions == 1 && !block->is_cut) {
		event.kind = block->kind;
		event.length = block->last_length;
		event.flags = block->exit_flags;
	} else if (machine_is_kernel(machine, from) != machine_is_kernel(machine, to)) {
		event.kind =
			machine_is_kernel(machine, to) ? BRANCH_INTERRUPT : BRANCH_INTERRUPT_RETURN;
	}
	return event;
}

/** False if straight code does not lead to the branch. */
static bool follow_record(struct bts_walker *walker, uint64_t from, uint64_t to)
{
	const struct machine *machine = walker->tracer->machine;
	struct block *block = look_ahead(walker, from);
	int before = block ? code_cache_count_before(walker->tracer->code, block, from) : -1;
	if (before < 0)
		return false;
	bool is_branch = from == block_last_vaddr(block) && !block->is_cut;
	bool fits = block->exit_flags & BRANCH_INDIRECT
			    ? block->kind > BRANCH_RETURN || machine_is_kernel(machine, from) ==
								     machine_is_kernel(machine, to)
			    : to == block_target(block);
	struct branch event = { .from = from, .kind = BRANCH_INTERRUPT };
	if (is_branch && fits) {
		event = take_branch(walker, block);
	} else if (machine_is_kernel(machine, to)) {
		run_up_to(walker, block);
		walker->instructions += before;
	} else {
		return false;
	}
	event.to = to;
	emit(walker, event);
	return true;
}

static void decode_record(struct bts_walker *walker, uint64_t from, uint64_t to, bool is_in_gap)
{
	struct tracer *tracer = walker->tracer;
	if (machine_is_kernel(tracer->machine, from) &&
	    !machine_is_kernel(tracer->machine, walker->ip)) {
		if (walker->ip)
			imply_entry(walker, to);
		tracer_follow_exec(tracer, to);
		tracer_locate(tracer, -1, 0);
		emit(walker, describe(walker, from, to));
		return;
	}
	if (walker->ip && follow_record(walker, from, to))
		return;
	bool has_code = tracer_block(tracer, walker->ip);
	if (walker->ip && (has_code || !is_in_gap))
		tracer_fault(tracer, has_code ? FAULT_MISMATCH : FAULT_NO_CODE, walker->ip, 0,
			     walker->position);
	else if (walker->ip)
		tracer_emit(tracer, (struct branch){ .kind = BRANCH_GAP });
	struct branch event = describe(walker, from, to);
	if (event.length) {
		imply_arrival(walker, from);
		walker->instructions = 1;
	}
	if (event.length || tracer_block(tracer, to))
		emit(walker, event);
	else
		tracer_emit(tracer, event);
}

static void end_stream(struct bts_walker *walker, enum trace_ending ending)
{
	// What a thread runs after its last branch is the way to its exit.
	struct block *block = ending == TRACE_ENDS_QUIETLY ? look_ahead(walker, 0) : NULL;
	if (block && enters_kernel(block)) {
		struct branch event = take_branch(walker, block);
		event.flags |= BRANCH_ENDS_TRACE | BRANCH_IMPLIED;
		emit(walker, event);
	} else if (ending == TRACE_ENDS_IN_LOSS) {
		tracer_fault(walker->tracer, FAULT_LOST_DATA, walker->ip, 0, walker->position);
	} else {
		tracer_emit(walker->tracer, (struct branch){ .kind = BRANCH_GAP });
	}
}

void bts_decode(const struct bts_chunk *chunk, struct tracer *tracer)
{
	assert(chunk->first <= MIN(BTS_LOOKBEHIND, chunk->count));
	struct bts_walker walker = { .tracer = tracer };
	uint64_t ip_before = chunk->first > 1 ? target_of(chunk, chunk->first - 2) : 0;
	tracer_locate(tracer, -1, 0);
	if (chunk->first && (walker.ip = target_of(chunk, chunk->first - 1)))
		imply_arrival(&walker, walker.ip);
	for (size_t i = chunk->first; i < chunk->count; i++) {
		uint64_t from = source_of(chunk, i), to = target_of(chunk, i);
		walker.position = i * BTS_RECORD_SIZE;
		if (!from && !to)
			continue; // the kernel's padding, at the end of a page
		decode_record(&walker, from, to, ip_before && !tracer_block(tracer, ip_before));
		ip_before = walker.ip;
		walker.ip = to;
	}
	if (chunk->is_last)
		end_stream(&walker, chunk->ending);
}
