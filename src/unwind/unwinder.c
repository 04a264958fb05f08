#include "unwind/unwinder.h"

#include <fnmatch.h>

struct unwinder *unwinder_create(const struct machine *machine, struct unwind_history *history)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));
	if (unwinder) {
		unwinder->machine = machine;
		unwinder->history = history;
	}
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	table_free(&unwinder->row_at);
	table_free(&unwinder->row_numbers);
	vec_free(&unwinder->rows);
	table_free(&unwinder->traits);
	table_free(&unwinder->call_sites);
	table_free(&unwinder->function_numbers);
	free(unwinder);
}

// Here and below, what cannot be cached for lack of memory is looked up again next time.
const struct cfi_row *unwinder_load_row(struct unwinder *unwinder, const struct mapping *mapping,
					uint64_t offset)
{
	static const struct cfi_row outermost = { .return_address.kind = CFI_UNDEFINED };
	struct image *image = mapping->image;
	const struct cfi_row *row = image_cfi_row(image, offset);
	if (!row && image_arch(image) &&
	    unwinder_is_outermost(unwinder, &(struct place){ mapping, offset, NULL }))
		row = &outermost;
	uint32_t number = table_get(&unwinder->row_numbers, (uintptr_t)row, 0);
	if (!number && vec_push(&unwinder->rows, row)) {
		number = unwinder->rows.count;
		table_set(&unwinder->row_numbers, (uintptr_t)row, 0, number);
	}
	if (number)
		table_set(&unwinder->row_at, offset, image_index(image), number);
	return row;
}

struct place unwinder_locate_signed(struct unwinder *unwinder, uint64_t *return_address)
{
	// The signature fills the bits above the kernel's address size, which is not recorded.
	static const uint8_t address_sizes[] = { 52, 48, 47, 42, 39, 36 };
	for (size_t i = 0; i < ARRAY_SIZE(address_sizes); i++) {
		uint64_t stripped = *return_address & ((UINT64_C(1) << address_sizes[i]) - 1);
		struct place place = unwinder_locate(unwinder, stripped - 1);
		if (place.mapping) {
			*return_address = stripped;
			return place;
		}
	}
	return (struct place){ 0 };
}

bool sample_register(const struct perf_sample *sample, const struct abi *abi, unsigned slot,
		     uint64_t *value)
{
	uint64_t recorded = sample->event->attr.sample_regs_user;
	uint64_t bit = UINT64_C(1) << abi->perf_register[slot];
	if (!sample->user_regs || !sample->user_regs_abi || !(recorded & bit))
		return false;
	size_t index = __builtin_popcountll(recorded & (bit - 1));
	*value = load_u64(sample->user_regs + 8 * index, sample->big_endian);
	return true;
}

const struct function *place_function(const struct place *place)
{
	const struct function *function =
		place->mapping ? image_function(place->mapping->image, place->offset) : NULL;
	return function ? function->parent : NULL;
}

bool place_has_binary(const struct place *place)
{
	return place->mapping && image_status(place->mapping->image).state == IMAGE_FOUND;
}

bool place_lacks_binary(const struct place *place)
{
	return place->mapping && !image_is_jit(place->mapping->image) && !place_has_binary(place);
}

const uint8_t *place_code(const struct place *place, int64_t distance, size_t size)
{
	size_t available = 0;
	const uint8_t *code = place->mapping ? image_code(place->mapping->image,
							  place->offset + distance, &available)
					     : NULL;
	return available >= size ? code : NULL;
}

struct code_window place_window(const struct place *place)
{
	const uint64_t reach = 64; // longer than any prologue or epilogue
	struct image *image = place->mapping->image;
	const struct function *function = image_function(image, place->offset);
	if (!function)
		return (struct code_window){ 0 };
	uint64_t before = MIN((place->offset - function->start) / 4, reach);
	size_t size = 0;
	const uint8_t *code = image_code(image, place->offset - 4 * before, &size);
	if (!code || size / 4 <= before)
		return (struct code_window){ 0 };
	uint64_t after = MIN(size / 4 - before, MIN((function->end - place->offset) / 4, reach));
	return (struct code_window){ code + 4 * before, -(int)before, after };
}

static const struct {
	const char *pattern;
	enum function_trait trait;
} named_traits[] = {
	{ "_start", TRAIT_STARTS_THREAD },
	{ "_dl_start_user", TRAIT_STARTS_THREAD },
	{ "thread_start", TRAIT_STARTS_THREAD },
	{ "__start_thread", TRAIT_STARTS_THREAD },
	{ "clone", TRAIT_STARTS_THREAD },
	{ "clone3", TRAIT_STARTS_THREAD },
	{ "__clone", TRAIT_STARTS_THREAD },
	{ "__clone3", TRAIT_STARTS_THREAD },
	{ "runtime.goexit*", TRAIT_STARTS_THREAD },
	{ "runtime.mstart*", TRAIT_STARTS_THREAD },
	{ "runtime.rt0_go*", TRAIT_STARTS_THREAD },
	{ "__libc_start_*main*", TRAIT_STARTS_PROGRAM },
	{ "start_thread", TRAIT_STARTS_PROGRAM },
	{ "main", TRAIT_MAIN },
	{ "*@plt", TRAIT_STUB },
	{ ".plt", TRAIT_STUB },
	{ "asm_*", TRAIT_ENTERS_KERNEL },
	{ "el1h_64_*[qc]", TRAIT_ENTERS_KERNEL },
};

unsigned unwinder_traits(struct unwinder *unwinder, const struct function *function)
{
	const unsigned cached = 1U << 31;
	if (!function)
		return 0;
	unsigned traits = table_get(&unwinder->traits, (uintptr_t)function, 0);
	if (traits)
		return traits & ~cached;
	if (!function->is_kernel && image_is_entry_point(function->image, function->start))
		traits = TRAIT_STARTS_THREAD;
	for (size_t i = 0; function->symbol && i < ARRAY_SIZE(named_traits); i++)
		if (!fnmatch(named_traits[i].pattern, function->symbol, 0))
			traits |= named_traits[i].trait;
	table_set(&unwinder->traits, (uintptr_t)function, 0, traits | cached);
	return traits;
}

/** A stripped ld.so has neither a symbol nor an FDE for its first few instructions. */
static bool follows_entry_point(const struct place *place)
{
	const unsigned start_up_bytes = 96;
	for (unsigned back = 0; back < start_up_bytes && back <= place->offset; back++)
		if (image_is_entry_point(place->mapping->image, place->offset - back))
			return true;
	return false;
}

bool unwinder_is_outermost(struct unwinder *unwinder, const struct place *place)
{
	if (place_has_no_caller(place))
		return true;
	const struct function *function = place_function(place);
	if (unwinder_traits(unwinder, function) & TRAIT_STARTS_THREAD)
		return true;
	return function && !function->is_bounded && place_has_binary(place) &&
	       follows_entry_point(place);
}

bool unwinder_has_no_frame(struct unwinder *unwinder, const struct abi *abi,
			   const struct place *place)
{
	if (!place_code(place, 0, 1))
		return false;
	const struct function *function = place_function(place);
	if (!function)
		return false;
	if ((unwinder_traits(unwinder, function) & TRAIT_STUB) ||
	    (function->is_bounded && function->start == place->offset))
		return true;
	const uint8_t x86_ret = 0xc3;
	return abi->chain == CHAIN_FRAME_POINTER && *place_code(place, 0, 1) == x86_ret;
}
