// The profiler upgrades older versions of its format when it loads them, so this stays at one.
#include "output/timeline/firefox.h"

#include <inttypes.h>

#include "output/escape.h"
#include "output/timeline/timeline.h"

#define PROCESSED_VERSION 60
#define GECKO_VERSION 33
#define SAMPLE_LIMIT (1 << 19) // beside a few for each total: a browser must hold them all
#define DRAIN_BYTES (1 << 18)

/** The first whose flags a frame has. The profiler takes the grey one as its default. */
static const struct {
	const char *name, *color;
	uint32_t flags;
} categories[] = {
	{ "Unknown", "grey", FRAME_TRUNCATED | FRAME_LOST },
	{ "Inferred", "magenta", FRAME_INFERRED },
	{ "Kernel", "orange", FRAME_KERNEL },
	{ "Inlined", "lightblue", FRAME_INLINED },
	{ "User", "yellow", 0 },
};

/** A sample, or with no total a gap. */
struct moment {
	uint64_t time, weight;
	uint32_t total, track;
	uint32_t order;
};

struct firefox_frame {
	uint32_t function, category;
};

struct firefox {
	struct timeline timeline;
	VEC(struct moment) moments;
	unsigned time_shift; // a stack's samples are one if their times differ only in these bits
	struct table merged;
	uint64_t origin, interval; // of time

	// A string's index is that of its function, or follows those for a binary, then for
	// "[gap]".
	struct image_set *images;
	VEC(uint32_t) stack_frames;
	VEC(struct firefox_frame) frames;

	struct output_file *file;
	struct buffer out;
};

static void keep_moment(struct firefox *self, struct moment moment)
{
	uint64_t slot = moment.time >> self->time_shift;
	uint32_t key = moment.total ?: ~moment.track;
	uint32_t number = table_get(&self->merged, slot, key);
	moment.order = self->moments.count;
	if (number)
		self->moments.items[number - 1].weight += moment.weight;
	else if (!vec_push(&self->moments, moment) ||
		 !table_set(&self->merged, slot, key, self->moments.count))
		timeline_fail(&self->timeline, error_no_memory());
}

/** Gives up a bit of the times as often as it takes to stay within the limit. Totals stay exact. */
static void add_moment(struct firefox *self, struct moment moment)
{
	keep_moment(self, moment);
	size_t kinds = self->timeline.totals.count + self->timeline.tracks.count;
	while (self->moments.count > SAMPLE_LIMIT + 2 * kinds) {
		size_t count = self->moments.count;
		self->moments.count = 0;
		self->time_shift++;
		table_free(&self->merged);
		for (size_t i = 0; i < count; i++)
			keep_moment(self, self->moments.items[i]);
	}
}

static void add_sample(struct timeline *timeline, const struct timeline_lane *lane, uint32_t total,
		       uint64_t weight)
{
	add_moment(container_of(timeline, struct firefox, timeline),
		   (struct moment){ lane->now, weight, total, .track = lane->track });
}

static void add_gap(struct timeline *timeline, const struct timeline_lane *lane)
{
	add_sample(timeline, lane, 0, 0);
}

/** By track, and in each the samples before the gaps. */
static int compare_moments(const void *left, const void *right)
{
	const struct moment *a = left, *b = right;
	if (a->track != b->track)
		return COMPARE(a->track, b->track);
	return COMPARE(!a->total, !b->total) ?: COMPARE(a->order, b->order);
}

/** The profiler draws each sample one interval wide at least: take the mean of the tracks'. */
static void measure_time(struct firefox *self)
{
	uint64_t busy = 0, steps = 0;
	self->origin = UINT64_MAX;
	vec_for_each(moment, &self->moments) {
		self->origin = MIN(self->origin, moment->time);
		if (moment > self->moments.items && moment->total &&
		    moment[-1].track == moment->track) {
			busy += MIN(moment->time - moment[-1].time, 10000000);
			steps++;
		}
	}
	self->interval = steps ? MAX(busy / steps, 1) : 1000000;
}

static bool number_frames(struct firefox *self)
{
	CLEANUP(table_free) struct table numbers = { 0 };
	for (size_t i = 1; i < self->timeline.stacks.count; i++) {
		const struct timeline_stack *stack = &self->timeline.stacks.items[i];
		struct firefox_frame frame = { stack->function - 1, 0 };
		while (categories[frame.category].flags &&
		       !(stack->flags & categories[frame.category].flags))
			frame.category++;
		if (!table_get(&numbers, frame.function, frame.category) &&
		    (!vec_push(&self->frames, frame) ||
		     !table_set(&numbers, frame.function, frame.category, self->frames.count)))
			return false;
		if (!vec_push(&self->stack_frames,
			      table_get(&numbers, frame.function, frame.category) - 1))
			return false;
	}
	return true;
}

static void put(struct firefox *self, const char *text)
{
	buffer_add_string(&self->out, text);
	if (self->out.size >= DRAIN_BYTES)
		timeline_fail(&self->timeline, output_file_drain(self->file, &self->out));
}

static void put_number(struct firefox *self, uint64_t number)
{
	buffer_add_decimal(&self->out, number, 0, ' ');
}

static void put_milliseconds(struct firefox *self, uint64_t nanoseconds)
{
	put_number(self, nanoseconds / 1000000);
	put(self, ".");
	buffer_add_decimal(&self->out, nanoseconds % 1000000, 6, '0');
}

/** Puts `"name":[...],` and runs the statement to put each item `i`. */
#define COLUMN(self, name, count, ...)                                                             \
	do {                                                                                       \
		put(self, "\"" name "\":[");                                                       \
		for (size_t i = 0; i < (count); i++) {                                             \
			put(self, i ? "," : "");                                                   \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		put(self, "],");                                                                   \
	} while (0)

/** Ends a table, after its columns. */
static void put_length(struct firefox *self, size_t count)
{
	buffer_printf(&self->out, "\"length\":%zu},\n", count);
}

static void put_meta(struct firefox *self, const char *path)
{
	put(self, "\"meta\":{\"product\":");
	escape_json(&self->out, basename(path));
	put(self, ",\"interval\":");
	put_milliseconds(self, self->interval);
	put(self, ",");
	COLUMN(self, "categories", ARRAY_SIZE(categories),
	       buffer_printf(&self->out,
			     "{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
			     categories[i].name, categories[i].color));
	buffer_printf(
		&self->out,
		"\"importedFrom\":\"unspool\",\"startTime\":0,\"processType\":0,\"stackwalk\":1,"
		"\"symbolicated\":true,\"symbolicationNotSupported\":true,\"markerSchema\":[],"
		"\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
		"\"version\":%d,\"preprocessedProfileVersion\":%d},\n",
		GECKO_VERSION, PROCESSED_VERSION);
}

static void put_lib(struct firefox *self, struct image *image)
{
	static const char *const keys[] = { "{\"name\":", ",\"path\":", ",\"debugName\":",
					    ",\"debugPath\":" };
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		put(self, keys[i]);
		escape_json(&self->out, i % 2 ? image_path(image) : basename(image_path(image)));
	}
	put(self, ",\"arch\":\"\",\"breakpadId\":\"\",\"codeId\":null}");
}

static void put_stacks_and_frames(struct firefox *self)
{
	const struct timeline_stack *stacks = self->timeline.stacks.items + 1;
	size_t count = self->stack_frames.count;
	put(self, "\"stackTable\":{");
	COLUMN(self, "frame", count, put_number(self, self->stack_frames.items[i]));
	COLUMN(self, "prefix", count,
	       stacks[i].parent ? put_number(self, stacks[i].parent - 1) : put(self, "null"));
	put_length(self, count);

	count = self->frames.count;
	put(self, "\"frameTable\":{");
	COLUMN(self, "func", count, put_number(self, self->frames.items[i].function));
	COLUMN(self, "category", count, put_number(self, self->frames.items[i].category));
	COLUMN(self, "subcategory", count, put(self, "0"));
	COLUMN(self, "address", count, put(self, "-1"));
	COLUMN(self, "inlineDepth", count, put(self, "0"));
	COLUMN(self, "nativeSymbol", count, put(self, "null"));
	COLUMN(self, "innerWindowID", count, put(self, "null"));
	COLUMN(self, "line", count, put(self, "null"));
	COLUMN(self, "column", count, put(self, "null"));
	put_length(self, count);
}

static void put_functions(struct firefox *self)
{
	const struct timeline_function *functions = self->timeline.functions.items + 1;
	size_t count = self->timeline.functions.count - 1;
	put(self, "\"funcTable\":{");
	COLUMN(self, "name", count, put_number(self, i));
	COLUMN(self, "resource", count,
	       functions[i].image ? put_number(self, image_index(functions[i].image))
				  : put(self, "-1"));
	COLUMN(self, "isJS", count, put(self, "false"));
	COLUMN(self, "relevantForJS", count, put(self, "false"));
	COLUMN(self, "source", count, put(self, "null"));
	COLUMN(self, "lineNumber", count, put(self, "null"));
	COLUMN(self, "columnNumber", count, put(self, "null"));
	put_length(self, count);

	size_t images = image_set_count(self->images);
	put(self, "\"resourceTable\":{");
	COLUMN(self, "lib", images, put_number(self, i));
	COLUMN(self, "name", images, put_number(self, count + i));
	COLUMN(self, "host", images, put(self, "null"));
	COLUMN(self, "type", images, put(self, "1")); // a library
	put_length(self, images);

	COLUMN(self, "stringArray", count + images + 1,
	       escape_json(&self->out,
			   i < count ? functions[i].name
			   : i < count + images
				   ? basename(image_path(image_set_get(self->images, i - count)))
				   : "[gap]"));
}

static void put_samples(struct firefox *self, const struct moment *samples, size_t count)
{
	const struct timeline_total *totals = self->timeline.totals.items;
	put(self, "\"samples\":{\"weightType\":\"samples\",");
	COLUMN(self, "stack", count, put_number(self, totals[samples[i].total].stack - 1));
	COLUMN(self, "time", count, put_milliseconds(self, samples[i].time - self->origin));
	COLUMN(self, "weight", count, put_number(self, samples[i].weight));
	put_length(self, count);
}

static void put_gaps(struct firefox *self, const struct moment *gaps, size_t count)
{
	size_t name = self->timeline.functions.count - 1 + image_set_count(self->images);
	put(self, "\"markers\":{");
	COLUMN(self, "name", count, put_number(self, name));
	COLUMN(self, "startTime", count, put_milliseconds(self, gaps[i].time - self->origin));
	COLUMN(self, "endTime", count, put(self, "null"));
	COLUMN(self, "phase", count, put(self, "0")); // an instant
	COLUMN(self, "category", count, put(self, "0"));
	COLUMN(self, "data", count, put(self, "null"));
	put_length(self, count);
}

/** Thread IDs must differ, so all tracks of an ID but the first get a suffix. */
static void put_identity(struct firefox *self, uint32_t number, struct table *seen_tids)
{
	const struct timeline_track *track = &self->timeline.tracks.items[number];
	const struct thread *thread = track->thread;
	CLEANUP(buffer_free) struct buffer name = { 0 };
	buffer_add_string(&name, track->command);
	if (strcmp(track->event, self->timeline.tracks.items[1].event) != 0)
		buffer_printf(&name, " (%s)", track->event);
	put(self, "\"name\":");
	escape_json(&self->out, buffer_string(&name));
	put(self, ",\"processName\":");
	escape_json(&self->out, track->command);

	bool is_first = !table_get(seen_tids, 0, thread->tid);
	self->out.failed |= name.failed || !table_set(seen_tids, 0, thread->tid, 1);
	if (is_first)
		buffer_printf(&self->out, ",\"tid\":%d", thread->tid);
	else
		buffer_printf(&self->out, ",\"tid\":\"%d.%" PRIu32 "\"", thread->tid, number);
	buffer_printf(&self->out, ",\"pid\":\"%d\",\"isMainThread\":%s,", thread->pid,
		      is_first && thread->pid == thread->tid ? "true" : "false");
}

static void put_threads(struct firefox *self)
{
	CLEANUP(table_free) struct table seen_tids = { 0 };
	const struct moment *moments = self->moments.items;
	put(self, "\"threads\":[");
	for (size_t first = 0, end = 0; first < self->moments.count; first = end) {
		size_t samples = 0;
		for (; end < self->moments.count && moments[end].track == moments[first].track;
		     end++)
			samples += moments[end].total != 0;
		put(self, first ? ",{" : "{");
		put_identity(self, moments[first].track, &seen_tids);
		put_samples(self, moments + first, samples);
		put_gaps(self, moments + first + samples, end - first - samples);
		put(self,
		    "\"processType\":\"default\",\"processStartupTime\":0,\"registerTime\":0,"
		    "\"processShutdownTime\":null,\"unregisterTime\":null,\"pausedRanges\":[]}");
	}
	put(self, "]");
}

static struct unspool_error *put_profile(struct firefox *self, const char *path)
{
	vec_sort(&self->moments, compare_moments);
	measure_time(self);
	if (!number_frames(self))
		return error_no_memory();
	put(self, "{");
	put_meta(self, path);
	COLUMN(self, "libs", image_set_count(self->images),
	       put_lib(self, image_set_get(self->images, i)));
	put(self, "\n\"shared\":{");
	put_stacks_and_frames(self);
	put_functions(self);
	put(self, "\n\"nativeSymbols\":{\"libIndex\":[],\"address\":[],\"name\":[],"
		  "\"functionSize\":[],\"length\":0},"
		  "\"sources\":{\"uuid\":[],\"filename\":[],\"length\":0}},\n");
	put_threads(self);
	put(self, "}\n");
	return take(self->timeline.error) ?: output_file_drain(self->file, &self->out);
}

struct unspool_error *firefox_write(struct session *session, struct output_file *file)
{
	struct firefox self = { .timeline = { .weigh = add_sample, .gap = add_gap },
				.images = session->images,
				.file = file };
	struct unspool_error *err = timeline_run(&self.timeline, session, 0);
	table_free(&self.merged);
	if (!err)
		err = put_profile(&self, session->recording->path);
	if (self.time_shift)
		notices_add(&session->notices,
			    "to fit in a browser, the samples of a stack are merged within each "
			    "%" PRIu64
			    " ns; totals are exact, and --time shows a part in more detail",
			    (uint64_t)1 << self.time_shift);
	timeline_free(&self.timeline);
	vec_free(&self.moments);
	vec_free(&self.stack_frames);
	vec_free(&self.frames);
	buffer_free(&self.out);
	return err;
}
