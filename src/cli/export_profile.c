// The formats of `unspool export` that add all stacks up.
#include "cli/export.h"
#include "cli/profile_input.h"
#include "output/folded.h"
#include "output/pprof.h"

static struct unspool_error *load(struct invocation *invocation,
				  const struct export_settings *settings, struct profile *profile)
{
	if (settings->min_duration_ns)
		return error_usage("--min-duration applies to timelines, and this format is none");
	return profile_input_load(invocation, NULL, profile);
}

struct unspool_error *export_folded(struct invocation *invocation,
				    const struct export_settings *settings)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	struct output_file *file;
	struct unspool_error *err =
		load(invocation, settings, &profile) ?: invocation_output(invocation, 0, &file);
	if (err)
		return err;
	uint32_t event = profile_next_event(&profile, 0);
	for (uint32_t other = event; other && (other = profile_next_event(&profile, other));)
		invocation_warn(invocation,
				"folded stacks hold one event, here %s; for %s, use --event",
				profile.events.items[event].name, profile.events.items[other].name);
	if (!settings->marks_inferred && folded_has_inferred(&profile, event))
		invocation_warn(invocation, HIDDEN_MARKS_WARNING);
	return folded_write(&profile, (struct folded_options){ event, settings->marks_inferred },
			    file);
}

struct unspool_error *export_pprof(struct invocation *invocation,
				   const struct export_settings *settings)
{
	// Thread IDs mean nothing outside their recording.
	CLEANUP(profile_free)
	struct profile profile = { .keeps_lines = true,
				   .keeps_threads = invocation->inputs.count == 1 };
	struct output_file *file;
	return invocation_output(invocation, OUTPUT_BINARY, &file) ?: load(invocation, settings, &profile) ?: pprof_write(&profile, file);
}
