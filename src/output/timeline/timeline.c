#include "output/timeline/timeline.h"

#include "pipeline/pipeline.h"

// Where the rate of samples is unknown, a thread without any for this long has stopped running.
#define PAUSE_NS 10000000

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

/** Files the last of a vector's `count` entries under the keys, and gives its number. */
static uint32_t file_last(struct timeline *timeline, struct table *table, uint64_t key,
			  uint32_t subkey, size_t count)
{
	bool filed = count && count < UINT32_MAX && table_set(table, key, subkey, count - 1);
	return filed ? count - 1 : out_of_memory(timeline);
}

/** The number of the keys' entry in `vec`, to which the last argument is added if they are new. */
#define FIND_OR_ADD(timeline, table, key, subkey, vec, ...)                                        \
	(table_get(&(timeline)->table, key, subkey)                                                \
		 ?: file_last(timeline, &(timeline)->table, key, subkey,                           \
			      vec_push(&(timeline)->vec, __VA_ARGS__) ? (timeline)->vec.count      \
								      : 0))

/** Equal names get one number, wherever they are stored. */
static uint32_t name_number(struct timeline *timeline, const char *name)
{
	uint32_t number = table_get(&timeline->by_name_pointer, (uintptr_t)name, 0);
	if (likely(number))
		return number;
	number = intern_bytes(&timeline->names, name, strlen(name));
	if (!number || !table_set(&timeline->by_name_pointer, (uintptr_t)name, 0, number))
		return out_of_memory(timeline);
	return number;
}

static uint32_t stack_number(struct timeline *timeline, uint32_t parent,
			     const struct named_frame *frame)
{
	uint32_t name = name_number(timeline, frame->function);
	uint32_t function =
		FIND_OR_ADD(timeline, function_numbers, (uintptr_t)frame->image, name, functions,
			    (struct timeline_function){ frame->function, frame->image });
	uint64_t key = (uint64_t)frame->flags << 32 | function;
	uint32_t depth = parent ? timeline->stacks.items[parent].depth + 1 : 0;
	return FIND_OR_ADD(timeline, stack_numbers, key, parent, stacks,
			   (struct timeline_stack){ parent, function, frame->flags, depth });
}

/** NULL when out of memory. */
static struct timeline_lane *find_lane(struct timeline *timeline, const struct named_event *event)
{
	int32_t idle_cpu = event->thread->tid ? -1 : event->cpu;
	uint32_t key[] = { event->thread->index, name_number(timeline, event->event_name),
			   idle_cpu };
	uint32_t number = intern_bytes(&timeline->lane_keys, key, sizeof(key));
	struct timeline_lane fresh = { .idle_cpu = idle_cpu };
	if (!number || (number == timeline->lanes.count && !vec_push(&timeline->lanes, fresh)))
		out_of_memory(timeline);
	return timeline->error ? NULL : &timeline->lanes.items[number];
}

static void update_track(struct timeline *timeline, struct timeline_lane *lane,
			 const struct named_event *event)
{
	if (timeline->tracks.items[lane->track].command == event->comm)
		return;
	uint32_t number = lane - timeline->lanes.items;
	uint32_t command = name_number(timeline, event->comm);
	struct timeline_track track = { event->thread, event->comm, event->event_name, number };
	lane->track = FIND_OR_ADD(timeline, track_numbers, command, number, tracks, track);
}

static void add_weight(struct timeline *timeline, struct timeline_lane *lane, uint32_t stack,
		       uint64_t weight)
{
	uint32_t total = FIND_OR_ADD(timeline, total_numbers, lane->track, stack, totals,
				     (struct timeline_total){ lane->track, stack, 0 });
	timeline->totals.items[total].weight += weight;
	if (lane->open.count)
		vec_last(&lane->open)->self_weight += weight;
	if (timeline->weigh && !timeline->error)
		timeline->weigh(timeline, lane, total, weight);
}

static void enter(struct timeline *timeline, struct timeline_lane *lane, uint32_t stack,
		  bool observed)
{
	struct timeline_call call = { .number = ++timeline->call_count,
				      .start = lane->now,
				      .start_weight = lane->weight,
				      .track = lane->track,
				      .stack = stack,
				      .observed = observed };
	if (!vec_push(&lane->open, call))
		out_of_memory(timeline);
}

static void leave_down_to(struct timeline *timeline, struct timeline_lane *lane, size_t depth,
			  bool observed)
{
	for (; lane->open.count > depth; lane->open.count--) {
		struct timeline_call *call = vec_last(&lane->open);
		call->observed &= observed;
		bool is_brief = lane->now - call->start < timeline->min_duration;
		if (timeline->leave && !is_brief && !timeline->error)
			timeline->leave(timeline, lane);
	}
}

static void take_call(struct timeline *timeline, struct timeline_lane *lane,
		      const struct named_event *event)
{
	uint32_t current = lane->open.count ? vec_last(&lane->open)->stack : 0;
	if (current && event->call.instructions > lane->weight)
		add_weight(timeline, lane, current, event->call.instructions - lane->weight);
	lane->weight = event->call.instructions;
	lane->now = MAX(lane->now, event->time_ns ?: lane->weight);
	update_track(timeline, lane, event);

	if (event->call.kind == CALL_ENTER)
		enter(timeline, lane, stack_number(timeline, current, event->frames),
		      event->call.observed);
	else if (event->call.kind == CALL_LEAVE)
		leave_down_to(timeline, lane, event->call.depth, event->call.observed);
	else if (event->call.kind == CALL_GAP && timeline->gap && !timeline->error)
		timeline->gap(timeline, lane);
}

/** Ends the calls that the lane's last sample stands for. */
static void pause_lane(struct timeline *timeline, struct timeline_lane *lane)
{
	lane->now += lane->sample_span;
	leave_down_to(timeline, lane, 0, false);
}

/** Moves the lane on to the sample at `now`, whose stacks are the timeline's path. */
static void join_sample(struct timeline *timeline, struct timeline_lane *lane, uint64_t now,
			uint64_t interval)
{
	uint64_t spacing = now - lane->now;
	uint64_t patience = lane->sample_span * 2;
	if (spacing > (interval ? patience : MAX(patience, PAUSE_NS)))
		pause_lane(timeline, lane);
	else if (lane->open.count)
		lane->sample_span = spacing;
	lane->sample_span = interval ?: lane->sample_span ?: 1;
	lane->now = now;

	size_t shared = 0;
	while (shared < MIN(lane->open.count, timeline->path.count) &&
	       lane->open.items[shared].stack == timeline->path.items[shared])
		shared++;
	leave_down_to(timeline, lane, shared, false);
	for (size_t i = shared; i < timeline->path.count; i++)
		enter(timeline, lane, timeline->path.items[i], false);
}

static void take_sample(struct timeline *timeline, struct timeline_lane *lane,
			const struct named_event *event)
{
	update_track(timeline, lane, event);
	timeline->path.count = 0;
	if (!vec_reserve(&timeline->path, event->frame_count))
		out_of_memory(timeline);
	uint32_t stack = 0;
	for (uint32_t i = event->frame_count; i-- && !timeline->error;) {
		stack = stack_number(timeline, stack, &event->frames[i]);
		timeline->path.items[timeline->path.count++] = stack;
	}

	uint64_t period = event->sample.period;
	uint64_t now = MAX(lane->now, event->time_ns ?: lane->weight);
	if (timeline->joins_samples)
		join_sample(timeline, lane, now,
			    event->time_ns ? event->sample.interval_ns : period);
	lane->now = now;
	add_weight(timeline, lane, stack, period);
	lane->weight += period;
	if (timeline->sample && !timeline->error)
		timeline->sample(timeline, lane, stack, event);
}

static struct unspool_error *consume(void *arg, const struct named_event *event,
				     const struct named_event *end)
{
	struct timeline *timeline = arg;
	struct timeline_lane *lane = NULL;
	for (const struct named_event *last = NULL; event < end && !timeline->error;
	     last = event, event = named_next(event)) {
		if (!last || last->thread != event->thread || last->cpu != event->cpu ||
		    last->event_name != event->event_name)
			lane = find_lane(timeline, event);
		if (!lane)
			break;
		timeline->has_times |= event->time_ns != 0;
		(timeline->has_calls ? take_call : take_sample)(timeline, lane, event);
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

struct unspool_error *timeline_run(struct timeline *timeline, struct session *session,
				   uint64_t min_duration)
{
	enum sample_kind kind;
	timeline->has_calls = !pipeline_choose_samples(session, &kind);
	timeline->min_duration = min_duration;
	if (!vec_push(&timeline->functions, (struct timeline_function){ 0 }) ||
	    !vec_push(&timeline->stacks, (struct timeline_stack){ 0 }) ||
	    !vec_push(&timeline->tracks, (struct timeline_track){ 0 }) ||
	    !vec_push(&timeline->totals, (struct timeline_total){ 0 }) ||
	    !vec_push(&timeline->lanes, (struct timeline_lane){ 0 }))
		return error_no_memory();
	struct unspool_error *err = check_options(timeline, &session->options);
	if (!err)
		err = (timeline->has_calls ? named_calls : named_samples)(session, consume,
									  timeline);
	if (err)
		return err;
	vec_for_each(lane, &timeline->lanes)
		pause_lane(timeline, lane);
	return take(timeline->error);
}

void timeline_free(struct timeline *timeline)
{
	vec_for_each(lane, &timeline->lanes)
		vec_free(&lane->open);
	vec_free(&timeline->lanes);
	vec_free(&timeline->functions);
	vec_free(&timeline->stacks);
	vec_free(&timeline->tracks);
	vec_free(&timeline->totals);
	vec_free(&timeline->path);
	intern_free(&timeline->names);
	intern_free(&timeline->lane_keys);
	table_free(&timeline->by_name_pointer);
	table_free(&timeline->function_numbers);
	table_free(&timeline->stack_numbers);
	table_free(&timeline->track_numbers);
	table_free(&timeline->total_numbers);
	error_free(timeline->error);
}
