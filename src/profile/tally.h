// One worker's call tree, with weights and without names. Workers fill their tallies without locks,
// and tally_merge() then names each distinct function or address once and makes a profile of them.
#pragma once

#include "base/intern.h"
#include "base/table.h"
#include "model/sample.h"
#include "symbolize/site.h"

struct event_choice;
struct profile;

enum {
	TALLY_SLOTS_PER_NODE = 4,
	TALLY_WINDOW_BITS = 5,
	TALLY_KIND_SHIFT = 61,
	TALLY_FLAGS_SHIFT = TALLY_KIND_SHIFT - FRAME_FLAG_BITS,
};

enum tally_kind {
	TALLY_ROOT,	// a thread under one command name, and an event
	TALLY_FUNCTION, // key: a struct function
	TALLY_ADDRESS,	// a frame of a sample
	TALLY_MARKER,	// [truncated] or [lost], by its flags
	TALLY_WAIT,	// key: an enum wait_state
	TALLY_LINK,	// no frame, but a place to attach callers that become known later
};

struct tally_node {
	uint64_t key;
	uint64_t weight; // of stacks that end here
	uint64_t count;	 // calls to here in a trace; otherwise samples that end here
	uint32_t parent; // 0 for a root; only a link's parent can have a higher number than it
	uint8_t kind;	 // enum tally_kind
	uint16_t flags;	 // enum frame_flag
};

_Static_assert(FRAME_FLAG_BITS <= 16, "a node holds all flags");
_Static_assert(TALLY_LINK < 1 << (64 - TALLY_KIND_SHIFT) && TALLY_FLAGS_SHIFT >= 48,
	       "the kind and the flags fit above a pointer");

/** What the key of a TALLY_ROOT indexes. */
struct tally_owner {
	const struct thread *thread;
	const char *comm;
	const struct perf_event *event;
	bool is_exact;		      // weighed by replaying a trace, not by samples
	enum sample_kind sample_kind; // otherwise
	int32_t cpu;		      // -1 unless the profile keeps it
	uint64_t slot_start_ns;
};

/** What the key of a TALLY_ADDRESS indexes. */
struct tally_place {
	struct image *image; // NULL outside any mapping
	uint64_t offset;
	const struct function *callee; // in folded code, the function that was meant; else NULL
};

/** A zeroed tally may be freed. Node 0 is none: it takes the weights once memory has run out. */
struct tally {
	VEC(struct tally_node) nodes;
	// A hash table of children in which the parent's number picks a small window, and the key a
	// slot in it. Nodes that were made together tend to run together, so their slots share
	// cache lines.
	VEC(uint32_t) near_children;
	struct table far_children; // those whose slots were taken
	VEC(struct tally_owner) owners;
	VEC(struct tally_place) places;
	struct table owner_numbers, place_numbers;
	struct intern_set place_names;
	struct tally_last_stack *last_stacks; // by thread; NULL until a sample comes
	bool keeps_threads, keeps_cpus, keeps_offsets;
	const range_list *window; // --time
	uint64_t slot_ns;	  // as the profile's
	unsigned naming;	  // what the profile will make of an address
	bool failed;
};

/** Call it before the others. False when out of memory. */
bool tally_init(struct tally *tally, const struct session *session, const struct profile *profile);
void tally_free(struct tally *tally);

/** Adds a node that no lookup will find, whether or not it has an equal. 0 when out of memory. */
uint32_t tally_add_node(struct tally *tally, struct tally_node node);

/** The slow part of tally_child(). */
uint32_t tally_other_child(struct tally *tally, uint32_t parent, enum tally_kind kind, uint64_t key,
			   uint16_t flags);

static inline size_t tally_near_slot(uint32_t parent, uint64_t key)
{
	return (size_t)parent * TALLY_SLOTS_PER_NODE + hash_to_slot(key, TALLY_WINDOW_BITS);
}

static inline bool tally_node_is(const struct tally_node *node, uint32_t parent,
				 enum tally_kind kind, uint64_t key, uint16_t flags)
{
	return node->key == key && node->parent == parent && node->kind == kind &&
	       node->flags == flags;
}

/** Each of these finds or adds a node. A key leaves its top bits to the kind and flags. */
static inline uint32_t tally_child(struct tally *tally, uint32_t parent, enum tally_kind kind,
				   uint64_t key, uint16_t flags)
{
	uint32_t number = tally->near_children.items[tally_near_slot(parent, key)];
	if (likely(tally_node_is(&tally->nodes.items[number], parent, kind, key, flags) && number))
		return number;
	return tally_other_child(tally, parent, kind, key, flags);
}

static inline uint32_t tally_wait(struct tally *tally, uint32_t parent, struct wait_label label)
{
	return tally_child(tally, parent, TALLY_WAIT, label.state, wait_frame_flags(label));
}

uint32_t tally_root(struct tally *tally, const struct context *context,
		    const struct perf_event *event, int32_t cpu, uint64_t time_ns);

/** The start of the slot that holds the time. Each slot has roots of its own. */
static inline uint64_t tally_slot_start(const struct tally *tally, uint64_t time_ns)
{
	return tally->slot_ns ? time_ns - time_ns % tally->slot_ns : 0;
}

/**
 * The key of an address's TALLY_ADDRESS nodes, plus 1. 0 when out of memory. It is the same for at
 * least `*reach` bytes from the address on.
 */
uint32_t tally_place_at(struct tally *tally, const struct context *context, uint64_t vaddr,
			uint64_t *reach);

/** A TALLY_ADDRESS or a TALLY_MARKER. */
uint32_t tally_frame(struct tally *tally, uint32_t parent, const struct context *context,
		     const struct frame *frame);

/** Adds the sample's period at its stack, or at its address if it has none. */
void tally_sample(struct tally *tally, const struct sample *sample);

/** What the weights under a root measure. */
struct profile_event tally_describe_event(const struct session *session,
					  const struct event_choice *events,
					  const struct tally_owner *owner);

/** Names the nodes of the tallies and moves them to the profile. tally_free() is still due. */
struct unspool_error *tally_merge(struct tally *tallies, size_t count, struct session *session,
				  struct profile *profile);
