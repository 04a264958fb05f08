#include "cli/stand_in.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "cli/command.h"

// Tools choose what to ask for by the version. Ours spells branches as this one does.
#define VERSION_LINE "perf version 6.1.unspool-" UNSPOOL_VERSION

/**
 * "HASH:N": the command line with this hash was passed to the Nth folder of PATH. If it comes back,
 * that perf was a copy of this program or a wrapper around it, and the search goes on from there.
 */
#define PASSED_ON_VARIABLE "UNSPOOL_PASSED_ON"

extern const struct command script_command, buildid_list_command, inject_command;

static uint64_t hash_arguments(char **argv)
{
	uint64_t hash = 0;
	for (char **word = argv + 1; *word; word++)
		hash = XXH3_64bits_withSeed(*word, strlen(*word), hash);
	return hash;
}

static unsigned long folders_tried(uint64_t hash)
{
	const char *passed_on = getenv(PASSED_ON_VARIABLE);
	char *end;
	if (!passed_on || strtoull(passed_on, &end, 16) != hash || *end != ':')
		return 0;
	return strtoul(end + 1, NULL, 10);
}

static bool is_this_program(const struct stat *file)
{
	struct stat self;
	return stat("/proc/self/exe", &self) == 0 && self.st_dev == file->st_dev &&
	       self.st_ino == file->st_ino;
}

/** Returns only if there is no other perf. */
static void become_real_perf(char **argv)
{
	uint64_t hash = hash_arguments(argv);
	unsigned long tried = folders_tried(hash), number = 0;
	for (const char *folder = getenv("PATH"); folder;) {
		int size = strcspn(folder, ":");
		char path[PATH_MAX], passed_on[48];
		struct stat file;
		if (++number > tried &&
		    snprintf(path, sizeof(path), "%.*s%sperf", size, folder, size ? "/" : "./") <
			    PATH_MAX &&
		    stat(path, &file) == 0 && !is_this_program(&file)) {
			snprintf(passed_on, sizeof(passed_on), "%" PRIx64 ":%lu", hash, number);
			if (setenv(PASSED_ON_VARIABLE, passed_on, true) == 0)
				execv(path, argv);
		}
		folder = folder[size] ? folder + size + 1 : NULL;
	}
}

/** perf inject has other jobs too, such as adding build IDs or JIT code, which stay perf's. */
static bool only_decodes_trace(char **words)
{
	bool decodes = false;
	for (; *words; words++) {
		if (!strcmp(*words, "-j") || !strcmp(*words, "--jit") || !strcmp(*words, "-b") ||
		    !strcmp(*words, "--build-ids"))
			return false;
		decodes |= !strncmp(*words, "--itrace", strlen("--itrace"));
	}
	return decodes;
}

int stand_in_main(int argc, char **argv)
{
	int first = argc > 2 && strcmp(argv[1], "--no-pager") == 0 ? 2 : 1;
	const char *word = first < argc ? argv[first] : "--help";
	if (strcmp(word, script_command.name) == 0)
		return command_main(&script_command, argc - first, argv + first);
	if (strcmp(word, buildid_list_command.name) == 0)
		return command_main(&buildid_list_command, argc - first, argv + first);
	if (strcmp(word, inject_command.name) == 0 && only_decodes_trace(argv + first))
		return command_main(&inject_command, argc - first, argv + first);
	if (first + 1 == argc && (strcmp(word, "--version") == 0 || strcmp(word, "-v") == 0 ||
				  strcmp(word, "version") == 0))
		return print_result(VERSION_LINE "\n");

	become_real_perf(argv);
	if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
		return print_result(
			"Usage: perf script|buildid-list [OPTION]...\n\n"
			"This is unspool, standing in for perf. Other commands need the "
			"real perf,\nwhich is not on the PATH.\n");
	print_message(
		"'perf %s' needs the real perf, which is not on the PATH; install linux-perf on "
		"Debian or linux-tools-generic on Ubuntu",
		word);
	return STATUS_FAILED;
}
