// Writes the page from flame/, then the profile as JSON for flame/stacks.js.
#include "output/flame/flame.h"

#include "output/escape.h"
#include "profile/ranking.h"

enum {
	DRAIN_SIZE = 1 << 18
};

static const unsigned char page[] = {
#include "output/flame_page.inc"
};

/** Roots or frames. The page gets only those that are in use, in the order of their first use. */
struct listing {
	struct ranking order;
	uint32_t *positions;  // by rank, from 1
	VEC(uint32_t) listed; // their numbers in the profile
};

struct flame {
	const struct profile *profile;
	struct output_file *file;
	struct listing roots, frames;
	uint32_t *event_positions; // from 1; 0 if it is not shown
	struct buffer out;
};

static void listing_free(struct listing *listing)
{
	ranking_free(&listing->order);
	free(listing->positions);
	vec_free(&listing->listed);
}

static void flame_free(struct flame *flame)
{
	listing_free(&flame->roots);
	listing_free(&flame->frames);
	free(flame->event_positions);
	buffer_free(&flame->out);
}

static bool listing_init(struct listing *listing, size_t end, ranking_order *order,
			 const struct profile *profile)
{
	listing->positions = calloc(end + 1, sizeof(*listing->positions));
	return listing->positions && ranking_make(&listing->order, end, order, profile);
}

static void add_number(struct buffer *out, uint64_t number)
{
	buffer_add_decimal(out, number, 0, ' ');
	buffer_add_char(out, ',');
}

/** Ends an array in which each element is followed by a comma. */
static void end_array(struct buffer *out)
{
	out->size -= out->size && out->bytes[out->size - 1] == ',';
	buffer_add_char(out, ']');
}

static struct unspool_error *add_nodes(struct flame *flame, const char *key,
				       const call_forest *forest)
{
	CLEANUP(call_tree_free) struct call_tree tree = { 0 };
	struct relabelling ranks = { flame->roots.order.ranks, flame->frames.order.ranks };
	if (!call_tree_merge(forest->items, forest->count, ranks, &tree))
		return error_no_memory();
	struct buffer *out = &flame->out;
	buffer_printf(out, ",\n\"%s\":[", key);
	uint32_t depth = 0;
	for (struct tree_walk walk = tree_walk_below(&tree, 0); tree_walk_next(&walk);) {
		if (!walk.entering) {
			depth--;
			continue;
		}
		struct unspool_error *err =
			out->size >= DRAIN_SIZE ? output_file_drain(flame->file, out) : NULL;
		if (err)
			return err;
		const struct call_node *node = &walk.nodes[walk.at];
		struct listing *listing = depth ? &flame->frames : &flame->roots;
		uint32_t *position = &listing->positions[node->label];
		if (!*position && !vec_push(&listing->listed, listing->order.members[node->label]))
			return error_no_memory();
		*position = *position ?: listing->listed.count;
		add_number(out, depth++);
		add_number(out, *position - 1);
		add_number(out, node->weight);
		add_number(out, node->count);
	}
	end_array(out);
	return NULL;
}

static void add_events(struct flame *flame)
{
	static const char *const counted[] = {
		[COUNTS_NOTHING] = "", [COUNTS_SAMPLES] = "samples", [COUNTS_CALLS] = "calls"
	};
	const struct profile *profile = flame->profile;
	struct buffer *out = &flame->out;
	buffer_add_string(out, ",\n\"events\":[");
	for (uint32_t number = 0, count = 0; (number = profile_next_event(profile, number));) {
		const struct profile_event *event = &profile->events.items[number];
		flame->event_positions[number] = ++count;
		buffer_add_string(out, "{\"name\":");
		escape_json(out, event->name);
		buffer_add_string(out, ",\"unit\":");
		escape_json(out, event->unit);
		buffer_printf(out, ",\"counted\":\"%s\"},", counted[event->counting]);
	}
	end_array(out);
}

static void add_names(struct flame *flame)
{
	const struct profile *profile = flame->profile;
	struct buffer *out = &flame->out;
	buffer_add_string(out, ",\n\"roots\":[");
	vec_for_each(number, &flame->roots.listed) {
		const struct profile_root *root = &profile->roots.items[*number];
		buffer_add_string(out, "{\"command\":");
		escape_json(out, root->command);
		buffer_printf(out, ",\"event\":%d,\"pid\":%d,\"tid\":%d},",
			      (int)flame->event_positions[root->event] - 1, root->pid, root->tid);
	}
	end_array(out);
	buffer_add_string(out, ",\n\"frames\":[");
	vec_for_each(number, &flame->frames.listed) {
		const struct profile_function *function = profile_function_of(profile, *number);
		buffer_add_char(out, '[');
		escape_json(out, function->name);
		buffer_add_char(out, ',');
		escape_json(out, profile_module_name(profile, function->module));
		buffer_printf(out, ",%u],",
			      frame_without_doubt(profile->frames.items[*number].flags));
	}
	end_array(out);
}

struct unspool_error *flame_write(const struct profile *profile, const char *title,
				  const char *base_title, struct output_file *file)
{
	CLEANUP(flame_free) struct flame flame = { .profile = profile, .file = file };
	flame.event_positions = calloc(profile->events.count + 1, sizeof(*flame.event_positions));
	if (!flame.event_positions ||
	    !listing_init(&flame.roots, profile->roots.count, order_roots, profile) ||
	    !listing_init(&flame.frames, profile->frames.count, order_frames, profile))
		return error_no_memory();
	struct buffer *out = &flame.out;
	buffer_add(out, page, sizeof(page));
	buffer_add_string(out, "<script id=\"data\" type=\"application/json\">{\"title\":");
	escape_json(out, title);
	buffer_add_string(out, ",\"baseTitle\":");
	if (base_title)
		escape_json(out, base_title);
	else
		buffer_add_string(out, "null");
	add_events(&flame);
	struct unspool_error *err = add_nodes(&flame, "nodes", &profile->trees)
					    ?: add_nodes(&flame, "baseNodes", &profile->base_trees);
	if (err)
		return err;
	add_names(&flame);
	buffer_add_string(out, "}</script>\n</html>\n");
	return output_file_drain(file, out);
}
