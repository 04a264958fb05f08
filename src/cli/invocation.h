// One run of a command: its recordings, its output and its messages.
#pragma once

#include "base/arena.h"
#include "cli/option.h"
#include "output/file.h"
#include "profile/shape.h"
#include "session/session.h"

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_DAMAGED,
	STATUS_GREW, // by more than --fail-over allows
};

/** Through this another thread follows a run in the background, and cancels it. */
struct invocation_watch {
	pthread_mutex_t mutex;
	struct session *session; // that is open, or NULL
	bool is_cancelled;
};

/** One run of a command. */
struct invocation {
	const struct command *command;
	struct session_options options; // a command may adjust them before it opens a recording
	bool itrace_is_bare;		// --itrace came without letters
	VEC(const char *) inputs;	// never empty for a command that reads
	bool has_base;			// a further input, to compare with
	struct filter base_times;	// if it has any, they stand for --time in the base
	struct shaping shaping;		// profile_input_load() applies it
	const char *output_path;	// NULL without -o; a command may put its default here
	char **operands;		// ends with NULL
	size_t operand_count;
	given_options given;
	struct intern_set warnings;	// that have been printed so far
	int status;			// to exit with if the command returns no error
	struct invocation_watch *watch; // for a run in the background, which prints nothing

	// The frame's own.
	VEC(struct session *) sessions;
	struct unspool_error *distrust; // what session_check() has found, or NULL
	struct output_file *output;
	struct progress *progress;
	struct arena arena;
};

/**
 * Opens a recording, usually inputs.items[0], and shows a progress bar for it on a terminal. The
 * frame closes it after the command has run.
 */
struct unspool_error *invocation_open(struct invocation *invocation, const char *path,
				      struct session **session);

/** Closes one early, to free its memory. Prints its notices; damage makes the status 3. */
void invocation_close(struct invocation *invocation, struct session *session);

/**
 * Opens `output_path`, or standard output, once. The frame commits it if the command succeeds, and
 * removes it after an error or a signal. Opening a terminal ends the progress bar, so a command
 * that only prints at its end should open its output then.
 */
struct unspool_error *invocation_output(struct invocation *invocation, unsigned output_flags,
					struct output_file **file);

/** Ends the output and the sessions. Returns the error that ends the run: `err`, another or NULL.
 */
struct unspool_error *invocation_finish(struct invocation *invocation, struct unspool_error *err);

/** Prints a warning, and keeps it for a viewer to show. */
void invocation_warn(struct invocation *invocation, const char *format, ...) PRINTF_LIKE(2);

/**
 * Prints "unspool: " and the text on standard error, safe for a terminal. False if memory ran out,
 * which it then prints instead.
 */
bool print_message(const char *format, ...) PRINTF_LIKE(1);

/** Prints a short text on standard output, and returns the exit status. */
int print_result(const char *text);
