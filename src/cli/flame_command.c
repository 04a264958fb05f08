// unspool flame: an interactive flame graph in one file.
#include "cli/profile_input.h"
#include "output/flame/flame.h"

struct settings {
	const char *base;
};

static const struct command_option options[] = {
	{ "base", 0, "FILE", "colour by the change since this recording or profile", option_string,
	  offsetof(struct settings, base) },
	{ 0 },
};

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct settings *settings = untyped;
	bool is_named = invocation->output_path;
	if (!is_named)
		invocation->output_path = "flame.html";
	CLEANUP(buffer_free) struct buffer title = { 0 };
	profile_input_describe(invocation, &title);
	// Thread IDs mean nothing outside their recording.
	CLEANUP(profile_free)
	struct profile profile = { .keeps_threads = invocation->inputs.count == 1 };
	struct output_file *file;
	struct unspool_error *err = profile_input_open_output(invocation, settings->base, &file) ?: profile_input_load(invocation, settings->base, &profile) ?:
		flame_write(&profile, buffer_string(&title), settings->base, file);
	if (!err && !is_named)
		print_message("the flame graph is in %s", invocation->output_path);
	return err;
}

const struct command flame_command = {
	.name = "flame",
	.summary = "draw an interactive flame graph, as one HTML file",
	.description =
		"The file, flame.html unless -o names another, works offline in any browser.\n"
		"-i may be repeated, and takes pprof profiles too.",
	.example = "unspool flame -o flame.html\n"
		   "unspool flame --base before.data -i after.data -o change.html",
	.options = options,
	.settings_size = sizeof(struct settings),
	.input = READS_SEVERAL,
	.shapes_stacks = true,
	.takes_output = true,
	.run = run,
};
