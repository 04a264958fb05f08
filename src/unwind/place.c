#include "unwind/place.h"

#include "code/call_site.h"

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

bool place_may_end_call(const struct abi *abi, const struct place *call)
{
	bool knows_calls = abi->chain == CHAIN_FRAME_POINTER || abi->chain == CHAIN_FRAME_RECORD;
	return !knows_calls || !call->mapping ||
	       call_precedes(call->mapping, place_vaddr(call) + 1);
}

const struct function *call_target(const struct abi *abi, bool big_endian,
				   const struct mapping *mapping, uint64_t offset,
				   const uint8_t *code)
{
	int64_t distance;
	if (!abi->decode_call(code, big_endian, &distance))
		return NULL;
	uint64_t target = offset + distance;
	if (target - mapping->offset >= mapping->end - mapping->start)
		return NULL;
	const struct function *function = image_function(mapping->image, target);
	return function && function->is_bounded && target - function->start <= abi->local_entry
		       ? function
		       : NULL;
}

const struct function *place_call_target(const struct abi *abi, bool big_endian,
					 const struct place *call)
{
	int64_t to_start = 1 - abi->call_size;
	const uint8_t *code = place_code(call, to_start, abi->call_size);
	return code ? call_target(abi, big_endian, call->mapping, call->offset + to_start, code)
		    : NULL;
}
