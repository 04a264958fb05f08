#include "profile/site_frames.h"

#include "base/buffer.h"
#include "image/segment.h"
#include "image/source.h"

void site_frames_free(struct site_frames *list)
{
	vec_free(&list->frames);
	table_free(&list->modules);
}

/** 0 when out of memory. */
static uint32_t module_of(struct site_frames *list, struct image *image)
{
	uint32_t module = table_get(&list->modules, image_index(image), 0);
	if (module)
		return module;
	const struct build_id *id = image_build_id(image);
	CLEANUP(buffer_free) struct buffer hex = { 0 };
	for (size_t i = 0; id && i < id->size; i++)
		buffer_add_hex(&hex, id->bytes[i], 2, '0');
	struct profile_module entry = { .path = image_path(image),
					.build_id = buffer_string(&hex) };
	module = hex.failed ? 0 : profile_add_module(list->profile, entry);
	return module && table_set(&list->modules, image_index(image), 0, module) ? module : 0;
}

bool site_frames_add(struct site_frames *list, const struct site *site, uint32_t flags)
{
	uint32_t module = site->image ? module_of(list, site->image) : 0;
	if (site->image && !module)
		return false;
	struct segment_start start;
	if (module && list->profile->keeps_lines &&
	    image_segment_start(site->image, site->offset, &start))
		profile_note_code(list->profile, module,
				  (struct code_start){ start.offset, start.link_vaddr });
	for (uint32_t depth = 0; depth < site->frame_count; depth++) {
		struct named_frame named = site_frame(site, depth, flags);
		struct profile_function function = { named.function, module };
		struct profile_frame frame = { .function = profile_add_function(list->profile,
										function),
					       .flags = named.flags,
					       .offset = site->offset,
					       .file = named.file ?: "",
					       .line = named.line };
		uint32_t number = profile_add_frame(list->profile, frame);
		if (!number || !vec_push(&list->frames, number))
			return false;
		if (list->profile->checks_sources && module && named.line &&
		    !profile_note_source(list->profile, number, image_status(site->image).file,
					 image_source_md5(site->image, site->offset, frame.file)))
			return false;
	}
	return true;
}
