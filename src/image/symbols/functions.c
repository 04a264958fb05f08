// Tiles an image with functions: its symbols, then its FDEs, then what is left between them.
#include <assert.h>
#include <inttypes.h>

#include "base/lock.h"
#include "image/dwarf/eh_frame.h"
#include "image/find/files.h"
#include "image/find/kernel.h"
#include "image/jit/jit.h"
#include "image/symbols/demangle.h"
#include "image/symbols/elf_symbols.h"
#include "image/symbols/folded.h"
#include "image/symbols/kallsyms.h"
#include "model/sample.h"

struct tiler {
	struct image *image;
	uint64_t at; // all before it is tiled
	const struct frame_range *range, *ranges_end;
};

/** False if it would be empty. There is room for it. */
static ALWAYS_INLINE bool add_tile(struct tiler *tiler, uint64_t end, const char *symbol,
				   bool is_bounded)
{
	struct image *image = tiler->image;
	if (end <= tiler->at)
		return false;
	assert(image->tiles.count < image->tiles.capacity);
	image->tiles.items[image->tiles.count++] =
		(struct tile){ tiler->at, symbol, 0, is_bounded };
	tiler->at = end;
	return true;
}

static void add_unnamed(struct tiler *tiler, uint64_t end)
{
	for (; tiler->range != tiler->ranges_end && tiler->range->start < end; tiler->range++) {
		const struct frame_range *range = tiler->range;
		add_tile(tiler, range->start, NULL, false);
		add_tile(tiler, MIN(range->end, end), NULL, range->start == tiler->at);
	}
	add_tile(tiler, end, NULL, false);
}

/** Call it while each address still has all its symbols. False when out of memory. */
static bool list_folded(struct image *image, const struct symbols *symbols)
{
	const struct symbol *all = symbols->all.items;
	for (size_t first = 0, end = 0; first < symbols->all.count; first = end) {
		while (end < symbols->all.count && all[end].start == all[first].start)
			end++;
		if (end - first == 1 || !symbols_are_folded(&all[first], end - first))
			continue;
		for (size_t i = first; i < end; i++) {
			struct function function = { image,
						     all[i].start,
						     all[i].end,
						     all[i].name,
						     .is_bounded = true,
						     .is_kernel = image_is_in_kernel(image),
						     .is_folded = true };
			if (!vec_push(&image->folded,
				      (struct named_function){ .function = function }))
				return false;
		}
	}
	return true;
}

/** Leaves one symbol at an address. A label inside a symbol that has a size ends with that. */
static void choose_symbols(struct symbols *symbols)
{
	struct symbol *all = symbols->all.items;
	size_t kept = 0;
	uint64_t sized_end = 0;
	for (size_t i = 0; i < symbols->all.count;) {
		struct symbol best = all[i];
		uint64_t end = 0;
		for (; i < symbols->all.count && all[i].start == best.start; i++) {
			if (!all[i].is_label)
				end = MAX(end, all[i].end);
			if (all[i].name != best.name && symbol_is_better(&all[i], &best))
				best = all[i];
		}
		if (best.is_label && best.start < sized_end)
			best.end = MIN(best.end, sized_end);
		best.end = best.is_label ? best.end : end;
		sized_end = MAX(sized_end, end);
		all[kept++] = best;
	}
	symbols->all.count = kept;
}

/** Where the next FDE starts, after the place that tiling has reached. */
static uint64_t next_range_start(struct tiler *tiler)
{
	while (tiler->range != tiler->ranges_end && tiler->range->start <= tiler->at)
		tiler->range++;
	return tiler->range != tiler->ranges_end ? tiler->range->start : UINT64_MAX;
}

/** A function goes on after one that is nested in it, and that rest is added to `parts`. */
static bool add_tiles(struct tiler *tiler, const struct symbols *symbols, struct cold_parts *parts)
{
	// Each has a gap before it, and a symbol may have the rest of an outer one after it.
	size_t most = 3 * symbols->all.count + 2 * (tiler->ranges_end - tiler->range) + 1;
	if (most > UINT32_MAX || !vec_reserve(&tiler->image->tiles, most))
		return false;
	const struct symbol *outer = NULL;
	vec_for_each(symbol, &symbols->all) {
		uint64_t next = symbol == vec_last(&symbols->all) ? UINT64_MAX : symbol[1].start;
		add_unnamed(tiler, symbol->start);
		uint64_t end = MIN(symbol->end, next);
		if (symbol->is_label && symbols->is_partial)
			end = MIN(end, next_range_start(tiler));
		if (!symbol->is_label && (!outer || symbol->end >= outer->end))
			outer = symbol;
		add_tile(tiler, end, symbol->name, true);
		uint64_t rest = tiler->at;
		if (outer && add_tile(tiler, MIN(outer->end, next), outer->name, false) &&
		    !vec_push(&parts->all, (struct cold_part){ rest, outer->start }))
			return false;
	}
	add_unnamed(tiler, UINT64_MAX);
	return true;
}

static NOINLINE uint32_t add_function(struct image *image, struct tile *tile)
{
	LOCK_SCOPE(&image->functions_mutex);
	if (tile->number)
		return tile->number;
	struct named_function *named = &image->functions.items[image->functions.count++];
	uint64_t end = tile == vec_last(&image->tiles) ? UINT64_MAX : tile[1].start;
	*named = (struct named_function){ .function = { image, tile->start, end, tile->symbol,
							&named->function, tile->is_bounded,
							image_is_in_kernel(image), false } };
	atomic_store_explicit(&tile->number, image->functions.count, memory_order_release);
	return image->functions.count;
}

static struct tile *find_tile(const struct image *image, uint64_t offset)
{
	const struct function_index *index = &image->lookup;
	struct tile *tiles = image->tiles.items;
	if (offset < index->base)
		return tiles;
	size_t stretch = MIN((offset - index->base) >> index->shift, index->stretches - 1);
	size_t low = index->firsts[stretch];
	for (size_t count = index->firsts[stretch + 1] - low + 1; count > 1;) {
		size_t half = count / 2;
		low += tiles[low + half].start <= offset ? half : 0;
		count -= half;
	}
	return &tiles[low];
}

static struct function *find_function(struct image *image, uint64_t offset)
{
	struct tile *tile = find_tile(image, offset);
	uint32_t number = atomic_load_explicit(&tile->number, memory_order_acquire);
	return &image->functions.items[(likely(number) ? number : add_function(image, tile)) - 1]
			.function;
}

static bool index_functions(struct image *image)
{
	struct function_index *index = &image->lookup;
	const struct tile *tiles = image->tiles.items;
	size_t count = image->tiles.count;
	index->stretches = count / 2 + 1;
	index->firsts = calloc(index->stretches + 1, sizeof(*index->firsts));
	// Not vec_reserve(): a huge page would be mostly wasted.
	image->functions.items = reallocarray(NULL, count, sizeof(*image->functions.items));
	image->functions.capacity = count;
	if (!index->firsts || !image->functions.items)
		return false;
	// The last stretch takes all that is left, so that code far off does not coarsen the rest.
	index->base = tiles[count > 1].start;
	uint64_t span = tiles[count - 1 - count / 8].start - index->base;
	while (index->shift < 63 && span >> index->shift >= index->stretches)
		index->shift++;
	size_t last = 0;
	for (size_t stretch = 0; stretch < index->stretches; stretch++) {
		while (last + 1 < count &&
		       (tiles[last + 1].start - index->base) >> index->shift < stretch)
			last++;
		index->firsts[stretch] = last;
	}
	index->firsts[index->stretches] = count - 1;
	return true;
}

static void set_parents(struct image *image, const struct cold_parts *cold_parts)
{
	vec_for_each(named, &image->folded) {
		named->function.parent = &named->function;
		find_function(image, named->function.start)->is_folded = true;
	}
	vec_for_each(part, &cold_parts->all)
		find_function(image, part->start)->parent =
			find_function(image, part->parent_start);
}

static bool read_kernel_symbols(struct image *image, struct symbols *symbols)
{
	struct image_set *set = image->set;
	const struct image_identity *identity = &image->identity;
	if (kernel_is_lone_function(image))
		return vec_push(&symbols->all,
				(struct symbol){ .start = identity->start,
						 .end = identity->start + identity->size,
						 .name = identity->path,
						 .rank = RANK_GLOBAL });
	if (image_is_guest_kernel(image))
		return kallsyms_read_symbols(image, symbols);
	bool is_kernel = image == set->kernel;
	bool prefers_list =
		is_kernel ? set->search.kallsyms || !elf_has_section(&image->file, ".symtab")
			  : identity->kind == IMAGE_MODULE && !image->file.elf;
	if (prefers_list && kallsyms_load(set) && (is_kernel || kallsyms_has_module(image)))
		return kallsyms_read_symbols(image, symbols);
	return elf_read_symbols(image, symbols);
}

static bool read_symbols(struct image *image, struct symbols *symbols)
{
	if (image_is_in_kernel(image))
		return read_kernel_symbols(image, symbols);
	if (image->identity.kind == IMAGE_ANONYMOUS || image->identity.kind == IMAGE_JITDUMP)
		return jit_read_symbols(image, symbols);
	return elf_read_symbols(image, symbols);
}

static void tile(struct image *image)
{
	struct symbols symbols = { 0 };
	struct cold_parts cold_parts = { 0 };
	struct frame_ranges ranges = { 0 };
	image_locate(image);
	bool fits = read_symbols(image, &symbols) &&
		    symbols_find_cold_parts(&symbols, &cold_parts) &&
		    vec_sort_by_start(&symbols.all) && list_folded(image, &symbols) &&
		    eh_frame_read_ranges(image, &ranges);
	if (fits) {
		choose_symbols(&symbols);
		struct tiler tiler = { .image = image };
		if (ranges.all.count) {
			tiler.range = ranges.all.items;
			tiler.ranges_end = ranges.all.items + ranges.all.count;
		}
		fits = add_tiles(&tiler, &symbols, &cold_parts) && index_functions(image);
	}
	if (notices_allocated(image->set->notices, fits))
		set_parents(image, &cold_parts);
	else
		vec_free(&image->tiles);
	vec_free(&symbols.all);
	vec_free(&cold_parts.all);
	vec_free(&ranges.all);
}

const struct function *image_function(struct image *image, uint64_t offset)
{
	image_once(image, &image->is_tiled, tile);
	return image->tiles.count ? find_function(image, offset) : NULL;
}

const struct function *function_among_folded(const struct function *folded, const char *name)
{
	const struct named_function *all = folded->image->folded.items;
	for (size_t i =
		     count_up_to(all, folded->image->folded.count, function.start, folded->start);
	     i-- && all[i].function.start == folded->start;)
		if (symbol_has_name(all[i].function.symbol, name))
			return &all[i].function;
	return NULL;
}

/** It lasts as long as the image. NULL when out of memory. */
static const char *make_name(const struct function *function)
{
	CLEANUP(buffer_free) struct buffer name = { 0 };
	if (function->symbol) {
		demangle_symbol(&name, function->symbol);
	} else {
		const char *file = path_basename(function->image->identity.path);
		int length = strlen(file), bracket = *file == '[' && file[length - 1] == ']';
		buffer_printf(&name, "[%.*s", length - 2 * bracket, file + bracket);
		if (function->start)
			buffer_printf(&name, "+0x%" PRIx64, function->start);
		buffer_add_char(&name, ']');
	}
	const char *text = buffer_string(&name);
	struct made_name *made = name.failed ? NULL : malloc(sizeof(*made) + name.size + 1);
	if (!made)
		return NULL;
	memcpy(made->text, text, name.size + 1);
	made->next = atomic_exchange(&function->image->made_names, made);
	return made->text;
}

const char *function_name(const struct function *function, bool demangle)
{
	if (function->symbol && !(demangle && may_be_mangled(function->symbol)))
		return function->symbol;
	struct named_function *named = container_of(function, struct named_function, function);
	const char *name = atomic_load_explicit(&named->name, memory_order_acquire);
	if (name)
		return name;
	const char *made = make_name(function);
	if (!notices_allocated(function->image->set->notices, made))
		return function->symbol ?: UNKNOWN_NAME;
	return atomic_compare_exchange_strong(&named->name, &name, made) ? made : name;
}
