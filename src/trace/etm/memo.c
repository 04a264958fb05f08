#include "trace/etm/memo.h"

#include <assert.h>
#include <sys/mman.h>

#define RUN_BITS 15
#define STRIDES_FETCHED_AHEAD 8
#define EVENT_CAPACITY (4U << RUN_BITS)
#define EVENTS_PER_RUN_LIMIT 64
#define EVENTS_COPIED_BLINDLY 3 // cheaper than a loop whose length cannot be predicted
#define INSTRUCTIONS_PER_EVENT_LIMIT (1U << 20)

/**
 * What a stride's atoms do. The last event is open: the next stride gives its target, and drops it
 * if it stays in its function. A run that ends at a known block has a last event that always does.
 */
struct run {
	uint64_t vaddr, atoms;
	uint64_t end_vaddr;		 // 0 if the last event is an indirect branch
	const struct function *function; // at `vaddr`
	const struct block *start;
	struct block *end;
	uint32_t view; // of the code cache, in which `vaddr` is known to be `start`
	uint32_t first_event;
	uint16_t entry_flags;
	uint8_t closed_count; // of the events before the last
} __attribute__((aligned(64)));

struct etm_memo {
	struct run runs[1 << RUN_BITS];
	struct branch events[EVENT_CAPACITY + EVENTS_COPIED_BLINDLY];
	uint32_t event_count;
};

/** Fresh pages are zeroed and aligned, and a short trace touches few of them. */
struct etm_memo *etm_memo_create(void)
{
	struct etm_memo *memo = mmap(NULL, sizeof(*memo), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return memo == MAP_FAILED ? NULL : memo;
}

void etm_memo_destroy(struct etm_memo *memo)
{
	if (memo)
		munmap(memo, sizeof(*memo));
}

void etm_memo_clear(struct etm_memo *memo)
{
	if (memo->event_count)
		memset(memo->runs, 0, sizeof(memo->runs));
	memo->event_count = 0;
}

static inline struct run *run_for(struct etm_memo *memo, uint64_t vaddr, uint64_t atoms)
{
	return &memo->runs[hash_to_slot(vaddr ^ atoms << 27, RUN_BITS)];
}

void etm_memo_keep(struct etm_memo *memo, struct etm_origin origin, uint64_t atoms,
		   const struct etm_path *path, struct block *end)
{
	assert(end || path->has_pending);
	const struct flow *flow = path->tracer->flow;
	size_t closed_count = flow->branches.count - origin.event_count;
	if (closed_count >= EVENTS_PER_RUN_LIMIT || (end && !end->vaddr) ||
	    (closed_count ? path->instructions : path->instructions - origin.instructions) >
		    INSTRUCTIONS_PER_EVENT_LIMIT)
		return;
	if (memo->event_count + closed_count >= EVENT_CAPACITY)
		etm_memo_clear(memo);
	struct branch *events = &memo->events[memo->event_count];
	memcpy(events, flow->branches.items + origin.event_count, closed_count * sizeof(*events));
	events[closed_count] = end ? (struct branch){ .function = end->function } : path->pending;
	events[closed_count].instructions = path->instructions;
	events[0].instructions -= origin.instructions;
	const struct block *start = origin.block;
	*run_for(memo, start->vaddr, atoms) = (struct run){ .vaddr = start->vaddr,
							    .atoms = atoms,
							    .end_vaddr = end ? end->vaddr : 0,
							    .function = start->function,
							    .start = start,
							    .end = end,
							    .view = path->tracer->code->view,
							    .first_event = memo->event_count,
							    .entry_flags = start->entry_flags,
							    .closed_count = closed_count };
	memo->event_count += closed_count + 1;
}

/** The run of a stride that comes after `run`, or NULL if it is not known or does not fit. */
static ALWAYS_INLINE const struct run *run_after(struct etm_memo *memo, const struct run *run,
						 const struct etm_stride *stride, uint32_t view)
{
	// An address must come after an indirect branch, and may come after any other.
	uint64_t vaddr = run->end_vaddr | (stride->vaddr & -(uint64_t)!run->end_vaddr);
	uint64_t misfit = ((vaddr ^ stride->vaddr) & -(uint64_t)stride->has_vaddr) |
			  !(stride->has_vaddr | run->end_vaddr);
	const struct run *next = run_for(memo, vaddr, stride->atoms);
	misfit |= (next->vaddr ^ vaddr) | (next->atoms ^ stride->atoms) | (next->view ^ view);
	return likely(!misfit) ? next : NULL;
}

/** Masks take the place of conditions here, since what a program does next cannot be predicted. */
static ALWAYS_INLINE const struct etm_stride *replay(struct etm_memo *memo, struct etm_path *path,
						     const struct run *run,
						     const struct etm_stride *stride,
						     const struct etm_stride *end,
						     struct block **block, bool marks_times)
{
	struct flow *flow = path->tracer->flow;
	struct branch *out = flow->branches.items + flow->branches.count;
	const struct branch *out_limit =
		flow->branches.items + flow->branches.capacity - 2 * EVENTS_PER_RUN_LIMIT;
	uint32_t view = run->view, instructions = path->instructions;
	for (;;) {
		if (end - stride > STRIDES_FETCHED_AHEAD)
			__builtin_prefetch(run_for(memo, stride[STRIDES_FETCHED_AHEAD].vaddr,
						   stride[STRIDES_FETCHED_AHEAD].atoms));
		const struct branch *events = &memo->events[run->first_event];
		unsigned closed_count = run->closed_count;
		memcpy(out, events, EVENTS_COPIED_BLINDLY * sizeof(*out));
		for (unsigned i = EVENTS_COPIED_BLINDLY; unlikely(i <= closed_count); i++)
			out[i] = events[i];
		out->instructions = events->instructions + instructions;
		out += closed_count;
		const struct branch *open = &events[closed_count];
		instructions = open->instructions + (instructions & -(uint32_t)!closed_count);

		const struct run *next = ++stride < end && out < out_limit
						 ? run_after(memo, run, stride, view)
						 : NULL;
		if (unlikely(!next))
			break;
		if (marks_times && stride->has_timestamp) {
			flow->branches.count = out - flow->branches.items;
			path->instructions = instructions;
			etm_path_timestamp(path, stride->ticks);
		}
		run = next;
		bool is_kept = open->function != run->function;
		out->to = run->vaddr;
		out->function = run->function;
		out->flags = open->flags | run->entry_flags;
		instructions &= (uint32_t)is_kept - 1;
		out += is_kept;
	}
	flow->branches.count = out - flow->branches.items;
	path->instructions = instructions;
	*block = run->end;
	if (!run->end)
		etm_path_leave(path, *out, out->function);
	return stride;
}

const struct etm_stride *etm_memo_replay(struct etm_memo *memo, struct etm_path *path,
					 const struct etm_stride *stride,
					 const struct etm_stride *end, struct block **block)
{
	assert(path->is_running && !path->has_pending);
	struct tracer *tracer = path->tracer;
	struct run *run = run_for(memo, (*block)->vaddr, stride->atoms);
	if (run->start != *block || run->atoms != stride->atoms ||
	    !flow_reserve(tracer->flow, (size_t)3 * EVENTS_PER_RUN_LIMIT))
		return stride;
	run->view = tracer->code->view;
	return tracer->detail.times ? replay(memo, path, run, stride, end, block, true)
				    : replay(memo, path, run, stride, end, block, false);
}
