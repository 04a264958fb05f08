#include "image/jit/jit.h"

#include "image/jit/map.h"

void jit_locate_dump(struct image *image)
{
	jit_find_dump(image);
	if (image->status.state != IMAGE_FOUND)
		return;
	const struct buffer *contents = &image->contents;
	struct unspool_error *err = jitdump_parse(contents->bytes, contents->size, &image->jitdump);
	if (err)
		notices_add(image->set->notices,
			    "%s: %s; JIT code logged from there on has no name", image->status.file,
			    err->message);
	error_free(err);
	uint16_t machine = image->jitdump.elf_machine;
	image->arch = arch_by_elf(machine, machine != EM_386 && machine != EM_ARM);
	(void)vec_push(&image->segments.all,
		       (struct segment){ 0, 0, contents->size, (const uint8_t *)contents->bytes });
}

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

const struct jit_line *jit_find_line(struct image *image, uint64_t offset)
{
	const struct function *function = image_function(image, offset);
	const struct jit_line *lines = image->jitdump.lines.items;
	size_t count = count_up_to(lines, image->jitdump.lines.count, offset, offset);
	return count && function && lines[count - 1].offset >= function->start ? &lines[count - 1]
									       : NULL;
}

struct jit_log image_jit_log(struct image *image)
{
	image_locate(image);
	const struct jitdump *dump = &image->jitdump;
	return (struct jit_log){ dump->loads.items, dump->loads.count, dump->opened,
				 dump->counts_cycles };
}
