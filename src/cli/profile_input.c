#include "cli/profile_input.h"

#include "pipeline/pipeline.h"
#include "profile/builds.h"
#include "profile/pprof_input.h"
#include "session/time_filter.h"
#include "session/waiting.h"

enum {
	WAIT_SLOT_LIMIT = 100000 // a wait is in every slot that it spans, however few the records
};

static uint64_t filtered_duration(const struct session *session)
{
	struct range span = session_span(session);
	const range_list *times = &session->options.filter.times_ns;
	if (times->count) {
		span.first = MAX(span.first, times->items[0].first);
		span.last = MIN(span.last, vec_last(times)->last);
	}
	return span.last - MIN(span.first, span.last);
}

static struct unspool_error *fill(const struct invocation *invocation, struct session *session,
				  struct profile *profile)
{
	// A short trace or a snapshot covers a part of its recording, which only decoding tells.
	bool may_refit = !profile->slot_ns && session_has_trace(session) &&
			 invocation->inputs.count == 1 && !invocation->has_base;
	profile_fit_slots(profile, filtered_duration(session));
	if (weight_counts_waits(session->options.weight) && profile->slot_ns &&
	    filtered_duration(session) / profile->slot_ns >= WAIT_SLOT_LIMIT)
		return error_usage("with waits there may be at most %d slots of time: give a "
				   "longer --time-quantum",
				   WAIT_SLOT_LIMIT);
	for (bool is_due = true; is_due;) {
		struct unspool_error *err = pipeline_profile(session, profile);
		if (err || !may_refit)
			return err;
		if (!profile_refit_slots(profile, &is_due))
			return error_no_memory();
	}
	return NULL;
}

static struct unspool_error *add_input(struct invocation *invocation, const char *path,
				       struct profile *profile)
{
	if (!profile_compact(profile))
		return error_no_memory();
	if (pprof_input_recognises(path))
		return pprof_input_read(path, &invocation->options, profile);
	struct session *session;
	struct unspool_error *err = invocation_open(invocation, path, &session);
	if (err)
		return err;
	err = fill(invocation, session, profile);
	if (err)
		return err;
	summary_add(&profile->summary, &session->summary);
	invocation->options.jobs = session->options.jobs; // with the default filled in
	invocation_close(invocation, session);
	return NULL;
}

static struct unspool_error *add_base(struct invocation *invocation, const char *path,
				      struct profile *profile)
{
	struct filter *filter = &invocation->options.filter, usual = *filter;
	if (filter_has_times(&invocation->base_times)) {
		filter->times_ns = invocation->base_times.times_ns;
		filter->time_shares = invocation->base_times.time_shares;
		filter->time_offsets = invocation->base_times.time_offsets;
	}
	struct unspool_error *err = add_input(invocation, path, profile);
	*filter = usual;
	return err;
}

static struct unspool_error *shape(struct invocation *invocation, struct profile *profile)
{
	bool had_weight = profile_has_weight(profile);
	struct unspool_error *err = profile_shape(profile, &invocation->shaping);
	if (!err && had_weight && !profile_has_weight(profile))
		invocation_warn(invocation, "no stack passes --focus, --ignore and --dsos");
	return err;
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
	struct unspool_error *err = base ? add_base(invocation, base, profile) : NULL;
	profile_make_base(profile);
	for (size_t i = 0; !err && i < invocation->inputs.count; i++)
		err = add_input(invocation, invocation->inputs.items[i], profile);
	if (!err && base)
		err = check_base(profile, base);
	if (!err && base && !profile_match_builds(profile))
		err = error_no_memory();
	return err ?: shape(invocation, profile);
}

void profile_input_keep_lines(struct invocation *invocation, struct profile *profile)
{
	profile->keeps_lines = profile->drops_offsets = true;
	if (invocation->options.inlining == INLINE_DEFAULT)
		invocation->options.inlining = INLINE_ON;
}

struct unspool_error *profile_input_set_base_time(struct invocation *invocation, const char *text)
{
	return text ? error_wrap(filter_add_times(&invocation->base_times, text), "--base-time")
		    : NULL;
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

void profile_input_describe_filters(const struct invocation *invocation, struct buffer *out)
{
	static const char *const filters[] = {
		"time",	     "quick", "during", "before", "after",  "pid",
		"tid",	     "cpu",   "comms",	"event",  "itrace", "no-itrace",
		"max-stack", "focus", "ignore", "hide",	  "dsos",   "collapse-recursion",
		"base-time",
	};
	vec_for_each(given, &invocation->given) {
		for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
			if (!strcmp(given->name, filters[i]))
				buffer_printf(out, "%s--%s%s%s", out->size ? " " : "", given->name,
					      given->text ? "=" : "", given->text ?: "");
	}
}
