#include "symbolize/symbolizer.h"

void symbolizer_free(struct symbolizer *symbolizer)
{
	arena_free(&symbolizer->arena);
	vec_free(&symbolizer->sites);
	table_free(&symbolizer->site_numbers);
	table_free(&symbolizer->callee_numbers);
}

/** `key` and `subkey` then lead to the copy. NULL when out of memory. */
static const struct site *keep(struct symbolizer *symbolizer, struct site site,
			       struct table *numbers, uint64_t key, uint32_t subkey)
{
	struct site *kept = arena_new(&symbolizer->arena, struct site);
	if (!kept || !vec_push(&symbolizer->sites, kept) ||
	    !table_set(numbers, key, subkey, symbolizer->sites.count))
		return NULL;
	*kept = site;
	return kept;
}

static const struct site *find_site(struct symbolizer *symbolizer, const struct context *context,
				    const struct frame *frame)
{
	uint64_t vaddr = frame_lookup_vaddr(frame);
	const struct mapping *mapping =
		frame_is_marker(frame) ? NULL : context_find(context, vaddr);
	if (!mapping)
		return &site_unknown;
	uint64_t offset = mapping_offset(mapping, vaddr);
	uint32_t image = image_index(mapping->image);
	uint32_t number = table_get(&symbolizer->site_numbers, offset, image);
	if (likely(number))
		return symbolizer->sites.items[number - 1];
	struct site site;
	return site_look_up(mapping->image, offset, symbolizer->naming, &site)
		       ? keep(symbolizer, site, &symbolizer->site_numbers, offset, image)
		       : NULL;
}

const struct site *symbolizer_find(struct symbolizer *symbolizer, const struct context *context,
				   const struct frame *frame, const struct frame *caller)
{
	const struct site *site = find_site(symbolizer, context, frame);
	if (likely(!site || !site_is_folded(site, symbolizer->naming)))
		return site;
	const struct function *callee = site_find_callee(site->function, context, caller);
	if (!callee)
		return site;
	uint32_t inside = site->offset - callee->start;
	uint32_t number = table_get(&symbolizer->callee_numbers, (uintptr_t)callee, inside);
	return number ? symbolizer->sites.items[number - 1]
		      : keep(symbolizer, site_in_callee(callee, site->offset, symbolizer->naming),
			     &symbolizer->callee_numbers, (uintptr_t)callee, inside);
}
