// The formats of `unspool export` that are about source lines.
#include "cli/export.h"
#include "cli/profile_input.h"
#include "cli/source_options.h"
#include "output/callgrind.h"
#include "output/coverage/lcov.h"
#include "output/coverage/scope.h"
#include "output/folded.h"
#include "pipeline/pipeline.h"
#include "profile/pprof_input.h"
#include "symbolize/site.h"

static struct unspool_error *write_callgrind(struct invocation *invocation,
					     struct callgrind_input input)
{
	CLEANUP(buffer_free) struct buffer title = { 0 };
	profile_input_describe(invocation, &title);
	input.title = buffer_string(&title);
	input.event = profile_next_event(input.profile, 0);
	const struct profile_event *events = input.profile->events.items;
	for (uint32_t other = input.event;
	     other && (other = profile_next_event(input.profile, other));)
		invocation_warn(invocation, "this file holds one event, %s; for %s, use --event",
				events[input.event].name, events[other].name);
	if (folded_has_inferred(input.profile, input.event))
		invocation_warn(invocation, "some of these calls come from inferred frames, which "
					    "may be wrong; unspool report says which");
	struct output_file *file = NULL;
	return title.failed ? error_no_memory()
			    : invocation_output(invocation, 0, &file) ?: callgrind_write(&input, file);
}

/** A trace's instructions need no stacks of their own then, which would take gigabytes. */
static struct unspool_error *export_whole_recording(struct invocation *invocation,
						    struct profile *profile)
{
	struct session *session = NULL;
	struct unspool_error *err =
		invocation_open(invocation, invocation->inputs.items[0], &session);
	if (err)
		return err;
	CLEANUP(code_counts_free) struct code_counts counts = { 0 };
	bool is_counted = request_stacks(session, &session->options.itrace).is_exact &&
			  session->options.weight == WEIGHT_DEFAULT;
	struct places places = { .only_calls = true, .counts = &counts };
	return pipeline_profile_by_places(session, is_counted ? &places : NULL, profile)
		       ?: write_callgrind(invocation,
					  (struct callgrind_input){
						  profile, .counts = is_counted ? &counts : NULL,
						  .naming = session_naming(session) | NAME_LINES });
}

struct unspool_error *export_callgrind(struct invocation *invocation,
				       const struct export_settings *settings)
{
	if (settings->min_duration_ns)
		return error_usage("--min-duration applies to timelines, and this format is none");
	CLEANUP(profile_free) struct profile profile = { .keeps_lines = true };
	bool is_shaped = shaping_changes_stacks(&invocation->shaping);
	// That is also what has a trace weighed instruction by instruction.
	if (invocation->options.inlining == INLINE_DEFAULT)
		invocation->options.inlining = INLINE_ON;
	if (invocation->inputs.count == 1 && !is_shaped &&
	    !pprof_input_recognises(invocation->inputs.items[0]))
		return export_whole_recording(invocation, &profile);
	return profile_input_load(invocation, NULL, &profile)
		       ?: write_callgrind(invocation,
					  (struct callgrind_input){ .profile = &profile });
}

struct unspool_error *export_lcov(struct invocation *invocation,
				  const struct export_settings *settings)
{
	struct shaping others = invocation->shaping;
	others.modules.count = 0;
	if (settings->min_duration_ns || shaping_changes_stacks(&others) ||
	    invocation->options.weight || invocation->options.event ||
	    invocation->options.has_itrace)
		return error_usage(
			"coverage counts all that a trace ran: --min-duration, --weight, --event, "
			"--itrace and the shaping options but --dsos do not apply");
	struct session *session = NULL;
	struct unspool_error *err =
		invocation_open(invocation, invocation->inputs.items[0], &session);
	if (err)
		return err;
	CLEANUP(coverage_free) struct coverage coverage = { 0 };
	struct source_finder finder =
		source_finder_of(invocation, &settings->maps, &session->notices);
	struct output_file *file = NULL;
	err = coverage_measure(session, &invocation->shaping.modules, &finder, &coverage)
		?: invocation_output(invocation, 0, &file) ?: lcov_write(&coverage, file);
	if (!err)
		invocation_close(invocation, session);
	return err;
}
