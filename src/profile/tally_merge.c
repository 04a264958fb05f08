// Turns tallies into the trees of a profile, in four steps: list each tally's distinct functions
// and addresses, look those up, enter their frames in the profile, and relabel each tally in place.
// Only the third is done on one thread. Equal stacks of different workers stay apart.
#include "base/pool.h"
#include "profile/site_frames.h"
#include "profile/tally.h"
#include "session/event_choice.h"
#include "session/waiting.h"

_Static_assert(sizeof(struct tally_node) == sizeof(struct call_node), "converted in place");

/** A function or an address that is named once, however many nodes stand for it. */
struct marked_site {
	enum tally_kind kind;
	uint16_t flags;
	struct site site;     // until it is looked up, only its place or its function
	uint32_t first_frame; // in merge.frames
};

/** The work on one tally. */
struct part {
	VEC(struct tally_node) distinct; // one node of each kind, key and flags
	VEC(uint32_t) meanings;		 // of those: a root of the profile, or an index of a site
	bool is_exact;
	struct call_tree tree;
};

struct merge {
	struct tally *tallies;
	struct part *parts;
	struct session *session;
	struct profile *profile;
	VEC(struct marked_site) sites;
	struct intern_set site_keys;
	struct site_frames frames;
	struct event_choice events;
};

enum {
	SITES_PER_TASK = 128,
	RECENT_OUTER_BITS = 12,
};

/** The nearest node at or above this one that is not a link, or 0. */
static uint32_t skip_links(struct tally_node *nodes, uint32_t node)
{
	uint32_t end = node;
	while (end && nodes[end].kind == TALLY_LINK)
		end = nodes[end].parent;
	while (node != end) {
		uint32_t above = nodes[node].parent;
		nodes[node].parent = end;
		node = above;
	}
	return end;
}

/** Takes the links out, and replaces each node's key by an index in `distinct`. */
static struct unspool_error *list_distinct(void *arg, size_t item, UNUSED unsigned worker)
{
	struct merge *merge = arg;
	struct tally *tally = &merge->tallies[item];
	struct part *part = &merge->parts[item];
	struct tally_node *nodes = tally->nodes.items;
	CLEANUP(table_free) struct table numbers = { 0 };
	vec_free(&tally->near_children);
	table_free(&tally->far_children);
	for (size_t i = 1; i < tally->nodes.count; i++) {
		struct tally_node *node = &nodes[i];
		node->parent = skip_links(nodes, node->parent);
		if (node->kind == TALLY_LINK) {
			nodes[node->parent].weight += node->weight;
			nodes[node->parent].count += node->count;
			continue;
		}
		uint32_t subkey = node->kind << FRAME_FLAG_BITS | node->flags;
		uint32_t number = table_get(&numbers, node->key, subkey);
		if (unlikely(!number)) {
			number = part->distinct.count + 1;
			if (!vec_push(&part->distinct, *node) ||
			    !table_set(&numbers, node->key, subkey, number))
				return error_no_memory();
		}
		node->key = number - 1;
	}
	return tally->failed ? error_no_memory() : NULL;
}

struct profile_event tally_describe_event(const struct session *session,
					  const struct event_choice *events,
					  const struct tally_owner *owner)
{
	enum weight weight = session->options.weight;
	if (weight_counts_waits(weight))
		return (struct profile_event){ waiting_weight_name(weight), "nanoseconds",
					       owner->is_exact ? COUNTS_CALLS : COUNTS_SAMPLES,
					       .rank = 0 };
	if (owner->is_exact && weight == WEIGHT_TIME)
		return (struct profile_event){ "time", "nanoseconds", COUNTS_CALLS, .rank = 0 };
	if (owner->is_exact)
		return (struct profile_event){ weight == WEIGHT_CYCLES ? "cycles" : "instructions",
					       "count", COUNTS_CALLS, .rank = 0 };
	if (owner->sample_kind != SAMPLE_RECORDED)
		return (struct profile_event){ synthesised_event_name(owner->sample_kind), "count",
					       COUNTS_SAMPLES, .rank = 0 };
	bool is_clock = event_is_clock(owner->event);
	return (struct profile_event){ events->names[owner->event->index],
				       is_clock ? "nanoseconds" : "count", COUNTS_SAMPLES,
				       .rank = owner->event->index + 1 };
}

static uint32_t add_root(struct merge *merge, const struct tally_owner *owner)
{
	struct profile_event event = tally_describe_event(merge->session, &merge->events, owner);
	struct profile_root root = { owner->comm,	 profile_add_event(merge->profile, event),
				     owner->thread->pid, owner->thread->tid,
				     owner->cpu,	 owner->slot_start_ns };
	return profile_add_root(merge->profile, root);
}

/** Gives the site's index plus 1, or 0 when out of memory. */
static uint32_t add_site(struct merge *merge, const struct tally *tally,
			 const struct tally_node *node)
{
	struct marked_site marked = { .kind = node->kind, .flags = node->flags };
	struct tally_place place = { 0 };
	if (node->kind == TALLY_ADDRESS) {
		place = tally->places.items[node->key];
		marked.site = (struct site){ .image = place.image,
					     .offset = place.offset,
					     .function = place.callee };
	} else if (node->kind == TALLY_WAIT) {
		marked.site = (struct site){ .name = wait_frame_name(node->key), .frame_count = 1 };
		place.offset = node->key;
	} else if (node->kind == TALLY_FUNCTION && node->key) {
		marked.site.function = (const struct function *)(uintptr_t)node->key;
		place = (struct tally_place){ marked.site.function->image,
					      marked.site.function->start, NULL };
	}
	const uint64_t key[] = { (uintptr_t)place.image, place.offset, (uintptr_t)place.callee,
				 node->kind, node->flags };
	uint32_t number = intern_bytes(&merge->site_keys, key, sizeof(key));
	return number <= merge->sites.count || vec_push(&merge->sites, marked) ? number : 0;
}

static struct unspool_error *gather_sites(struct merge *merge, size_t item)
{
	const struct tally *tally = &merge->tallies[item];
	struct part *part = &merge->parts[item];
	vec_for_each(node, &part->distinct) {
		bool is_root = node->kind == TALLY_ROOT;
		const struct tally_owner *owner = is_root ? &tally->owners.items[node->key] : NULL;
		part->is_exact |= is_root && owner->is_exact;
		uint32_t number = is_root ? add_root(merge, owner) : add_site(merge, tally, node);
		if (!number || !vec_push(&part->meanings, is_root ? number : number - 1))
			return error_no_memory();
	}
	return NULL;
}

static struct unspool_error *look_up_sites(void *arg, size_t task, UNUSED unsigned worker)
{
	struct merge *merge = arg;
	if (merge->session->cancelled)
		return error_cancelled();
	unsigned naming = merge->tallies[0].naming;
	size_t end = MIN(merge->sites.count, (task + 1) * SITES_PER_TASK);
	for (size_t i = task * SITES_PER_TASK; i < end; i++) {
		struct site *site = &merge->sites.items[i].site;
		if (merge->sites.items[i].kind == TALLY_WAIT)
			continue;
		if (merge->sites.items[i].kind == TALLY_FUNCTION)
			*site = site_of_function(site->function, naming);
		else if (site->function)
			*site = site_in_callee(site->function, site->offset, naming);
		else if (!site_look_up(site->image, site->offset, naming, site))
			return error_no_memory();
	}
	return NULL;
}

static bool add_frames(struct merge *merge, struct marked_site *marked)
{
	marked->first_frame = merge->frames.frames.count;
	return site_frames_add(&merge->frames, &marked->site, marked->flags);
}

/**
 * Puts the outer frames of a site with inlined functions between the node and its parent. It shares
 * the nodes that `recent` still has, which is most of them, as siblings tend to lie together.
 */
static bool add_outer_frames(struct part *part, uint32_t *recent, const uint32_t *frames,
			     uint32_t count, struct call_node *node)
{
	struct call_tree *tree = &part->tree;
	for (uint32_t i = 0; i < count; i++) {
		struct call_node outer = { .label = frames[i], .parent = node->parent };
		uint32_t *number = &recent[hash_to_slot((uint64_t)outer.parent << 32 | outer.label,
							RECENT_OUTER_BITS)];
		const struct call_node *known = &tree->nodes.items[*number];
		if (!*number || known->label != outer.label || known->parent != outer.parent) {
			*number = tree->nodes.count;
			if (*number == UINT32_MAX || !vec_push(&tree->nodes, outer))
				return false;
		}
		node->parent = *number;
		if (part->is_exact) { // it is the real function that was called
			tree->nodes.items[*number].count += node->count;
			node->count = 0;
		}
	}
	return true;
}

static struct unspool_error *convert(void *arg, size_t item, UNUSED unsigned worker)
{
	struct merge *merge = arg;
	struct tally *tally = &merge->tallies[item];
	struct part *part = &merge->parts[item];
	struct call_tree *tree = &part->tree;
	size_t count = tally->nodes.count;
	tree->nodes.count = count;
	tree->nodes.capacity = tally->nodes.capacity;
	tree->nodes.items = (void *)take(tally->nodes.items);
	vec_free(&tally->nodes);
	uint32_t recent[1 << RECENT_OUTER_BITS] = { 0 };
	for (size_t i = 0; i < count; i++) {
		struct tally_node old;
		memcpy(&old, &tree->nodes.items[i], sizeof(old));
		struct call_node node = { old.weight, old.count, .parent = old.parent };
		if (old.kind == TALLY_ROOT) {
			node.label = part->meanings.items[old.key];
		} else if (old.kind == TALLY_LINK || !old.parent) {
			node = (struct call_node){ 0 };
		} else {
			const struct marked_site *marked =
				&merge->sites.items[part->meanings.items[old.key]];
			const uint32_t *frames = &merge->frames.frames.items[marked->first_frame];
			node.label = frames[marked->site.frame_count - 1];
			if (!add_outer_frames(part, recent, frames, marked->site.frame_count - 1,
					      &node))
				return error_no_memory();
		}
		tree->nodes.items[i] = node;
	}
	// Backwards, so that a walk meets the nodes much as they lie in memory.
	struct call_node *nodes = tree->nodes.items;
	for (size_t i = tree->nodes.count; i--;) {
		if (!nodes[i].label)
			continue;
		nodes[i].next_sibling = nodes[nodes[i].parent].first_child;
		nodes[nodes[i].parent].first_child = i;
	}
	return NULL;
}

static struct unspool_error *run_merge(struct merge *merge, size_t count)
{
	const struct session_options *options = &merge->session->options;
	struct unspool_error *err = pool_for_each(options->jobs, count, list_distinct, NULL, merge);
	for (size_t i = 0; !err && i < count; i++)
		err = gather_sites(merge, i);
	if (!err)
		err = pool_for_each(options->jobs, howmany(merge->sites.count, SITES_PER_TASK),
				    look_up_sites, NULL, merge);
	for (size_t i = 0; !err && i < merge->sites.count; i++)
		if (!add_frames(merge, &merge->sites.items[i]))
			err = error_no_memory();
	if (!err)
		err = pool_for_each(options->jobs, count, convert, NULL, merge);
	for (size_t i = 0; !err && i < count; i++) {
		struct part *part = &merge->parts[i];
		bool cuts = part->is_exact && options->max_stack;
		if ((cuts &&
		     !profile_limit_depth(merge->profile, &part->tree, options->max_stack)) ||
		    !profile_add_tree(merge->profile, &part->tree))
			err = error_no_memory();
	}
	return err;
}

struct unspool_error *tally_merge(struct tally *tallies, size_t count, struct session *session,
				  struct profile *profile)
{
	AUTO_FREE struct part *parts = calloc(count + 1, sizeof(*parts));
	if (!parts)
		return error_no_memory();
	struct merge merge = { .tallies = tallies,
			       .parts = parts,
			       .session = session,
			       .profile = profile,
			       .frames = { .profile = profile } };
	struct unspool_error *err =
		event_choose_recorded(session->recording, session->options.event, &merge.events)
			?: run_merge(&merge, count);
	for (size_t i = 0; i < count; i++) {
		vec_free(&parts[i].distinct);
		vec_free(&parts[i].meanings);
		call_tree_free(&parts[i].tree);
	}
	vec_free(&merge.sites);
	site_frames_free(&merge.frames);
	intern_free(&merge.site_keys);
	event_choice_free(&merge.events);
	return err;
}
