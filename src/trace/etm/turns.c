// Pairs the turns that the trace shows with those of the switch records. That gives times to trace
// whose clock is not the kernel's, or that has none.
#include "code/landmarks.h"
#include "trace/etm/layout.h"

// Bytes of trace that are decoded in one go, so as to pass a turn's forks and execs in order.
#define UNCUT_TURN_LIMIT (4U << 20)
// Records that are searched for a turn's thread. Other programs' turns come between.
#define SEARCH_LIMIT 4096

static int compare_turns(const void *left, const void *right)
{
	const struct etm_turn *a = *(struct etm_turn *const *)left;
	const struct etm_turn *b = *(struct etm_turn *const *)right;
	return COMPARE(a->cpu, b->cpu) ?: COMPARE(a->extent->time_ns, b->extent->time_ns) ?: COMPARE(a, b);
}

/** The thread's last recorded turn that started by `last_ns` and ended after `first_ns`. */
static bool find_recorded(const struct machine *machine, const struct etm_turn *turn,
			  uint64_t first_ns, uint64_t last_ns, struct turn *found)
{
	for (unsigned i = 0; i < SEARCH_LIMIT && machine_turn(machine, turn->cpu, last_ns, found) &&
			     found->until_ns > first_ns;
	     i++) {
		if (found->tid == turn->tid)
			return true;
		if (!found->from_ns)
			break;
		last_ns = found->from_ns - 1;
	}
	return false;
}

/**
 * One CPU's turns in one extent, which ran after `first_ns`. They are paired from the last, since a
 * buffer that fills up loses its oldest trace.
 */
static void pair_extent(const struct machine *machine, struct etm_turn **turns, size_t count,
			uint64_t first_ns)
{
	uint64_t collected_ns = turns[0]->extent->time_ns, last_ns = collected_ns;
	for (size_t i = count; i-- > 0;) {
		struct etm_turn *turn = turns[i];
		struct turn recorded;
		if (find_recorded(machine, turn, first_ns, last_ns, &recorded)) {
			turn->from_ns = MAX(recorded.from_ns, first_ns);
			turn->until_ns = MIN(recorded.until_ns - 1, collected_ns);
			last_ns = recorded.from_ns - (recorded.from_ns != 0);
		} else if (i + 1 < count && turns[i + 1]->tid == turn->tid) {
			// The unit was restarted with no switch.
			turn->from_ns = turns[i + 1]->from_ns;
			turn->until_ns = turns[i + 1]->until_ns;
		}
	}
}

bool etm_pair_turns(const struct machine *machine, struct etm_layout *layout)
{
	AUTO_VEC(struct etm_turn *) turns = { 0 };
	vec_for_each(turn, &layout->turns)
		if (!vec_push(&turns, turn))
			return false;
	vec_sort(&turns, compare_turns);
	for (size_t first = 0, end; first < turns.count; first = end) {
		const struct etm_turn *turn = turns.items[first];
		for (end = first + 1; end < turns.count && turns.items[end]->cpu == turn->cpu &&
				      turns.items[end]->extent == turn->extent;)
			end++;
		const struct etm_turn *before = first ? turns.items[first - 1] : NULL;
		bool is_later = before && before->cpu == turn->cpu &&
				before->extent->time_ns < turn->extent->time_ns;
		pair_extent(machine, turns.items + first, end - first,
			    is_later ? before->extent->time_ns : 0);
	}
	return true;
}

void etm_time_by_turns(const struct machine *machine, struct etm_layout *layout)
{
	struct etm_range *ranges = layout->ranges.items;
	size_t kept = 0;
	vec_for_each(range, &layout->ranges) {
		const struct etm_turn *turn =
			range->turn ? &layout->turns.items[range->turn - 1] : NULL;
		if (turn && turn->until_ns && !turn->first_ticks) {
			uint64_t landmark_ns = landmark_next(machine, turn->tid, turn->from_ns);
			bool is_uncut =
				landmark_ns <= turn->until_ns && turn->size <= UNCUT_TURN_LIMIT;
			if (is_uncut && kept && ranges[kept - 1].turn == range->turn) {
				ranges[kept - 1].stop = range->stop;
				ranges[kept - 1].reach = range->reach;
				ranges[kept - 1].size += range->size;
				continue;
			}
			// The latest time that it can have, which sees all the code that it maps.
			range->time_ns = is_uncut ? landmark_ns - 1 : turn->until_ns;
			range->until_ns = is_uncut ? turn->until_ns : 0;
		}
		ranges[kept++] = *range;
	}
	layout->ranges.count = kept;
}
