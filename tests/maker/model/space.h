// An address space: moves each file from where qemu loaded it to where Linux would have.
#ifndef MAKER_SPACE_H
#define MAKER_SPACE_H

#include <stdbool.h>

#include "symbols.h"

#define PAGE 4096
#define MAX_SPANS 256

struct span {
	uint64_t low, high; // qemu's addresses
	uint64_t shift;	    // the recorded address less qemu's
	uint64_t bias;	    // the recorded address less the file's
	const struct object *object;
};

struct space {
	// Generated code holds addresses and distances, so beside it no file can be moved.
	bool has_generated_code;
	uint64_t top; // files are placed downwards from here
	struct span spans[MAX_SPANS];
	unsigned count;
};

static inline uint64_t page_up(uint64_t size)
{
	return (size + PAGE - 1) / PAGE * PAGE;
}

// Adds a file that qemu loaded at `low`. If `address` is 0, one is chosen.
struct span *space_add(struct space *space, const struct object *object, uint64_t low,
		       uint64_t address);
void space_remove(struct space *space, uint64_t low);
// Both take qemu's address. The first gives NULL if no file is there; the second takes
// that for generated code, or fails if there is none.
const struct span *space_find(const struct space *space, uint64_t address);
const struct span *space_code(const struct space *space, uint64_t address);

#endif
