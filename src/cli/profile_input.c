#include "cli/profile_input.h"

#include "pipeline/pipeline.h"
#include "profile/pprof_input.h"

static struct unspool_error *add_input(struct invocation *invocation, const char *path,
				       struct profile *profile)
{
	if (!profile_compact(profile))
		return error_no_memory();
	if (pprof_input_recognises(path))
		return pprof_input_read(path, &invocation->options, profile);
	struct session *session;
	struct unspool_error *err = invocation_open(invocation, path, &session);
	if (!err)
		err = pipeline_profile(session, profile);
	if (err)
		return err;
	summary_add(&profile->summary, &session->summary);
	invocation->options.jobs = session->options.jobs; // with the default filled in
	invocation_close(invocation, session);
	return NULL;
}

static const char *measure_of(const struct profile_event *event)
{
	return event->counting == COUNTS_CALLS ? "traced" : "sampled";
}

static struct unspool_error *check_base(const struct profile *profile, const char *base)
{
	uint32_t first = profile_next_event(profile, 0), other = 0;
	for (uint32_t event = first; event; event = profile_next_event(profile, event))
		if (profile_has_event(profile, &profile->base_trees, event))
			return NULL;
	for (uint32_t event = 1; !other && event < profile->events.count; event++)
		other = profile_has_event(profile, &profile->base_trees, event) ? event : 0;
	if (!first || !other)
		return error_format("nothing to compare: %s has no samples",
				    first ? base : "the input");
	const struct profile_event *events = profile->events.items;
	return error_format("cannot compare %s %s with the %s %s of %s", measure_of(&events[first]),
			    events[first].name, measure_of(&events[other]), events[other].name,
			    base);
}

struct unspool_error *profile_input_load(struct invocation *invocation, const char *base,
					 struct profile *profile)
{
	invocation->has_base = base;
	struct unspool_error *err = base ? add_input(invocation, base, profile) : NULL;
	profile_make_base(profile);
	for (size_t i = 0; !err && i < invocation->inputs.count; i++)
		err = add_input(invocation, invocation->inputs.items[i], profile);
	if (err || !base)
		return err;
	return check_base(profile, base);
}

struct unspool_error *profile_input_open_output(struct invocation *invocation, const char *base,
						struct output_file **file)
{
	if (base && !vec_push(&invocation->inputs, base))
		return error_no_memory();
	struct unspool_error *err = invocation_output(invocation, 0, file);
	invocation->inputs.count -= !!base;
	return err;
}

void profile_input_describe(const struct invocation *invocation, struct buffer *out)
{
	const char *first = invocation->inputs.items[0];
	buffer_add_string(out, strcmp(first, "-") != 0 ? first : "standard input");
	if (invocation->inputs.count > 1)
		buffer_printf(out, " and %zu more", invocation->inputs.count - 1);
}
