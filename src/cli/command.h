// The frame that every command is written on: its options, its recordings and its output.
//
// A command is a `const struct command NAME_command` in NAME_command.c, listed in commands.def.
#pragma once

#include "base/arena.h"
#include "cli/option.h"
#include "output/file.h"
#include "session/session.h"

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_DAMAGED,
};

struct invocation;

struct command {
	const char *name;
	const char *summary;	 // one line, with no capital and no full stop
	const char *operands;	 // for the usage line, such as "PROFILE..."; NULL if it takes none
	const char *description; // more for --help, wrapped at 80 columns; may be NULL
	const char *example;	 // whole command lines

	const struct command_option *options; // ends with a zeroed entry; may be NULL
	size_t settings_size;		      // of the struct that the options fill in
	const void *default_settings;	      // NULL: zeroed

	enum command_input {
		READS_NOTHING,
		READS_ONE,     // it takes the shared reading options
		READS_SEVERAL, // and -i more than once
	} input;
	bool takes_output;	  // -o FILE
	bool options_end_at_word; // the operands are another program's command line

	/** The frame prints the error. A usage error gives status 2, any other 1. */
	struct unspool_error *(*run)(struct invocation *invocation, void *settings);
	void (*free_settings)(void *settings); // may be NULL
};

/** One run of a command. */
struct invocation {
	const struct command *command;
	struct session_options options; // a command may adjust them before it opens a recording
	bool itrace_is_bare;		// --itrace came without letters
	VEC(const char *) inputs;	// never empty for a command that reads
	bool has_base;			// a further input, to compare with
	const char *output_path;	// NULL without -o; a command may put its default here
	char **operands;		// ends with NULL
	size_t operand_count;
	int status; // to exit with if the command returns no error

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

/** Prints "unspool: " and the text on standard error, safe for a terminal. */
void print_message(const char *format, ...) PRINTF_LIKE(1);

/** Prints a short text on standard output, and returns the exit status. */
int print_result(const char *text);

/** Parses the arguments after argv[0], runs the command and returns the exit status. */
int command_main(const struct command *command, int argc, char **argv);
