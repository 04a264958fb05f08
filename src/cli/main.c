#include <stdio.h>

#include "cli/command.h"
#include "cli/stand_in.h"

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def" // NOLINT(readability-duplicate-include)
#undef COMMAND
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(commands[i]->name, name) == 0)
			return commands[i];
	}
	return NULL;
}

static void print_overview(FILE *out)
{
	fputs("unspool: exact call stacks out of Linux perf recordings, fast\n\n"
	      "Usage: unspool COMMAND [OPTION]...\n\nCommands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nOptions:\n"
	      "  -h, --help    show this help; after a command, show that command's\n"
	      "  --version     show the version\n\n"
	      "Example:\n"
	      "  unspool record -- ./program\n"
	      "  unspool report\n",
	      out);
}

int main(int argc, char **argv)
{
	if (argc > 0 && strcmp(basename(argv[0]), "perf") == 0)
		return stand_in_main(argc, argv);
	if (argc < 2) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	const char *word = argv[1];
	if (strcmp(word, "--version") == 0 || strcmp(word, "version") == 0) {
		return print_result("unspool " UNSPOOL_VERSION "\n");
	}
	bool wants_help =
		strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0;
	if (wants_help && argc == 2) {
		print_overview(stdout);
		return print_result("");
	}

	const char *name = wants_help ? argv[2] : word;
	const struct command *command = find_command(name);
	if (!command) {
		print_message("'%s' is not a command%s", name,
			      *name == '-' ? "; options go after the command" : "");
		fputs("Try 'unspool --help'.\n", stderr);
		return STATUS_USAGE;
	}
	if (wants_help)
		return command_main(command, 2, (char *[]){ argv[2], "--help", NULL });
	return command_main(command, argc - 1, argv + 1);
}
