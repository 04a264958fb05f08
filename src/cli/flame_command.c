// unspool flame: a flame graph in one file, interactive or as a picture.
#include <strings.h>

#include "cli/profile_input.h"
#include "cli/source_options.h"
#include "output/flame/flame.h"

enum {
	MOST_SLOTS = 100 // of time, in the page's strip of activity
};

enum flame_format {
	FLAME_BY_NAME,
	FLAME_HTML,
	FLAME_SVG,
};

struct settings {
	struct flame_options flame;
	enum flame_format format;
	const char *base_time;
	bool has_sources;
	source_maps maps;
};

static struct unspool_error *set_format(void *field, const char *text)
{
	static const char *const names[] = { "html", "svg", NULL };
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, names, &index);
	*(enum flame_format *)field = FLAME_HTML + index;
	return err;
}

#define FLAME(member) offsetof(struct settings, flame.member)

static const struct command_option options[] = {
	{ "format", 0, "FORMAT", "html, or svg (the default if -o names a .svg file)", set_format,
	  offsetof(struct settings, format) },
	{ "source", 0, NULL, "put the source lines that ran into the page", option_true,
	  offsetof(struct settings, has_sources) },
	SOURCE_MAP_OPTION(offsetof(struct settings, maps)),
	{ "base", 0, "FILE", "colour by the change since this recording or profile", option_string,
	  FLAME(base_title) },
	{ "base-time", 0, "RANGES", "as --time, for the base alone", option_string,
	  offsetof(struct settings, base_time) },
	{ "normalise", 0, NULL, "scale the base to the same total, to compare shares", option_true,
	  FLAME(normalises) },
	{ "normalize", 0, NULL, NULL, option_true, FLAME(normalises) },
	{ 0 },
};

static bool has_extension(const char *path, const char *extension)
{
	const char *dot = path ? strrchr(path, '.') : NULL;
	return dot && !strcasecmp(dot, extension);
}

static bool wants_picture(const struct settings *settings, const char *path)
{
	if (settings->format != FLAME_BY_NAME)
		return settings->format == FLAME_SVG;
	return has_extension(path, ".svg");
}

static struct unspool_error *draw(struct invocation *invocation, const struct settings *settings,
				  const struct profile *profile, bool is_picture,
				  struct output_file *file)
{
	uint32_t first = profile_next_event(profile, 0);
	uint32_t second = first ? profile_next_event(profile, first) : 0;
	if (is_picture && second)
		invocation_warn(
			invocation, "a picture holds one event, here %s; for %s, use --event",
			profile->events.items[first].name, profile->events.items[second].name);
	struct flame_options flame = settings->flame;
	CLEANUP(buffer_free) struct buffer title = { 0 }, filters = { 0 };
	profile_input_describe(invocation, &title);
	profile_input_describe_filters(invocation, &filters);
	flame.title = buffer_string(&title);
	flame.filters = buffer_string(&filters);
	flame.warnings = &invocation->warnings;
	if (title.failed || filters.failed)
		return error_no_memory();
	CLEANUP(notices_free) struct notices notices = NOTICES_INIT;
	struct source_finder finder = source_finder_of(invocation, &settings->maps, &notices);
	flame.sources = profile->keeps_lines ? &finder : NULL;
	struct unspool_error *err =
		(is_picture ? flame_write_svg : flame_write_html)(profile, &flame, file);
	for (size_t i = 0; i < notices_count(&notices); i++)
		invocation_warn(invocation, "%s", notices_get(&notices, i));
	return notices_check(&notices, err);
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	const struct settings *settings = untyped;
	const char *base = settings->flame.base_title;
	if (!base && (settings->base_time || settings->flame.normalises))
		return error_usage("--base-time and --normalise need --base");
	bool is_named = invocation->output_path;
	bool is_picture = wants_picture(settings, invocation->output_path);
	bool has_sources = settings->has_sources || settings->maps.count;
	if (has_sources && is_picture)
		return error_usage("a picture has no source lines: --source is for the page");
	if (!is_named)
		invocation->output_path = is_picture ? "flame.svg" : "flame.html";
	// Thread IDs and times mean nothing outside their recording.
	bool has_strip = !is_picture && invocation->inputs.count == 1 && !base;
	CLEANUP(profile_free)
	struct profile profile = { .checks_sources = has_sources,
				   .keeps_threads = has_strip,
				   .most_slots = has_strip ? MOST_SLOTS : 0 };
	if (has_sources)
		profile_input_keep_lines(invocation, &profile);
	struct output_file *file = NULL;
	struct unspool_error *err = profile_input_set_base_time(invocation, settings->base_time);
	if (!err)
		err = profile_input_open_output(invocation, base, &file);
	if (!err)
		err = profile_input_load(invocation, base, &profile);
	if (!err)
		err = draw(invocation, settings, &profile, is_picture, file);
	if (!err && !is_named)
		print_message("the flame graph is in %s", invocation->output_path);
	if (!err && has_extension(invocation->output_path, ".png"))
		print_message("warning: %s is no PNG file: name it .html, and Save in the page "
			      "makes one; or name it .svg",
			      invocation->output_path);
	return err;
}

static void free_settings(void *untyped)
{
	vec_free(&((struct settings *)untyped)->maps);
}

const struct command flame_command = {
	.name = "flame",
	.summary = "draw a flame graph, as one interactive HTML file or as a picture",
	.description =
		"The file, flame.html unless -o names another, works offline in any browser. It\n"
		"also has a table of functions, their callers and callees, and each thread's\n"
		"activity over time. -i may be repeated, and takes pprof profiles too.",
	.example = "unspool flame -o flame.html\n"
		   "unspool flame -o flame.svg\n"
		   "unspool flame --base before.data -i after.data -o change.html",
	.options = options,
	.settings_size = sizeof(struct settings),
	.input = READS_SEVERAL,
	.shapes_stacks = true,
	.takes_output = true,
	.run = run,
	.free_settings = free_settings,
};
