// Turns tallies into the trees of a profile. Each is converted where it lies, on a thread of its
// own, and equal stacks of different workers stay apart: only naming is common work.
#include "base/buffer.h"
#include "base/pool.h"
#include "pipeline/sink.h"
#include "pipeline/tally.h"
#include "profile/profile.h"

_Static_assert(sizeof(struct tally_node) == sizeof(struct call_node), "converted in place");

/** A function or an address that is named once, however many nodes stand for it. */
struct site {
	enum tally_kind kind;
	uint16_t flags;
	struct tally_place place;
	const struct function *function;
	const char *name;
	const struct source_frame *source;
	uint32_t source_count;
	uint32_t first_frame, frame_count; // in merge.frames, outermost first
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
	bool inlines;
	VEC(struct site) sites;
	struct intern_set site_keys;
	VEC(uint32_t) frames;
	uint32_t *modules; // by image index; 0 until it is added
};

enum {
	SITES_PER_TASK = 128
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

static struct profile_event describe_event(const struct tally_owner *owner, enum weight weight)
{
	if (owner->is_exact && weight == WEIGHT_TIME)
		return (struct profile_event){ "time", "nanoseconds", COUNTS_CALLS, .rank = 0 };
	if (owner->is_exact)
		return (struct profile_event){ weight == WEIGHT_CYCLES ? "cycles" : "instructions",
					       "count", COUNTS_CALLS, .rank = 0 };
	if (owner->sample_kind != SAMPLE_RECORDED)
		return (struct profile_event){ sample_event_name(owner->sample_kind, NULL), "count",
					       COUNTS_SAMPLES, .rank = 0 };
	bool is_clock = event_is_clock(owner->event);
	return (struct profile_event){ owner->event->name, is_clock ? "nanoseconds" : "count",
				       COUNTS_SAMPLES, .rank = owner->event->index + 1 };
}

static uint32_t add_root(struct merge *merge, const struct tally_owner *owner)
{
	struct profile_event event = describe_event(owner, merge->session->options.weight);
	struct profile_root root = { owner->comm, profile_add_event(merge->profile, event),
				     owner->thread->pid, owner->thread->tid };
	return profile_add_root(merge->profile, root);
}

/** Gives the site's index plus 1, or 0 when out of memory. */
static uint32_t add_site(struct merge *merge, const struct tally *tally,
			 const struct tally_node *node)
{
	struct site site = { .kind = node->kind, .flags = node->flags };
	if (node->kind == TALLY_ADDRESS) {
		site.place = tally->places.items[node->key];
	} else if (node->kind == TALLY_FUNCTION && node->key) {
		site.function = (const struct function *)(uintptr_t)node->key;
		site.place = (struct tally_place){ site.function->image, site.function->start };
	}
	uint32_t image = site.place.image ? image_index(site.place.image) + 1 : 0;
	uint64_t key[] = { site.place.offset,
			   (uint64_t)image << 32 | site.kind << 16 | site.flags };
	uint32_t number = intern_bytes(&merge->site_keys, key, sizeof(key));
	return number <= merge->sites.count || vec_push(&merge->sites, site) ? number : 0;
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
	bool demangle = !merge->session->options.no_demangle;
	size_t end = MIN(merge->sites.count, (task + 1) * SITES_PER_TASK);
	for (size_t i = task * SITES_PER_TASK; i < end; i++) {
		struct site *site = &merge->sites.items[i];
		struct tally_place place = site->place;
		site->name = UNKNOWN_NAME;
		if (!place.image)
			continue;
		if (!site->function)
			site->function = image_function(place.image, place.offset);
		site->name =
			site->function ? function_name(site->function->parent, demangle) : NULL;
		if (!site->name)
			return error_no_memory();
		if (merge->profile->keeps_lines)
			site->source_count =
				image_source(place.image, place.offset, demangle, &site->source);
		else if (merge->inlines && site->kind == TALLY_ADDRESS)
			site->source_count =
				image_inlined(place.image, place.offset, demangle, &site->source);
	}
	return NULL;
}

static uint32_t module_of(struct merge *merge, struct image *image)
{
	uint32_t *module = &merge->modules[image_index(image)];
	if (*module)
		return *module;
	const struct build_id *id = image_build_id(image);
	CLEANUP(buffer_free) struct buffer hex = { 0 };
	for (size_t i = 0; id && i < id->size; i++)
		buffer_add_hex(&hex, id->bytes[i], 2, '0');
	struct profile_module entry = { image_path(image), buffer_string(&hex) };
	*module = hex.failed ? 0 : profile_add_module(merge->profile, entry);
	return *module;
}

static bool push_frame(struct merge *merge, struct site *site, uint32_t frame)
{
	site->frame_count++;
	return frame && vec_push(&merge->frames, frame);
}

static bool add_frames(struct merge *merge, struct site *site)
{
	struct profile *profile = merge->profile;
	site->first_frame = merge->frames.count;
	if (site->kind == TALLY_MARKER) {
		uint32_t flag = site->flags & FRAME_LOST ? FRAME_LOST : FRAME_TRUNCATED;
		return push_frame(merge, site, profile_add_marker(profile, flag));
	}
	uint32_t module = site->place.image ? module_of(merge, site->place.image) : 0;
	if (site->place.image && !module)
		return false;
	uint32_t flags = site->flags & FRAME_MARKS;
	if (site->function && site->function->is_kernel)
		flags |= FRAME_KERNEL;
	bool expands = merge->inlines && site->kind == TALLY_ADDRESS && site->source_count;
	for (uint32_t depth = 0; depth < (expands ? site->source_count : 1); depth++) {
		struct source_frame source = { 0 };
		if (site->source_count)
			source = site->source[site->source_count - 1 - depth];
		const char *name = !depth ? site->name : source.function ?: UNKNOWN_NAME;
		struct profile_frame frame = {
			profile_add_function(profile, (struct profile_function){ name, module }),
			depth ? flags | FRAME_INLINED : flags, site->place.offset,
			source.file ?: "", source.line
		};
		if (!push_frame(merge, site, profile_add_frame(profile, frame)))
			return false;
	}
	return true;
}

/** Puts the outer frames of a site with inlined functions between the node and its parent. */
static bool add_outer_frames(struct part *part, const uint32_t *frames, uint32_t count,
			     struct call_node *node)
{
	for (uint32_t i = 0; i < count; i++) {
		struct call_node outer = { .label = frames[i], .parent = node->parent };
		if (part->is_exact) { // it is the real function that was called
			outer.count = node->count;
			node->count = 0;
		}
		node->parent = part->tree.nodes.count;
		if (node->parent == UINT32_MAX || !vec_push(&part->tree.nodes, outer))
			return false;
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
	for (size_t i = 0; i < count; i++) {
		struct tally_node old;
		memcpy(&old, &tree->nodes.items[i], sizeof(old));
		struct call_node node = { old.weight, old.count, .parent = old.parent };
		if (old.kind == TALLY_ROOT) {
			node.label = part->meanings.items[old.key];
		} else if (old.kind == TALLY_LINK || !old.parent) {
			node = (struct call_node){ 0 };
		} else {
			const struct site *site =
				&merge->sites.items[part->meanings.items[old.key]];
			const uint32_t *frames = &merge->frames.items[site->first_frame];
			node.label = frames[site->frame_count - 1];
			if (!add_outer_frames(part, frames, site->frame_count - 1, &node))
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
	AUTO_FREE uint32_t *modules =
		calloc(image_set_count(session->images) + 1, sizeof(*modules));
	if (!parts || !modules)
		return error_no_memory();
	struct merge merge = { .tallies = tallies,
			       .parts = parts,
			       .session = session,
			       .profile = profile,
			       .inlines = session_inlines(session),
			       .modules = modules };
	struct unspool_error *err = run_merge(&merge, count);
	for (size_t i = 0; i < count; i++) {
		vec_free(&parts[i].distinct);
		vec_free(&parts[i].meanings);
		call_tree_free(&parts[i].tree);
	}
	vec_free(&merge.sites);
	vec_free(&merge.frames);
	intern_free(&merge.site_keys);
	return err;
}
