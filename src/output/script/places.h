// All that `script` says about an address. A worker formats each piece of it once, and then copies.
#pragma once

#include "base/buffer.h"
#include "base/table.h"
#include "machine/machine.h"
#include "model/sample.h"
#include "symbolize/site.h"

enum piece_role {
	PIECE_PLACE,	      // "    4011d6 main+0x16 (/bin/x)"
	PIECE_FRAME,	      // the lines of a call chain's frame
	PIECE_RETURN_FRAME,   // the same for a return address
	PIECE_INFERRED_FRAME, // those two with "main [inferred]"
	PIECE_INFERRED_RETURN_FRAME,
	PIECE_SOURCE_LINE, // "\n  x.c:12"
	PIECE_NAME,	   // "main"; empty if there is none
	PIECE_PATH,	   // "/bin/x"; empty if there is none
	PIECE_BRANCH_END,  // one end of an entry in a branch stack
	PIECE_CODE,	   // the instruction, in the mode of its binary
	PIECE_CODE_32,
	PIECE_CODE_16,
	PIECE_ROLE_COUNT,
};

static inline enum piece_role piece_of_frame(uint32_t flags)
{
	if (flags & FRAME_INFERRED)
		return flags & FRAME_RETURN_ADDRESS ? PIECE_INFERRED_RETURN_FRAME
						    : PIECE_INFERRED_FRAME;
	return flags & FRAME_RETURN_ADDRESS ? PIECE_RETURN_FRAME : PIECE_FRAME;
}

struct place_style {
	const struct machine *machine;
	uint32_t fields; // enum script_field
	unsigned naming; // enum naming
	bool full_source_paths;
};

/** Valid until the next call on its cache. */
struct place_text {
	const char *text;
	size_t size;
};

#define RECENT_PIECE_BITS 14

struct place_cache {
	const struct place_style *style;
	struct buffer text; // each piece after its size; `failed` is the whole cache's
	struct table by_placement;
	const struct space *kernel; // that `recent` holds for
	struct recent_piece {
		uint64_t vaddr;
		const struct space *user;
		uint32_t offset; // in `text`; 0 in an empty slot
		uint32_t size : 28, role : 4;
	} recent[1 << RECENT_PIECE_BITS];
};

_Static_assert(PIECE_ROLE_COUNT <= 1 << 4, "a role fits a recent piece");

/** NULL when out of memory. The style outlives the cache. */
struct place_cache *place_cache_create(const struct place_style *style);
void place_cache_destroy(struct place_cache *cache);

static inline struct recent_piece *place_cache_slot(struct place_cache *cache, uint64_t vaddr,
						    enum piece_role role)
{
	return &cache->recent[hash_to_slot(vaddr + role * 0x3779b9U, RECENT_PIECE_BITS)];
}

struct place_text place_cache_find(struct place_cache *cache, const struct context *context,
				   uint64_t vaddr, enum piece_role role);

static ALWAYS_INLINE struct place_text place_piece(struct place_cache *cache,
						   const struct context *context, uint64_t vaddr,
						   enum piece_role role)
{
	const struct recent_piece *slot = place_cache_slot(cache, vaddr, role);
	if (likely(slot->vaddr == vaddr && slot->user == context->user && slot->role == role &&
		   slot->offset && cache->kernel == context->kernel))
		return (struct place_text){ cache->text.bytes + slot->offset, slot->size };
	return place_cache_find(cache, context, vaddr, role);
}

static ALWAYS_INLINE void place_add(struct buffer *out, struct place_cache *cache,
				    const struct context *context, uint64_t vaddr,
				    enum piece_role role)
{
	struct place_text piece = place_piece(cache, context, vaddr, role);
	buffer_add(out, piece.text, piece.size);
}

/** Formats a piece afresh. A frame in folded code is empty, since its name needs its caller. */
void place_format(struct buffer *out, const struct place_style *style,
		  const struct context *context, uint64_t vaddr, enum piece_role role);

/** The lines of such a frame. `caller` may be NULL. False if its name is only one of several. */
bool place_format_folded(struct buffer *out, const struct place_style *style,
			 const struct context *context, const struct frame *frame,
			 const struct frame *caller, bool marks_inferred);

/** The line of a frame that is a marker. */
void place_format_marker(struct buffer *out, const struct place_style *style,
			 const struct frame *frame);
