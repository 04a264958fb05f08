#include "image/state.h"

#include "base/text.h"

const char *image_format(struct image *image, const char *format, ...)
{
	AUTO_FREE char *text = TEXT_FORMAT_ARGUMENTS(format);
	const char *kept = text ? arena_string(&image->arena, text, strlen(text)) : NULL;
	notices_allocated(image->set->notices, kept);
	return kept ?: "";
}
