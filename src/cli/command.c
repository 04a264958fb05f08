#include "cli/command.h"

#include <stdio.h>

#include "cli/reading_options.h"
#include "cli/shaping_options.h"
#include "cli/signals.h"

static const struct command_option output_options[] = {
	{ "output", 'o', "FILE", "write to FILE, which appears only when complete", option_string,
	  offsetof(struct invocation, output_path) },
	{ 0 },
};

static const struct command_option help_options[] = {
	{ "help", 'h', NULL, "show this help", option_true, 0 },
	{ 0 },
};

static struct unspool_error *show_help(struct invocation *invocation,
				       const struct option_group *groups, size_t group_count)
{
	const struct command *command = invocation->command;
	CLEANUP(buffer_free) struct buffer out = { 0 };
	buffer_printf(&out, "unspool %s: %s\n\nUsage: unspool %s [OPTION]...%s%s\n", command->name,
		      command->summary, command->name, command->operands ? " " : "",
		      command->operands ? command->operands : "");
	if (command->description)
		buffer_printf(&out, "\n%s\n", command->description);
	options_describe(groups, group_count, &out);
	buffer_add_string(&out, "\nExample:\n");
	for (const char *line = command->example; line && *line;) {
		int size = strcspn(line, "\n");
		buffer_printf(&out, "  %.*s\n", size, line);
		line += size + (line[size] == '\n');
	}

	invocation->output_path = NULL;
	struct output_file *file;
	struct unspool_error *err = invocation_output(invocation, 0, &file);
	return err ? err : output_file_drain(file, &out);
}

static struct unspool_error *parse_and_run(struct invocation *invocation, void *settings, int argc,
					   char **argv)
{
	const struct command *command = invocation->command;
	bool wants_help = false;
	const struct option_group groups[] = {
		{ "Options", command->options, settings },
		{ NULL, command->takes_output ? output_options : NULL, invocation },
		{ NULL, help_options, &wants_help },
		{ command->shapes_stacks ? "Shaping options" : NULL,
		  command->shapes_stacks ? shaping_options : NULL, invocation },
		{ "Reading options", reading_options, invocation },
	};
	size_t group_count = ARRAY_SIZE(groups) - (command->input == READS_NOTHING);
	enum option_operands operands = OPERANDS_NONE;
	if (command->operands)
		operands = command->options_end_at_word ? OPERANDS_LAST : OPERANDS_ANYWHERE;

	int first = argc;
	struct unspool_error *err = options_parse(groups, group_count, operands, argc, argv, &first,
						  &invocation->given);
	if (err)
		return err;
	if (wants_help)
		return show_help(invocation, groups, group_count);
	if (first < argc && !command->operands)
		return error_usage("unexpected argument '%s'; a recording is named with -i",
				   argv[first]);
	if (invocation->inputs.count > 1 && command->input == READS_ONE)
		return error_usage("%s reads one recording at a time", command->name);
	invocation->operands = argv + first;
	invocation->operand_count = argc - first;
	if (command->input != READS_NOTHING && !invocation->inputs.count &&
	    !vec_push(&invocation->inputs, "perf.data"))
		return error_no_memory();
	return command->run(invocation, settings);
}

/** Ends the output and the sessions, reports `err` and returns the exit status. */
static int finish(struct invocation *invocation, struct unspool_error *err)
{
	err = invocation_finish(invocation, err);
	if (!err)
		return invocation->status;

	int status = err->kind == ERROR_USAGE ? STATUS_USAGE : STATUS_FAILED;
	print_message("%s", err->message);
	if (status == STATUS_USAGE)
		fprintf(stderr, "Try 'unspool %s --help'.\n", invocation->command->name);
	error_free(err);
	return status;
}

int command_main(const struct command *command, int argc, char **argv)
{
	struct invocation invocation = { .command = command };
	signals_guard_crashes();
	AUTO_FREE void *settings = calloc(1, command->settings_size + 1);
	if (!settings)
		return finish(&invocation, error_no_memory());
	if (command->default_settings)
		memcpy(settings, command->default_settings, command->settings_size);

	int status = finish(&invocation, parse_and_run(&invocation, settings, argc, argv));
	if (command->free_settings)
		command->free_settings(settings);
	filter_free(&invocation.options.filter);
	filter_free(&invocation.base_times);
	shaping_free(&invocation.shaping);
	vec_free(&invocation.inputs);
	vec_free(&invocation.given);
	intern_free(&invocation.warnings);
	vec_free(&invocation.sessions);
	arena_free(&invocation.arena);
	return status;
}
