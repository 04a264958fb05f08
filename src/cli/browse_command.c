// unspool browse: the profile in the terminal.
#include "cli/browse/loop.h"
#include "cli/profile_input.h"

static const struct command_option options[] = {
	SOURCE_MAP_OPTION(0),
	{ 0 },
};

static struct unspool_error *run(struct invocation *invocation, void *maps)
{
	bool reads_standard_input = false;
	vec_for_each(input, &invocation->inputs)
		reads_standard_input |= !strcmp(*input, "-");
	struct terminal *terminal = NULL;
	// Thread IDs mean nothing outside their recording.
	CLEANUP(profile_free)
	struct profile profile = { .keeps_threads = invocation->inputs.count == 1 };
	struct unspool_error *err = terminal_find(reads_standard_input, &terminal)
					    ?: profile_input_load(invocation, NULL, &profile);
	if (!err && !invocation->distrust && profile_has_weight(&profile))
		return browse_profile(invocation, &profile, maps, terminal);
	terminal_close(terminal);
	if (!err && !invocation->distrust)
		print_message("no samples and no traced instructions to browse");
	return err;
}

static void free_settings(void *maps)
{
	vec_free((source_maps *)maps);
}

const struct command browse_command = {
	.name = "browse",
	.summary = "explore the profile in the terminal",
	.description =
		"It shows the table of functions, their callers and callees, a flame graph, the\n"
		"source, and for a trace a function's slowest calls. ? lists the keys, and q\n"
		"leaves. -i may be repeated, and takes pprof profiles too.",
	.example = "unspool browse\n"
		   "unspool browse -i perf.data --weight wall",
	.options = options,
	.settings_size = sizeof(source_maps),
	.input = READS_SEVERAL,
	.shapes_stacks = true,
	.run = run,
	.free_settings = free_settings,
};
