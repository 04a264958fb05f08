// Writes the page from page/, and then the profile as JSON for page/profile.js.
#include "base/arena.h"
#include "output/flame/columns.h"
#include "output/flame/notes.h"
#include "output/flame/sources.h"
#include "profile/function_name.h"

enum {
	DATA_VERSION = 2,
	SHOWN_FLAGS = FRAME_MARKS | FRAME_MARKERS | FRAME_INLINED,
};

static const unsigned char page[] = {
#include "output/flame_page.inc"
};

/** The page gets only the parts of the profile that are in use. */
struct writer {
	struct flame_tree tree;
	// Places in the page's lists, from 1, and 0 for what is left out.
	uint32_t *event_places;				       // by number
	uint32_t *function_places;			       // by row
	uint32_t *frame_places, *root_places, *command_places; // by rank
	uint32_t root_count;
	uint32_t *frame_files; // by rank: places among the sources, from 0
	struct arena arena;
	struct buffer out;
	struct data_writer data;
};

static void writer_free(struct writer *writer)
{
	flame_tree_free(&writer->tree);
	arena_free(&writer->arena);
	buffer_free(&writer->out);
}

/** Returns how many there are. */
static uint32_t number_marked(uint32_t *places, uint32_t last)
{
	uint32_t count = 0;
	for (uint32_t i = 1; i <= last; i++)
		places[i] = places[i] ? ++count : 0;
	return count;
}

static bool find_places(struct writer *writer)
{
	const struct flame_tree *tree = &writer->tree;
	struct arena *arena = &writer->arena;
	writer->event_places = arena_array(arena, uint32_t, tree->profile->events.count + 1);
	writer->function_places = arena_array(arena, uint32_t, tree->functions.count + 1);
	writer->frame_places = arena_array(arena, uint32_t, tree->frames.count + 1);
	writer->root_places = arena_array(arena, uint32_t, tree->roots.count + 1);
	writer->command_places = arena_array(arena, uint32_t, tree->commands.count + 1);
	writer->frame_files = arena_array(arena, uint32_t, tree->frames.count + 1);
	if (!writer->frame_files || !writer->event_places || !writer->function_places ||
	    !writer->frame_places || !writer->root_places || !writer->command_places)
		return false;
	for (uint32_t event = 0, place = 0; (event = profile_next_event(tree->profile, event));)
		writer->event_places[event] = ++place;
	vec_for_each(node, &tree->tree.nodes)
		(node->parent ? writer->frame_places : writer->command_places)[node->label] = true;
	vec_for_each(share, &tree->shares)
		writer->root_places[flame_root_rank(tree, share)] = true;
	for (uint32_t rank = 1; rank <= tree->frames.count; rank++)
		writer->function_places[tree->functions.frames.ranks[tree->frames.members[rank]]] |=
			writer->frame_places[rank];
	number_marked(writer->frame_places, tree->frames.count);
	number_marked(writer->function_places, tree->functions.count);
	number_marked(writer->command_places, tree->commands.count);
	writer->root_count = number_marked(writer->root_places, tree->roots.count);
	return true;
}

static void add_heading(struct writer *writer, const struct flame_options *options)
{
	struct data_writer *data = &writer->data;
	data_text(data, "title", options->title);
	data_text(data, "baseTitle", options->base_title);
	data_boolean(data, "normalises", options->normalises);
	CLEANUP(buffer_free) struct buffer notes = { 0 };
	flame_add_notes(writer->tree.profile, options, &notes);
	writer->out.failed |= notes.failed;
	data_open_list(data, "notes");
	for (size_t at = 0; !notes.failed && at < notes.size; at += strlen(notes.bytes + at) + 1)
		data_text(data, NULL, notes.bytes + at);
	data_close_list(data);
	data_open_table(data, "doubts", "cause,remedy", false);
	for (enum doubt cause = 0; cause < DOUBT_COUNT; cause++) {
		data_text(data, NULL, doubt_text(cause));
		data_text(data, NULL, doubt_remedy(cause));
	}
	data_close_table(data);
}

static void add_events(struct writer *writer)
{
	static const char *const counted[] = {
		[COUNTS_NOTHING] = "", [COUNTS_SAMPLES] = "samples", [COUNTS_CALLS] = "calls"
	};
	const struct profile *profile = writer->tree.profile;
	data_open_table(&writer->data, "events", "name,unit,counted", false);
	for (uint32_t number = 0; (number = profile_next_event(profile, number));) {
		const struct profile_event *event = &profile->events.items[number];
		data_text(&writer->data, NULL, event->name);
		data_text(&writer->data, NULL, event->unit);
		data_text(&writer->data, NULL, counted[event->counting]);
	}
	data_close_table(&writer->data);
}

/** Two cells for narrow boxes: the qualified name and the function's own. Null if no shorter. */
static void add_short_names(struct writer *writer, const char *name)
{
	CLEANUP(buffer_free) struct buffer brief = { 0 };
	name_add_without_templates(&brief, name, "…");
	struct word qualified = name_qualified(buffer_string(&brief)), own = qualified;
	for (struct word inner; (inner = name_without_outer_scope(own)).size;)
		own = inner;
	writer->out.failed |= brief.failed;
	if (!brief.failed)
		brief.bytes[qualified.text + qualified.size - brief.bytes] = '\0';
	data_text(&writer->data, NULL, strcmp(qualified.text, name) != 0 ? qualified.text : NULL);
	data_text(&writer->data, NULL, own.size < qualified.size ? own.text : NULL);
}

static void add_names(struct writer *writer)
{
	const struct flame_tree *tree = &writer->tree;
	struct data_writer *data = &writer->data;
	data_open_list(data, "commands");
	for (uint32_t rank = 1; rank <= tree->commands.count; rank++)
		if (writer->command_places[rank])
			data_text(data, NULL,
				  tree->profile->roots.items[tree->commands.members[rank]].command);
	data_close_list(data);
	data_open_table(data, "functions", "name,module,brief,own", false);
	for (uint32_t row = 1; row <= tree->functions.count; row++) {
		if (!writer->function_places[row])
			continue;
		const struct profile_function *function = flame_function(tree, row);
		data_text(data, NULL, function->name);
		data_text(data, NULL, profile_module_name(tree->profile, function->module));
		add_short_names(writer, function->name);
	}
	data_close_table(data);
}

/** Slots count from the first that has a root. */
static uint64_t add_clock(struct writer *writer)
{
	const struct profile *profile = writer->tree.profile;
	uint64_t start_ns = writer->root_count ? UINT64_MAX : 0;
	for (size_t i = 1; i < profile->roots.count; i++)
		if (writer->root_places[writer->tree.roots.ranks[i]])
			start_ns = MIN(start_ns, profile->roots.items[i].slot_start_ns);
	// In two parts, since JavaScript's numbers do not hold a time since 1970 in nanoseconds.
	data_integer(&writer->data, "startSeconds", start_ns / NS_PER_SECOND);
	data_integer(&writer->data, "startNs", start_ns % NS_PER_SECOND);
	data_integer(&writer->data, "slotNs", profile->slot_ns);
	return start_ns;
}

static void add_roots(struct writer *writer, uint64_t start_ns)
{
	const struct flame_tree *tree = &writer->tree;
	struct buffer column = { 0 };
	for (uint32_t rank = 1; rank <= tree->roots.count; rank++) {
		uint32_t number = tree->roots.members[rank];
		const struct profile_root *root = &tree->profile->roots.items[number];
		if (!writer->root_places[rank])
			continue;
		column_add(&column, writer->event_places[root->event]);
		column_add(&column, writer->command_places[tree->commands.ranks[number]] - 1);
		column_add(&column, (uint32_t)root->pid);
		column_add(&column, (uint32_t)root->tid);
		column_add(&column,
			   (root->slot_start_ns - start_ns) / MAX(tree->profile->slot_ns, 1));
	}
	column_write(&column, &writer->data, "roots");
}

static void add_frames(struct writer *writer)
{
	const struct flame_tree *tree = &writer->tree;
	struct buffer column = { 0 };
	for (uint32_t rank = 1; rank <= tree->frames.count; rank++) {
		uint32_t number = tree->frames.members[rank];
		if (!writer->frame_places[rank])
			continue;
		column_add(&column,
			   writer->function_places[tree->functions.frames.ranks[number]] - 1);
		column_add(&column, tree->profile->frames.items[number].flags & SHOWN_FLAGS);
		column_add(&column, writer->frame_files[rank]);
		column_add(&column, tree->profile->frames.items[number].line);
	}
	column_write(&column, &writer->data, "frames");
}

/** In preorder. A node's rise is how far its parent is above the node before it. */
static void add_nodes(struct writer *writer)
{
	struct buffer rises = { 0 }, labels = { 0 };
	const struct call_tree *tree = &writer->tree.tree;
	for (uint32_t i = 1; i < tree->nodes.count; i++) {
		const struct call_node *node = &tree->nodes.items[i];
		uint32_t rise = 0;
		for (uint32_t at = i - 1; at != node->parent; at = tree->nodes.items[at].parent)
			rise++;
		column_add(&rises, rise);
		column_add(&labels, (node->parent ? writer->frame_places
						  : writer->command_places)[node->label] -
					    1);
	}
	column_write(&rises, &writer->data, "rises");
	column_write(&labels, &writer->data, "labels");
}

/** A share's node is a step from the share before. So is its part, unless the node is new. */
static void add_shares(struct writer *writer)
{
	struct buffer nodes = { 0 }, parts = { 0 }, weights = { 0 }, counts = { 0 };
	struct call_share last = { 0 };
	vec_for_each(share, &writer->tree.shares) {
		column_add(&nodes, share->node - last.node);
		uint32_t part = writer->root_places[flame_root_rank(&writer->tree, share)] +
				flame_is_of_base(&writer->tree, share) * writer->root_count;
		column_add(&parts, part - (share->node == last.node ? last.part : 1));
		column_add(&weights, share->weight);
		column_add(&counts, share->count);
		last = (struct call_share){ .node = share->node, .part = part };
	}
	column_write(&nodes, &writer->data, "shareNodes");
	column_write(&parts, &writer->data, "shareParts");
	column_write(&weights, &writer->data, "shareWeights");
	column_write(&counts, &writer->data, "shareCounts");
}

struct unspool_error *flame_write_html(const struct profile *profile,
				       const struct flame_options *options,
				       struct output_file *file)
{
	CLEANUP(writer_free) struct writer writer = { 0 };
	if (!flame_tree_make(&writer.tree, profile, options, SHOWN_FLAGS) || !find_places(&writer))
		return error_no_memory();
	buffer_add(&writer.out, page, sizeof(page));
	buffer_add_string(&writer.out, "<script id=\"data\" type=\"application/json\">");
	data_open(&writer.data, &writer.out, FORMAT_JSON, DATA_VERSION);
	// First, since the notes have to tell of any that are missing.
	flame_add_sources(&writer.tree, options->sources, writer.frame_places, writer.frame_files,
			  &writer.data);
	add_heading(&writer, options);
	add_events(&writer);
	add_names(&writer);
	uint64_t start_ns = add_clock(&writer);
	data_open_object(&writer.data, "columns");
	add_roots(&writer, start_ns);
	add_frames(&writer);
	add_nodes(&writer);
	add_shares(&writer);
	data_close_object(&writer.data);
	data_close(&writer.data);
	buffer_add_string(&writer.out, "</script>\n</html>\n");
	return output_file_drain(file, &writer.out);
}
