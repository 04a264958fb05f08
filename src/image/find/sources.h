// Finds the source files that debug information names, and checks that they have not changed. It
// needs no session.
#pragma once

#include "base/buffer.h"
#include "image/find/debuginfod.h"

/** Each is OLD=NEW: a path that starts with the directory OLD is looked for under NEW. */
typedef VEC(const char *) source_maps;

/** The text has to outlive the list. */
struct unspool_error *source_maps_add(source_maps *maps, const char *text);

/** Set what you have and zero the rest. It owns nothing. */
struct source_finder {
	const source_maps *maps;
	const char *symfs;
	struct debuginfod servers; // its notices, which are required, take all the warnings
};

/** What is known of a file. All but the path may be NULL. */
struct source_file {
	const char *path;
	const char *build_id; // of the binary, in hex, for debuginfod
	const uint8_t *md5;
	const char *binary; // a file that was built from it; without an MD5 sum, their times count
};

enum source_state {
	SOURCE_FOUND,
	SOURCE_CHANGED, // or may have
	SOURCE_MISSING,
};

/** Where the file is on this machine: by a map, under --symfs or at its own path. Else NULL. */
const char *source_locate(const struct source_finder *finder, const char *path,
			  char found[PATH_MAX]);

/** Warns, with the remedy, of a file that has changed since the build. */
enum source_state source_check(struct source_finder *finder, const struct source_file *file,
			       const char *found);

/**
 * Reads the file into an empty buffer, from debuginfod if no sound copy is here. It warns of a file
 * that has changed, and leaves one that is missing to the caller.
 */
enum source_state source_read(struct source_finder *finder, const struct source_file *file,
			      struct buffer *text);

/** For warnings about a binary without lines, and about missing files. */
#define LINES_REMEDY "build it with -g, install its debug package or set DEBUGINFOD_URLS"
#define SOURCE_REMEDY "say where with --source-map OLD=NEW"
