#include "unwind/unwinder.h"

struct unwinder *unwinder_create(const struct machine *machine, struct unwind_study *study,
				 struct notices *notices)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));
	if (unwinder) {
		unwinder->machine = machine;
		unwinder->study = study;
		unwinder->notices = notices;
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
	table_free(&unwinder->code_row_at);
	intern_free(&unwinder->code_rows);
	table_free(&unwinder->traits);
	table_free(&unwinder->kernel_entries);
	table_free(&unwinder->call_sites);
	table_free(&unwinder->function_numbers);
	free(unwinder);
}

/** Its number in `code_rows`, or 0 if there is no row. */
static uint32_t make_code_row(struct unwinder *unwinder, const struct abi *abi,
			      const struct place *place, bool is_call)
{
	union cfi_row_room room;
	struct row_question question = { abi, place, unwinder_traits_at(unwinder, place), is_call,
					 &unwinder->recent_effects };
	enum row_answer answer = row_from_code(&question, &room);
	uint32_t number = answer == ROW_FOUND ? intern_bytes(&unwinder->code_rows, &room,
							     cfi_row_size(&room.row))
					      : 0;
	notices_allocated(unwinder->notices, number || answer == ROW_UNKNOWN);
	return number;
}

const struct cfi_row *unwinder_code_row(struct unwinder *unwinder, const struct abi *abi,
					const struct place *place, bool is_call)
{
	if (!place->mapping)
		return NULL;
	// All that the answer depends on is in the key.
	uint32_t subkey =
		image_index(place->mapping->image) << 2 | (abi == &abi_i386) << 1 | is_call;
	uint32_t cached = table_get(&unwinder->code_row_at, place->offset, subkey);
	if (!cached) {
		const struct arch *arch = image_arch(place->mapping->image);
		bool fits = !arch || arch->abi == abi;
		cached = (fits ? make_code_row(unwinder, abi, place, is_call) : 0) + 1;
		// What cannot be cached for lack of memory is worked out again next time.
		table_set(&unwinder->code_row_at, place->offset, subkey, cached);
	}
	return cached > 1
		       ? (const struct cfi_row *)intern_get(&unwinder->code_rows, cached - 1)->bytes
		       : NULL;
}

/** glibc's __start_context, where x86-64 fibers start. Its CFI claims a caller. */
static bool starts_fiber(const struct place *place, const struct function *function)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa },
			     rbx_to_rsp[] = { 0x48, 0x89, 0xdc };
	if (!function || function->start != place->offset || place->row->abi != &abi_x86_64)
		return false;
	const uint8_t *code = place_code(place, 0, sizeof(endbr64) + sizeof(rbx_to_rsp));
	if (code && !memcmp(code, endbr64, sizeof(endbr64)))
		code += sizeof(endbr64);
	return code && !memcmp(code, rbx_to_rsp, sizeof(rbx_to_rsp));
}

/** The row of the CFI, or a better one where the function is known to have misleading CFI. */
static const struct cfi_row *choose_row(struct unwinder *unwinder, const struct place *place,
					const struct function *function)
{
	static const struct cfi_row outermost = { .return_address.kind = CFI_UNDEFINED };
	const struct cfi_row *row = place->row;
	if (row ? starts_fiber(place, function) : unwinder_is_outermost(unwinder, place))
		return &outermost;
	if (!row || !row->is_go)
		return row;
	unsigned traits = unwinder_traits(unwinder, function);
	if (traits & TRAIT_STARTS_THREAD)
		return &outermost;
	if (traits & TRAIT_SIGNAL_TRAMPOLINE)
		return NULL; // Go describes it as a plain function
	const struct cfi_row *from_code =
		traits & TRAIT_SWITCHES_STACK ? unwinder_code_row(unwinder, row->abi, place, false)
					      : NULL;
	return from_code && from_code->cfa.kind == CFI_ON_OTHER_STACK ? from_code : row;
}

uint32_t unwinder_load_place(struct unwinder *unwinder, const struct mapping *mapping,
			     uint64_t offset)
{
	struct image *image = mapping->image;
	const struct arch *arch = image_arch(image);
	struct place place = { mapping, offset, .row = image_cfi_row(image, offset) };
	if (arch) {
		const struct function *function = image_function(image, offset);
		place.interrupts_caller = place.row && place.row->is_go &&
					  (unwinder_traits(unwinder, function) & TRAIT_PREEMPTS);
		place.row = choose_row(unwinder, &place, function);
		const struct function *next = function && function->end == offset + 1
						      ? image_function(image, offset + 1)
						      : NULL;
		place.precedes_entry = next && next->is_bounded && arch->abi &&
				       !place_may_end_call(arch->abi, &place);
	}

	uint32_t number = table_get(&unwinder->row_numbers, (uintptr_t)place.row, 0);
	if (!number && vec_push(&unwinder->rows, plain_row_of(place.row))) {
		number = unwinder->rows.count;
		table_set(&unwinder->row_numbers, (uintptr_t)place.row, 0, number);
	}
	if (!notices_allocated(unwinder->notices, number))
		return 0;
	uint32_t value = number | (place.precedes_entry ? PRECEDES_ENTRY : 0) |
			 (place.interrupts_caller ? INTERRUPTS_CALLER : 0);
	table_set(&unwinder->row_at, offset, image_index(image), value);
	return value;
}

uint64_t unwinder_strip_signature(const struct unwinder *unwinder, uint64_t return_address)
{
	// The signature fills the bits above the kernel's address size, which is not recorded.
	static const uint8_t address_sizes[] = { 64, 52, 48, 47, 42, 39, 36 };
	for (size_t i = 0; i < ARRAY_SIZE(address_sizes); i++) {
		uint64_t stripped = return_address & UINT64_MAX >> (64 - address_sizes[i]);
		if (space_find(unwinder->context->user, stripped - 1))
			return stripped;
	}
	return return_address;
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

unsigned unwinder_traits(struct unwinder *unwinder, const struct function *function)
{
	const unsigned cached = 1U << 31;
	if (!function)
		return 0;
	unsigned traits = table_get(&unwinder->traits, (uintptr_t)function, 0);
	if (!traits) {
		traits = function_traits(function) | cached;
		table_set(&unwinder->traits, (uintptr_t)function, 0, traits);
	}
	return traits & ~cached;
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

bool unwinder_has_no_frame(struct unwinder *unwinder, const struct place *place)
{
	const struct function *function = place_function(place);
	if (!function || place_lacks_binary(place))
		return false;
	return (unwinder_traits(unwinder, function) & TRAIT_STUB) ||
	       (function->is_bounded && function->start == place->offset);
}

enum hotspot_prologue unwinder_hotspot_prologue(struct unwinder *unwinder, const struct abi *abi,
						const struct place *place)
{
	// The entry is the method's start, or the next aligned address after a check of the class.
	const unsigned entry_alignment = 32;
	const struct function *function = place_function(place);
	if (abi != &abi_x86_64 || !(unwinder_traits(unwinder, function) & TRAIT_HOTSPOT_METHOD) ||
	    place->offset - function->start >= 2 * entry_alignment)
		return HOTSPOT_ELSEWHERE;
	unsigned distance = (place->offset - function->start) % entry_alignment;
	bool is_within = distance == HOTSPOT_SAVES_FP || distance == HOTSPOT_COPIES_SP ||
			 distance == HOTSPOT_RAISES_FP;
	return is_within ? distance : HOTSPOT_ELSEWHERE;
}
