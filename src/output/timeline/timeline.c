#include "output/timeline/timeline.h"

#include "pipeline/pipeline.h"

// Where the rate of samples is unknown, a thread without any for this long has stopped.
#define SAMPLE_PAUSE_NS 10000000

void timeline_fail(struct timeline *timeline, struct unspool_error *err)
{
	if (timeline->error)
		error_free(err);
	else
		timeline->error = err;
}

static uint32_t out_of_memory(struct timeline *timeline)
{
	timeline_fail(timeline, error_no_memory());
	return 0;
}

/** Gives the place of the site's first frame in `site_frames`, plus 1. 0 when out of memory. */
static uint32_t add_site(struct timeline *timeline, const struct site *site, uint32_t flags)
{
	struct site_frames *list = &timeline->site_frames;
	size_t first = list->frames.count;
	if (!site_frames_add(list, site, flags))
		return out_of_memory(timeline);
	for (uint32_t depth = 0; depth < site->frame_count; depth++)
		if (list->frames.items[first + depth] == timeline->frames.count &&
		    !vec_push(&timeline->frames, (struct timeline_frame){ site->function, depth }))
			return out_of_memory(timeline);
	return first + 1;
}

/** 0 when out of memory. */
static NOINLINE uint32_t add_call_frame(struct timeline *timeline, const struct call_event *event)
{
	struct site site = site_of_function(event->function, timeline->naming);
	uint32_t place = add_site(timeline, &site, event->flags);
	uint32_t frame = place ? timeline->site_frames.frames.items[place - 1] : 0;
	if (frame &&
	    !table_set(&timeline->call_frames, (uintptr_t)event->function, event->flags, frame))
		return out_of_memory(timeline);
	return frame;
}

static void list_frames(struct timeline *timeline, const struct named_sample *sample)
{
	timeline->path.count = 0;
	for (uint32_t i = sample->address_count; i-- && !timeline->error;) {
		const struct site *site = sample->addresses[i].site;
		uint32_t flags = frame_without_doubt(sample->addresses[i].flags);
		uint32_t place = table_get(&timeline->frame_places, (uintptr_t)site, flags);
		if (!place && (place = add_site(timeline, site, flags)) &&
		    !table_set(&timeline->frame_places, (uintptr_t)site, flags, place))
			out_of_memory(timeline);
		if (place &&
		    !vec_append(&timeline->path, &timeline->site_frames.frames.items[place - 1],
				site->frame_count))
			out_of_memory(timeline);
	}
}

/** Describes the node that the tally has just made, or failed to. 0 when out of memory. */
static NOINLINE uint32_t add_total(struct timeline *timeline, uint32_t node, uint32_t parent,
				   uint32_t frame)
{
	struct timeline_total total = timeline->totals.items[parent];
	total.stack = node ? call_tree_child(&timeline->stacks, total.stack, frame) : 0;
	if (total.stack && vec_push(&timeline->totals, total))
		return node;
	timeline->keeps_stacks = false; // the run ends, and meanwhile no node lacks its total
	return out_of_memory(timeline);
}

/** 0 unless the timeline keeps stacks. */
static inline uint32_t total_below(struct timeline *timeline, uint32_t parent, uint32_t frame)
{
	if (!timeline->keeps_stacks)
		return 0;
	uint32_t node = tally_child(&timeline->tally, parent, TALLY_FUNCTION, frame, 0);
	return likely(node && node < timeline->totals.count)
		       ? node
		       : add_total(timeline, node, parent, frame);
}

/** Numbers a name together with two numbers. 0 when out of memory. */
static uint32_t key_number(struct timeline *timeline, struct intern_set *keys, const char *name,
			   uint32_t first, uint32_t second)
{
	const uint32_t key[] = { intern_bytes(&timeline->profile.strings, name, strlen(name)),
				 first, second };
	return (key[0] ? intern_bytes(keys, key, sizeof(key)) : 0) ?: out_of_memory(timeline);
}

/** NULL when out of memory. */
static struct timeline_lane *find_lane(struct timeline *timeline, const struct named_origin *origin,
				       const char *event)
{
	struct timeline_lane fresh = { .idle_cpu = origin->thread->tid ? -1 : origin->cpu };
	uint32_t number = key_number(timeline, &timeline->lane_keys, event, origin->thread->index,
				     fresh.idle_cpu);
	if (number == timeline->lanes.count && !vec_push(&timeline->lanes, fresh))
		out_of_memory(timeline);
	return timeline->error ? NULL : &timeline->lanes.items[number];
}

/** 0 when out of memory. */
static uint32_t find_track(struct timeline *timeline, struct timeline_track track)
{
	uint32_t number = key_number(timeline, &timeline->track_keys, track.command, track.lane, 0);
	if (timeline->error || number < timeline->tracks.count)
		return timeline->error ? 0 : number;
	track.root = tally_child(&timeline->tally, 0, TALLY_ROOT, number, 0);
	if (track.root && vec_push(&timeline->totals, (struct timeline_total){ number, 0 }) &&
	    vec_push(&timeline->tracks, track))
		return number;
	timeline->keeps_stacks = false;
	return out_of_memory(timeline);
}

static inline void update_track(struct timeline *timeline, struct timeline_lane *lane,
				const struct named_origin *origin, const char *event)
{
	if (likely(timeline->tracks.items[lane->track].command == origin->comm))
		return;
	uint32_t track = find_track(
		timeline, (struct timeline_track){ .thread = origin->thread,
						   .command = origin->comm,
						   .event = event,
						   .lane = lane - timeline->lanes.items });
	if (track == lane->track)
		return;
	lane->track = track;
	uint32_t total = timeline->tracks.items[track].root;
	vec_for_each(call, &lane->open)
		total = call->total = total_below(timeline, total, call->frame);
}

static inline void add_weight(struct timeline *timeline, struct timeline_lane *lane, uint32_t total,
			      uint64_t weight)
{
	if (!total)
		return;
	lane->total = total;
	uint64_t change = timeline_note_time(timeline, total, lane->now);
	if (change >> timeline->time_shift && timeline->weigh && !timeline->error)
		timeline->weigh(timeline, lane, change);
	timeline->tally.nodes.items[total].weight += weight;
}

static inline void enter(struct timeline *timeline, struct timeline_lane *lane, uint32_t frame,
			 bool observed)
{
	uint32_t parent = lane->open.count ? vec_last(&lane->open)->total
					   : timeline->tracks.items[lane->track].root;
	struct timeline_call call = { .number = ++timeline->call_count,
				      .start = lane->now,
				      .start_weight = lane->weight,
				      .track = lane->track,
				      .frame = frame,
				      .total = total_below(timeline, parent, frame),
				      .observed = observed };
	if (!vec_push(&lane->open, call))
		out_of_memory(timeline);
}

static inline void leave_down_to(struct timeline *timeline, struct timeline_lane *lane,
				 size_t depth, bool observed)
{
	if (!timeline->leave)
		lane->open.count = MIN(lane->open.count, depth);
	for (; lane->open.count > depth; lane->open.count--) {
		struct timeline_call *call = vec_last(&lane->open);
		call->observed &= observed;
		if (lane->now - call->start >= timeline->min_duration && !timeline->error)
			timeline->leave(timeline, lane);
	}
}

/** The thread runs on for `busy` from the lane's time, and then not again until `until`. */
static void pause_lane(struct timeline *timeline, struct timeline_lane *lane, uint64_t busy,
		       uint64_t until)
{
	lane->now += busy;
	if (timeline->pause && lane->total && !timeline->error)
		timeline->pause(timeline, lane, until == UINT64_MAX ? until : until - lane->now);
	if (until != UINT64_MAX)
		lane->paused += until - lane->now;
}

/** The instructions since the lane's last event ran at the time, and on the track, of that one. */
static inline void reach_call(struct timeline *timeline, struct timeline_lane *lane,
			      const struct call_event *event, uint64_t time_ns)
{
	if (lane->open.count && event->instructions > lane->weight) {
		struct timeline_call *call = vec_last(&lane->open);
		call->self_weight += event->instructions - lane->weight;
		add_weight(timeline, lane, call->total, event->instructions - lane->weight);
	}
	lane->weight = event->instructions;
	uint64_t now = time_ns ?: lane->weight;
	if (now <= lane->now)
		return;
	if (lane->is_stopped || !lane->open.count)
		pause_lane(timeline, lane, 0, now);
	lane->now = now;
}

static void take_batch(struct timeline *timeline, struct timeline_lane *lane,
		       const struct named_calls *batch, const char *event_name)
{
	const struct call_event *end = batch->events + batch->count;
	for (const struct call_event *event = batch->events; event < end; event++) {
		reach_call(timeline, lane, event, batch->origin.time_ns);
		if (event == batch->events)
			update_track(timeline, lane, &batch->origin, event_name);
		lane->is_stopped = event->kind == CALL_STOP;
		if (event->kind == CALL_ENTER) {
			uint32_t frame = table_get(&timeline->call_frames,
						   (uintptr_t)event->function, event->flags);
			enter(timeline, lane, frame ?: add_call_frame(timeline, event),
			      event->observed);
		} else if (event->kind == CALL_LEAVE) {
			leave_down_to(timeline, lane, event->depth, event->observed);
		} else if (event->kind == CALL_GAP && timeline->gap && !timeline->error) {
			timeline->gap(timeline, lane);
		}
	}
}

/** Moves the lane on to a sample, and ends its calls if the thread has paused since the last. */
static void reach_sample(struct timeline *timeline, struct timeline_lane *lane, uint64_t now,
			 uint64_t interval)
{
	uint64_t spacing = now - lane->now;
	uint64_t patience = lane->sample_span * 2;
	if (spacing > (interval ? patience : MAX(patience, SAMPLE_PAUSE_NS))) {
		pause_lane(timeline, lane, lane->sample_span, now);
		leave_down_to(timeline, lane, 0, false);
	} else if (lane->sample_span) {
		lane->sample_span = spacing;
	}
	lane->sample_span = interval ?: lane->sample_span ?: 1;
	lane->now = now;
}

/** Makes the timeline's path the lane's open calls. */
static void join_sample(struct timeline *timeline, struct timeline_lane *lane)
{
	size_t shared = 0;
	while (shared < MIN(lane->open.count, timeline->path.count) &&
	       lane->open.items[shared].frame == timeline->path.items[shared])
		shared++;
	leave_down_to(timeline, lane, shared, false);
	for (size_t i = shared; i < timeline->path.count; i++)
		enter(timeline, lane, timeline->path.items[i], false);
}

static void take_sample(struct timeline *timeline, struct timeline_lane *lane,
			const struct named_sample *sample, const char *event)
{
	update_track(timeline, lane, &sample->origin, event);
	list_frames(timeline, sample);
	uint32_t total = timeline->keeps_stacks ? timeline->tracks.items[lane->track].root : 0;
	for (size_t i = 0; total && i < timeline->path.count; i++)
		total = total_below(timeline, total, timeline->path.items[i]);

	uint64_t time_ns = sample->origin.time_ns;
	reach_sample(timeline, lane, MAX(lane->now, time_ns ?: lane->weight),
		     time_ns ? sample->interval_ns : sample->period);
	if (timeline->joins_samples)
		join_sample(timeline, lane);
	add_weight(timeline, lane, total, sample->period);
	lane->weight += sample->period;
	if (timeline->sample && !timeline->error)
		timeline->sample(timeline, lane, timeline->totals.items[total].stack, sample);
}

/** Whether the lane is that of an origin and an event. It saves looking for the lane. */
static inline bool is_lane_of(const struct timeline *timeline, const struct timeline_lane *lane,
			      const struct named_origin *origin, const char *event)
{
	const struct timeline_track *track = lane ? &timeline->tracks.items[lane->track] : NULL;
	return track && track->thread == origin->thread && track->event == event &&
	       (origin->thread->tid || lane->idle_cpu == origin->cpu);
}

static struct unspool_error *take_calls(void *arg, const void *first, const void *end)
{
	struct timeline *timeline = arg;
	struct timeline_lane *lane = NULL;
	const char *event = synthesised_event_name(SAMPLE_INSTRUCTIONS);
	for (const struct named_calls *batch = first; batch != end && !timeline->error;
	     batch = named_calls_after(batch)) {
		if (!is_lane_of(timeline, lane, &batch->origin, event))
			lane = find_lane(timeline, &batch->origin, event);
		timeline->has_times |= batch->origin.time_ns != 0;
		if (lane)
			take_batch(timeline, lane, batch, event);
	}
	return take(timeline->error);
}

static struct unspool_error *take_samples(void *arg, const void *first, const void *end)
{
	struct timeline *timeline = arg;
	struct timeline_lane *lane = NULL;
	for (const struct named_sample *sample = first; sample != end && !timeline->error;
	     sample = named_sample_after(sample)) {
		uint32_t renamed =
			table_get(&timeline->renamed_events, (uintptr_t)sample->event_name, 0);
		const char *event =
			renamed ? timeline->events.names[renamed - 1] : sample->event_name;
		if (!is_lane_of(timeline, lane, &sample->origin, event))
			lane = find_lane(timeline, &sample->origin, event);
		timeline->has_times |= sample->origin.time_ns != 0;
		if (lane)
			take_sample(timeline, lane, sample, event);
	}
	return take(timeline->error);
}

struct unspool_error *timeline_check(struct timeline *timeline, struct session *session)
{
	const struct session_options *options = &session->options;
	timeline->has_calls = request_stacks(session, &options->itrace).is_exact;
	if (options->weight != WEIGHT_DEFAULT)
		return error_usage("--weight is not for this format, which has times of its own");
	if (timeline->has_calls && (options->max_stack || options->inlining == INLINE_ON))
		return error_usage("%s is for samples, and this format holds a trace's calls: "
				   "ask for samples with an option such as --itrace=i1000i",
				   options->max_stack ? "--max-stack" : "--inline");
	return NULL;
}

static bool add_blank_entries(struct timeline *timeline)
{
	return vec_push(&timeline->frames, (struct timeline_frame){ 0 }) &&
	       vec_push(&timeline->tracks, (struct timeline_track){ 0 }) &&
	       vec_push(&timeline->totals, (struct timeline_total){ 0 }) &&
	       vec_push(&timeline->lanes, (struct timeline_lane){ 0 });
}

static struct unspool_error *join_cores(struct timeline *timeline, const struct session *session)
{
	struct unspool_error *err = event_choose_recorded(
		session->recording, session->options.event, &timeline->events);
	for (size_t i = 0; !err && i < session->recording->events.count; i++) {
		const char *own = session->recording->events.items[i].name,
			   *shown = timeline->events.names[i];
		if (shown && shown != own &&
		    !table_set(&timeline->renamed_events, (uintptr_t)own, 0, i + 1))
			err = error_no_memory();
	}
	return err;
}

struct unspool_error *timeline_run(struct timeline *timeline, struct session *session,
				   uint64_t min_duration)
{
	struct request request = request_stacks(session, &session->options.itrace);
	timeline->min_duration = min_duration;
	timeline->profile.keeps_lines = timeline->keeps_lines;
	timeline->naming |=
		session_naming(session) | (timeline->profile.keeps_lines ? NAME_LINES : 0);
	timeline->site_frames.profile = &timeline->profile;
	if (!add_blank_entries(timeline) ||
	    !tally_init(&timeline->tally, session, &timeline->profile))
		return error_no_memory();
	struct unspool_error *err = timeline_check(timeline, session);
	if (!err && !timeline->keeps_cores)
		err = join_cores(timeline, session);
	if (!err)
		err = timeline->has_calls
			      ? named_calls(session, take_calls, timeline)
			      : named_samples(&request, timeline->naming, take_samples, timeline);
	if (err)
		return err;
	vec_for_each(lane, &timeline->lanes) {
		pause_lane(timeline, lane, lane->sample_span, UINT64_MAX);
		leave_down_to(timeline, lane, 0, false);
	}
	return take(timeline->error);
}

void timeline_free(struct timeline *timeline)
{
	vec_for_each(lane, &timeline->lanes)
		vec_free(&lane->open);
	profile_free(&timeline->profile);
	call_tree_free(&timeline->stacks);
	vec_free(&timeline->frames);
	vec_free(&timeline->tracks);
	vec_free(&timeline->totals);
	vec_free(&timeline->lanes);
	site_frames_free(&timeline->site_frames);
	vec_free(&timeline->path);
	tally_free(&timeline->tally);
	intern_free(&timeline->lane_keys);
	intern_free(&timeline->track_keys);
	event_choice_free(&timeline->events);
	table_free(&timeline->renamed_events);
	table_free(&timeline->frame_places);
	table_free(&timeline->call_frames);
	error_free(timeline->error);
}
