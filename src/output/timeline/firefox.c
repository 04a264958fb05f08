// The profiler upgrades older versions of its format when it loads them, so this stays at one.
#include "output/timeline/firefox.h"

#include <inttypes.h>

#include "output/escape.h"
#include "output/timeline/firefox_tables.h"

#define PROCESSED_VERSION 60
#define GECKO_VERSION 33
#define SAMPLE_LIMIT (1 << 19) // beside one for each total: a browser must hold them all
#define TIME_BITS 64

enum moment_kind {
	MOMENT_WORK,  // a sample with a stack
	MOMENT_PAUSE, // one without, or the profiler would draw the last stack until the next
	MOMENT_GAP,   // a marker
};

struct moment {
	uint64_t time;
	uint64_t busy;	 // how long the thread had run by then
	uint64_t weight; // during the run, what its total weighed before
	uint32_t total;	 // a track's root, unless it is work
	uint8_t kind;	 // enum moment_kind
	uint8_t bits;	 // it is dropped once so many low bits of time are given up
};

struct firefox {
	struct timeline timeline;
	const struct machine *machine;
	VEC(struct moment) moments;		  // in the order of time on each track
	size_t by_bits[TIME_BITS + 1], droppable; // how many moments; those with all bits stay
	uint64_t origin, interval;		  // of time
	struct json json;
};

static void remove_dropped(struct firefox *self)
{
	size_t kept = 0;
	vec_for_each(moment, &self->moments) {
		self->moments.items[kept] = *moment;
		kept += moment->bits > self->timeline.time_shift;
	}
	self->moments.count = kept;
}

/** `distance` says how far apart it is from its like, and so how coarse times may get for it. */
static void add_moment(struct timeline *timeline, const struct timeline_lane *lane,
		       struct moment moment, uint64_t distance)
{
	struct firefox *self = container_of(timeline, struct firefox, timeline);
	if (!(distance >> timeline->time_shift))
		return;
	moment.time = lane->now;
	moment.busy = lane->now - lane->paused;
	moment.bits = TIME_BITS - __builtin_clzll(distance);
	if (self->moments.count >= (SAMPLE_LIMIT + self->by_bits[TIME_BITS]) * 5 / 4)
		remove_dropped(self);
	if (!vec_push(&self->moments, moment))
		timeline_fail(timeline, error_no_memory());
	self->by_bits[moment.bits]++;
	self->droppable += moment.bits < TIME_BITS;
	// Times get as coarse as it takes to stay within the limit.
	while (self->droppable > SAMPLE_LIMIT)
		self->droppable -= self->by_bits[++timeline->time_shift];
}

static void add_work(struct timeline *timeline, const struct timeline_lane *lane, uint64_t change)
{
	struct moment work = { .kind = MOMENT_WORK,
			       .weight = timeline->tally.nodes.items[lane->total].weight,
			       .total = lane->total };
	add_moment(timeline, lane, work, change);
}

static void add_pause(struct timeline *timeline, const struct timeline_lane *lane, uint64_t length)
{
	// The thread may have been renamed since its last work.
	uint32_t root = timeline->tracks.items[timeline->totals.items[lane->total].track].root;
	add_moment(timeline, lane, (struct moment){ .kind = MOMENT_PAUSE, .total = root }, length);
}

static void add_gap(struct timeline *timeline, const struct timeline_lane *lane)
{
	uint32_t root = timeline->tracks.items[lane->track].root;
	add_moment(timeline, lane, (struct moment){ .kind = MOMENT_GAP, .total = root },
		   timeline_note_time(timeline, root, lane->now));
}

/** Gives each sample all that its total gained until the next, so that totals stay exact. */
static void weigh_moments(struct firefox *self)
{
	remove_dropped(self);
	for (size_t i = self->moments.count; i--;) {
		struct moment *moment = &self->moments.items[i];
		uint64_t *after = &self->timeline.tally.nodes.items[moment->total].weight;
		moment->weight = *after - moment->weight;
		*after -= moment->weight;
	}
}

/** A track's samples are group 2 * track, and its gaps the next. */
static size_t group_of(const struct firefox *self, const struct moment *moment)
{
	return 2 * (size_t)self->timeline.totals.items[moment->total].track +
	       (moment->kind == MOMENT_GAP);
}

/** Puts the moments in the order of their groups. Gives where each group ends, or NULL. */
static size_t *group_moments(struct firefox *self)
{
	size_t groups = 2 * self->timeline.tracks.count;
	AUTO_FREE size_t *ends = calloc(groups + 1, sizeof(*ends));
	if (!ends)
		return NULL;
	size_t last = 0;
	bool are_grouped = true; // as those of one thread are
	vec_for_each(moment, &self->moments) {
		size_t group = group_of(self, moment);
		are_grouped &= group >= last;
		ends[(last = group) + 1]++;
	}
	for (size_t i = 1; i <= groups; i++)
		ends[i] += ends[i - 1];
	if (are_grouped) {
		memmove(ends, ends + 1, groups * sizeof(*ends));
		return take(ends);
	}
	struct moment *grouped = calloc(self->moments.count, sizeof(*grouped));
	if (!grouped)
		return NULL;
	vec_for_each(moment, &self->moments)
		grouped[ends[group_of(self, moment)]++] = *moment;
	free(self->moments.items);
	self->moments.items = grouped;
	self->moments.capacity = self->moments.count;
	return take(ends);
}

/** The profiler draws each sample one interval wide at least: take the mean of the tracks'. */
static void measure_time(struct firefox *self)
{
	uint64_t busy = 0, steps = 0;
	self->origin = UINT64_MAX;
	vec_for_each(moment, &self->moments) {
		self->origin = MIN(self->origin, moment->time);
		if (moment > self->moments.items && moment[-1].kind == MOMENT_WORK &&
		    group_of(self, &moment[-1]) == group_of(self, moment)) {
			busy += moment->busy - moment[-1].busy;
			steps++;
		}
	}
	self->interval = steps ? MAX(busy / steps, 1) : 1000000;
}

static void put_milliseconds(struct json *json, uint64_t nanoseconds)
{
	put_number(json, nanoseconds / 1000000);
	put(json, ".");
	buffer_add_decimal(&json->out, nanoseconds % 1000000, 6, '0');
}

static void put_meta(struct firefox *self, const char *path)
{
	struct json *json = &self->json;
	put(json, "\"meta\":{\"product\":");
	escape_json(&json->out, basename(path));
	put(json, ",\"interval\":");
	put_milliseconds(json, self->interval);
	put(json, ",");
	firefox_put_categories(json);
	buffer_printf(
		&json->out,
		"\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\",\"threadCPUDelta\":\"ns\"},"
		"\"importedFrom\":\"unspool\",\"startTime\":0,\"processType\":0,\"stackwalk\":1,"
		"\"symbolicated\":true,\"symbolicationNotSupported\":true,\"markerSchema\":[],"
		"\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		"\"version\":%d,\"preprocessedProfileVersion\":%d},\n",
		GECKO_VERSION, PROCESSED_VERSION);
}

static void put_samples(struct firefox *self, const struct moment *samples, size_t count)
{
	struct json *json = &self->json;
	const struct timeline_total *totals = self->timeline.totals.items;
	put(json, "\"samples\":{\"weightType\":\"samples\",");
	COLUMN(json, "stack", count, put_index(json, totals[samples[i].total].stack, "null"));
	COLUMN(json, "time", count, put_milliseconds(json, samples[i].time - self->origin));
	COLUMN(json, "weight", count, put_number(json, samples[i].weight));
	COLUMN(json, "threadCPUDelta", count,
	       put_number(json, i ? samples[i].busy - samples[i - 1].busy : 0));
	put_length(json, count);
}

static void put_gaps(struct firefox *self, const struct moment *gaps, size_t count)
{
	struct json *json = &self->json;
	put(json, "\"markers\":{");
	COLUMN(json, "name", count, put(json, FIREFOX_GAP_STRING));
	COLUMN(json, "startTime", count, put_milliseconds(json, gaps[i].time - self->origin));
	COLUMN(json, "endTime", count, put(json, "null"));
	COLUMN(json, "phase", count, put(json, "0")); // an instant
	COLUMN(json, "category", count, put(json, "0"));
	COLUMN(json, "data", count, put(json, "null"));
	put_length(json, count);
}

/** Which tracks stand for what. */
struct roles {
	const size_t *ends; // of the groups of moments
	struct table
		by_tid; // the track that has the plain thread ID: the first under its last name
	bool has_several_events;
};

static bool has_moments(const struct roles *roles, size_t track)
{
	return roles->ends[2 * track + 1] > roles->ends[2 * track - 1];
}

static bool assign_roles(const struct timeline *timeline, struct roles *roles)
{
	const struct timeline_track *tracks = timeline->tracks.items;
	for (size_t i = 1; i < timeline->tracks.count; i++) {
		roles->has_several_events |= strcmp(tracks[i].event, tracks[1].event) != 0;
		uint32_t known = table_get(&roles->by_tid, 0, tracks[i].thread->tid);
		if (has_moments(roles, i) &&
		    (!known || strcmp(tracks[known].command, tracks[i].command) != 0) &&
		    !table_set(&roles->by_tid, 0, tracks[i].thread->tid, i))
			return false;
	}
	return true;
}

/** The last name of the main thread, so that of the program that the process went on to run. */
static const char *process_name(const struct firefox *self, const struct roles *roles,
				const struct timeline_track *track)
{
	int32_t pid = track->thread->pid;
	uint32_t main_track = table_get(&roles->by_tid, 0, pid);
	if (main_track)
		return self->timeline.tracks.items[main_track].command;
	struct context context = machine_context(self->machine, pid, UINT64_MAX);
	return pid > 0 && context.thread->tid == pid ? context.comm : track->command;
}

static void put_identity(struct firefox *self, const struct roles *roles, uint32_t number)
{
	struct json *json = &self->json;
	const struct timeline_track *track = &self->timeline.tracks.items[number];
	const struct thread *thread = track->thread;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	buffer_add_string(&name, track->command);
	if (roles->has_several_events)
		buffer_printf(&name, " (%s)", track->event);
	put(json, "\"name\":");
	escape_json(&json->out, buffer_string(&name));
	json->out.failed |= name.failed;
	put(json, ",\"processName\":");
	escape_json(&json->out, process_name(self, roles, track));

	// Thread IDs must differ, so a thread's other tracks get a suffix.
	bool has_plain_id = table_get(&roles->by_tid, 0, thread->tid) == number;
	if (has_plain_id)
		buffer_printf(&json->out, ",\"tid\":%d", thread->tid);
	else
		buffer_printf(&json->out, ",\"tid\":\"%d.%" PRIu32 "\"", thread->tid, number);
	buffer_printf(&json->out, ",\"pid\":\"%d\",\"isMainThread\":%s,", thread->pid,
		      has_plain_id && thread->pid == thread->tid ? "true" : "false");
}

static void put_threads(struct firefox *self, const size_t *ends)
{
	struct json *json = &self->json;
	struct roles roles = { .ends = ends };
	json->out.failed |= !assign_roles(&self->timeline, &roles);
	put(json, "\"threads\":[");
	for (size_t track = 1; track < self->timeline.tracks.count; track++) {
		size_t samples = ends[2 * track - 1], gaps = ends[2 * track],
		       end = ends[2 * track + 1];
		if (!has_moments(&roles, track))
			continue;
		put(json, samples ? ",{" : "{");
		put_identity(self, &roles, track);
		put_samples(self, self->moments.items + samples, gaps - samples);
		put_gaps(self, self->moments.items + gaps, end - gaps);
		put(json,
		    "\"processType\":\"default\",\"processStartupTime\":0,\"registerTime\":0,"
		    "\"processShutdownTime\":null,\"unregisterTime\":null,\"pausedRanges\":[]}");
	}
	put(json, "]");
	table_free(&roles.by_tid);
}

static struct unspool_error *put_profile(struct firefox *self, const char *path)
{
	struct json *json = &self->json;
	weigh_moments(self);
	AUTO_FREE size_t *ends = group_moments(self);
	if (!ends)
		return error_no_memory();
	measure_time(self);
	put(json, "{");
	put_meta(self, path);
	firefox_put_tables(json, &self->timeline);
	put_threads(self, ends);
	put(json, "}\n");
	return json->error ?: output_file_drain(json->file, &json->out);
}

struct unspool_error *firefox_write(struct session *session, struct output_file *file)
{
	struct firefox self = { .timeline = { .weigh = add_work,
					      .pause = add_pause,
					      .gap = add_gap,
					      .keeps_stacks = true,
					      .keeps_lines = true },
				.machine = session->machine,
				.json.file = file };
	struct unspool_error *err = timeline_run(&self.timeline, session, 0)
					    ?: put_profile(&self, session->recording->path);
	if (self.timeline.time_shift)
		notices_add(&session->notices,
			    "to fit in a browser, the samples of a stack are merged within each "
			    "%" PRIu64
			    " ns; totals are exact, and --time shows a part in more detail",
			    (uint64_t)1 << self.timeline.time_shift);
	timeline_free(&self.timeline);
	vec_free(&self.moments);
	buffer_free(&self.json.out);
	return err;
}
