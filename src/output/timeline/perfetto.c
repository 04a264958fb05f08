// Samples, and calls of which only the long ones are kept, become slices through a timeline. A
// trace's every call takes the faster way of perfetto_calls.c.
#include "output/timeline/perfetto.h"

#include <inttypes.h>

#include "output/timeline/perfetto_calls.h"
#include "output/timeline/perfetto_slices.h"
#include "output/timeline/timeline.h"

/** What has been written of a lane. Its track's UUID is the lane's number. */
struct written_lane {
	uint32_t track; // that was last described
	uint32_t depth; // how many of the open calls have begun
};

struct perfetto {
	struct timeline timeline;
	struct perfetto_file file;
	VEC(struct written_lane) lanes;
	size_t named_functions; // a function's number is the ID of its name
};

/** Writes what must come before an event of the lane. NULL when out of memory. */
static struct written_lane *prepare_lane(struct perfetto *self, const struct timeline_lane *lane)
{
	const struct timeline_track *track = &self->timeline.tracks.items[lane->track];
	while (self->lanes.count <= track->lane) {
		if (!vec_push(&self->lanes, (struct written_lane){ 0 })) {
			timeline_fail(&self->timeline, error_no_memory());
			return NULL;
		}
	}
	struct written_lane *written = &self->lanes.items[track->lane];
	if (written->track != lane->track) {
		struct perfetto_track described = { track->lane, track->thread, track->command,
						    track->event, lane->idle_cpu };
		perfetto_describe_track(&self->file, &described, !written->track);
	}
	written->track = lane->track;
	return written;
}

static void write_begin(struct perfetto *self, uint32_t lane, const struct timeline_call *call)
{
	const struct profile *profile = &self->timeline.profile;
	const struct profile_frame *frame = &profile->frames.items[call->frame];
	while (self->named_functions < frame->function) {
		size_t number = ++self->named_functions;
		perfetto_add_name(&self->file, number, profile->functions.items[number].name);
	}
	perfetto_add_begin(&self->file, lane, call->start, frame->function, frame->flags);
}

/** A slice begins in the file only now that it is known to be long enough, as its callers are. */
static void write_slice(struct timeline *timeline, const struct timeline_lane *lane)
{
	struct perfetto *self = container_of(timeline, struct perfetto, timeline);
	if (lane->open.count > PERFETTO_DEPTH_LIMIT) {
		self->file.too_deep++;
		return;
	}
	struct written_lane *written = prepare_lane(self, lane);
	if (!written)
		return;
	uint32_t uuid = lane - timeline->lanes.items;
	for (; written->depth < lane->open.count; written->depth++)
		write_begin(self, uuid, &lane->open.items[written->depth]);
	written->depth--;
	perfetto_add_end(&self->file, uuid, lane->now,
			 lane->weight - vec_last(&lane->open)->start_weight);
	if (self->file.error)
		timeline_fail(timeline, take(self->file.error));
}

static void write_gap(struct timeline *timeline, const struct timeline_lane *lane)
{
	struct perfetto *self = container_of(timeline, struct perfetto, timeline);
	if (prepare_lane(self, lane))
		perfetto_add_gap(&self->file, lane - timeline->lanes.items, lane->now);
}

static struct unspool_error *find_several_events(const struct session *session, bool *has_several)
{
	CLEANUP(event_choice_free) struct event_choice choice = { 0 };
	struct unspool_error *err =
		event_choose_recorded(session->recording, session->options.event, &choice);
	const char *first = NULL;
	for (size_t i = 0; !err && i < session->recording->events.count; i++) {
		const char *name =
			session->recording->events.items[i].sample_count ? choice.names[i] : NULL;
		first = first ?: name;
		*has_several |= name && name != first;
	}
	return err;
}

struct unspool_error *perfetto_write(struct session *session, uint64_t min_duration_ns,
				     struct output_file *file)
{
	struct perfetto self = {
		.timeline = { .leave = write_slice, .gap = write_gap, .joins_samples = true },
		.file.file = file,
	};
	struct unspool_error *err = find_several_events(session, &self.file.has_several_events);
	if (!err)
		err = timeline_check(&self.timeline, session);
	if (err)
		return err;
	perfetto_start(&self.file, self.timeline.has_calls ? "instructions" : "period");
	if (self.timeline.has_calls && !min_duration_ns)
		err = perfetto_add_calls(&self.file, session);
	else
		err = timeline_run(&self.timeline, session, min_duration_ns);
	if (self.file.too_deep)
		notices_add(&session->notices,
			    "%" PRIu64 " calls are left out, being deeper than the %d levels that "
			    "Perfetto shows from version 49 on; --format sqlite keeps them",
			    self.file.too_deep, PERFETTO_DEPTH_LIMIT);
	timeline_free(&self.timeline);
	vec_free(&self.lanes);
	return perfetto_finish(&self.file, err);
}
