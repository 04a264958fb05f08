#include "output/script/places.h"

#include "output/escape.h"
#include "output/script/code.h"
#include "output/script/fields.h"

#define ADDRESS_COLUMNS 16
#define CACHE_BYTES_LIMIT (32 << 20)

/** An address, looked up. */
struct place {
	const struct place_style *style;
	uint64_t vaddr, offset; // as shown: for a return address, one more than the site's
	struct site site;
	const struct function *function; // the site's, unless nothing is known of its code
};

static bool is_known(const struct function *function)
{
	if (function->symbol)
		return *function->symbol;
	return image_status(function->image).state == IMAGE_FOUND;
}

static bool is_return_address(enum piece_role role)
{
	return role == PIECE_RETURN_FRAME || role == PIECE_INFERRED_RETURN_FRAME;
}

/** Only what the piece shows is looked up. */
static unsigned naming_for(const struct place_style *style, enum piece_role role)
{
	unsigned naming = style->naming & NAME_DEMANGLED;
	bool is_frame = role >= PIECE_FRAME && role <= PIECE_INFERRED_RETURN_FRAME;
	if (role == PIECE_NAME || style->fields & (FIELD_SYM | FIELD_BRSTACKSYM))
		naming |= NAME_FUNCTIONS;
	if (is_frame)
		naming |= style->naming & NAME_INLINED;
	if ((is_frame || role == PIECE_SOURCE_LINE) && style->fields & FIELD_SRCLINE)
		naming |= NAME_LINES;
	return naming;
}

static struct place look_up(struct buffer *out, const struct place_style *style,
			    const struct context *context, uint64_t vaddr, enum piece_role role)
{
	bool is_return = is_return_address(role);
	struct place place = { .style = style, .vaddr = vaddr, .site = site_unknown };
	const struct mapping *mapping = context_find(context, vaddr - is_return);
	if (!mapping)
		return place;
	place.offset = mapping_offset(mapping, vaddr);
	out->failed |= !site_look_up(mapping->image, place.offset - is_return,
				     naming_for(style, role), &place.site);
	if (place.site.function && is_known(place.site.function))
		place.function = place.site.function;
	return place;
}

/** `name` overrides the function's own. As in perf, a .cold part goes by its own symbol. */
static void add_symbol(struct buffer *out, const struct place *place, const char *name,
		       bool with_offset)
{
	if (!name && place->function)
		name = function_name(place->function, place->style->naming & NAME_DEMANGLED);
	escape_text(out, name && *name ? name : UNKNOWN_NAME);
	if (with_offset && place->function) {
		buffer_add_string(out, "+0x");
		buffer_add_hex(out, place->offset - place->function->start, 0, ' ');
	}
}

static void add_path(struct buffer *out, const struct place *place)
{
	if (!(place->style->fields & (FIELD_DSO | FIELD_DSOFF)))
		return;
	buffer_add_string(out, " (");
	escape_text(out, place->site.image ? image_path(place->site.image) : UNKNOWN_NAME);
	if (place->site.image && place->style->fields & FIELD_DSOFF) {
		buffer_add_string(out, "+0x");
		buffer_add_hex(out, place->offset, 0, ' ');
	}
	buffer_add_char(out, ')');
}

static void add_address_and_symbol(struct buffer *out, const struct place *place, const char *name)
{
	buffer_add_hex(out, place->vaddr, ADDRESS_COLUMNS, ' ');
	if (place->style->fields & FIELD_SYM) {
		buffer_add_char(out, ' ');
		add_symbol(out, place, name, place->style->fields & FIELD_SYMOFF);
	}
}

/** `source` may be NULL. */
static void add_source_line(struct buffer *out, const struct place *place,
			    const struct source_frame *source)
{
	if (!place->site.image)
		return;
	buffer_add_string(out, "\n  ");
	if (source && source->file) {
		escape_text(out, place->style->full_source_paths ? source->file
								 : basename(source->file));
		buffer_add_char(out, ':');
		buffer_add_decimal(out, source->line, 0, ' ');
	} else {
		escape_text(out, basename(image_path(place->site.image)));
		buffer_add_char(out, '[');
		buffer_add_hex(out, place->offset, 0, ' ');
		buffer_add_char(out, ']');
	}
}

static void add_frame(struct buffer *out, const struct place *place, bool is_inferred)
{
	const struct source_frame *sources = place->site.source;
	size_t inlined = place->site.frame_count - 1;
	for (size_t i = 0; i <= inlined; i++) {
		buffer_add_char(out, '\t');
		add_address_and_symbol(out, place, i < inlined ? sources[i].function : NULL);
		if (is_inferred)
			buffer_add_string(out, INFERRED_SUFFIX);
		if (i == inlined)
			add_path(out, place);
		if (place->style->fields & FIELD_SRCLINE)
			add_source_line(out, place, place->site.source_count ? &sources[i] : NULL);
		buffer_add_string(out, i < inlined ? " (inlined)\n" : "\n");
	}
}

static void add_branch_end(struct buffer *out, const struct place *place)
{
	uint32_t fields = place->style->fields;
	if (fields & FIELD_BRSTACKSYM && !(fields & FIELD_BRSTACK)) {
		add_symbol(out, place, NULL, true);
	} else {
		bool is_absolute = fields & FIELD_BRSTACK || !place->site.image;
		buffer_add_string(out, "0x");
		buffer_add_hex(out, is_absolute ? place->vaddr : place->offset, 0, ' ');
	}
	add_path(out, place);
}

void place_format(struct buffer *out, const struct place_style *style,
		  const struct context *context, uint64_t vaddr, enum piece_role role)
{
	struct place place = look_up(out, style, context, vaddr, role);
	switch (role) {
	case PIECE_PLACE:
		add_address_and_symbol(out, &place, NULL);
		add_path(out, &place);
		break;
	case PIECE_FRAME:
	case PIECE_RETURN_FRAME:
	case PIECE_INFERRED_FRAME:
	case PIECE_INFERRED_RETURN_FRAME:
		if (!site_is_folded(&place.site, style->naming))
			add_frame(out, &place, role >= PIECE_INFERRED_FRAME);
		break;
	case PIECE_SOURCE_LINE:
		add_source_line(out, &place, place.site.source_count ? place.site.source : NULL);
		break;
	case PIECE_NAME:
		if (place.function)
			add_symbol(out, &place, NULL, false);
		break;
	case PIECE_PATH:
		if (place.site.image)
			escape_text(out, image_path(place.site.image));
		break;
	case PIECE_BRANCH_END:
		add_branch_end(out, &place);
		break;
	default:
		script_add_code(out, style->fields, style->machine, context, vaddr,
				role == PIECE_CODE ? 0 : (role == PIECE_CODE_32 ? 32 : 16));
	}
}

bool place_format_folded(struct buffer *out, const struct place_style *style,
			 const struct context *context, const struct frame *frame,
			 const struct frame *caller, bool marks_inferred)
{
	enum piece_role role = piece_of_frame(frame->flags);
	struct place place = look_up(out, style, context, frame->vaddr, role);
	const struct function *callee =
		place.function ? site_find_callee(place.function, context, caller) : NULL;
	if (callee) {
		place.site = site_in_callee(callee, place.site.offset, naming_for(style, role));
		place.function = callee;
	}
	add_frame(out, &place,
		  marks_inferred && (frame->flags & FRAME_INFERRED || place.site.is_ambiguous));
	return !place.site.is_ambiguous;
}

void place_format_marker(struct buffer *out, const struct place_style *style,
			 const struct frame *frame)
{
	const struct place nowhere = { .style = style };
	buffer_add_char(out, '\t');
	add_address_and_symbol(out, &nowhere, marker_name(frame->flags));
	add_path(out, &nowhere);
	buffer_add_char(out, '\n');
}

struct place_cache *place_cache_create(const struct place_style *style)
{
	struct place_cache *cache = calloc(1, sizeof(*cache));
	if (cache)
		cache->style = style;
	return cache;
}

void place_cache_destroy(struct place_cache *cache)
{
	if (!cache)
		return;
	buffer_free(&cache->text);
	table_free(&cache->by_placement);
	free(cache);
}

static void forget_all(struct place_cache *cache)
{
	cache->text.size = 0;
	table_free(&cache->by_placement);
	cache->by_placement = (struct table){ 0 };
	memset(cache->recent, 0, sizeof(cache->recent));
}

/** The offset of the new piece in the cache's text, or 0 when out of memory. */
static uint32_t store(struct place_cache *cache, const struct context *context, uint64_t vaddr,
		      enum piece_role role)
{
	struct buffer *text = &cache->text;
	if (text->size > CACHE_BYTES_LIMIT)
		forget_all(cache);
	uint32_t size = 0;
	buffer_add(text, &size, sizeof(size));
	size_t offset = text->size;
	place_format(text, cache->style, context, vaddr, role);
	text->failed |= text->size - offset > CACHE_BYTES_LIMIT;
	if (text->failed)
		return 0;
	size = text->size - offset;
	memcpy(text->bytes + offset - sizeof(size), &size, sizeof(size));
	return offset;
}

struct place_text place_cache_find(struct place_cache *cache, const struct context *context,
				   uint64_t vaddr, enum piece_role role)
{
	if (cache->kernel != context->kernel) {
		if (cache->text.size)
			memset(cache->recent, 0, sizeof(cache->recent));
		cache->kernel = context->kernel;
	}
	const struct mapping *mapping = context_find(context, vaddr - is_return_address(role));
	uint32_t subkey = (mapping ? mapping->placement : 0) * PIECE_ROLE_COUNT + role;
	uint32_t offset = table_get(&cache->by_placement, vaddr, subkey);
	if (!offset) {
		offset = store(cache, context, vaddr, role);
		if (!offset || !table_set(&cache->by_placement, vaddr, subkey, offset)) {
			cache->text.failed = true;
			return (struct place_text){ "", 0 };
		}
	}
	uint32_t size;
	memcpy(&size, cache->text.bytes + offset - sizeof(size), sizeof(size));
	*place_cache_slot(cache, vaddr, role) =
		(struct recent_piece){ vaddr, context->user, offset, size, role };
	return (struct place_text){ cache->text.bytes + offset, size };
}
