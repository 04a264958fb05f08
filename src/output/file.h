// Where a result goes: standard output, a pipe or device, or a file that appears only when
// complete.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum output_flag {
	OUTPUT_BINARY = 1 << 0, // a terminal is refused
	/**
	 * The writer needs a real file: it may pwrite() to `fd`, or have a library fill the empty
	 * file at `temporary_path`. Committing copies that to a destination that is a stream.
	 */
	OUTPUT_SEEKABLE = 1 << 1,
};

struct output_file {
	const char *name; // of what `fd` is, for messages
	int fd;
	bool is_terminal;
	char *temporary_path; // NULL if `fd` is the destination itself

	char *final_path; // that the temporary file is renamed to, or NULL
	int stream_fd;	  // that it is copied to, or -1
	bool is_renamed;
	const char *destination_name;
	char *temporary_name; // for `name`, if the temporary file is not beside the destination
};

/** NULL or "-" is standard output. `path` outlives the file. `flags`: enum output_flag. */
struct unspool_error *output_file_open(const char *path, unsigned flags, struct output_file **file);

/** Unbuffered, so write large pieces. */
struct unspool_error *output_file_write(struct output_file *file, const void *bytes, size_t size);

/** Writes the buffer and empties it. Fails if it ran out of memory. */
struct unspool_error *output_file_drain(struct output_file *file, struct buffer *buffer);

/** Makes the result appear under its name. */
struct unspool_error *output_file_commit(struct output_file *file);

/** Removes what was not committed. Accepts NULL. */
void output_file_close(struct output_file *file);
