#include "cli/export.h"
#include "cli/source_options.h"

struct export_format {
	const char *name;
	bool takes_several;
	exporter *run;
};

static const struct export_format formats[] = {
#define FORMAT(name, help, several) { #name, several, export_##name },
#include "cli/export_formats.def"
#undef FORMAT
};

static const char *const format_names[] = {
#define FORMAT(name, help, several) #name,
#include "cli/export_formats.def" // NOLINT(readability-duplicate-include)
#undef FORMAT
	NULL,
};

static const char description[] = "Formats:"
#define FORMAT(name, help, several) "\n  " #name ": " help
#include "cli/export_formats.def" // NOLINT(readability-duplicate-include)
#undef FORMAT
	;

static struct unspool_error *set_format(void *field, const char *text)
{
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, format_names, &index);
	*(const struct export_format **)field = formats + index;
	return err;
}

static const struct command_option options[] = {
	{ "format", 0, "FORMAT", "one of the formats above", set_format,
	  offsetof(struct export_settings, format) },
	{ "min-duration", 0, "TIME", "leave out calls shorter than TIME, such as 10us",
	  option_duration, offsetof(struct export_settings, min_duration_ns) },
	{ "mark-inferred", 0, NULL, "in folded stacks, write NAME [inferred]", option_true,
	  offsetof(struct export_settings, marks_inferred) },
	SOURCE_MAP_OPTION(offsetof(struct export_settings, maps)),
	{ 0 },
};

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct export_settings *settings = untyped;
	if (!settings->format)
		return error_usage("export needs --format");
	if (invocation->inputs.count > 1 && !settings->format->takes_several)
		return error_usage("--format %s takes one recording at a time",
				   settings->format->name);
	return settings->format->run(invocation, settings);
}

static void free_settings(void *untyped)
{
	vec_free(&((struct export_settings *)untyped)->maps);
}

const struct command export_command = {
	.name = "export",
	.summary = "write the stacks in another tool's format",
	.description = description,
	.example = "unspool export --format folded > stacks.txt\n"
		   "unspool export --format pprof -i perf.data -o profile.pb.gz",
	.options = options,
	.settings_size = sizeof(struct export_settings),
	.input = READS_SEVERAL,
	.shapes_stacks = true,
	.takes_output = true,
	.run = run,
	.free_settings = free_settings,
};
