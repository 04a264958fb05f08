#include "trace/etm/walk.h"

#define RETURN_STACK_SIZE 16
#define INSTRUCTIONS_PER_EVENT_LIMIT (1U << 30)

struct walk {
	struct etm_path *path;
	struct tracer *tracer;
	struct etm_packets packets;
	const struct etm_sync *next;  // at which it ends, or NULL
	const uint8_t *base, *packet; // where the range and the current packet start

	struct block *block; // the next to run; NULL until the trace says
	uint64_t vaddr;	     // where the trace says that execution is, if `has_vaddr`
	bool has_vaddr;
	bool is_settled; // `block` is right, and the trace has said nothing since
	bool has_fresh_time;
	bool is_repeatable; // the events so far depend on nothing but the first block and the atoms
	bool is_foreign;

	uint64_t returns[RETURN_STACK_SIZE];
	unsigned return_top, return_count;
};

static uint64_t position(const struct walk *walk)
{
	if (walk->block)
		return walk->block->vaddr;
	return walk->path->has_pending ? walk->path->pending.from : 0;
}

static void forget_position(struct walk *walk)
{
	walk->block = NULL;
	walk->has_vaddr = walk->is_settled = false;
}

static void fail(struct walk *walk, enum trace_fault fault, uint64_t vaddr)
{
	etm_path_fault(walk->path, fault, vaddr, walk->packet - walk->base);
	forget_position(walk);
	walk->return_count = 0;
	walk->is_repeatable = false;
}

static void stop(struct walk *walk)
{
	etm_path_stop(walk->path, position(walk));
	forget_position(walk);
	walk->return_count = 0;
	walk->has_fresh_time = false;
}

static void push_return(struct walk *walk, uint64_t vaddr)
{
	walk->returns[++walk->return_top % RETURN_STACK_SIZE] = vaddr;
	walk->return_count = MIN(walk->return_count + 1, RETURN_STACK_SIZE);
}

/** The unit leaves out the target of an indirect branch if it is on top of its return stack. */
static bool pop_return(struct walk *walk)
{
	const struct etm_path *path = walk->path;
	if (!walk->packets.unit->has_return_stack || !walk->return_count || !path->has_pending ||
	    path->pending.kind == BRANCH_SYSCALL || path->pending.kind == BRANCH_INTERRUPT)
		return false;
	walk->return_count--;
	walk->vaddr = walk->returns[walk->return_top-- % RETURN_STACK_SIZE];
	return true;
}

/** Sets `vaddr` to where execution is. False if that is unknown. */
static bool find_vaddr(struct walk *walk)
{
	if (walk->block && walk->has_vaddr && walk->vaddr != walk->block->vaddr) {
		fail(walk, FAULT_MISMATCH, walk->block->vaddr);
	} else if (walk->block) {
		walk->vaddr = walk->block->vaddr;
	} else if (!walk->has_vaddr && !pop_return(walk)) {
		fail(walk, FAULT_MISMATCH, position(walk));
		return false;
	}
	return true;
}

/** A restart has the time of the first timestamp after it, not of the last one before. */
static void refresh_time(struct walk *walk)
{
	uint64_t ticks;
	if (!walk->has_fresh_time && etm_next_ticks(walk->packets, &ticks))
		etm_path_timestamp(walk->path, ticks);
	walk->has_fresh_time = true;
}

/** Under a kernel at EL2, EL1 is a guest's kernel, whose code the recording does not have. */
static bool is_in_guest(const struct etm_packets *packets)
{
	return packets->unit->thread_source == THREAD_IN_VMID &&
	       packets->context.exception_level == 1;
}

/** Something is about to happen: sets `vaddr`, and the block there if its code can be read. */
static bool enter(struct walk *walk)
{
	struct etm_path *path = walk->path;
	walk->is_repeatable = false;
	walk->is_foreign |= !walk->packets.context.is_64_bit;
	if (walk->is_foreign || !find_vaddr(walk))
		return false;
	if (!path->is_running)
		refresh_time(walk);
	etm_path_enter(path, etm_walk_thread(path, &walk->packets), walk->vaddr);
	if (is_in_guest(&walk->packets)) {
		etm_path_stop(path, walk->vaddr);
		fail(walk, FAULT_NO_CODE, walk->vaddr);
		return false;
	}
	walk->block = tracer_block(walk->tracer, walk->vaddr);
	if (walk->block || !path->is_in_gap)
		etm_path_arrive(path, walk->vaddr);
	walk->has_vaddr = false;
	walk->is_settled = walk->block;
	return true;
}

/** An instruction is about to run: finds its block. False if there is none. */
static NOINLINE bool settle(struct walk *walk)
{
	if (enter(walk) && !walk->block)
		fail(walk, FAULT_NO_CODE, walk->vaddr);
	return walk->is_settled;
}

static inline struct branch exit_of(const struct block *block, bool taken)
{
	return (struct branch){ .from = block_last_vaddr(block),
				.kind = taken ? block->kind : BRANCH_FALL_THROUGH,
				.length = block->last_length,
				.flags = taken ? block->exit_flags : 0 };
}

static inline void leave_for_unknown(struct walk *walk, struct block *block, bool taken)
{
	etm_path_leave(walk->path, exit_of(block, taken), block->function);
	forget_position(walk);
}

/** Runs the current block, and moves on to its direct target or to the block after it. */
static ALWAYS_INLINE void advance(struct walk *walk, bool taken)
{
	struct etm_path *path = walk->path;
	struct block *block = walk->block, *next = block_next(block, taken);
	if (unlikely(!next)) {
		next = tracer_link(walk->tracer, block, taken);
		walk->is_repeatable &= block_next(block, taken) != NULL;
	}
	path->instructions += block->instructions;
	if (unlikely(!next)) {
		leave_for_unknown(walk, block, taken);
		walk->vaddr = taken ? block_target(block) : block_end(block);
		walk->has_vaddr = true;
		return;
	}
	walk->block = next;
	struct branch branch = exit_of(block, taken);
	if (next->function == etm_path_quiet_in(path, &branch, block->function))
		return;
	branch.to = next->vaddr;
	branch.function = next->function;
	branch.instructions = path->instructions;
	branch.flags |= next->entry_flags;
	tracer_emit(walk->tracer, branch);
	path->instructions = 0;
}

static inline bool takes_atom(struct walk *walk, const struct block *block)
{
	if (likely(!block->waits))
		return !block->is_cut;
	walk->is_repeatable = false; // the next unit may differ
	return walk->packets.unit->traces_waits;
}

/** Whether an atom can be the outcome of a block's last instruction. */
static inline bool fits(const struct block *block, bool taken)
{
	if (block->kind <= BRANCH_CONDITIONAL)
		return true;
	// Some units say "not taken" for a jump to the next instruction.
	return taken ? block->kind != BRANCH_SYSCALL
		     : block->kind == BRANCH_JUMP && block_target(block) == block_end(block);
}

/** Runs on to the next block that ends in an instruction with an atom. NULL if it is lost. */
static ALWAYS_INLINE struct block *reach_waypoint(struct walk *walk)
{
	while (likely(walk->is_settled) || settle(walk)) {
		if (likely(takes_atom(walk, walk->block)))
			return walk->block;
		advance(walk, false);
	}
	return NULL;
}

static ALWAYS_INLINE void run_atom(struct walk *walk, bool taken)
{
	struct block *block = reach_waypoint(walk);
	if (unlikely(!block))
		return;
	if (unlikely(!fits(block, taken))) {
		fail(walk, FAULT_MISMATCH, block_last_vaddr(block));
		return;
	}
	if (block->kind == BRANCH_CALL)
		push_return(walk, block_end(block));
	if (block->exit_flags & BRANCH_INDIRECT) {
		walk->path->instructions += block->instructions;
		leave_for_unknown(walk, block, true);
	} else {
		advance(walk, taken && block->kind != BRANCH_FALL_THROUGH);
	}
}

/** `atoms` is as in struct etm_stride. */
static void run_atoms(struct walk *walk, uint64_t atoms)
{
	for (; atoms != 1; atoms >>= 1)
		run_atom(walk, atoms & 1);
}

/** Every branch before the one at `source` is not taken, and that one is. */
static void run_to_source(struct walk *walk, uint64_t source)
{
	for (struct block *block; (block = reach_waypoint(walk));) {
		uint64_t last = block_last_vaddr(block);
		if (last > source) {
			fail(walk, FAULT_MISMATCH, last);
			return;
		}
		run_atom(walk, last == source);
		if (last == source)
			return;
	}
}

static void interrupt(struct walk *walk, uint64_t resume)
{
	etm_path_leave(walk->path, (struct branch){ .from = resume, .kind = BRANCH_INTERRUPT },
		       NULL);
	forget_position(walk);
}

/** Runs the instructions before `resume`, which hold no branch, and takes an exception there. */
static void run_to_exception(struct walk *walk, uint64_t resume)
{
	struct etm_path *path = walk->path;
	bool may_pop = walk->packets.unit->has_return_stack && walk->return_count;
	if (walk->packets.exception_is_at_target ||
	    (!walk->block && !walk->has_vaddr && !may_pop)) {
		walk->vaddr = resume;
		walk->has_vaddr = true;
		walk->is_settled = false;
	}
	while (walk->is_settled || enter(walk)) {
		struct block *block = walk->block;
		if (!block && walk->vaddr == resume && path->is_running) {
			interrupt(walk, resume); // nothing ran, so no code is missed
		} else if (!block) {
			fail(walk, FAULT_NO_CODE, walk->vaddr);
		} else if (resume - block->vaddr < block->size) {
			path->instructions += (resume - block->vaddr) / 4;
			interrupt(walk, resume);
		} else if (block->kind == BRANCH_SYSCALL && resume == block_end(block)) {
			path->instructions += block->instructions;
			leave_for_unknown(walk, block, true);
		} else if (resume < block->vaddr || takes_atom(walk, block)) {
			fail(walk, FAULT_MISMATCH, block->vaddr);
		} else {
			advance(walk, false);
			continue;
		}
		return;
	}
}

static void set_address(struct walk *walk, uint64_t vaddr)
{
	walk->vaddr = vaddr;
	walk->has_vaddr = true;
	walk->is_settled = false;
}

static void set_time(struct walk *walk, uint64_t ticks)
{
	etm_path_timestamp(walk->path, ticks);
	walk->has_fresh_time = true;
}

/** Walks the atoms block by block, and keeps their events for the next time. */
static void learn_atoms(struct walk *walk, struct etm_memo *memo, uint64_t atoms)
{
	struct flow *flow = walk->tracer->flow;
	struct etm_origin origin = { walk->block, flow->branches.count, walk->path->instructions };
	walk->is_repeatable = true;
	run_atoms(walk, atoms);
	if (walk->is_repeatable && !flow->failed)
		etm_memo_keep(memo, origin, atoms, walk->path, walk->block);
}

/** Runs one stride, and those after it that the memo knows. Returns the next one. */
static const struct etm_stride *run_stride(struct walk *walk, struct etm_memo *memo,
					   const struct etm_stride *stride,
					   const struct etm_stride *end)
{
	if (stride->has_timestamp)
		set_time(walk, stride->ticks);
	if (stride->has_vaddr)
		set_address(walk, stride->vaddr);
	if (!etm_stride_has_atoms(stride) || (!walk->is_settled && !settle(walk)))
		return stride + 1;
	const struct etm_stride *next =
		etm_memo_replay(memo, walk->path, stride, end, &walk->block);
	if (next == stride) {
		learn_atoms(walk, memo, stride->atoms);
		return stride + 1;
	}
	walk->is_settled = walk->block;
	// The memo minds the time only where marks are wanted.
	const struct etm_stride *stamped = next - 1;
	while (stamped > stride && !stamped->has_timestamp)
		stamped--;
	walk->has_fresh_time |= stamped > stride;
	if (stamped > stride && !walk->tracer->detail.times)
		set_time(walk, stamped->ticks);
	return next;
}

static void run_strides(struct walk *walk, struct etm_memo *memo, const uint8_t *limit)
{
	struct etm_stride strides[ETM_STRIDES_AT_ONCE];
	struct etm_packets *packets = &walk->packets, after = *packets;
	const uint8_t *start = packets->in.at;
	const struct etm_stride *end =
		strides + etm_read_strides(&after, limit, walk->tracer->detail.times, strides);
	for (const struct etm_stride *stride = strides; stride < end;
	     stride = run_stride(walk, memo, stride, end)) {
		// A gap is placed, and a restart after it is timed, from where the packets stand.
		walk->packet = packets->in.at = start + stride->offset;
		packets->ticks = stride->ticks;
	}
	*packets = after;
}

static void run_atom_packets(struct walk *walk, struct etm_memo *memo, const uint8_t *limit)
{
	if (!walk->is_settled)
		settle(walk);
	if (walk->is_settled && !walk->packets.unit->has_return_stack)
		return run_strides(walk, memo, limit);
	struct etm_atoms atoms = etm_atoms_of(*walk->packets.in.at++);
	if (walk->is_settled)
		run_atoms(walk, atoms.taken | (uint64_t)1 << atoms.count);
}

/**
 * Real units send Trace On at every sync point, whether or not tracing was off. It was not if the
 * address that comes with it is where execution had got to.
 */
static bool runs_through_sync(struct walk *walk)
{
	const struct etm_sync *next = walk->next;
	struct etm_path *path = walk->path;
	if (!next || walk->packet < next->start || next->has_break || !path->is_running ||
	    etm_walk_thread(path, &next->packets) != path->tid)
		return false;
	uint64_t vaddr = next->packets.addresses[0];
	if (walk->has_vaddr || walk->block)
		return vaddr == (walk->has_vaddr ? walk->vaddr : walk->block->vaddr);
	return path->has_pending && etm_path_may_lead_to(path, vaddr);
}

/** False if nothing more can be decoded before the next sync point. */
static bool follow_packet(struct walk *walk)
{
	struct etm_packets *packets = &walk->packets;
	enum etm_packet_kind kind = etm_packets_next(packets);
	switch (kind) {
	case PACKET_EXCEPTION:
		run_to_exception(walk, packets->addresses[0]);
		break;
	case PACKET_SOURCE:
		run_to_source(walk, packets->addresses[0]);
		break;
	case PACKET_FOREIGN:
		walk->is_foreign = true;
		break;
	case PACKET_ADDRESS:
		set_address(walk, packets->addresses[0]);
		break;
	case PACKET_CONTEXT:
		walk->is_settled = false;
		break;
	case PACKET_TIMESTAMP:
		set_time(walk, packets->ticks);
		break;
	case PACKET_CYCLES:
		etm_path_cycles(walk->path, packets->cycles);
		break;
	case PACKET_INFO:
		walk->return_count = 0;
		walk->path->is_time_held = true;
		break;
	case PACKET_TRACE_ON:
		if (!runs_through_sync(walk))
			stop(walk);
		break;
	case PACKET_TRACE_OFF:
		stop(walk);
		break;
	case PACKET_OVERFLOW:
		fail(walk, FAULT_OVERFLOW, position(walk));
		return false;
	case PACKET_CUT_SHORT:
	case PACKET_BAD:
		fail(walk, kind == PACKET_BAD ? FAULT_BAD_PACKET : FAULT_LOST_DATA, position(walk));
		return false;
	default:
		break;
	}
	return true;
}

/** Keeps a long loop within one function from overflowing an event's count. */
static void limit_instructions(struct walk *walk)
{
	if (unlikely(walk->path->instructions > INSTRUCTIONS_PER_EVENT_LIMIT) && walk->block)
		etm_path_hand_over(walk->path, walk->path->tid, walk->block->vaddr);
}

static void finish(struct walk *walk, const struct etm_sync *next)
{
	if (!next) {
		stop(walk);
	} else if (walk->packets.in.at != next->packets.in.at) {
		fail(walk, FAULT_BAD_PACKET, position(walk)); // a packet ran into the sync point
	} else if (walk->path->is_running && find_vaddr(walk)) {
		etm_path_hand_over(walk->path, etm_walk_thread(walk->path, &next->packets),
				   walk->vaddr);
	}
}

bool etm_walk(struct etm_path *path, struct etm_memo *memo, const uint8_t *base,
	      const struct etm_sync *sync, const struct etm_sync *next)
{
	struct walk walk = { .path = path,
			     .tracer = path->tracer,
			     .packets = sync->packets,
			     .next = next,
			     .base = base,
			     .vaddr = sync->packets.addresses[0],
			     .has_vaddr = true };
	const uint8_t *limit = next ? next->packets.in.at : sync->packets.in.end;
	while (walk.packets.in.at < limit) {
		walk.packet = walk.packets.in.at;
		if (*walk.packet >= ETM_FIRST_ATOM_HEADER)
			run_atom_packets(&walk, memo, limit);
		else if (!follow_packet(&walk))
			return true;
		if (walk.is_foreign)
			return false;
		limit_instructions(&walk);
	}
	finish(&walk, next);
	return true;
}
