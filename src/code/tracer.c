#include "code/tracer.h"

static bool is_inheriting(const struct tracer *tracer)
{
	return tracer->flow->slices.count && vec_last(&tracer->flow->slices)->inherits;
}

static void start_slice(struct tracer *tracer, bool inherits)
{
	struct flow *flow = tracer->flow;
	code_cache_view(tracer->code, &tracer->context, tracer->isa);
	flow->failed |=
		!vec_push(&flow->slices, (struct slice){ .context = tracer->context,
							 .inherits = inherits,
							 .isa = tracer->isa,
							 .time_ns = tracer->time_ns,
							 .first_branch = flow->branches.count,
							 .first_mark = flow->marks.count,
							 .first_note = flow->notes.count });
}

static struct context context_at(struct tracer *tracer, int32_t tid, uint64_t time_ns)
{
	tracer->time_ns = time_ns;
	if (tracer->timeless)
		time_ns = tracer->program.last_ns ?: UINT64_MAX;
	if (tid == -1 && tracer->cpu != -1)
		tid = machine_running(tracer->machine, tracer->cpu, time_ns);
	return machine_context(tracer->machine, tid == -1 ? tracer->tid : tid, time_ns);
}

void tracer_start(struct tracer *tracer, struct flow *flow, enum isa isa, uint64_t time_ns)
{
	tracer->flow = flow;
	tracer->isa = isa;
	flow_clear(flow);
	if (block_store_is_full(&tracer->code->store)) {
		if (tracer->counter)
			counter_flush(tracer->counter);
		code_cache_renew(tracer->code);
	}
	tracer_inherit(tracer, time_ns);
}

void tracer_inherit(struct tracer *tracer, uint64_t time_ns)
{
	tracer->context = context_at(tracer, -1, time_ns);
	start_slice(tracer, true);
}

void tracer_locate(struct tracer *tracer, int32_t tid, uint64_t time_ns)
{
	struct context context = context_at(tracer, tid, time_ns);
	// Only a cut in a thread's slices lets the stitcher see what the thread did on other CPUs.
	bool may_have_moved =
		tracer->cpu != -1 && !tracer->timeless &&
		(tracer->flow->branches.count == 0 || !vec_last(&tracer->flow->branches)->to ||
		 vec_last(&tracer->flow->branches)->flags & BRANCH_TO_SWITCH);
	if (!may_have_moved && !is_inheriting(tracer) && context.thread == tracer->context.thread &&
	    context.valid_from_ns == tracer->context.valid_from_ns)
		return;
	tracer->context = context;
	start_slice(tracer, false);
}

void tracer_follow_exec(struct tracer *tracer, uint64_t vaddr)
{
	struct traced_program *program = &tracer->program;
	if (likely(!program->last_ns))
		return;
	uint64_t exec_ns = landmark_exec_passed(&program->watch, tracer->machine, tracer->tid,
						program->last_ns, vaddr);
	if (!exec_ns)
		return;
	uint64_t next_ns = machine_next_exec(tracer->machine, tracer->tid, exec_ns);
	*program = (struct traced_program){ next_ns == UINT64_MAX ? 0 : next_ns - 1,
					    { .state = WATCH_IN_USER_CODE } };
}

void tracer_locate_in_scheduler(struct tracer *tracer)
{
	tracer_locate(tracer, machine_arriving(tracer->machine, tracer->cpu, tracer->time_ns),
		      tracer->time_ns);
}

void tracer_set_isa(struct tracer *tracer, enum isa isa)
{
	if (isa == tracer->isa)
		return;
	tracer->isa = isa;
	start_slice(tracer, is_inheriting(tracer));
}

struct block *tracer_find_block(struct tracer *tracer, uint64_t vaddr)
{
	struct block *block = code_cache_block(tracer->code, vaddr);
	if (block || !machine_look_ahead(tracer->machine, &tracer->context, vaddr))
		return block;
	start_slice(tracer, is_inheriting(tracer));
	return code_cache_block(tracer->code, vaddr);
}

struct block *tracer_link(struct tracer *tracer, struct block *block, bool taken)
{
	struct block *next = code_cache_link(tracer->code, block, taken);
	return next ? next
		    : tracer_find_block(tracer, taken ? block_target(block) : block_end(block));
}

void tracer_emit_to(struct tracer *tracer, struct branch branch)
{
	landmark_watch_event(&tracer->program.watch, tracer->machine, &branch);
	const struct block *block = branch.to ? tracer_block(tracer, branch.to) : NULL;
	if (block) {
		branch.function = block->function;
		branch.flags |= block->entry_flags;
	} else if (branch.to) {
		const struct mapping *mapping = context_find(&tracer->context, branch.to);
		if (mapping)
			branch.function =
				image_function(mapping->image, mapping_offset(mapping, branch.to));
		if (machine_is_kernel(tracer->machine, branch.to))
			branch.flags |= BRANCH_TO_KERNEL;
	}
	tracer_emit(tracer, branch);
}

void tracer_mark(struct tracer *tracer, uint32_t instructions, uint64_t time_ns, uint64_t cycles)
{
	struct flow *flow = tracer->flow;
	tracer->time_ns = time_ns;
	if (tracer->detail.times)
		flow->failed |= !vec_push(
			&flow->marks,
			(struct time_mark){ flow->branches.count, instructions, time_ns, cycles });
}

void tracer_note(struct tracer *tracer, struct trace_note note)
{
	struct flow *flow = tracer->flow;
	note.branch = flow->branches.count;
	if (note.kind == NOTE_FAULT || tracer->detail.notes)
		flow->failed |= !vec_push(&flow->notes, note);
}

void tracer_fault(struct tracer *tracer, enum trace_fault fault, uint64_t ip, uint32_t instructions,
		  uint64_t file_offset)
{
	tracer->program.watch = (struct landmark_watch){ 0 };
	tracer_note(tracer, (struct trace_note){ .kind = NOTE_FAULT,
						 .code = fault,
						 .time_ns = tracer->time_ns,
						 .ip = ip,
						 .payload = file_offset });
	tracer_emit(tracer, (struct branch){
				    .from = ip, .instructions = instructions, .kind = BRANCH_GAP });
}
