// unspool merge: adds pprof profiles together.
#include "cli/command.h"
#include "output/pprof.h"
#include "profile/pprof_input.h"

static struct unspool_error *run(struct invocation *invocation, UNUSED void *settings)
{
	if (!invocation->operand_count)
		return error_usage("name the profiles to merge");
	CLEANUP(profile_free) struct profile profile = { .keeps_lines = true };
	struct output_file *file;
	struct unspool_error *err = invocation_output(invocation, OUTPUT_BINARY, &file);
	for (char **path = invocation->operands; !err && *path; path++)
		err = profile_compact(&profile)
			      ? pprof_input_read(*path, &invocation->options, &profile)
			      : error_no_memory();
	return err ?: pprof_write(&profile, file);
}

const struct command merge_command = {
	.name = "merge",
	.summary = "add pprof profiles together",
	.operands = "PROFILE...",
	.description =
		"Stacks are matched by command, build ID and function. The result is the same in\n"
		"any order and in any stages, and the output may be one of the profiles.",
	.example = "unspool merge -o all.pb.gz profiles/*.pb.gz\n"
		   "unspool report -i all.pb.gz",
	.takes_output = true,
	.run = run,
};
