#include "replay/wall_time.h"

void tally_wall_time(struct tally *tally, uint32_t node, enum weight unit,
		     const struct thread_waits *thread, uint64_t from_ns, uint64_t until_ns)
{
	const range_list *window = tally->window;
	uint64_t running_ns = ranges_overlap(window, from_ns, until_ns);
	for (size_t i = first_wait_after(thread, from_ns);
	     i < thread->waits.count && thread->waits.items[i].from_ns < until_ns; i++) {
		const struct wait *wait = &thread->waits.items[i];
		uint64_t waited_ns = ranges_overlap(window, MAX(from_ns, wait->from_ns),
						    MIN(until_ns, wait->until_ns));
		if (!waited_ns)
			continue;
		uint32_t child = tally_wait(tally, node, wait->label);
		tally->nodes.items[child].weight += waited_ns;
		tally->nodes.items[child].count += wait->from_ns >= from_ns;
		running_ns -= waited_ns;
	}
	if (unit == WEIGHT_WALL)
		tally->nodes.items[node].weight += running_ns;
}
