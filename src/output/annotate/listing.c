#include "output/annotate/listing.h"

#include "image/binary.h"
#include "output/disassembly.h"

enum {
	LONGEST_LISTED = 4 << 20 // bytes; code without symbols may be one function
};

struct lister {
	struct annotation *annotation;
	const struct listing_rule *rule;
	struct disassembler disassembler;
	struct intern_set files;
	struct table line_numbers; // by line and file
};

int listing_depth(const struct listing_rule *rule, const struct site *site)
{
	uint32_t count = rule->naming & NAME_INLINED ? site->frame_count : 1;
	for (uint32_t depth = 0; site->function && depth < count; depth++)
		if (!strcmp(site_frame(site, depth, 0).function, rule->name))
			return (int)depth;
	return -1;
}

static int order_places(const struct image *image, uint64_t offset, const struct image *other_image,
			uint64_t other_offset)
{
	return COMPARE(image_index(image), image_index(other_image))
		       ?: COMPARE(offset, other_offset);
}

static int by_place(const void *left, const void *right)
{
	const struct known_place *a = left, *b = right;
	return order_places(a->function->image, a->offset, b->function->image, b->offset);
}

uint32_t listing_find(const struct annotation *annotation, const struct image *image,
		      uint64_t offset)
{
	const struct annotated_instruction *items = annotation->instructions.items;
	for (size_t low = 0, high = image ? annotation->instructions.count : 0; low < high;) {
		size_t middle = low + (high - low) / 2;
		const struct annotated_instruction *item = &items[middle];
		if (item->function->image == image && offset - item->offset < item->length)
			return middle;
		if (order_places(item->function->image, item->offset, image, offset) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return NO_INSTRUCTION;
}

bool listing_has_next(const struct annotation *annotation, uint32_t index)
{
	const struct annotated_instruction *item = &annotation->instructions.items[index];
	return index + 1 < annotation->instructions.count && item[1].function == item->function &&
	       item[1].offset == item->offset + item->length;
}

/** Its index plus 1, or 0 when out of memory. */
static uint32_t add_line(struct lister *lister, struct named_frame frame)
{
	struct annotation *annotation = lister->annotation;
	bool is_known = frame.file && frame.line;
	struct annotated_line line = { .file = is_known ? frame.file : "",
				       .line = is_known ? frame.line : 0,
				       .instruction = annotation->instructions.count };
	uint32_t file = intern_bytes(&lister->files, line.file, strlen(line.file));
	uint32_t number = table_get(&lister->line_numbers, line.line, file);
	if (number)
		return number;
	return file && vec_push(&annotation->lines, line) &&
			       table_set(&lister->line_numbers, line.line, file,
					 annotation->lines.count)
		       ? annotation->lines.count
		       : 0;
}

static uint64_t address_of(const struct function *function, uint64_t offset)
{
	uint64_t address = offset;
	if (!function->is_kernel)
		binary_link_vaddr(function->image, offset, &address);
	return address;
}

static bool add_instruction(struct lister *lister, const struct function *function, uint64_t offset,
			    const struct disassembly *decoded)
{
	struct site site;
	if (!site_look_up(function->image, offset, lister->rule->naming | NAME_LINES, &site))
		return false;
	// Folded code has several names, of which a site gives one.
	int depth = function->is_folded ? MAX(listing_depth(lister->rule, &site), 0)
					: listing_depth(lister->rule, &site);
	if (depth < 0)
		return true;
	uint32_t line = add_line(lister, site_frame(&site, depth, 0));
	struct annotated_instruction item = {
		function,	 offset,	address_of(function, offset),	    line - 1,
		decoded->length, decoded->kind, .is_indirect = decoded->is_indirect
	};
	uint64_t target = offset + (decoded->target - item.address);
	if (decoded->target && (target < function->start || target >= function->end))
		item.callee = image_function(function->image, target);
	if (*decoded->text && !(item.text = arena_string(&lister->annotation->arena, decoded->text,
							 strlen(decoded->text))))
		return false;
	return line && vec_push(&lister->annotation->instructions, item);
}

/** `place` to `end` are those in the function. */
static bool add_function(struct lister *lister, const struct function *function,
			 const struct known_place *place, const struct known_place *end)
{
	bool is_whole = function->end - function->start <= LONGEST_LISTED;
	for (uint64_t offset = function->start; offset < function->end;) {
		size_t size = 0;
		const uint8_t *bytes = lister->disassembler.arch
					       ? image_code(function->image, offset, &size)
					       : NULL;
		struct disassembly decoded = { 0 };
		if (bytes)
			disassemble(&lister->disassembler, bytes, size,
				    address_of(function, offset), &decoded);
		bool is_known = place < end && place->offset == offset;
		if (!is_known && (!is_whole || !decoded.length)) {
			offset = place < end ? place->offset : function->end;
			continue;
		}
		// Data among the code, or a jump over a prefix, makes instructions overlap.
		decoded.length = MAX(decoded.length, 1);
		for (; place < end && place->offset < offset + decoded.length; place++) {
			if (place->is_start && place->offset > offset) {
				decoded.length = place->offset - offset;
				break;
			}
		}
		if (!add_instruction(lister, function, offset, &decoded))
			return false;
		offset += decoded.length;
	}
	return true;
}

static struct unspool_error *view_image(struct lister *lister, struct image *image, bool wants_text)
{
	disassembler_close(&lister->disassembler);
	Elf *elf = binary_elf(image);
	const char *ident = elf ? elf_getident(elf, NULL) : NULL;
	lister->disassembler =
		(struct disassembler){ .arch = image_arch(image),
				       .big_endian = ident && ident[EI_DATA] == ELFDATA2MSB };
	return wants_text && lister->disassembler.arch ? disassembler_open(&lister->disassembler)
						       : NULL;
}

/** `place` to `end` are those in one image. Parts that never ran are listed too. */
static bool add_image(struct lister *lister, const struct known_place *place,
		      const struct known_place *end)
{
	struct image *image = place->function->image;
	CLEANUP(table_free) struct table parents = { 0 };
	for (const struct known_place *at = place; at < end; at++) {
		const struct function *function = image_function(image, at->offset);
		if (!function || !table_set(&parents, (uintptr_t)function->parent, 0, 1))
			return false;
	}
	for (uint64_t offset = 0; offset < UINT64_MAX;) {
		const struct function *function = image_function(image, offset);
		const struct known_place *first = place;
		while (place < end && place->offset < function->end)
			place++;
		if (table_get(&parents, (uintptr_t)function->parent, 0) &&
		    !add_function(lister, function, first, place))
			return false;
		offset = function->end > offset ? function->end : UINT64_MAX;
	}
	return true;
}

/** The file of the function's first instruction comes first, and code without a line last. */
static int in_reading_order(const void *left, const void *right, void *own_file)
{
	const struct annotated_line *a = left, *b = right;
	return COMPARE(!a->line, !b->line)
		       ?: COMPARE(strcmp(a->file, own_file) != 0, strcmp(b->file, own_file) != 0)
		       ?: strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static bool sort_lines(struct annotation *annotation)
{
	struct annotated_instruction *items = annotation->instructions.items;
	size_t count = annotation->lines.count, entry = 0;
	AUTO_FREE uint32_t *moved_to = calloc(count + 1, sizeof(*moved_to));
	if (!moved_to || !count)
		return moved_to;
	while (entry + 1 < annotation->instructions.count &&
	       items[entry].function != items[entry].function->parent)
		entry++;
	qsort_r(annotation->lines.items, count, sizeof(*annotation->lines.items), in_reading_order,
		(void *)annotation->lines.items[items[entry].line].file);
	for (size_t i = 0; i < count; i++)
		moved_to[items[annotation->lines.items[i].instruction].line] = i;
	vec_for_each(item, &annotation->instructions)
		item->line = moved_to[item->line];
	return true;
}

static bool has_line(const struct known_place *place)
{
	const struct source_frame *frames;
	return image_source(place->function->image, place->offset, false, &frames) && frames->line;
}

struct unspool_error *listing_make(struct annotation *annotation, const struct listing_rule *rule,
				   known_places *places, bool wants_text)
{
	struct lister lister = { .annotation = annotation, .rule = rule };
	struct unspool_error *err = NULL;
	vec_sort(places, by_place);
	for (size_t first = 0, end = 0; !err && first < places->count; first = end) {
		struct image *image = places->items[first].function->image;
		while (end < places->count && places->items[end].function->image == image)
			end++;
		err = view_image(&lister, image, wants_text || !has_line(&places->items[first]));
		if (!err && !add_image(&lister, places->items + first, places->items + end))
			err = error_no_memory();
	}
	disassembler_close(&lister.disassembler);
	intern_free(&lister.files);
	table_free(&lister.line_numbers);
	return err || sort_lines(annotation) ? err : error_no_memory();
}
