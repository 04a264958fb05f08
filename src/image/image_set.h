// The images of one recording, and where to look for their files.
#pragma once

#include <limits.h>

#include "base/error.h"
#include "base/notices.h"
#include "image/find/archive.h"
#include "image/image.h"

/** How far a download from debuginfod has come. */
struct download_progress {
	const char *kind;	 // "binary", "debug file" or "source"
	const char *path;	 // of the binary or the source
	uint64_t received, size; // in bytes; 0 while no server has answered
};

/** NULL means the default. The strings outlive the set. */
struct image_search {
	const char *symfs, *kallsyms, *vmlinux, *buildid_dir, *guest_kallsyms;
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
	int64_t started_at_ns;	    // since the epoch; 0 if unknown
	bool knows_start;	    // else that is too late if the recording has been copied
	uint64_t fingerprint;	    // names the folder of the files that `record` kept
};

/**
 * What a recording tells about a process, for finding the JIT files that it wrote. Later records
 * add to it, until the machine is built.
 */
struct image_process {
	int32_t pid;
	int32_t own_pid;	     // inside its container; 0 if unknown
	uint64_t pid_namespace;	     // its inode; 0 if unknown
	bool is_contained;	     // that namespace is not the host's
	bool has_started, has_ended; // during the recording
	bool has_jitdump;
	uint64_t jit_start, jit_end; // all its anonymous code lies between them
	const struct image_process *next_with_pid, *next_with_own_pid; // that had such code too
};

enum image_kind {
	IMAGE_FILE,
	IMAGE_VDSO,
	IMAGE_KERNEL,	 // offsets are run-time addresses, as for the next two
	IMAGE_MODULE,	 // also BPF programs and other kernel code outside vmlinux
	IMAGE_ANONYMOUS, // the JIT code of one process
	IMAGE_JITDUMP,	 // offsets are those of the code in the dump file
};

// The paths of the images that stand for all code of virtual machines.
#define GUEST_KERNEL_PATH "[guest.kernel.kallsyms]"
#define GUEST_USER_PATH "[guest.user]"
// Of the kernel code in a recording's kcore that no record describes.
#define KCORE_PATH "[kcore]"

/** What the recording holds about a binary. Unknown fields are 0. */
struct image_identity {
	enum image_kind kind;
	const char *path;
	struct build_id build_id;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	int32_t pid; // a process that mapped it: for its root directory, and for JIT maps
	const struct image_process *process; // of a JIT map or dump; it outlives the image's use
	struct image *parent; // of a JIT map: the one that was in use where the process was forked

	// The kernel and modules: where they ran.
	uint64_t start, size;
	const char *reference_symbol; // such as "_text"
	uint64_t reference_vaddr;
	const uint8_t *code;	 // of a BPF program, if the recording holds it
	const struct arch *arch; // of that code
};

struct image_set;

struct unspool_error *image_set_create(const struct image_search *search,
				       const struct image_origin *origin, struct notices *notices,
				       struct image_set **set);
void image_set_destroy(struct image_set *set);

/** The same binary gives the same image. Opens nothing. NULL if out of memory. One thread only. */
struct image *image_set_add(struct image_set *set, const struct image_identity *identity);

/** Whether there is a file that may be the process's own JIT map. */
bool image_set_has_jit_map(const struct image_set *set, const struct image_process *process);

/** Lists the libraries in a mapped file, if it is an archive. False when out of memory. */
bool image_set_read_archive(const struct image_set *set, const struct image_identity *identity,
			    struct archive *archive);

/** Tells `found` of each range of addresses whose code is in the kcore of `perf record --kcore`. */
void image_set_list_kcore(const struct image_set *set,
			  void (*found)(void *arg, uint64_t start, uint64_t size), void *arg);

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
