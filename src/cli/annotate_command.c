// unspool annotate: which lines of a function the work went to.
#include "cli/command.h"
#include "cli/source_options.h"
#include "output/annotate/print.h"

struct settings {
	bool shows_instructions;
	enum data_format format;
	source_maps maps;
};

static const struct command_option options[] = {
	{ "instructions", 0, NULL, "show the instructions, among their lines", option_true,
	  offsetof(struct settings, shows_instructions) },
	{ "format", 0, "FORMAT", "text, or for scripts json or csv", option_data_format,
	  offsetof(struct settings, format) },
	SOURCE_MAP_OPTION(offsetof(struct settings, maps)),
	{ 0 },
};

static void explain_missing_lines(struct session *session, const struct annotation *annotation)
{
	struct image *image = annotation->instructions.items->function->image;
	if (image_status(image).state == IMAGE_MISSING || image_status(image).state == IMAGE_WRONG)
		return; // that has a warning of its own
	notices_add(&session->notices, "%s has no source lines for %s; " LINES_REMEDY,
		    image_path(image), annotation->name);
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct settings *settings = untyped;
	if (invocation->operand_count != 1)
		return error_usage(invocation->operand_count
					   ? "name one function; quote a name that has spaces"
					   : "name a function; unspool report lists them");
	struct session *session = NULL;
	CLEANUP(annotation_free) struct annotation annotation = { 0 };
	struct annotation_question question = { invocation->operands[0],
						settings->shows_instructions ||
							settings->format == FORMAT_JSON };
	struct unspool_error *err =
		invocation_open(invocation, invocation->inputs.items[0], &session)
			?: annotation_make(session, &question, &annotation);
	if (err)
		return err;
	CLEANUP(annotated_files_free) annotated_files files = { 0 };
	struct source_finder finder =
		source_finder_of(invocation, &settings->maps, &session->notices);
	if (!annotated_files_read(&files, &annotation, &finder))
		return error_no_memory();
	if (!files.count && annotation.instructions.count)
		explain_missing_lines(session, &annotation);
	CLEANUP(buffer_free) struct buffer text = { 0 };
	struct annotation_page page = { &annotation, &files, settings->shows_instructions, &text };
	if (settings->format == FORMAT_TEXT)
		annotation_print_text(&page);
	else
		annotation_print_data(&page, settings->format);
	struct output_file *file = NULL;
	return invocation_output(invocation, 0, &file) ?: output_file_drain(file, &text);
}

static void free_settings(void *untyped)
{
	vec_free(&((struct settings *)untyped)->maps);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show a function's source lines and instructions, with their weights",
	.operands = "FUNCTION",
	.description =
		"Self is a line's own work, with the code that is inlined there, and total\n"
		"includes what it calls. A trace also tells exactly how often each line ran, each\n"
		"branch was taken and each loop went round, and what indirect calls called. "
		"Branch\n"
		"stacks give estimates of those.",
	.example = "unspool annotate merge\n"
		   "unspool annotate --instructions --source-map /build=$HOME/src merge",
	.options = options,
	.settings_size = sizeof(struct settings),
	.input = READS_ONE,
	.takes_output = true,
	.run = run,
	.free_settings = free_settings,
};
