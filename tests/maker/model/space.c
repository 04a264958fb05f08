#include "space.h"

#include <inttypes.h>

#include "support.h"

// The highest free range, as Linux chooses, so that one freed by dlclose is used again.
static uint64_t free_range(const struct space *space, uint64_t size)
{
	uint64_t address = space->top - size;
	for (unsigned i = 0; i < space->count;) {
		const struct span *span = &space->spans[i++];
		uint64_t start = span->bias + span->object->low;
		if (address < span->bias + span->object->high && start < address + size) {
			address = start - size;
			i = 0;
		}
	}
	return address;
}

struct span *space_add(struct space *space, const struct object *object, uint64_t low,
		       uint64_t address)
{
	uint64_t size = page_up(object->high - object->low);
	if (space->count == MAX_SPANS)
		die("too many mapped files");
	if (space->has_generated_code)
		address = low;
	else if (!address)
		address = free_range(space, size);
	space->spans[space->count] =
		(struct span){ low, low + size, address - low, address - object->low, object };
	return &space->spans[space->count++];
}

void space_remove(struct space *space, uint64_t low)
{
	for (unsigned i = 0; i < space->count; i++)
		if (space->spans[i].low == low)
			space->spans[i] = space->spans[--space->count];
}

const struct span *space_find(const struct space *space, uint64_t address)
{
	for (unsigned i = 0; i < space->count; i++)
		if (space->spans[i].low <= address && address < space->spans[i].high)
			return &space->spans[i];
	return NULL;
}

const struct span *space_code(const struct space *space, uint64_t address)
{
	static const struct object no_file;
	static const struct span generated = { .object = &no_file };
	const struct span *span = space_find(space, address);
	if (!span && !space->has_generated_code)
		die("the code at %#" PRIx64 " is in no ELF file, and there is no jitdump", address);
	return span ? span : &generated;
}
