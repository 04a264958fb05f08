// A flame graph as a picture, without scripts. Callers are above their callees, as on the page.
#include <math.h>
#include <xxhash.h>

#include "output/escape.h"
#include "output/flame/notes.h"
#include "output/flame/tree.h"
#include "output/text_table.h"
#include "profile/doubt.h"

enum {
	// In pixels.
	WIDTH = 1200,
	MARGIN = 10,
	ROW_HEIGHT = 17,
	LABEL_MARGIN = 3,
	LEAST_LABEL = 3, // characters
	DRAIN_SIZE = 1 << 18,
};

#define LEAST_WIDTH 0.3
#define CHARACTER_WIDTH 6.65 // of the usual monospace fonts, at 11 pixels

/** A node's weights, with all below it. */
struct sums {
	uint64_t weight, base;
	enum quality quality; // of the stack that ends here
};

struct box {
	uint32_t node, depth;
	double x, width;
};

struct picture {
	const struct flame_options *options;
	const struct profile_event *event;
	struct flame_tree tree;
	struct sums *sums; // by node
	uint64_t qualities[QUALITY_COUNT];
	double base_scale, largest_change;
	VEC(struct box) boxes; // row by row
	struct buffer out;
};

static void picture_free(struct picture *picture)
{
	flame_tree_free(&picture->tree);
	free(picture->sums);
	vec_free(&picture->boxes);
	buffer_free(&picture->out);
}

/** The profile's frame for a node, or 0 for a command and for the top. */
static uint32_t frame_of(const struct picture *picture, uint32_t node)
{
	const struct call_node *at = &picture->tree.tree.nodes.items[node];
	return at->parent ? picture->tree.frames.members[at->label] : 0;
}

static uint32_t flags_of(const struct picture *picture, uint32_t node)
{
	uint32_t frame = frame_of(picture, node);
	return frame ? picture->tree.profile->frames.items[frame].flags : 0;
}

static double base_of(const struct picture *picture, uint32_t node)
{
	return (double)picture->sums[node].base * picture->base_scale;
}

static double change_of(const struct picture *picture, uint32_t node)
{
	return (double)picture->sums[node].weight - base_of(picture, node);
}

/** With a base it counts both profiles, so that what has vanished shows too. */
static double size_of(const struct picture *picture, uint32_t node)
{
	return (double)picture->sums[node].weight + base_of(picture, node);
}

static bool add_up(struct picture *picture, uint32_t event)
{
	const struct flame_tree *tree = &picture->tree;
	const struct call_node *nodes = tree->tree.nodes.items;
	size_t count = tree->tree.nodes.count;
	struct sums *sums = picture->sums = calloc(count, sizeof(*sums));
	if (!sums)
		return false;
	vec_for_each(share, &tree->shares) {
		bool is_base = flame_is_of_base(tree, share);
		uint32_t root = tree->roots.members[flame_root_rank(tree, share)];
		if (tree->profile->roots.items[root].event == event)
			*(is_base ? &sums[share->node].base : &sums[share->node].weight) +=
				share->weight;
	}
	for (size_t i = 1; i < count; i++) {
		sums[i].quality =
			MAX(sums[nodes[i].parent].quality, quality_of(flags_of(picture, i)));
		picture->qualities[sums[i].quality] += sums[i].weight;
	}
	for (size_t i = count - 1; i; i--) {
		sums[nodes[i].parent].weight += sums[i].weight;
		sums[nodes[i].parent].base += sums[i].base;
	}
	picture->base_scale = picture->options->normalises && sums->base
				      ? (double)sums->weight / (double)sums->base
				      : 1;
	for (size_t i = 0; i < count; i++)
		picture->largest_change = MAX(picture->largest_change, fabs(change_of(picture, i)));
	return true;
}

static int widest_first(const void *left, const void *right)
{
	const struct box *a = left, *b = right;
	return COMPARE(b->width, a->width) ?: COMPARE(a->node, b->node);
}

static bool lay_out(struct picture *picture)
{
	const struct call_node *nodes = picture->tree.tree.nodes.items;
	struct box top = { .x = MARGIN, .width = WIDTH - 2 * MARGIN };
	double scale = top.width / MAX(size_of(picture, 0), 1);
	if (!vec_push(&picture->boxes, top))
		return false;
	for (size_t i = 0; i < picture->boxes.count; i++) {
		struct box above = picture->boxes.items[i];
		size_t first = picture->boxes.count;
		for (uint32_t node = nodes[above.node].first_child; node;
		     node = nodes[node].next_sibling) {
			struct box box = { node, above.depth + 1,
					   .width = size_of(picture, node) * scale };
			if (box.width >= LEAST_WIDTH && !vec_push(&picture->boxes, box))
				return false;
		}
		struct box *boxes = picture->boxes.items;
		qsort(boxes + first, picture->boxes.count - first, sizeof(*boxes), widest_first);
		for (size_t j = first; j < picture->boxes.count; j++)
			boxes[j].x = j == first ? above.x : boxes[j - 1].x + boxes[j - 1].width;
	}
	return true;
}

static const char *name_of(const struct picture *picture, uint32_t node)
{
	const struct flame_tree *tree = &picture->tree;
	uint32_t frame = frame_of(picture, node);
	if (frame)
		return profile_function_of(tree->profile, frame)->name;
	if (!node)
		return "all";
	uint32_t root = tree->commands.members[tree->tree.nodes.items[node].label];
	return *tree->profile->roots.items[root].command ? tree->profile->roots.items[root].command
							 : "[unnamed]";
}

/** In RGB, which every reader of SVG takes. A name always gets the same shade. */
static void add_fill(struct picture *picture, uint32_t node)
{
	const char *name = name_of(picture, node);
	uint32_t flags = flags_of(picture, node);
	int shade = (int)(XXH3_64bits(name, strlen(name)) % 64), red = 232, green = 226, blue = 219;
	if (picture->options->base_title) {
		double change = change_of(picture, node);
		double strength = change != 0 ? sqrt(fabs(change) / picture->largest_change) : 0;
		red = 228 + (int)(strength * (change > 0 ? 24 : -130));
		green = 228 - (int)(strength * (change > 0 ? 115 : 58));
		blue = 228 + (int)(strength * (change > 0 ? -125 : 24));
	} else if (flags & FRAME_MARKERS) {
		red = green = blue = 184;
	} else if (flags & FRAME_KERNEL) {
		red = 130, green = 215 - shade / 2, blue = 228;
	} else if (frame_of(picture, node)) {
		red = 248, green = 140 + shade * 5 / 4, blue = 108;
	}
	buffer_printf(&picture->out, " fill=\"#%02x%02x%02x\"", red, green, blue);
}

static void add_figures(const struct picture *picture, uint32_t node, struct buffer *out)
{
	const struct profile_event *event = picture->event;
	uint64_t weight = picture->sums[node].weight;
	bool is_time = !strcmp(event->unit, "nanoseconds");
	(is_time ? text_add_duration : text_add_grouped)(out, weight);
	bool has_unit = strcmp(event->unit, "count") != 0;
	if (has_unit && !is_time) {
		buffer_add_char(out, ' ');
		escape_text(out, event->unit);
	}
	buffer_add_string(out, has_unit ? " of " : " ");
	escape_text(out, event->name);
	if (node) {
		buffer_add_string(out, ", ");
		text_add_percent(out, weight, picture->sums->weight);
	}
	if (picture->sums->base)
		buffer_printf(out, ", %+.2f%% of the base",
			      100 * change_of(picture, node) / MAX(base_of(picture, 0), 1));
}

static void add_markup(struct picture *picture, struct buffer *text)
{
	escape_xml(&picture->out, buffer_string(text));
	picture->out.failed |= text->failed;
	text->size = 0;
}

static void add_box(struct picture *picture, const struct box *box, size_t y)
{
	struct buffer *out = &picture->out;
	uint32_t flags = flags_of(picture, box->node);
	CLEANUP(buffer_free) struct buffer name = { 0 }, text = { 0 };
	escape_text(&name, name_of(picture, box->node));
	out->failed |= name.failed;
	buffer_printf(&text, "%s (", buffer_string(&name));
	add_figures(picture, box->node, &text);
	buffer_add_char(&text, ')');
	if (flags & FRAME_INFERRED)
		buffer_printf(&text, " inferred: %s", doubt_text(frame_doubt(flags)));
	buffer_add_string(out, "<g><title>");
	add_markup(picture, &text);
	buffer_add_string(out, "</title>");
	for (int layer = 0; layer < 1 + !!quality_of(flags); layer++) {
		buffer_printf(out, "<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\"",
			      box->x, y, box->width > 2 ? box->width - 0.7 : box->width,
			      ROW_HEIGHT - 1);
		if (layer)
			buffer_add_string(out, " fill=\"url(#hatch)\"");
		else
			add_fill(picture, box->node);
		buffer_add_string(out, "/>");
	}
	double room = (box->width - 2 * LABEL_MARGIN) / CHARACTER_WIDTH;
	if (room >= LEAST_LABEL) {
		buffer_printf(out, "<text x=\"%.1f\" y=\"%zu\">", box->x + LABEL_MARGIN, y + 12);
		text_add_fitted_function(&text, buffer_string(&name), (size_t)room, "…");
		add_markup(picture, &text);
		buffer_add_string(out, "</text>");
	}
	buffer_add_string(out, "</g>\n");
}

/** The title, the qualities of the stacks and the notes, each ending in a NUL. */
static void add_heading_text(const struct picture *picture, struct buffer *out)
{
	const struct flame_options *options = picture->options;
	escape_text(out, options->title);
	if (options->base_title) {
		buffer_add_string(out, " against ");
		escape_text(out, options->base_title);
	}
	buffer_add_string(out, ": ");
	add_figures(picture, 0, out);
	buffer_add_char(out, '\0');
	for (enum quality i = 0; i < QUALITY_COUNT; i++) {
		buffer_add_string(out, i ? ", " : "Stacks: ");
		text_add_percent(out, picture->qualities[i], picture->sums->weight);
		buffer_printf(out, " %s", quality_name(i));
	}
	buffer_add_char(out, '\0');
	flame_add_notes(picture->tree.profile, options, out);
}

/** How many bytes of valid UTF-8 go on the next line, which breaks at a space if it can. */
static size_t wrapped_size(const char *text)
{
	size_t most = (size_t)((WIDTH - 2 * MARGIN) / CHARACTER_WIDTH);
	if (strnlen(text, most + 1) <= most)
		return strlen(text);
	const char *space = memrchr(text, ' ', most);
	while (!space && (text[most] & 0xc0) == 0x80)
		most--;
	return space ? (size_t)(space + 1 - text) : most;
}

/** Returns where the boxes start. */
static size_t add_heading(const struct picture *picture, struct buffer *out)
{
	CLEANUP(buffer_free) struct buffer text = { 0 }, line = { 0 };
	add_heading_text(picture, &text);
	size_t y = MARGIN;
	for (size_t at = 0, paragraph = 0; !text.failed && at < text.size; y += ROW_HEIGHT) {
		line.size = 0;
		buffer_add(&line, text.bytes + at, wrapped_size(text.bytes + at));
		buffer_printf(out, "<text x=\"%d\" y=\"%zu\" %s>", MARGIN, y + 12,
			      !paragraph       ? "font-weight=\"bold\""
			      : paragraph == 1 ? "fill=\"#6f665b\""
					       : "fill=\"#a23b06\"");
		escape_xml(out, buffer_string(&line));
		buffer_add_string(out, "</text>\n");
		text.failed |= line.failed;
		at += line.size;
		paragraph += !text.bytes[at];
		at += !text.bytes[at];
	}
	out->failed |= text.failed;
	return y + MARGIN;
}

static void add_start(struct buffer *out, size_t height)
{
	buffer_printf(
		out,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\" "
		"fill=\"#1f150c\">\n"
		"<pattern id=\"hatch\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\" "
		"patternTransform=\"rotate(45)\">"
		"<rect width=\"2\" height=\"6\" fill=\"#fff\" opacity=\"0.65\"/></pattern>\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fffdfa\"/>\n",
		WIDTH, height, WIDTH, height);
}

struct unspool_error *flame_write_svg(const struct profile *profile,
				      const struct flame_options *options, struct output_file *file)
{
	static const struct profile_event none = { .name = "samples", .unit = "count" };
	uint32_t event = profile_next_event(profile, 0);
	CLEANUP(picture_free)
	struct picture picture = { .options = options,
				   .event = event ? &profile->events.items[event] : &none };
	if (!flame_tree_make(&picture.tree, profile, options, FRAME_MARKS | FRAME_MARKERS) ||
	    !add_up(&picture, event) || !lay_out(&picture))
		return error_no_memory();
	CLEANUP(buffer_free) struct buffer heading = { 0 };
	size_t top = add_heading(&picture, &heading);
	add_start(&picture.out,
		  top + (size_t)(vec_last(&picture.boxes)->depth + 1) * ROW_HEIGHT + MARGIN);
	buffer_add(&picture.out, heading.bytes, heading.size);
	picture.out.failed |= heading.failed;
	vec_for_each(box, &picture.boxes) {
		add_box(&picture, box, top + (size_t)box->depth * ROW_HEIGHT);
		struct unspool_error *err = picture.out.size >= DRAIN_SIZE
						    ? output_file_drain(file, &picture.out)
						    : NULL;
		if (err)
			return err;
	}
	buffer_add_string(&picture.out, "</svg>\n");
	return output_file_drain(file, &picture.out);
}
