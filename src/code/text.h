// The bytes of code as they were when they ran.
#pragma once

#include "code/instruction.h"
#include "machine/machine.h"

enum {
	BLOCK_SIZE_LIMIT = 1024, // and then the rest of an instruction
	LONGEST_INSTRUCTION = 15,
};

struct x86_decoder;

/** All that decides what the code at an address means. It has no padding, so it can be a key. */
struct code_version {
	struct image *image;
	uint64_t bias; // an address less its offset in the image
	uint32_t placement;
	uint32_t text_pokes; // 0 outside the kernel
	uint64_t isa;	     // enum isa
};

static inline struct code_version code_version_of(const struct mapping *mapping,
						  const struct context *context, enum isa isa)
{
	return (struct code_version){ mapping->image, mapping->start - mapping->offset,
				      mapping->placement,
				      mapping->is_kernel ? context->text_pokes : 0, isa };
}

/** Enough for one block. */
struct text {
	const uint8_t *bytes;
	size_t size;
	enum isa isa;
	uint8_t patched[BLOCK_SIZE_LIMIT + LONGEST_INSTRUCTION];
};

/** False if there is no code to be had at `vaddr`. */
bool text_read(struct text *text, const struct machine *machine, const struct code_version *version,
	       uint64_t vaddr);

/** False if no whole instruction starts `at` bytes in, and then `instruction` is left alone. */
bool text_decode(const struct text *text, struct x86_decoder *x86, size_t at,
		 struct instruction *instruction);
