#include "trace/etm/path.h"

#include <assert.h>

#define VECTOR_SIZE 0x80	  // bytes of code for each kind of exception
#define CLOCK_LAG_LIMIT_NS 100000 // how far an estimated clock is taken to be wrong at most
#define FLAGS_OF_TARGET                                                                            \
	(BRANCH_TO_ENTRY | BRANCH_TO_SETJMP | BRANCH_TO_SIGRETURN | BRANCH_TO_START |              \
	 BRANCH_TO_KERNEL | BRANCH_TO_SWITCH)

int32_t etm_path_thread(const struct etm_path *path, unsigned exception_level, uint32_t context_id,
			uint32_t vmid)
{
	int32_t owner = path->range->extent->tid;
	return owner != -1 ? owner
			   : etm_unit_thread(path->range->unit, exception_level, context_id, vmid);
}

static void emit(struct etm_path *path, struct branch branch)
{
	branch.instructions = path->instructions;
	path->instructions = 0;
	tracer_emit_to(path->tracer, branch);
}

static void mark(struct etm_path *path, uint32_t cycles)
{
	tracer_mark(path->tracer, path->instructions, path->time_ns, cycles);
}

static void end_pending(struct etm_path *path, uint64_t vaddr)
{
	assert(path->has_pending);
	struct flow *flow = path->tracer->flow;
	struct branch branch = path->pending;
	const struct function *quiet_in = take(branch.function);
	path->has_pending = false;
	branch.to = vaddr;
	emit(path, branch);
	if (quiet_in && !flow->failed && vec_last(&flow->branches)->function == quiet_in)
		path->instructions = flow->branches.items[--flow->branches.count].instructions;
	if (path->time_ns != path->tracer->time_ns)
		mark(path, 0);
}

/** Without timestamps, the time is the last before the thread's next fork or exec. */
static void pass_landmark(struct etm_path *path, uint64_t vaddr)
{
	struct tracer *tracer = path->tracer;
	uint64_t until_ns = path->range->until_ns;
	uint64_t passed_ns = landmark_pass(&tracer->program.watch, tracer->machine, path->tid,
					   path->time_ns, until_ns + 1, vaddr, tracer->flow);
	if (!passed_ns)
		return;
	path->time_ns = MIN(landmark_next(tracer->machine, path->tid, passed_ns) - 1, until_ns);
	tracer->program.watch.state = WATCH_IN_USER_CODE;
}

/**
 * An estimated clock may still be short of a fork or an exec that the thread has come back from.
 * The time then moves on to the landmark, if that is nearer than the one before it.
 */
static void catch_up_with_landmark(struct etm_path *path, uint64_t vaddr)
{
	struct tracer *tracer = path->tracer;
	uint64_t now_ns = path->time_ns;
	uint64_t lag_ns = landmark_next(tracer->machine, path->tid, now_ns) - now_ns;
	bool is_near = lag_ns <= MIN(now_ns, CLOCK_LAG_LIMIT_NS) &&
		       landmark_next(tracer->machine, path->tid, now_ns - lag_ns) > now_ns;
	// With none near, a clone may still claim the fork that a failed clone3 has passed.
	uint64_t until_ns = is_near ? now_ns + lag_ns + 1 : 0;
	uint64_t passed_ns = landmark_pass(&tracer->program.watch, tracer->machine, path->tid,
					   now_ns, until_ns, vaddr, tracer->flow);
	if (passed_ns)
		path->time_ns = path->earliest_ns = passed_ns;
}

static void locate(struct etm_path *path, uint64_t vaddr)
{
	tracer_follow_exec(path->tracer, vaddr);
	if (path->range->until_ns)
		pass_landmark(path, vaddr);
	else if (path->range->clock->is_estimate)
		catch_up_with_landmark(path, vaddr);
	tracer_locate(path->tracer, path->tid, path->time_ns);
}

void etm_path_enter(struct etm_path *path, int32_t tid, uint64_t vaddr)
{
	if (path->is_running && tid != path->tid) {
		if (path->has_pending)
			end_pending(path, vaddr);
		emit(path, (struct branch){ .from = vaddr, .flags = BRANCH_ENDS_TRACE });
		path->is_running = false;
	}
	path->tid = tid;
	bool returns_to_user = path->has_pending && path->pending.kind == BRANCH_INTERRUPT_RETURN &&
			       !machine_is_kernel(path->tracer->machine, vaddr);
	if (!path->is_running || returns_to_user)
		locate(path, vaddr);
}

void etm_path_arrive(struct etm_path *path, uint64_t vaddr)
{
	if (path->has_pending) {
		end_pending(path, vaddr);
	} else if (!path->is_running) {
		if (path->owed_fault)
			etm_path_fault(path, path->owed_fault, 0, 0);
		mark(path, 0);
		emit(path, (struct branch){ .to = vaddr, .kind = BRANCH_TRACE_BEGIN });
		path->is_running = true;
		path->is_in_gap = false;
	}
}

static bool follows_call(struct tracer *tracer, uint64_t vaddr)
{
	const struct block *before = code_cache_block(tracer->code, vaddr - 4);
	return before && before->instructions == 1 && before->kind == BRANCH_CALL;
}

bool etm_path_may_lead_to(struct etm_path *path, uint64_t vaddr)
{
	const struct branch *branch = &path->pending;
	bool is_vector =
		machine_is_kernel(path->tracer->machine, vaddr) && vaddr % VECTOR_SIZE == 0;
	if (branch->kind == BRANCH_SYSCALL || branch->kind == BRANCH_INTERRUPT)
		return is_vector;
	if (branch->kind == BRANCH_INTERRUPT_RETURN)
		return !is_vector;
	const struct block *target = tracer_block(path->tracer, vaddr);
	if (!target || branch->flags & BRANCH_LOADS_SP)
		return target;
	if (branch->kind == BRANCH_RETURN)
		return target->entry_flags & BRANCH_TO_SIGRETURN ||
		       follows_call(path->tracer, vaddr);
	const struct block *source = code_cache_block(path->tracer->code, branch->from);
	return !follows_call(path->tracer, vaddr) || target->entry_flags & BRANCH_TO_ENTRY ||
	       (branch->kind == BRANCH_JUMP && source && source->function == target->function);
}

void etm_path_take_over(struct etm_path *path, int32_t tid, uint64_t vaddr)
{
	path->tid = tid;
	if (path->range->clock->is_estimate) { // a chunk that started here would know neither
		path->tracer->program.watch = (struct landmark_watch){ 0 };
		path->earliest_ns = 0;
	}
	locate(path, vaddr);
	if (path->is_running)
		mark(path, 0);
	else
		etm_path_arrive(path, vaddr);
}

void etm_path_hand_over(struct etm_path *path, int32_t tid, uint64_t vaddr)
{
	if (!path->is_running)
		return;
	bool is_same_thread = tid == path->tid;
	if (is_same_thread)
		etm_path_enter(path, tid, vaddr);
	if (path->has_pending)
		end_pending(path, vaddr);
	emit(path, (struct branch){ .from = vaddr,
				    .to = is_same_thread ? vaddr : 0,
				    .flags = is_same_thread ? 0 : BRANCH_ENDS_TRACE });
	path->is_running = is_same_thread;
}

static void end_trace_with(struct branch *branch)
{
	if (branch->kind == BRANCH_FALL_THROUGH) {
		branch->from += branch->length;
		branch->length = 0;
	}
	branch->to = 0;
	branch->function = NULL;
	branch->flags = (branch->flags & ~FLAGS_OF_TARGET) | BRANCH_ENDS_TRACE;
}

void etm_path_stop(struct etm_path *path, uint64_t vaddr)
{
	struct flow *flow = path->tracer->flow;
	if (!path->is_running || flow->failed)
		return;
	struct branch *last = vec_last(&flow->branches);
	if (path->has_pending) {
		end_trace_with(&path->pending);
		emit(path, path->pending);
	} else if (!path->instructions && branch_is_real(last) &&
		   last->kind != BRANCH_TRACE_BEGIN) {
		end_trace_with(last); // a direct branch, whose event did not wait for its target
	} else {
		emit(path, (struct branch){ .from = vaddr, .flags = BRANCH_ENDS_TRACE });
	}
	path->is_running = path->has_pending = false;
}

static uint64_t file_offset_of(struct etm_path *path, size_t offset)
{
	const struct etm_range *range = path->range;
	etm_frames_seek(&path->place, MAX(path->place.count, range->start.skip + offset));
	return range->extent->file_offset + (path->place.at - range->extent->bytes);
}

void etm_path_fault(struct etm_path *path, enum trace_fault fault, uint64_t vaddr, size_t offset)
{
	enum trace_fault owed = path->owed_fault;
	if (owed) {
		path->owed_fault = 0;
		if (fault != owed)
			etm_path_fault(path, owed, 0, 0);
	} else if (path->is_in_gap && (fault == FAULT_NO_CODE || fault == FAULT_MISMATCH)) {
		return;
	}
	if (path->has_pending &&
	    (path->pending.kind == BRANCH_SYSCALL || path->pending.kind == BRANCH_INTERRUPT))
		etm_path_stop(path, 0);
	tracer_fault(path->tracer, fault, vaddr, path->instructions, file_offset_of(path, offset));
	path->instructions = 0;
	path->is_running = path->has_pending = false;
	path->is_in_gap = true;
}

void etm_path_timestamp(struct etm_path *path, uint64_t ticks)
{
	if (!path->range->unit->has_timestamps || !ticks)
		return;
	path->time_ns = MAX(etm_clock_ns(path->range->clock, ticks), path->earliest_ns);
	if (path->is_running && !(path->has_pending && path->is_time_held))
		mark(path, 0);
	path->is_time_held = true;
}

void etm_path_cycles(struct etm_path *path, uint32_t cycles)
{
	if (path->is_running)
		tracer_mark(path->tracer, path->instructions, path->tracer->time_ns, cycles);
}
