// Finds the streams in each extent, and divides them into ranges at sync points. Workers search
// windows of the trace in parallel, and what they find is then joined in order.
#include <assert.h>

#include "base/pool.h"
#include "trace/etm/layout.h"
#include "trace/etm/opencsd.h"
#include "trace/etm/sync.h"

#define WINDOW_SIZE (256U << 10)
#define MARGIN 4096 // how far a window looks back for its first ID, and on for its last sync point
#define BOOKMARK_SPACING 512 // bytes of a unit
#define POINTS_PER_RANGE 4
#define SYNC_PERIOD 4096 // bytes from one sync point to the next, as Linux asks for them

/** A sync point, or the start of a window, with the unit's bytes up to the next that is listed. */
struct point {
	const struct etm_unit *unit;
	uint8_t id;
	struct etm_position position; // `frame` is NULL at the start of a window
	uint32_t reach, size;
	uint64_t ticks, last_ticks; // at its first and last sync points

	int32_t tid; // whose turn it is in; -1 if that is not known or not needed
	bool restarts_unit;
	uint64_t end_ticks; // the last of all, where a turn or the window ends; else 0
};

struct window {
	const struct etm_extent *extent;
	const uint8_t *start, *end;
	VEC(struct point) points;
	unsigned id_count;
	bool needs_turns;
	bool has_strays; // some of its trace belongs to no CPU
};

/** One unit's bytes in a window, with places from which to find the frame of any of them. */
struct window_bytes {
	struct etm_bytes bytes;
	VEC(struct etm_frames) bookmarks;
	size_t size; // without the margin after the window
};

struct search {
	struct session *session;
	struct etm_layout *layout;
	size_t range_bytes;
	VEC(struct window) windows;
	struct window_bytes *scratch; // for each worker

	// Of the extent that is being joined: by ID, the index of its latest range and turn,
	// plus 1.
	size_t open_range[ETM_ID_LIMIT], open_turn[ETM_ID_LIMIT];
	bool migrates;
};

/** One thread's buffer may hold several CPUs' trace, which only their sync points order. */
static bool migrates(const struct window *window)
{
	return window->extent->tid != -1 && window->id_count > 1;
}

static int32_t thread_at(const struct etm_sync *sync)
{
	const struct etm_context *context = &sync->packets.context;
	return etm_unit_thread(sync->packets.unit, context->exception_level, context->context_id,
			       context->vmid);
}

/**
 * Whether the kernel restarted the unit between two sync points, as it does at a switch. If so, it
 * ends the turn of `last`. A thread that has two turns in a row shows by a sync point that is
 * early.
 */
static bool ends_turn(const struct etm_sync *before, const struct etm_sync *sync,
		      struct point *last)
{
	bool is_same_thread = thread_at(before) == thread_at(sync);
	if (is_same_thread && (!sync->restarts || sync->start - before->start >= SYNC_PERIOD))
		return false;
	struct etm_tail tail = etm_sync_tail(before, sync->start);
	if (is_same_thread && !tail.is_in_kernel)
		return false;
	last->end_ticks = tail.last_ticks;
	return true;
}

/** `frames` is at the start of the window. False when out of memory. */
static bool read_window(const struct window *window, struct etm_frames frames,
			struct window_bytes *read)
{
	read->bytes.data.count = read->bookmarks.count = 0;
	do {
		read->size = frames.count;
		if (!vec_push(&read->bookmarks, frames) ||
		    !etm_frames_append(&frames, BOOKMARK_SPACING, &read->bytes))
			return false;
	} while (frames.count > read->size);
	frames.end += MIN(MARGIN, etm_extent_end(window->extent) - window->end);
	return etm_frames_append(&frames, SIZE_MAX, &read->bytes);
}

static struct etm_position position_of(const struct window_bytes *read, size_t offset)
{
	const struct etm_frames *bookmarks = read->bookmarks.items;
	struct etm_frames frames =
		bookmarks[count_up_to(bookmarks, read->bookmarks.count, count, offset) - 1];
	etm_frames_seek(&frames, offset);
	return (struct etm_position){ frames.at, frames.is_selected, offset - frames.count };
}

static bool add_sync_points(struct window *window, const struct window_bytes *read, size_t spacing)
{
	const uint8_t *bytes = read->bytes.data.items, *end = bytes + read->bytes.data.count;
	size_t size = read->size;
	uint8_t id = vec_last(&window->points)->id;
	const struct etm_unit *unit = vec_last(&window->points)->unit;
	bool needs_turns = window->needs_turns && unit->thread_source != THREAD_UNSAID &&
			   !(unit->has_timestamps && unit->stamps_system_counter);
	size_t next_offset = 0;
	struct etm_sync sync, before = { 0 };
	for (const uint8_t *at = bytes;
	     etm_sync_find(unit, at, end, &sync) && sync.start < bytes + size;
	     at = sync.packets.in.at) {
		size_t offset = sync.start - bytes;
		uint64_t ticks;
		// A range must know its time without help from the one before it.
		if (!etm_sync_ticks(&sync, &ticks) && unit->has_timestamps)
			continue;
		bool restarts_unit = needs_turns && before.start &&
				     ends_turn(&before, &sync, vec_last(&window->points));
		if (offset >= next_offset || restarts_unit) {
			next_offset = offset + spacing;
			vec_last(&window->points)->size -= size - offset;
			struct point point = { .unit = unit,
					       .id = id,
					       .position = position_of(read, offset),
					       .reach = sync.packets.in.at - sync.start +
							ETM_PACKET_LIMIT,
					       .size = size - offset,
					       .ticks = ticks,
					       .tid = needs_turns ? thread_at(&sync) : -1,
					       .restarts_unit = restarts_unit };
			if (!vec_push(&window->points, point))
				return false;
		}
		vec_last(&window->points)->last_ticks = ticks;
		before = sync;
	}
	if (needs_turns && before.start && unit->has_timestamps)
		vec_last(&window->points)->end_ticks = etm_sync_tail(&before, end).last_ticks;
	return true;
}

static bool search_id(struct search *search, struct window *window, uint8_t id, int first_id,
		      struct window_bytes *read)
{
	const struct etm_extent *extent = window->extent;
	const struct etm_unit *unit = etm_unit_of(&search->layout->header, extent, id);
	if (!unit) {
		window->has_strays = true;
		return true;
	}
	struct etm_frames start = {
		.at = window->start, .end = window->end, .id = id, .is_selected = first_id == id
	};
	if (!read_window(window, start, read) ||
	    !vec_push(&window->points,
		      (struct point){ .unit = unit, .id = id, .size = read->size }))
		return false;

	struct point *point = vec_last(&window->points);
	if (!unit->is_native)
		etm_opencsd_ticks(unit, read->bytes.data.items, read->size, &point->ticks,
				  &point->last_ticks);
	if (!unit->is_native || first_id == -1)
		return true;
	return add_sync_points(window, read,
			       migrates(window) ? 0 : search->range_bytes / POINTS_PER_RANGE);
}

static bool search_frames(struct search *search, struct window *window, struct window_bytes *read)
{
	size_t before = MIN(MARGIN, window->start - window->extent->bytes);
	int first_id = before ? etm_frames_ids(window->start - before, before).last_id : 0;
	struct etm_ids named = etm_frames_ids(window->start, window->end - window->start);
	uint8_t ids[ETM_ID_LIMIT];
	for (int id = 1; id < ETM_ID_LIMIT; id++)
		if (id == first_id || etm_ids_has(&named, id))
			ids[window->id_count++] = id;
	for (unsigned i = 0; i < window->id_count; i++)
		if (!search_id(search, window, ids[i], first_id, read))
			return false;
	return true;
}

static struct unspool_error *search_window(void *arg, size_t index, unsigned worker)
{
	struct search *search = arg;
	struct window *window = &search->windows.items[index];
	if (search->session->cancelled)
		return error_cancelled();
	struct window_bytes *read = &search->scratch[worker];
	bool fits = window->extent->is_formatted
			    ? search_frames(search, window, read)
			    : search_id(search, window, ETM_UNFORMATTED, ETM_UNFORMATTED, read);
	recording_count_read(search->session->recording, window->end - window->start);
	return fits ? NULL : error_no_memory();
}

/** Ends a range at a sync point, and gives the range that starts there. */
static struct etm_range split_range(struct etm_range *range, const struct point *point)
{
	assert(point->position.frame >= range->start.frame && !range->stop.frame);
	range->stop = point->position;
	range->reach = point->reach;
	return (struct etm_range){ .unit = range->unit,
				   .clock = range->clock,
				   .extent = range->extent,
				   .id = range->id,
				   .start = point->position };
}

/** Adds the point to its unit's turn, which it may start. False when out of memory. */
static bool add_to_turn(struct search *search, const struct etm_extent *extent,
			const struct point *point)
{
	struct etm_layout *layout = search->layout;
	size_t *open = &search->open_turn[point->id];
	if (point->position.frame && point->tid == -1) {
		*open = 0;
	} else if (point->position.frame && (!*open || point->restarts_unit ||
					     layout->turns.items[*open - 1].tid != point->tid)) {
		if (!vec_push(&layout->turns, (struct etm_turn){ .extent = extent,
								 .cpu = point->unit->cpu,
								 .tid = point->tid,
								 .first_ticks = point->ticks }))
			return false;
		*open = layout->turns.count;
	}
	if (*open) {
		struct etm_turn *turn = &layout->turns.items[*open - 1];
		turn->size += point->size;
		turn->last_ticks = point->end_ticks ?: turn->last_ticks;
	}
	return true;
}

static bool add_point(struct search *search, const struct etm_extent *extent,
		      const struct point *point)
{
	struct etm_layout *layout = search->layout;
	size_t *open = &search->open_range[point->id], turn_before = search->open_turn[point->id];
	if (!add_to_turn(search, extent, point))
		return false;
	size_t turn = search->open_turn[point->id];
	struct etm_range *range = *open ? &layout->ranges.items[*open - 1] : NULL;
	// Without timestamps, a range has the time of its turn.
	bool must_split = search->migrates || (turn != turn_before && !point->ticks);
	if (!range || (point->position.frame && range->first_sync &&
		       (must_split || range->size >= search->range_bytes))) {
		struct etm_range next = range ? split_range(range, point)
					      : (struct etm_range){ .unit = point->unit,
								    .clock = &layout->clock,
								    .extent = extent,
								    .id = point->id,
								    .start.frame = extent->bytes,
								    .starts_stream = true };
		if (!vec_push(&layout->ranges, next))
			return false;
		*open = layout->ranges.count;
		range = vec_last(&layout->ranges);
	}
	range->size += point->size;
	range->turn = range->first_sync ? range->turn : turn;
	range->first_sync = range->first_sync ?: point->position.frame;
	range->first_ticks = range->first_ticks ?: point->ticks;
	range->last_ticks = point->last_ticks ?: range->last_ticks;
	return true;
}

static struct unspool_error *join_window(void *arg, size_t index, UNUSED unsigned worker)
{
	struct search *search = arg;
	struct window *window = &search->windows.items[index];
	if (window->start == window->extent->bytes) {
		memset(search->open_range, 0, sizeof(search->open_range));
		memset(search->open_turn, 0, sizeof(search->open_turn));
		search->migrates = false;
	}
	search->migrates |= migrates(window);
	vec_for_each(point, &window->points)
		if (!add_point(search, window->extent, point))
			return error_no_memory();
	vec_free(&window->points);
	if (window->has_strays)
		notices_add(
			&search->session->notices,
			"%s: some trace belongs to no CPU that the recording describes, and was "
			"left out; the trace is damaged, or another source shared its sink",
			search->session->recording->path);
	return NULL;
}

static bool list_windows(struct search *search)
{
	vec_for_each(extent, &search->layout->extents)
		for (uint64_t at = 0; at < extent->size; at += WINDOW_SIZE)
			if (!vec_push(&search->windows,
				      (struct window){ .extent = extent,
						       .needs_turns =
							       extent->tid == -1 &&
							       etm_records_have_times(
								       &search->layout->header),
						       .start = extent->bytes + at,
						       .end = extent->bytes + MIN(at + WINDOW_SIZE,
										  extent->size) }))
				return false;
	return true;
}

struct unspool_error *etm_find_ranges(struct session *session, size_t range_bytes,
				      struct etm_layout *layout)
{
	unsigned jobs = session->options.jobs;
	struct search search = { .session = session,
				 .layout = layout,
				 .range_bytes = range_bytes,
				 .scratch = calloc(jobs, sizeof(*search.scratch)) };
	struct unspool_error *err = search.scratch && list_windows(&search)
					    ? pool_for_each(jobs, search.windows.count,
							    search_window, join_window, &search)
					    : error_no_memory();

	for (unsigned i = 0; search.scratch && i < jobs; i++) {
		vec_free(&search.scratch[i].bytes.data);
		vec_free(&search.scratch[i].bookmarks);
	}
	free(search.scratch);
	vec_for_each(window, &search.windows)
		vec_free(&window->points);
	vec_free(&search.windows);
	return err;
}
