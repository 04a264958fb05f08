#include "output/calls/figures.h"

#include <math.h>

#include "symbolize/site.h"

#define WIDE_RATIO 4

size_t calls_histogram(const struct durations *durations, struct histogram_row rows[HISTOGRAM_ROWS])
{
	if (!durations->count)
		return 0;
	const struct duration *next = durations->values.items,
			      *end = next + durations->values.count;
	const uint64_t least = next->value, most = end[-1].value;
	const double low = MAX(least, 1), high = most;
	size_t count = 0, wanted = MIN(HISTOGRAM_ROWS, durations->values.count);
	for (size_t i = 1; next < end; i++) {
		double step = (double)i / wanted;
		double edge = high > WIDE_RATIO * low ? low * pow(high / low, step)
						      : least + (high - least) * step;
		struct histogram_row row = { count ? rows[count - 1].most + 1 : least,
					     i < wanted ? (uint64_t)edge : most, 0 };
		for (; next < end && next->value <= row.most; next++)
			row.count += next->count;
		if (row.least <= row.most)
			rows[count++] = row;
	}
	return count;
}

uint64_t call_off_cpu_ns(const struct calls_page *page, const struct timed_call *call)
{
	if (call->thread->index >= page->waits->thread_count)
		return 0;
	const struct thread_waits *thread = &page->waits->threads[call->thread->index];
	uint64_t end_ns = call->start_ns + call->duration_ns, sum = 0;
	for (size_t i = first_wait_after(thread, call->start_ns);
	     i < thread->waits.count && thread->waits.items[i].from_ns < end_ns; i++) {
		const struct wait *wait = &thread->waits.items[i];
		sum += MIN(wait->until_ns, end_ns) - MAX(wait->from_ns, call->start_ns);
	}
	return sum;
}

const char *calls_function_name(const struct calls_page *page, const struct function *function,
				const char *marker)
{
	return function ? site_of_function(function, page->naming).name : marker;
}

size_t slow_path_length(const struct explanation *explanation)
{
	const struct difference *differences = explanation->differences.items;
	size_t length = 0;
	while (length < explanation->differences.count && differences[length].depth == length &&
	       2 * difference_extra(&differences[length]) >= explanation_extra(explanation))
		length++;
	return length;
}
