// What an address is named as: its function, the functions inlined there, and their source lines.
// Every output gets its names from here.
#pragma once

#include "model/frame.h"
#include "session/session.h"

/** What to find out. Each takes time, and lines by far the most. */
enum naming {
	NAME_FUNCTIONS = 1 << 0,
	NAME_DEMANGLED = 1 << 1,
	NAME_INLINED = 1 << 2, // each inlined function is a frame
	NAME_LINES = 1 << 3,
	NAME_KEEPS_OCAML_AND_D = 1 << 4, // mangled, in spite of NAME_DEMANGLED
};

/** Functions, demangled and inlined as the session's options say. */
unsigned session_naming(const struct session *session);

/** A place in a binary. All that it points to lasts as long as the session. */
struct site {
	struct image *image; // NULL outside any mapping
	uint64_t offset;
	const struct function *function;   // that holds the place, which may be a .cold part
	const char *name;		   // of that function, or of the one it is a part of
	const struct source_frame *source; // innermost first
	uint32_t source_count;
	uint32_t frame_count; // the real function, and with NAME_INLINED those inlined into it
	bool is_ambiguous;    // folded code that no caller has named: its frames are inferred
};

/** The site of an address that no mapping holds, and of a marker. */
extern const struct site site_unknown;

/** `image` may be NULL. Thread-safe. False when out of memory. */
bool site_look_up(struct image *image, uint64_t offset, unsigned naming, struct site *site);

/** A whole function, as one frame. With NAME_LINES it has the line where it starts. */
struct site site_of_function(const struct function *function, unsigned naming);

/** Whether its name depends on its caller. That takes DWARF, so it goes with NAME_INLINED. */
static inline bool site_is_folded(const struct site *site, unsigned naming)
{
	return site->function && site->function->is_folded && naming & NAME_INLINED;
}

/** Of folded functions, the one that the caller's source names. NULL if unknown, or no caller. */
const struct function *site_find_callee(const struct function *folded,
					const struct context *context, const struct frame *caller);

/** A place in such a callee. It has no lines if those at the offset are another function's. */
struct site site_in_callee(const struct function *callee, uint64_t offset, unsigned naming);

struct named_frame {
	const char *function;
	struct image *image; // NULL for a marker, and outside any mapping
	const char *file;    // NULL if unknown
	uint32_t line;
	uint32_t flags; // enum frame_flag
};

/**
 * One of the frames that a stack's frame with these flags stands for. Each keeps its marks.
 * Depth 0 is the real function, and the innermost inlined one is the last.
 */
struct named_frame site_frame(const struct site *site, uint32_t depth, uint32_t flags);
