#include "api/public_profile.h"

#include "api/public_frame.h"
#include "profile/doubt.h"
#include "profile/ranking.h"

void public_profile_free(struct public_profile *made)
{
	arena_free(&made->arena);
	*made = (struct public_profile){ 0 };
}

static const char *binary_of(const struct profile *profile, const struct profile_function *function)
{
	return function->module ? profile->modules.items[function->module].path : NULL;
}

/** One tree for all workers' stacks, labelled by rank so that its order is always the same. */
struct ranked_tree {
	struct ranking roots, frames;
	struct call_tree tree;
};

static void ranked_tree_free(struct ranked_tree *ranked)
{
	ranking_free(&ranked->roots);
	ranking_free(&ranked->frames);
	call_tree_free(&ranked->tree);
}

static bool rank_tree(struct ranked_tree *ranked, const struct profile *profile, uint32_t event)
{
	if (!ranking_make(&ranked->roots, profile->roots.count, order_roots, profile) ||
	    !ranking_make(&ranked->frames, profile->frames.count, order_frames, profile))
		return false;
	for (size_t i = 1; i < profile->roots.count; i++)
		if (profile->roots.items[i].event != event)
			ranked->roots.ranks[i] = 0;
	return call_tree_merge(profile->trees.items, profile->trees.count,
			       (struct relabelling){ ranked->roots.ranks, ranked->frames.ranks },
			       &ranked->tree);
}

/** By rank. NULL when out of memory. */
static struct unspool_frame *make_frames(struct arena *arena, const struct profile *profile,
					 const struct ranking *ranking)
{
	struct unspool_frame *frames = arena_array(arena, struct unspool_frame, ranking->count + 1);
	for (uint32_t rank = 1; frames && rank <= ranking->count; rank++) {
		uint32_t number = ranking->members[rank];
		const struct profile_function *function = profile_function_of(profile, number);
		const struct profile_frame *frame = &profile->frames.items[number];
		frames[rank] = (struct unspool_frame){ .function = function->name,
						       .binary = binary_of(profile, function),
						       .file = *frame->file ? frame->file : NULL,
						       .line = frame->line,
						       .flags = public_frame_flags(frame->flags),
						       .file_offset = frame->offset };
	}
	return frames;
}

static bool add_tree(struct public_profile *made, const struct profile *profile, uint32_t event)
{
	CLEANUP(ranked_tree_free) struct ranked_tree ranked = { 0 };
	if (!rank_tree(&ranked, profile, event))
		return false;
	size_t count = ranked.tree.nodes.count;
	struct unspool_frame *frames = make_frames(&made->arena, profile, &ranked.frames);
	struct unspool_node *nodes = arena_array(&made->arena, struct unspool_node, count);
	if (!frames || !nodes)
		return false;
	// A node comes after its parent, so commands go down in one sweep, and totals up in
	// another.
	const struct call_node *own = ranked.tree.nodes.items;
	for (size_t i = 1; i < count; i++) {
		const struct unspool_node *parent = own[i].parent ? &nodes[own[i].parent] : NULL;
		nodes[i] = (struct unspool_node){
			.frame = parent ? &frames[own[i].label] : NULL,
			.command = parent ? parent->command
					  : profile->roots.items[ranked.roots.members[own[i].label]]
						    .command,
			.parent = parent,
			.first_child = own[i].first_child ? &nodes[own[i].first_child] : NULL,
			.next_sibling = own[i].next_sibling ? &nodes[own[i].next_sibling] : NULL,
			.self = own[i].weight,
			.total = own[i].weight,
			.count = own[i].count,
		};
	}
	for (size_t i = count; --i;)
		nodes[own[i].parent].total += nodes[i].total;
	made->profile.first_root = own[0].first_child ? &nodes[own[0].first_child] : NULL;
	return true;
}

static bool add_doubts(struct public_profile *made, const struct profile *profile,
		       const struct doubt_summary *summary)
{
	size_t count = summary->functions.count;
	struct unspool_doubt *doubts = arena_array(&made->arena, struct unspool_doubt, count + 1);
	const struct unspool_doubt **pointers =
		arena_array(&made->arena, const struct unspool_doubt *, count + 1);
	if (!doubts || !pointers)
		return false;
	for (size_t i = 0; i < count; i++) {
		const struct doubted_function *doubted = &summary->functions.items[i];
		const struct profile_function *function =
			&profile->functions.items[doubted->function];
		doubts[i] = (struct unspool_doubt){ function->name, binary_of(profile, function),
						    doubt_text(doubted->cause),
						    doubt_remedy(doubted->cause), doubted->weight };
		pointers[i] = &doubts[i];
	}
	made->profile.doubts = pointers;
	made->profile.doubt_count = count;
	return true;
}

bool public_profile_make(struct public_profile *made, const struct profile *profile, uint32_t event)
{
	CLEANUP(doubt_summary_free) struct doubt_summary summary = { 0 };
	if (!doubt_summary_make(&summary, profile, event))
		return false;
	made->profile = (struct unspool_profile){ .event = profile->events.items[event].name,
						  .unit = profile->events.items[event].unit,
						  .total = summary.weight,
						  .exact = summary.qualities[QUALITY_EXACT],
						  .inferred = summary.qualities[QUALITY_INFERRED],
						  .truncated = summary.qualities[QUALITY_TRUNCATED],
						  .lost = summary.qualities[QUALITY_LOST] };
	for (size_t fault = 0; fault < FAULT_LIMIT; fault++)
		made->profile.gaps += profile->summary.faults[fault];
	return add_doubts(made, profile, &summary) && add_tree(made, profile, event);
}
