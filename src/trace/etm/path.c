#include "trace/etm/path.h"

#define FLAGS_OF_TARGET                                                                            \
	(BRANCH_TO_ENTRY | BRANCH_TO_SETJMP | BRANCH_TO_SIGRETURN | BRANCH_TO_START |              \
	 BRANCH_TO_KERNEL | BRANCH_TO_SWITCH)

int32_t etm_path_thread(const struct etm_path *path, unsigned exception_level, uint32_t context_id,
			uint32_t vmid)
{
	const struct etm_stretch *stretch = path->stretch;
	if (stretch->tid != -1 || stretch->unit->thread_source == THREAD_UNSAID)
		return stretch->tid;
	uint32_t tid = stretch->unit->thread_source == THREAD_IN_VMID ? vmid : context_id;
	// A kernel without CONFIG_PID_IN_CONTEXTIDR leaves it at 0, which no user thread has.
	return tid > INT32_MAX || (!tid && !exception_level) ? -1 : (int32_t)tid;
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

static void locate(struct etm_path *path)
{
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
		locate(path);
}

void etm_path_arrive(struct etm_path *path, uint64_t vaddr)
{
	if (path->has_pending) {
		end_pending(path, vaddr);
	} else if (!path->is_running) {
		if (path->owes_lost_data)
			etm_path_fault(path, FAULT_LOST_DATA, 0, 0);
		mark(path, 0);
		emit(path, (struct branch){ .to = vaddr, .kind = BRANCH_TRACE_BEGIN });
		path->is_running = true;
		path->is_in_gap = false;
	}
}

void etm_path_take_over(struct etm_path *path, int32_t tid, uint64_t vaddr)
{
	path->tid = tid;
	locate(path);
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
	const struct etm_stretch *stretch = path->stretch;
	etm_frames_seek(&path->place, MAX(path->place.count, stretch->start.skip + offset));
	return stretch->file_offset + (path->place.at - stretch->start.frame);
}

void etm_path_fault(struct etm_path *path, enum trace_fault fault, uint64_t vaddr, size_t offset)
{
	if (path->owes_lost_data) {
		path->owes_lost_data = false;
		if (fault != FAULT_LOST_DATA)
			etm_path_fault(path, FAULT_LOST_DATA, 0, 0);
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
	if (!path->stretch->unit->has_timestamps)
		return;
	path->time_ns = etm_clock_ns(path->stretch->clock, ticks);
	if (path->is_running && !(path->has_pending && path->is_time_held))
		mark(path, 0);
	path->is_time_held = true;
}

void etm_path_cycles(struct etm_path *path, uint32_t cycles)
{
	if (path->is_running)
		tracer_mark(path->tracer, path->instructions, path->tracer->time_ns, cycles);
}
