// One worker's state while it weighs a trace, and its quick way through the events that need no
// rule of the stack engine. weights.c handles the others.
#pragma once

#include "model/function_choice.h"
#include "profile/tally.h"
#include "replay/event_weights.h"
#include "replay/straight_code.h"
#include "stack/chains.h"

#define RECENT_NODE_BITS 13

struct waits;

/** What tally_frame() gave lately for a frame below a node, in one view of the code. */
struct recent_node {
	uint64_t vaddr;
	uint32_t flags, parent, view, node;
};

/** A node that stands for callers which hindsight has yet to name. */
struct pending_link {
	uint32_t node, thread_node;
	struct base base;
	struct context context;
};

/**
 * Adds each event's weight to one worker's call tree. It keeps the tree's node in every live frame
 * of the stack, so that a return needs no lookup.
 */
struct weigher {
	struct tally *tally;
	const struct plan *plan;
	enum weight unit;
	bool by_address;	   // for inlined frames or lines: see is_by_address()
	const struct waits *waits; // NULL unless the unit counts them
	bool failed;		   // memory ran out
	uint64_t instructions;
	const struct image *last_image; // that is_by_address() asked about
	bool last_is_by_address;
	struct function_choice *choice; // of the request's places, or NULL
	bool splits_calls;		// the chosen functions have a node for each of their calls

	// In the slice at hand.
	struct replay *replay;
	struct stack *stack;
	uint32_t counted; // of the next event's instructions
	bool has_nodes;	  // the next three and the frames' are set; not while the filters hide it
	uint64_t slot_start_ns;	     // of `thread_node`
	uint64_t now_ns, weighed_ns; // with `waits`: the last mark's time, and the last event's
	uint32_t thread_node;
	uint32_t parent; // of the leaf's node
	uint32_t leaf;	 // 0 if nothing is running, or if that is named by address

	VEC(struct pending_link) links;
	struct table verdict_nodes;  // by chain and thread node
	VEC(chain) unattached;	     // scratch
	event_weights event_weights; // scratch
	struct straight_counts straight;
	struct recent_node *recent_nodes; // NULL unless `by_address`
	WORKER_PADDING;
};

/** Whether its call sites and instructions get nodes of their own. Else it has one. */
static inline bool is_by_address(struct weigher *weigher, const struct function *function)
{
	if (!weigher->by_address || !function)
		return !function;
	if (weigher->choice)
		return function_is_chosen(weigher->choice, function);
	if (unlikely(function->image != weigher->last_image)) {
		weigher->last_image = function->image;
		weigher->last_is_by_address =
			weigher->tally->keeps_offsets || image_has_source(function->image);
	}
	return weigher->last_is_by_address;
}

static inline bool enters_function(const struct branch *event, const struct function *leaf)
{
	if (event->kind == BRANCH_CALL && event->to != event->from + event->length &&
	    !(event->flags & BRANCH_DECOY))
		return true;
	return event->flags & BRANCH_TO_ENTRY && event->function != leaf;
}

/** Weighs each event's instructions, and gives the first event that needs a rule, or `end`. */
const struct branch *weigh_plain_events(struct weigher *weigher, const struct branch *event,
					const struct branch *end);

/** The same, but each event weighs its item of `weights`. */
const struct branch *weigh_plain_events_by(struct weigher *weigher, const struct branch *event,
					   const struct branch *end, const uint64_t *weights);

/** As weigh_plain_events(), with `by_address`. The first event's instructions start at `vaddr`. */
const struct branch *weigh_plain_events_by_address(struct weigher *weigher,
						   const struct branch *event,
						   const struct branch *end, uint64_t vaddr);
