// Relates the trace's timestamps to the times of the other records.
#include "base/cursor.h"
#include "trace/etm/source.h"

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
	vec_for_each(fragment, &layout->fragments)
		widen(&time, fragment->time_ns);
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
	vec_for_each(part, &layout->parts) {
		bool agrees = part->first_ticks >= earliest &&
			      part->first_ticks <= part->fragment->time_ns + SLACK_NS;
		if (part->first_ticks && part->stretch.starts_stream)
			votes += agrees ? 1 : -1;
	}
	return votes > 0;
}

bool etm_find_clock(struct session *session, struct etm_layout *layout)
{
	const struct recording *recording = session->recording;
	struct bounds ticks = { UINT64_MAX, 0 };
	// Only the ends of streams count, since where else they are cut must change nothing.
	vec_for_each(part, &layout->parts) {
		if (part->first_ticks && part->stretch.starts_stream)
			widen(&ticks, part->first_ticks);
		if (part->last_ticks && !part->stretch.stop.frame)
			widen(&ticks, part->last_ticks);
	}
	layout->clock = (struct etm_clock){ .ns_per_tick = ONE_NS_PER_TICK };
	if (!ticks.last)
		return false;
	if (convert_as_kernel(recording, layout, ticks.first) ||
	    !etm_records_have_times(&layout->header))
		return true;
	struct bounds time = traced_time(recording, layout);
	if (ticks_are_nanoseconds(layout, time))
		return true;

	layout->clock.origin_ticks = ticks.first;
	layout->clock.origin_ns = time.first;
	if (ticks.last > ticks.first)
		layout->clock.ns_per_tick = ((unsigned __int128)(time.last - time.first) << 32) /
					    (ticks.last - ticks.first);
	notices_add(
		&session->notices,
		"%s: the trace's clock is not the kernel's, so its times are estimates, in the "
		"right order; exact ones need a CPU with FEAT_TRF, and Linux and perf 6.3 or later",
		recording->path);
	return true;
}
