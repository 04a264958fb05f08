// Relates the trace's timestamps to the times of the other records.
#include <assert.h>
#include <float.h>

#include "base/cursor.h"
#include "trace/etm/layout.h"

#define ONE_NS_PER_TICK ((uint64_t)1 << 32)
#define SLACK_NS 1000000

struct bounds {
	uint64_t first, last;
};

static void widen(struct bounds *bounds, uint64_t value)
{
	bounds->first = MIN(bounds->first, value);
	bounds->last = MAX(bounds->last, value);
}

/** The kernel's own conversion, if the units stamp the counter that it applies to. */
static bool convert_as_kernel(const struct recording *recording, struct etm_layout *layout,
			      uint64_t first_ticks)
{
	const struct time_conversion *conversion = &recording->time_conversion;
	bool applies = conversion->multiplier;
	vec_for_each(unit, &layout->header.units)
		applies &= unit->stamps_system_counter;
	if (!applies)
		return false;
	typedef unsigned __int128 wide;
	// Counting from tick 0 keeps the rounding the kernel's, where the fraction fits.
	uint64_t origin = conversion->shift <= 32 ? 0 : first_ticks;
	layout->clock = (struct etm_clock){
		.origin_ticks = origin,
		.origin_ns = conversion->zero +
			     (uint64_t)((wide)origin * conversion->multiplier >> conversion->shift),
		.ns_per_tick = ((wide)conversion->multiplier << 32) >> conversion->shift
	};
	return true;
}

/** When the trace can have run: from the first record with a time to the last collection. */
static struct bounds traced_time(const struct recording *recording, const struct etm_layout *layout)
{
	struct bounds time = { UINT64_MAX, 0 };
	vec_for_each(extent, &layout->extents)
		widen(&time, extent->time_ns);
	vec_for_each(record, &recording->sideband) {
		uint32_t type = load_u32(record->bytes, recording->big_endian);
		if (type == PERF_RECORD_ITRACE_START) {
			widen(&time, record->time_ns);
			break;
		}
	}
	return time;
}

/** Whether most streams were stamped between the start of tracing and their own collection. */
static bool ticks_are_nanoseconds(const struct etm_layout *layout, struct bounds time)
{
	uint64_t earliest = time.first - MIN(time.first, time.last - time.first + SLACK_NS);
	int64_t votes = 0;
	vec_for_each(range, &layout->ranges) {
		bool agrees = range->first_ticks >= earliest &&
			      range->first_ticks <= range->extent->time_ns + SLACK_NS;
		if (range->first_ticks && range->starts_stream)
			votes += agrees ? 1 : -1;
	}
	return votes > 0;
}

/** A timestamp, counted from the first, and a record's time that it cannot lie beyond. */
struct anchor {
	double ticks, ns;
	bool is_end; // of a turn: the timestamp came before that time, and otherwise after it
};

struct weighted {
	double value, weight;
};

static int compare_anchors(const void *left, const void *right)
{
	const struct anchor *a = left, *b = right;
	return COMPARE(a->ticks, b->ticks) ?: COMPARE(a->ns, b->ns) ?: COMPARE(a->is_end, b->is_end);
}

static int compare_values(const void *left, const void *right)
{
	const struct weighted *a = left, *b = right;
	return COMPARE(a->value, b->value) ?: COMPARE(a->weight, b->weight);
}

/** The value that has half of the weight below it. */
static double weighted_median(struct weighted *values, size_t count)
{
	assert(count);
	qsort(values, count, sizeof(*values), compare_values);
	double below = 0;
	for (size_t i = 0; i < count; i++)
		below += values[i].weight / 2;
	size_t i = 0;
	while (i + 1 < count && (below -= values[i].weight) > 0)
		i++;
	return values[i].value;
}

/** The median slope between anchors that are far apart, which a few false pairs do not move. */
static double fit_rate(const struct anchor *anchors, size_t count, struct weighted *scratch)
{
	size_t slopes = 0;
	for (size_t i = 0; i < count / 2; i++) {
		const struct anchor *a = &anchors[i], *b = &anchors[i + (count + 1) / 2];
		if (b->ticks > a->ticks)
			scratch[slopes++] =
				(struct weighted){ (b->ns - a->ns) / (b->ticks - a->ticks),
						   b->ticks - a->ticks };
	}
	return slopes ? weighted_median(scratch, slopes) : 0;
}

/** The times that the first timestamp can have, if every turn is to lie between its switches. */
struct leeway {
	double earliest, latest;
};

static struct leeway leeway_at(const struct anchor *anchors, size_t count, double rate)
{
	struct leeway leeway = { -DBL_MAX, DBL_MAX };
	for (size_t i = 0; i < count; i++) {
		double bound = anchors[i].ns - rate * anchors[i].ticks;
		if (anchors[i].is_end)
			leeway.latest = MIN(leeway.latest, bound);
		else
			leeway.earliest = MAX(leeway.earliest, bound);
	}
	return leeway;
}

/**
 * The rate near `rate` that leaves the most leeway. The quickest switches decide it, which vary far
 * less than the median one. The leeway is concave in the rate, so a ternary search finds it.
 */
static double refine_rate(const struct anchor *anchors, size_t count, double rate)
{
	double low = rate / 2, high = rate * 2;
	while (high - low > rate * 0x1p-36) {
		double left = low + (high - low) / 3, right = high - (high - low) / 3;
		struct leeway a = leeway_at(anchors, count, left);
		struct leeway b = leeway_at(anchors, count, right);
		if (a.latest - a.earliest > b.latest - b.earliest)
			high = right;
		else
			low = left;
	}
	return low;
}

/** The leeway that the most anchors agree on. The others were paired with the wrong records. */
static struct leeway vote_on_leeway(const struct anchor *anchors, size_t count, double rate,
				    struct weighted *bounds)
{
	for (size_t i = 0; i < count; i++)
		bounds[i] = (struct weighted){ anchors[i].ns - rate * anchors[i].ticks,
					       anchors[i].is_end ? -1 : 1 };
	qsort(bounds, count, sizeof(*bounds), compare_values);
	size_t best = 0;
	double votes = 0, most = -DBL_MAX;
	for (size_t i = 0; i + 1 < count; i++) {
		votes += bounds[i].weight;
		if (votes > most) {
			most = votes;
			best = i;
		}
	}
	return (struct leeway){ bounds[best].value, bounds[best + 1].value };
}

/** Fits the clock so that turns lie between their switches, if any do. False when out of memory. */
static bool fit_to_turns(struct etm_layout *layout)
{
	struct etm_clock *clock = &layout->clock;
	AUTO_VEC(struct anchor) anchors = { 0 };
	vec_for_each(turn, &layout->turns) {
		if (!turn->until_ns || !turn->first_ticks || turn->last_ticks < turn->first_ticks)
			continue;
		if (!vec_push(&anchors,
			      (struct anchor){ (int64_t)(turn->first_ticks - clock->origin_ticks),
					       (int64_t)(turn->from_ns - clock->origin_ns),
					       false }) ||
		    !vec_push(&anchors,
			      (struct anchor){ (int64_t)(turn->last_ticks - clock->origin_ticks),
					       (int64_t)(turn->until_ns - clock->origin_ns),
					       true }))
			return false;
	}
	AUTO_FREE struct weighted *scratch = calloc(anchors.count + 1, sizeof(*scratch));
	if (!scratch)
		return false;
	vec_sort(&anchors, compare_anchors);
	double rate = fit_rate(anchors.items, anchors.count, scratch);
	if (rate < 0x1p-16 || rate > 0x1p16)
		return true;
	double refined = anchors.count > 2 ? refine_rate(anchors.items, anchors.count, rate) : rate;
	struct leeway leeway = leeway_at(anchors.items, anchors.count, refined);
	if (leeway.earliest <= leeway.latest)
		rate = refined;
	else
		leeway = vote_on_leeway(anchors.items, anchors.count, rate, scratch);
	double shift = (leeway.earliest + leeway.latest) / 2;
	if (shift > -(double)MIN(clock->origin_ns, INT64_MAX / 2) && shift < 0x1p62) {
		clock->origin_ns += (int64_t)shift;
		clock->ns_per_tick = rate * 0x1p32;
	}
	return true;
}

static void warn_of_zeros(struct session *session, const struct etm_layout *layout)
{
	bool has_zeros = false;
	vec_for_each(range, &layout->ranges)
		has_zeros |= range->unit->has_timestamps && range->first_sync;
	if (has_zeros)
		notices_add(
			&session->notices,
			"%s: the trace's timestamps are all 0, so only the switch records order it "
			"and its times are coarse; "
			"the machine's firmware has not started CoreSight's timestamp generator",
			session->recording->path);
}

struct unspool_error *etm_find_clock(struct session *session, struct etm_layout *layout)
{
	const struct recording *recording = session->recording;
	struct bounds ticks = { UINT64_MAX, 0 };
	// Only the ends of streams count, since where else they are cut must change nothing.
	vec_for_each(range, &layout->ranges) {
		if (range->first_ticks && range->starts_stream)
			widen(&ticks, range->first_ticks);
		if (range->last_ticks && !range->stop.frame)
			widen(&ticks, range->last_ticks);
	}
	if (!ticks.last) {
		warn_of_zeros(session, layout);
		return NULL;
	}
	layout->clock = (struct etm_clock){ .ns_per_tick = ONE_NS_PER_TICK };
	if (convert_as_kernel(recording, layout, ticks.first) ||
	    !etm_records_have_times(&layout->header))
		return NULL;
	struct bounds time = traced_time(recording, layout);
	if (ticks_are_nanoseconds(layout, time))
		return NULL;

	// A first estimate, for want of switch records: the trace lasts as long as the recording.
	layout->clock.is_estimate = true;
	layout->clock.origin_ticks = ticks.first;
	layout->clock.origin_ns = time.first;
	if (ticks.last > ticks.first)
		layout->clock.ns_per_tick = ((unsigned __int128)(time.last - time.first) << 32) /
							    (ticks.last - ticks.first)
						    ?: 1;
	notices_add(
		&session->notices,
		"%s: the trace's clock is not the kernel's, so its times are estimates, in the "
		"right order; exact ones need a CPU with FEAT_TRF, and Linux and perf 6.3 or later",
		recording->path);
	return fit_to_turns(layout) ? NULL : error_no_memory();
}
