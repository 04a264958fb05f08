// The images of one recording, and where to look for their files.
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/notices.h"
#include "image/image.h"

/** How far a download from debuginfod has come. */
struct download_progress {
	const char *kind;	 // "binary" or "debug file"
	const char *path;	 // of the binary
	uint64_t received, size; // in bytes; 0 while no server has answered
};

/** NULL means the default. The strings outlive the set. */
struct image_search {
	const char *symfs, *kallsyms, *vmlinux, *buildid_dir;
	/** Called every few seconds while a download lasts, from any thread. */
	void (*show_progress)(const struct download_progress *progress);
};

/** What the recording says about itself that bears on finding and checking binaries. */
struct image_origin {
	const char *kcore_dir;	    // NULL if it has none
	const char *hostname;	    // "" if unknown
	const char *kernel_release; // "" if unknown
	int64_t finished_at;	    // seconds since the epoch; 0 if unknown
	uint32_t finished_at_ns;    // within that second
};

enum image_kind {
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_KERNEL,	 // offsets are run-time addresses, as for the next two
	IMAGE_MODULE,	 // also BPF programs and other kernel code outside vmlinux
	IMAGE_ANONYMOUS, // the JIT code of one process
	IMAGE_JITDUMP,	 // offsets are those of the code in the dump file
};

/** What the recording holds about a binary. Unknown fields are 0. */
struct image_identity {
	enum image_kind kind;
	const char *path;
	struct build_id build_id;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	int32_t pid; // a process that mapped it: for its root directory, and for JIT maps

	// The kernel and modules: where they ran.
	uint64_t start, size;
	const char *reference_symbol; // such as "_text"
	uint64_t reference_vaddr;
};

struct image_set;

struct unspool_error *image_set_create(const struct image_search *search,
				       const struct image_origin *origin, struct notices *notices,
				       struct image_set **set);
void image_set_destroy(struct image_set *set);

/** The same binary gives the same image. Opens nothing. NULL if out of memory. One thread only. */
struct image *image_set_add(struct image_set *set, const struct image_identity *identity);

size_t image_set_count(const struct image_set *set);
struct image *image_set_get(const struct image_set *set, size_t index);

/**
 * Adds a notice for each binary that was needed and was missing or wrong, with the remedy and its
 * share of `samples`. With 0 samples, the misses are reported as gaps in a trace.
 */
void image_set_report(struct image_set *set, uint64_t samples);

/**
 * Copies the binaries that can be found, with their debug files, to where --symfs `directory` finds
 * them, and counts the images copied. Creates the directory, and writes nothing outside it.
 */
struct unspool_error *image_set_copy(struct image_set *set, const char *directory, size_t *copied);

/** Where each file stands until it is complete: what to remove if the copy is interrupted. */
const char *image_copy_partial_path(char path[PATH_MAX], const char *directory);
