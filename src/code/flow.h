// The flow of control through one chunk of a trace: the output of every decoder.
#pragma once

#include "base/vec.h"
#include "machine/machine.h"
#include "model/branch.h"
#include "model/note.h"

/** From here on, the time is this. */
struct time_mark {
	uint32_t branch;       // the index of the next branch event
	uint32_t instructions; // how many of that event's instructions had run
	uint64_t time_ns;
	uint64_t cycles; // since the previous mark
};

/** A stretch in one context. It ends where the next slice starts. */
struct slice {
	struct context context;
	bool inherits; // the context is that of the queue's previous slice, if there is one
	uint8_t isa;   // enum isa
	uint64_t time_ns;
	uint32_t first_branch, first_mark, first_note;
};

struct flow {
	VEC(struct branch) branches;
	VEC(struct time_mark) marks;
	VEC(struct trace_note) notes;
	VEC(struct slice) slices;
	/**
	 * A chunk that starts while tracing is on cannot know whether the one before it ran up to
	 * that point. It opens with a BRANCH_TRACE_BEGIN and sets `starts_running`; a chunk that
	 * gets there ends with a BRANCH_FALL_THROUGH to it and sets `ends_running`. Where both are
	 * set, stitching makes nothing of the beginning.
	 */
	bool starts_running, ends_running;
	bool failed; // memory ran out, or else:
	bool is_too_long;
};

// Far more events than a processor's trace holds between two sync points.
#define FLOW_BRANCH_LIMIT (1U << 24)

bool flow_grow(struct flow *flow, size_t count);

/** Makes room for more branches. If it cannot, the flow has failed. */
static inline bool flow_reserve(struct flow *flow, size_t count)
{
	return likely(flow->branches.capacity - flow->branches.count >= count) ||
	       flow_grow(flow, count);
}

/** Whether tracing is on at the mark. */
static inline bool flow_runs_at(const struct flow *flow, const struct time_mark *mark)
{
	return mark->branch < flow->branches.count
		       ? flow->branches.items[mark->branch].kind != BRANCH_TRACE_BEGIN
		       : flow->ends_running;
}

/** Empties it, keeping its memory. */
void flow_clear(struct flow *flow);
void flow_free(struct flow *flow);
