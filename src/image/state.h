// What an image and an image set hold. For this folder only.
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "image/binary.h"
#include "image/elf_file.h"
#include "image/find/debuginfod.h"
#include "image/image_set.h"
#include "image/jit/jitdump.h"
#include "image/symbols/symbols.h"

struct image_set {
	struct image_search search;
	struct image_origin origin;
	struct notices *notices;
	struct elf_opener opener;
	struct debuginfod servers;
	const char *root;	    // --symfs, or ""
	const char *caches[2];	    // build-ID caches; either may be NULL
	const char *kept;	    // the folder of the files that `record` kept, or NULL
	bool is_from_this_host;	    // as far as the recording says
	bool is_from_this_kernel;   // it names this host and its running kernel's release
	VEC(struct image *) images; // in the order of `keys`
	struct intern_set keys, strings;
	struct image *kernel; // or NULL
	struct kallsyms *kallsyms;
};

/** A run of offsets. In a JIT dump and in a kernel's core, the link address is the offset. */
struct segment {
	uint64_t offset, link_vaddr, size;
	const uint8_t *bytes; // NULL if the code is not to be had here
};

struct segments {
	VEC(struct segment) all;
};

struct named_function {
	struct function function;
	const char *_Atomic name; // demangled or made up, on first use
};

/** Few functions get one, so a list is quicker to free them by than the functions are. */
struct made_name {
	struct made_name *next;
	char text[];
};

/** All that is kept of a function until it is asked for, which most never are. */
struct tile {
	uint64_t start; // it ends where the next starts
	const char *symbol;
	_Atomic uint32_t number; // in `functions`, from 1; 0 until it is asked for
	bool is_bounded;
};

/** Equal stretches of the code narrow the search for a tile to a cache line or two. */
struct function_index {
	uint32_t *
		firsts; // the last function that starts before each stretch, and then the very last
	uint64_t base;
	size_t stretches;
	unsigned shift; // from a distance to a number of stretches
};

/** Each part is loaded once under the lock, and is immutable after its flag is set. */
struct image {
	struct image_set *set;
	struct image_identity identity;
	uint32_t index;
	pthread_mutex_t mutex;
	atomic_uint_fast64_t misses;
	struct arena arena; // under the lock

	atomic_bool is_located;
	struct image_status status;
	struct elf_file file;
	const struct arch *arch;
	struct segments segments;
	struct buffer contents; // of a JIT map or dump
	size_t inherited_size;	// how much of a map, at its start, is that of the parent process
	bool is_from_archive;	// `file` has the archive's path
	struct jitdump jitdump;

	atomic_bool is_debug_located;
	struct elf_file debug;
	const char *debug_problem; // about a debug file that could not be used, or NULL

	atomic_bool is_core_read;
	struct segments core; // kernel code as it ran

	atomic_bool is_tiled;
	VEC(struct tile) tiles; // empty when memory ran out
	pthread_mutex_t functions_mutex;
	VEC(struct named_function) functions; // with room for all tiles, so that none moves
	VEC(struct named_function) folded;    // all that share their code, by start
	struct made_name *_Atomic made_names;
	struct function_index lookup;
	struct elf_file mini_debug;

	atomic_bool has_handlers;
	VEC(struct frame_range) handlers; // the FDEs that have an LSDA

	atomic_bool has_sources;
	pthread_mutex_t sources_mutex; // taken before the image's own, if both are
	struct sources *sources;

	struct binary_slot cfi;
};

static inline void image_once(struct image *image, atomic_bool *done,
			      void (*load)(struct image *image))
{
	if (once_begin(done, &image->mutex)) {
		load(image);
		once_end(done, &image->mutex);
	}
}

/** Makes sure that the members after `is_located` are set. */
void image_locate(struct image *image);

/** Likewise for `debug`. */
void image_locate_debug(struct image *image);

/** Text that lasts as long as the image; "" when out of memory. Hold the lock. */
const char *image_format(struct image *image, const char *format, ...) PRINTF_LIKE(2);

static inline bool image_is_in_kernel(const struct image *image)
{
	return image->identity.kind == IMAGE_KERNEL || image->identity.kind == IMAGE_MODULE;
}

static inline bool image_is_guest_kernel(const struct image *image)
{
	return image->identity.kind == IMAGE_KERNEL &&
	       !strcmp(image->identity.path, GUEST_KERNEL_PATH);
}

static inline const struct segment *segment_of_offset(const struct segments *segments,
						      uint64_t offset)
{
	vec_for_each(segment, &segments->all)
		if (offset - segment->offset < segment->size)
			return segment;
	return NULL;
}

static inline const struct segment *segment_of_link_vaddr(const struct segments *segments,
							  uint64_t link_vaddr)
{
	vec_for_each(segment, &segments->all)
		if (link_vaddr - segment->link_vaddr < segment->size)
			return segment;
	return NULL;
}
