#include "schedule/blackouts.h"

bool blackouts_begin(struct blackouts *blackouts, int32_t cpu, uint64_t time_ns)
{
	return vec_push(&blackouts->open, (struct blackout){ cpu, time_ns, UINT64_MAX });
}

bool blackouts_end(struct blackouts *blackouts, int32_t cpu, uint64_t time_ns)
{
	vec_for_each(blackout, &blackouts->open) {
		if (blackout->cpu != cpu)
			continue;
		struct blackout ended = { cpu, blackout->from_ns, time_ns };
		*blackout = blackouts->open.items[--blackouts->open.count];
		return vec_push(&blackouts->ended, ended);
	}
	return true;
}

static bool hides(const struct blackout *blackout, const struct machine *machine, int32_t tid,
		  uint64_t seen_ns, uint64_t now_ns)
{
	return machine_switched_to(machine, blackout->cpu, tid, MAX(blackout->from_ns, seen_ns),
				   MIN(blackout->until_ns, now_ns));
}

bool blackouts_hide(const struct blackouts *blackouts, const struct machine *machine,
		    const struct thread *thread, uint64_t seen_ns, uint64_t now_ns)
{
	if (thread->tid <= 0 || (!seen_ns && !thread->parent))
		return false; // it has no stack of its own to lose
	seen_ns = MAX(seen_ns, thread->parent ? thread->fork_time_ns : 0);
	vec_for_each(blackout, &blackouts->open)
		if (hides(blackout, machine, thread->tid, seen_ns, now_ns))
			return true;
	for (size_t i = blackouts->ended.count;
	     i-- > 0 && blackouts->ended.items[i].until_ns > seen_ns;)
		if (hides(&blackouts->ended.items[i], machine, thread->tid, seen_ns, now_ns))
			return true;
	return false;
}

void blackouts_free(struct blackouts *blackouts)
{
	vec_free(&blackouts->open);
	vec_free(&blackouts->ended);
}
