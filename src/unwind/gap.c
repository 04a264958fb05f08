#include "unwind/gap.h"

#include "unwind/learned_callers.h"

#define X86_CALL 0xe8

// What a search of a caller found, as a value in `call_sites`: this plus the call's position.
enum {
	SITE_NONE = 1,
	SITE_SEVERAL,
	SITE_AT
};

static const char *skip_prefix(const char *text, const char *prefix)
{
	return starts_with(text, prefix) ? text + strlen(prefix) : text;
}

/** "memset@plt" leads to memset, under an inner name like __GI___libc_memset or __memset_avx2. */
static bool stub_leads_to(const struct function *stub, const struct function *function)
{
	const char *at = stub->symbol ? strstr(stub->symbol, "@plt") : NULL;
	if (!at || !function->symbol)
		return false;
	const char *wanted = stub->symbol + strspn(stub->symbol, "_");
	const char *name = skip_prefix(function->symbol, "__GI_");
	bool is_inner = starts_with(name, "__");
	name = skip_prefix(name + strspn(name, "_"), "libc_");
	size_t size = at - wanted;
	return size && !strncmp(name, wanted, size) &&
	       (!name[size] || name[size] == '@' || (is_inner && name[size] == '_'));
}

static uint32_t search_caller(const struct unwinder *unwinder, const struct abi *abi,
			      const struct mapping *mapping, const struct function *caller,
			      const struct function *callee)
{
	size_t size = 0;
	const uint8_t *code = image_code(caller->image, caller->start, &size);
	size = code ? MIN(MIN(size, caller->end - caller->start), INT32_MAX) : 0;
	uint32_t found = SITE_NONE;
	for (size_t at = 0; at + abi->call_size <= size; at += abi->call_alignment) {
		if (abi->chain == CHAIN_FRAME_POINTER) { // the quick way past most bytes
			const uint8_t *call =
				memchr(code + at, X86_CALL, size - abi->call_size + 1 - at);
			if (!call)
				break;
			at = call - code;
		}
		const struct function *target = call_target(abi, unwinder->sample->big_endian,
							    mapping, caller->start + at, code + at);
		if (!target || (target != callee && !stub_leads_to(target, callee)))
			continue;
		if (found != SITE_NONE)
			return SITE_SEVERAL;
		found = SITE_AT + at;
	}
	return found;
}

static uint32_t find_call(struct unwinder *unwinder, const struct abi *abi,
			  const struct mapping *mapping, const struct function *caller,
			  const struct function *callee)
{
	// A search sees only the calls that stay within the mapping.
	uint32_t number =
		table_get(&unwinder->function_numbers, (uintptr_t)caller, mapping->placement);
	if (!number) {
		number = unwinder->function_numbers.count + 1;
		if (!table_set(&unwinder->function_numbers, (uintptr_t)caller, mapping->placement,
			       number))
			return search_caller(unwinder, abi, mapping, caller, callee);
	}
	uint32_t found = table_get(&unwinder->call_sites, (uintptr_t)callee, number);
	if (!found) {
		found = search_caller(unwinder, abi, mapping, caller, callee);
		table_set(&unwinder->call_sites, (uintptr_t)callee, number, found);
	}
	return found;
}

void fill_gap(struct unwinder *unwinder, const struct abi *abi, const struct place *callee,
	      const struct place *outer, bool is_leaf)
{
	const struct mapping *mapping = outer->mapping;
	const struct function *function = place_function(callee);
	const struct function *caller = place_call_target(abi, unwinder->sample->big_endian, outer);
	// The frame was linked after all, by code whose CFI does not show it.
	if (caller && caller == function && !is_leaf)
		return;

	uint32_t found = SITE_NONE;
	if (caller && function)
		found = find_call(unwinder, abi, mapping, caller, function);
	if (caller && caller == function && found == SITE_NONE)
		return;
	uint64_t return_address = found < SITE_AT ? learned_caller(unwinder, callee, outer) : 0;
	if (!return_address && found != SITE_NONE) {
		// Of several calls none is named: the function's first byte stands for them.
		uint64_t position = found == SITE_SEVERAL ? 1 : found - SITE_AT + abi->call_size;
		return_address = mapping->start + (caller->start - mapping->offset) + position;
	}
	unwinder_push(unwinder, return_address,
		      return_address ? FRAME_RETURN_ADDRESS | frame_inferred(DOUBT_SKIPPED_CALLER)
				     : FRAME_LOST);
}
