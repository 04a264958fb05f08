#include "cli/command.h"
#include "cli/signals.h"
#include "output/info/info.h"

struct settings {
	const char *copy_directory;
	enum data_format format;
};

static const struct command_option options[] = {
	{ "copy-binaries", 0, "DIR", "gather the binaries, for --symfs DIR on another machine",
	  option_string, offsetof(struct settings, copy_directory) },
	{ "format", 0, "FORMAT", "text, or for scripts json or csv", option_data_format,
	  offsetof(struct settings, format) },
	{ 0 },
};

static struct unspool_error *copy_binaries(struct session *session, const char *directory,
					   size_t *copied)
{
	char partial[PATH_MAX];
	signals_guard_output(image_copy_partial_path(partial, directory));
	struct unspool_error *err = image_set_copy(session->images, directory, copied);
	signals_guard_output(NULL);
	return err;
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct settings *settings = untyped;
	struct session *session;
	struct unspool_error *err =
		invocation_open(invocation, invocation->inputs.items[0], &session);
	size_t copied = 0;
	if (!err && settings->copy_directory)
		err = copy_binaries(session, settings->copy_directory, &copied);
	if (err)
		return err;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	if (settings->format == FORMAT_TEXT)
		info_describe(session, &text);
	else
		info_describe_as_data(session, settings->format, &text);
	struct output_file *file;
	err = invocation_output(invocation, 0, &file) ?: output_file_drain(file, &text);
	if (!err && settings->copy_directory)
		print_message("copied %zu of %zu binaries to %s", copied,
			      image_set_count(session->images), settings->copy_directory);
	return err;
}

const struct command info_command = {
	.name = "info",
	.summary = "show what a recording holds, and which of its binaries are missing",
	.example = "unspool info\n"
		   "unspool info --copy-binaries binaries",
	.options = options,
	.settings_size = sizeof(struct settings),
	.input = READS_ONE,
	.takes_output = true,
	.run = run,
};
