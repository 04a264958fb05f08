#include "symbolize/site.h"

#include <assert.h>

#include "image/source.h"
#include "image/symbols/demangle.h"

const struct site site_unknown = { .name = UNKNOWN_NAME, .frame_count = 1 };

unsigned session_naming(const struct session *session)
{
	return NAME_FUNCTIONS | (session->options.no_demangle ? 0 : NAME_DEMANGLED) |
	       (session_inlines(session) ? NAME_INLINED : 0);
}

static struct site describe(struct image *image, uint64_t offset, const struct function *function,
			    unsigned naming)
{
	struct site site = { image, offset, function, UNKNOWN_NAME, .frame_count = 1 };
	bool demangles = naming & NAME_DEMANGLED && !(naming & NAME_KEEPS_OCAML_AND_D && function &&
						      is_ocaml_or_d_symbol(function->symbol ?: ""));
	if (function)
		site.name = function_name(function->parent, demangles);
	if (naming & NAME_LINES)
		site.source_count = image_source(image, offset, demangles, &site.source);
	else if (naming & NAME_INLINED)
		site.source_count = image_inlined(image, offset, demangles, &site.source);
	if (naming & NAME_INLINED)
		site.frame_count = MAX(site.source_count, 1);
	return site;
}

bool site_look_up(struct image *image, uint64_t offset, unsigned naming, struct site *site)
{
	*site = site_unknown;
	if (!image)
		return true;
	const struct function *function = NULL;
	if (naming & NAME_FUNCTIONS) {
		function = image_function(image, offset);
		if (!function)
			return false;
		// Until a caller says otherwise, the name agrees with the inlined functions.
		if (unlikely(function->is_folded) && naming & NAME_INLINED)
			function = image_described_function(function, offset) ?: function;
	}
	*site = describe(image, offset, function, naming);
	site->is_ambiguous = site_is_folded(site, naming);
	return true;
}

struct site site_of_function(const struct function *function, unsigned naming)
{
	return function ? describe(function->image, function->start, function,
				   naming & ~NAME_INLINED)
			: site_unknown;
}

const struct function *site_find_callee(const struct function *folded,
					const struct context *context, const struct frame *caller)
{
	if (!caller || !(caller->flags & FRAME_RETURN_ADDRESS))
		return NULL;
	const struct mapping *mapping = context_find(context, frame_lookup_vaddr(caller));
	// Names that other binaries call a function by are aliases: a linker keeps those apart.
	if (!mapping || mapping->image != folded->image)
		return NULL;
	const char *name =
		image_callee_symbol(mapping->image, mapping_offset(mapping, caller->vaddr));
	return name ? function_among_folded(folded, name) : NULL;
}

struct site site_in_callee(const struct function *callee, uint64_t offset, unsigned naming)
{
	if (image_described_function(callee, offset) != callee)
		naming &= ~(NAME_INLINED | NAME_LINES);
	return describe(callee->image, offset, callee, naming);
}

struct named_frame site_frame(const struct site *site, uint32_t depth, uint32_t flags)
{
	assert(depth < site->frame_count);
	if (flags & FRAME_MARKERS)
		return (struct named_frame){ marker_name(flags),
					     .flags = flags & FRAME_LOST ?: FRAME_TRUNCATED };
	if (unlikely(site->is_ambiguous) && !(flags & FRAME_INFERRED))
		flags |= frame_inferred(DOUBT_FOLDED_CODE);
	struct named_frame frame = { site->name, site->image, .flags = flags & FRAME_MARKS };
	if (site->function && site->function->is_kernel)
		frame.flags |= FRAME_KERNEL;
	if (!site->source_count)
		return frame;
	const struct source_frame *source = &site->source[site->source_count - 1 - depth];
	frame.file = source->file;
	frame.line = source->line;
	if (depth) {
		frame.function = source->function ?: UNKNOWN_NAME;
		frame.flags |= FRAME_INLINED;
	}
	return frame;
}
