#include "symbolize/symbolizer.h"

void symbolizer_free(struct symbolizer *symbolizer)
{
	arena_free(&symbolizer->arena);
	vec_free(&symbolizer->sites);
	table_free(&symbolizer->site_numbers);
}

const struct site *symbolizer_find(struct symbolizer *symbolizer, const struct context *context,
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
	struct site *site = arena_new(&symbolizer->arena, struct site);
	bool added = site && site_look_up(mapping->image, offset, symbolizer->naming, site) &&
		     vec_push(&symbolizer->sites, site) &&
		     table_set(&symbolizer->site_numbers, offset, image, symbolizer->sites.count);
	return added ? site : NULL;
}
