// Finding the right file for an image, or none. The caller holds the image's lock.
#pragma once

#include "image/find/files.h"
#include "image/state.h"

/** These set the image's file and its status. */
void search_file(struct image *image);
void search_vdso(struct image *image);

/** Takes a file unless its build ID is the wrong one, which it notes in the status. */
bool search_try_copy(struct image *image, const char *path);

/** Looks in the build-ID caches. */
bool search_caches(struct image *image);

/** Asks the servers that DEBUGINFOD_URLS names, if any. */
bool search_servers(struct image *image, bool wants_debug_file);

/** For when no whole copy is to be had: what is left of one still has code and exported names. */
void search_accept_cut_short(struct image *image);

/** These set the image's debug file. The first asks no server. */
void search_local_debug_file(struct image *image);
void search_debug_file(struct image *image);

/** Opens a debug file for the image, if it has this build ID and is whole. */
bool search_open_debug_file(struct image *image, struct elf_file *file, const char *path,
			    const struct build_id *id);

/** Likewise, from wherever debug files are kept. */
bool search_debug_file_by_id(struct image *image, const struct build_id *id, struct elf_file *file);

/** Where a directory of build IDs, such as a cache, keeps an ID. `suffix` comes after it. */
const char *search_build_id_path(char path[PATH_MAX], const char *directory,
				 const struct build_id *id, const char *suffix);

/** The recorded path, without the mark that the kernel puts on a deleted file. */
const char *search_plain_path(char path[PATH_MAX], const struct image *image);

/** Where `record` would have kept a mapped file for this recording; "" if it kept nothing. */
const char *search_kept_path(char path[PATH_MAX], const struct image_set *set,
			     const char *mapped_path, uint64_t inode);
