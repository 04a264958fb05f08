#include "latency/durations.h"

#include <assert.h>
#include <math.h>

int calls_earliest_first(const void *left, const void *right)
{
	const struct timed_call *a = left, *b = right;
	return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->thread->index, b->thread->index) ?: COMPARE(a->first_instruction, b->first_instruction) ?: COMPARE(b->instructions, a->instructions);
}

bool durations_add(struct durations *durations, uint64_t value, const struct timed_call *call)
{
	durations->count++;
	durations->total += value;
	uint32_t number = table_get(&durations->numbers, value, 0);
	if (!number)
		return vec_push(&durations->values, (struct duration){ value, 1, *call }) &&
		       table_set(&durations->numbers, value, 0, durations->values.count);
	struct duration *duration = &durations->values.items[number - 1];
	duration->count++;
	if (calls_earliest_first(call, &duration->earliest) < 0)
		duration->earliest = *call;
	return true;
}

static int shortest_first(const void *a, const void *b)
{
	return COMPARE(((const struct duration *)a)->value, ((const struct duration *)b)->value);
}

void durations_sort(struct durations *durations)
{
	table_free(&durations->numbers);
	vec_sort(&durations->values, shortest_first);
}

void durations_free(struct durations *durations)
{
	vec_free(&durations->values);
	table_free(&durations->numbers);
	durations->count = durations->total = 0;
}

uint64_t rank_at(uint64_t count, double share)
{
	// Less a little, so that 0.99 of 100 is 99 in spite of rounding.
	return MAX(1, (uint64_t)ceil((double)count * share * (1 - 0x1p-50)));
}

const struct duration *durations_at(const struct durations *durations, double share)
{
	assert(durations->count);
	const struct duration *duration = durations->values.items;
	for (uint64_t rank = rank_at(durations->count, share); rank > duration->count; duration++)
		rank -= duration->count;
	return duration;
}
