#include "image/jit/jit.h"

#include "image/jit/map.h"

bool jit_read_symbols(struct image *image, struct symbols *symbols)
{
	if (image->identity.kind == IMAGE_ANONYMOUS)
		return jit_map_read_symbols(image, symbols);
	vec_for_each(function, &image->jitdump.functions)
		if (!vec_push(&symbols->all,
			      (struct symbol){ .start = function->offset,
					       .end = function->offset + function->size,
					       .name = function->name,
					       .rank = RANK_GLOBAL }))
			return false;
	return true;
}

struct jit_log image_jit_log(struct image *image)
{
	image_locate(image);
	const struct jitdump *dump = &image->jitdump;
	return (struct jit_log){ dump->loads.items, dump->loads.count, dump->opened,
				 dump->counts_cycles };
}
