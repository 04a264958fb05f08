#include "profile/ranking.h"

struct sorter {
	ranking_order *order;
	const void *context;
};

static int compare_numbers(const void *a, const void *b, void *arg)
{
	const struct sorter *sorter = arg;
	return sorter->order(sorter->context, *(const uint32_t *)a, *(const uint32_t *)b);
}

bool ranking_make(struct ranking *ranking, size_t end, ranking_order *order, const void *context)
{
	uint32_t *ranks = calloc(end + 1, sizeof(*ranks));
	uint32_t *members = calloc(end + 1, sizeof(*members));
	*ranking = (struct ranking){ ranks, members, 0 };
	if (!ranks || !members)
		return false;
	for (size_t i = 1; i < end; i++)
		members[i] = i;
	struct sorter sorter = { order, context };
	qsort_r(members + 1, end ? end - 1 : 0, sizeof(*members), compare_numbers, &sorter);
	for (size_t i = 1; i < end; i++) {
		uint32_t number = members[i];
		if (i == 1 || order(context, members[ranking->count], number))
			members[++ranking->count] = number;
		ranks[number] = ranking->count;
	}
	return true;
}

void ranking_free(struct ranking *ranking)
{
	free(ranking->ranks);
	free(ranking->members);
	*ranking = (struct ranking){ 0 };
}

int order_events(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_event *events = ((const struct profile *)context)->events.items;
	return strcmp(events[a].name, events[b].name) ?: strcmp(events[a].unit, events[b].unit) ?:
	       COMPARE(events[a].counting, events[b].counting);
}

int order_modules(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_module *modules = ((const struct profile *)context)->modules.items;
	if (a == b || !a || !b)
		return COMPARE(a, b);
	return strcmp(modules[a].path, modules[b].path)
		       ?: strcmp(modules[a].build_id, modules[b].build_id);
}

int order_functions(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_function *functions =
		((const struct profile *)context)->functions.items;
	if (a == b)
		return 0;
	return strcmp(functions[a].name, functions[b].name)
		       ?: order_modules(context, functions[a].module, functions[b].module);
}

int order_frames(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_frame *frames = ((const struct profile *)context)->frames.items;
	return order_functions(context, frames[a].function, frames[b].function) ?:
	       COMPARE(frames[a].offset, frames[b].offset) ?: COMPARE(frames[a].line, frames[b].line) ?:
	       strcmp(frames[a].file, frames[b].file) ?: COMPARE(frame_without_doubt(frames[a].flags), frame_without_doubt(frames[b].flags));
}

int order_frames_and_causes(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_frame *frames = ((const struct profile *)context)->frames.items;
	return order_frames(context, a, b) ?: COMPARE(frames[a].flags, frames[b].flags);
}

int order_roots(const void *context, uint32_t a, uint32_t b)
{
	const struct profile_root *roots = ((const struct profile *)context)->roots.items;
	return strcmp(roots[a].command, roots[b].command) ?: COMPARE(roots[a].pid, roots[b].pid) ?:
	       COMPARE(roots[a].tid, roots[b].tid) ?: COMPARE(roots[a].slot_start_ns, roots[b].slot_start_ns) ?: COMPARE(roots[a].cpu, roots[b].cpu) ?: order_events(context, roots[a].event, roots[b].event);
}
