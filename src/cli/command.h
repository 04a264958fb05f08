// The frame that every command is written on: its options, its recordings and its output.
//
// A command is a `const struct command NAME_command` in NAME_command.c, listed in commands.def.
#pragma once

#include "cli/invocation.h"
#include "cli/option.h"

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
	bool shapes_stacks;	  // --focus, --hide and so on; only for a command that reads
	bool takes_output;	  // -o FILE
	bool options_end_at_word; // the operands are another program's command line

	/** The frame prints the error. A usage error gives status 2, any other 1. */
	struct unspool_error *(*run)(struct invocation *invocation, void *settings);
	void (*free_settings)(void *settings); // may be NULL
};

/** Parses the arguments after argv[0], runs the command and returns the exit status. */
int command_main(const struct command *command, int argc, char **argv);
