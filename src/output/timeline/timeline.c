#include "output/timeline/timeline.h"

#include <assert.h>

#include "pipeline/pipeline.h"

enum {
	// Where the rate of samples is unknown, a thread without any for this long has stopped.
	SAMPLE_PAUSE_NS = 10000000,
	// A traced thread has stopped if its clock jumps this far, and further than its
	// instructions can have taken even if each missed every cache.
	TRACE_PAUSE_NS = 100000,
	SLOWEST_INSTRUCTION_NS = 100,
};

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
static NOINLINE uint32_t add_site(struct timeline *timeline, const void *key,
				  const struct site *site, uint32_t flags)
{
	struct site_frames *list = &timeline->site_frames;
	size_t first = list->frames.count;
	if (!site_frames_add(list, site, flags) ||
	    !table_set(&timeline->frame_places, (uintptr_t)key, flags, first + 1))
		return out_of_memory(timeline);
	for (uint32_t depth = 0; depth < site->frame_count; depth++)
		if (list->frames.items[first + depth] == timeline->frames.count &&
		    !vec_push(&timeline->frames, (struct timeline_frame){ site->function, depth }))
			return out_of_memory(timeline);
	return first + 1;
}

/** 0 when out of memory. */
static inline uint32_t frame_of_call(struct timeline *timeline, const struct function *function,
				     uint32_t flags)
{
	flags = frame_without_doubt(flags);
	uint32_t place = table_get(&timeline->frame_places, (uintptr_t)function, flags);
	if (unlikely(!place)) {
		struct site site = site_of_function(function, timeline->naming);
		place = add_site(timeline, function, &site, flags);
	}
	return place ? timeline->site_frames.frames.items[place - 1] : 0;
}

static void list_frames(struct timeline *timeline, const struct named_sample *sample)
{
	timeline->path.count = 0;
	for (uint32_t i = sample->address_count; i-- && !timeline->error;) {
		const struct site *site = sample->addresses[i].site;
		uint32_t flags = frame_without_doubt(sample->addresses[i].flags);
		uint32_t place = table_get(&timeline->frame_places, (uintptr_t)site, flags)
					 ?: add_site(timeline, site, site, flags);
		if (place &&
		    !vec_append(&timeline->path, &timeline->site_frames.frames.items[place - 1],
				site->frame_count))
			out_of_memory(timeline);
	}
}

static uint32_t stack_number(struct timeline *timeline, uint32_t parent, uint32_t frame)
{
	uint32_t stack = call_tree_child(&timeline->stacks, parent, frame);
	if (!stack ||
	    (stack == timeline->first_totals.count && !vec_push(&timeline->first_totals, 0)))
		return out_of_memory(timeline);
	return stack;
}

/** The lane's whole stack. A change of marks is applied only here, as many may come at once. */
static inline uint32_t current_stack(struct timeline *timeline, struct timeline_lane *lane)
{
	if (!timeline->keeps_stacks)
		return 0;
	struct timeline_call *calls = lane->open.items;
	uint32_t stack = lane->current_stacks ? calls[lane->current_stacks - 1].stack : 0;
	while (lane->current_stacks < lane->open.count && !timeline->error) {
		struct timeline_call *call = &calls[lane->current_stacks++];
		stack = call->stack = stack_number(timeline, stack, call->frame);
		if (!call->marked_stack || call->is_inferred)
			call->marked_stack = stack;
	}
	return stack;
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

static inline void update_track(struct timeline *timeline, struct timeline_lane *lane,
				const struct named_origin *origin, const char *event)
{
	if (likely(timeline->tracks.items[lane->track].command == origin->comm))
		return;
	struct timeline_track track = { origin->thread, origin->comm, event,
					lane - timeline->lanes.items };
	uint32_t number = key_number(timeline, &timeline->track_keys, origin->comm, track.lane, 0);
	if (number == timeline->tracks.count && !vec_push(&timeline->tracks, track))
		number = out_of_memory(timeline);
	lane->track = number;
}

/** 0 when out of memory. */
static uint32_t total_number(struct timeline *timeline, uint32_t track, uint32_t stack)
{
	uint32_t *first = &timeline->first_totals.items[stack];
	if (likely(*first && timeline->totals.items[*first].track == track))
		return *first;
	uint32_t total = *first ? table_get(&timeline->total_numbers, track, stack) : 0;
	if (total)
		return total;
	total = timeline->totals.count;
	if (total == UINT32_MAX ||
	    !vec_push(&timeline->totals, (struct timeline_total){ track, stack, 0 }) ||
	    (*first && !table_set(&timeline->total_numbers, track, stack, total)))
		return out_of_memory(timeline);
	*first = *first ?: total;
	return total;
}

static inline void add_weight(struct timeline *timeline, struct timeline_lane *lane, uint32_t stack,
			      uint64_t weight)
{
	if (lane->open.count)
		vec_last(&lane->open)->self_weight += weight;
	if (lane->inferred_calls)
		lane->inferred_weight += weight;
	if (!stack)
		return;
	lane->total = total_number(timeline, lane->track, stack);
	timeline->totals.items[lane->total].weight += weight;
	if (timeline->weigh && !timeline->error)
		timeline->weigh(timeline, lane, weight);
}

static inline void enter(struct timeline *timeline, struct timeline_lane *lane, uint32_t frame,
			 bool is_inferred, bool observed)
{
	struct timeline_call call = { .number = ++timeline->call_count,
				      .start = lane->now,
				      .start_weight = lane->weight,
				      .start_inferred_weight = lane->inferred_weight,
				      .track = lane->track,
				      .entry_frame = frame,
				      .frame = frame,
				      .is_inferred = is_inferred,
				      .observed = observed };
	if (!vec_push(&lane->open, call))
		out_of_memory(timeline);
	lane->inferred_calls += is_inferred;
	current_stack(timeline, lane);
}

static inline void leave_down_to(struct timeline *timeline, struct timeline_lane *lane,
				 size_t depth, bool observed)
{
	current_stack(timeline, lane);
	for (; lane->open.count > depth; lane->open.count--) {
		struct timeline_call *call = vec_last(&lane->open);
		call->observed &= observed;
		lane->inferred_calls -= call->is_inferred;
		bool is_brief = lane->now - call->start < timeline->min_duration;
		if (timeline->leave && !is_brief && !timeline->error)
			timeline->leave(timeline, lane);
	}
	lane->current_stacks = MIN(lane->current_stacks, lane->open.count);
}

static void change_mark(struct timeline *timeline, struct timeline_lane *lane,
			const struct named_call *event)
{
	assert(event->depth < lane->open.count);
	struct timeline_call *call = &lane->open.items[event->depth];
	call->frame = frame_of_call(timeline, event->function, event->flags);
	lane->inferred_calls -= call->is_inferred;
	call->is_inferred = event->flags & FRAME_INFERRED;
	lane->inferred_calls += call->is_inferred;
	lane->current_stacks = MIN(lane->current_stacks, event->depth);
}

/** The thread runs on for `busy` from the lane's time, and then not again until `until`. */
static void pause_lane(struct timeline *timeline, struct timeline_lane *lane, uint64_t busy,
		       uint64_t until)
{
	lane->now += busy;
	if (timeline->pause && lane->total && !timeline->error)
		timeline->pause(timeline, lane);
	lane->paused += until - lane->now;
}

static void advance_clock(struct timeline *timeline, struct timeline_lane *lane, uint64_t now)
{
	uint64_t jump = now - lane->now, instructions = lane->weight - lane->tick_weight;
	if (jump > TRACE_PAUSE_NS && jump / SLOWEST_INSTRUCTION_NS > instructions)
		pause_lane(timeline, lane, instructions, now);
	lane->now = now;
	lane->tick_weight = lane->weight;
}

static void take_call(struct timeline *timeline, struct timeline_lane *lane,
		      const struct named_call *event, const char *event_name)
{
	if (lane->open.count && event->instructions > lane->weight)
		add_weight(timeline, lane, current_stack(timeline, lane),
			   event->instructions - lane->weight);
	lane->weight = event->instructions;
	uint64_t now = event->origin.time_ns ?: lane->weight;
	if (now > lane->now)
		advance_clock(timeline, lane, now);
	update_track(timeline, lane, &event->origin, event_name);

	if (event->kind == CALL_ENTER)
		enter(timeline, lane, frame_of_call(timeline, event->function, event->flags),
		      event->flags & FRAME_INFERRED, event->observed);
	else if (event->kind == CALL_LEAVE)
		leave_down_to(timeline, lane, event->depth, event->observed);
	else if (event->kind == CALL_REMARK)
		change_mark(timeline, lane, event);
	else if (timeline->gap && !timeline->error)
		timeline->gap(timeline, lane);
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
	for (size_t i = shared; i < timeline->path.count; i++) {
		uint32_t frame = timeline->path.items[i];
		enter(timeline, lane, frame,
		      timeline->profile.frames.items[frame].flags & FRAME_INFERRED, false);
	}
}

static void take_sample(struct timeline *timeline, struct timeline_lane *lane,
			const struct named_sample *sample, const char *event)
{
	update_track(timeline, lane, &sample->origin, event);
	list_frames(timeline, sample);
	uint32_t stack = 0;
	for (size_t i = 0; timeline->keeps_stacks && i < timeline->path.count && !timeline->error;
	     i++)
		stack = stack_number(timeline, stack, timeline->path.items[i]);

	uint64_t time_ns = sample->origin.time_ns;
	reach_sample(timeline, lane, MAX(lane->now, time_ns ?: lane->weight),
		     time_ns ? sample->interval_ns : sample->period);
	if (timeline->joins_samples)
		join_sample(timeline, lane);
	add_weight(timeline, lane, stack, sample->period);
	lane->weight += sample->period;
	if (timeline->sample && !timeline->error)
		timeline->sample(timeline, lane, stack, sample);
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
	for (const struct named_call *call = first; call != end && !timeline->error; call++) {
		if (!is_lane_of(timeline, lane, &call->origin, event))
			lane = find_lane(timeline, &call->origin, event);
		timeline->has_times |= call->origin.time_ns != 0;
		if (lane)
			take_call(timeline, lane, call, event);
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

static struct unspool_error *check_options(const struct timeline *timeline,
					   const struct session_options *options)
{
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
	       vec_push(&timeline->lanes, (struct timeline_lane){ 0 }) &&
	       vec_push(&timeline->first_totals, 0);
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
	timeline->has_calls = request.is_exact;
	timeline->min_duration = min_duration;
	timeline->profile.keeps_lines = timeline->keeps_lines && !timeline->has_calls;
	timeline->naming |=
		session_naming(session) | (timeline->profile.keeps_lines ? NAME_LINES : 0);
	timeline->site_frames.profile = &timeline->profile;
	if (!add_blank_entries(timeline))
		return error_no_memory();
	struct unspool_error *err = check_options(timeline, &session->options);
	if (!err && !timeline->keeps_cores)
		err = join_cores(timeline, session);
	if (!err)
		err = timeline->has_calls
			      ? named_calls(session, take_calls, timeline)
			      : named_samples(&request, timeline->naming, take_samples, timeline);
	if (err)
		return err;
	vec_for_each(lane, &timeline->lanes) {
		if (lane->sample_span)
			pause_lane(timeline, lane, lane->sample_span,
				   lane->now + lane->sample_span);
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
	vec_free(&timeline->first_totals);
	intern_free(&timeline->lane_keys);
	intern_free(&timeline->track_keys);
	event_choice_free(&timeline->events);
	table_free(&timeline->renamed_events);
	table_free(&timeline->frame_places);
	table_free(&timeline->total_numbers);
	error_free(timeline->error);
}
