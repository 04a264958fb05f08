#include "cli/command.h"
#include "output/script/records.h"

struct settings {
	const char *input;
	bool force;
};

static const struct command_option options[] = {
	{ "input", 'i', "FILE", "the recording (default perf.data; - is standard input)",
	  option_string, offsetof(struct settings, input) },
	{ "force", 'f', NULL, "accepted for perf's sake: ownership is not checked", option_true,
	  offsetof(struct settings, force) },
	{ 0 },
};

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct settings *settings = untyped;
	struct session *session = NULL;
	struct output_file *file = NULL;
	struct unspool_error *err = invocation_open(invocation, settings->input, &session);
	if (!err)
		err = invocation_output(invocation, 0, &file);
	if (err)
		return err;
	CLEANUP(buffer_free) struct buffer text = { 0 };
	script_add_build_ids(&text, session->recording);
	return output_file_drain(file, &text);
}

const struct command buildid_list_command = {
	.name = "buildid-list",
	.summary = "list the build IDs that a recording holds, as perf does",
	.example = "unspool buildid-list -i perf.data",
	.options = options,
	.settings_size = sizeof(struct settings),
	.default_settings = &(const struct settings){ .input = "perf.data" },
	.run = run,
};
