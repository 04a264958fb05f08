// A profile: named stacks with weights. It owns its strings, so it outlives the sessions that
// filled it. Its parts are numbered from 1 in no fixed order: an output must sort them.
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "model/sample.h"
#include "model/summary.h"
#include "profile/call_tree.h"

/** What the weights under a root measure. Weights of different events are never added. */
struct profile_event {
	const char *name;
	const char *unit; // as pprof spells them: "count", "nanoseconds"
	enum counting {
		COUNTS_NOTHING,
		COUNTS_SAMPLES,
		COUNTS_CALLS,
	} counting;
	uint32_t rank;		  // the lowest comes first
	uint64_t imported_weight; // from files, which may claim any amount
};

/** A binary. Those with the same build ID are one, under the first of their paths in byte order. */
struct profile_module {
	const char *path;
	const char *build_id; // in hex; "" if there is none
	struct code_start {
		uint64_t offset, link_vaddr;
	} code;		      // of its first segment that ran, for a disassembler; zero if unknown
	const char *found_at; // on this machine, with `checks_sources`; else NULL
};

/** All code of one name in one module, inlined or not. */
struct profile_function {
	const char *name;
	uint32_t module; // 0 for a marker, and for code outside any mapping
};

struct profile_frame {
	uint32_t function;
	uint32_t flags;
	// These three are kept only with `keeps_lines`.
	uint64_t offset;  // in the module; 0 in the kernel, which moves at each boot
	const char *file; // "" if unknown
	uint32_t line;
};

struct profile_root {
	const char *command;
	uint32_t event;
	int32_t pid, tid;	// -1 if unknown, and without `keeps_threads`
	int32_t cpu;		// -1 if unknown, and without `keeps_cpus`
	uint64_t slot_start_ns; // a multiple of the profile's `slot_ns`; 0 without that, or without
				// times
};

typedef VEC(struct call_tree) call_forest;

/** A zeroed profile is empty. Set the options before adding to it. */
struct profile {
	bool keeps_lines, keeps_threads, keeps_cpus;
	bool drops_offsets;	 // with `keeps_lines`: the instructions of a line make one frame
	bool checks_sources;	 // keeps what shows whether a source file has changed
	uint64_t slot_ns;	 // if set, each slot of time of this length has roots of its own
	uint32_t most_slots;	 // or if this is, profile_fit_slots() sets the length
	bool has_matched_builds; // see builds.h

	/** The profile is their sum. A root's label is a root, and any other node's a frame. */
	call_forest trees;
	call_forest base_trees; // what to compare with
	struct summary summary;
	/** How another program's profile was sampled. pprof compares only those of one type. */
	struct sampling_period {
		const char *type, *unit; // NULL if no input said
		int64_t length;
	} period;

	// Entry 0 of each is blank.
	VEC(struct profile_event) events;
	VEC(struct profile_module) modules;
	VEC(struct profile_function) functions;
	VEC(struct profile_frame) frames;
	VEC(struct profile_root) roots;

	struct intern_set strings, frame_keys, root_keys;
	struct table event_numbers, module_numbers, function_numbers;
	struct table source_sums; // by a frame's file and its module: one of `strings`
	size_t compacted_nodes;
};

void profile_free(struct profile *profile);

/** Each finds or adds an entry, copies its strings and gives its number. 0 when out of memory. */
uint32_t profile_add_event(struct profile *profile, struct profile_event event);
uint32_t profile_add_module(struct profile *profile, struct profile_module module);
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_add_root(struct profile *profile, struct profile_root root);

/** Each keeps one of the values that it is given, the same in any order. */
void profile_note_code(struct profile *profile, uint32_t module, struct code_start code);
bool profile_note_period(struct profile *profile, struct sampling_period period);

/** For `checks_sources`: the frame's binary, and the MD5 sum of its file, which may be NULL. */
bool profile_note_source(struct profile *profile, uint32_t frame, const char *found_at,
			 const uint8_t *md5);

/** The MD5 sum that the frame's source file had when it was compiled. NULL if unknown. */
const uint8_t *profile_source_md5(const struct profile *profile, uint32_t frame);

/** The frame that differs from this one only by having these flags. 0 when out of memory. */
uint32_t profile_reflag_frame(struct profile *profile, uint32_t frame, uint32_t flags);

/** The frame for FRAME_TRUNCATED or FRAME_LOST. */
uint32_t profile_add_marker(struct profile *profile, uint32_t flag);

/** What each root weighs in `trees` with all below it, for the caller to free. NULL when out of
 * memory. */
uint64_t *profile_weigh_roots(const struct profile *profile);

/** Picks a round length, once, so that a recording of this duration has about `most_slots`. */
void profile_fit_slots(struct profile *profile, uint64_t duration_ns);

/**
 * If the weight lies in so few of the slots that shorter ones would show more, drops the trees,
 * picks a shorter length and sets `is_emptied`: the profile is then to be filled again. False when
 * out of memory.
 */
bool profile_refit_slots(struct profile *profile, bool *is_emptied);

/** Takes the tree over, even when it fails for lack of memory. */
bool profile_add_tree(struct profile *profile, struct call_tree *tree);

/** Cuts the stacks of a tree to their innermost frames, below a truncation marker. */
bool profile_limit_depth(struct profile *profile, struct call_tree *tree, uint32_t depth);

/** Call it between inputs: it keeps memory within a constant factor of the distinct stacks. */
bool profile_compact(struct profile *profile);

/** Sets all that has been added so far aside, as the base. */
void profile_make_base(struct profile *profile);

/** Whether any stack in `trees` weighs something. */
bool profile_has_weight(const struct profile *profile);

/** Whether the forest has a root for the event. */
bool profile_has_event(const struct profile *profile, const call_forest *forest, uint32_t event);

/** The event in `trees` that comes after this one, or 0. After 0 comes the first. */
uint32_t profile_next_event(const struct profile *profile, uint32_t event);

static inline const struct profile_function *profile_function_of(const struct profile *profile,
								 uint32_t frame)
{
	return &profile->functions.items[profile->frames.items[frame].function];
}

/** The last part of the module's path; "" for none. */
const char *profile_module_name(const struct profile *profile, uint32_t module);
