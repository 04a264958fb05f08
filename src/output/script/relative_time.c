#include "output/script/relative_time.h"

#include "output/script/origin.h"

#define PLACEHOLDER '\0' // which text never holds; the time's bytes follow it

void relative_time_reserve(struct buffer *out, uint64_t time_ns)
{
	buffer_add_char(out, PLACEHOLDER);
	buffer_add(out, &time_ns, sizeof(time_ns));
}

void relative_times_fill(struct relative_times *times, const char *lines, size_t size,
			 struct buffer *out)
{
	const char *end = lines + size;
	for (const char *at; (at = memchr(lines, PLACEHOLDER, end - lines));
	     lines = at + 1 + sizeof(uint64_t)) {
		uint64_t time_ns;
		memcpy(&time_ns, at + 1, sizeof(time_ns));
		times->origin_ns = times->origin_ns ?: time_ns;
		buffer_add(out, lines, at - lines);
		script_add_time(out, time_ns - MIN(times->origin_ns, time_ns), times->nanoseconds);
		if (times->origin == TIME_SINCE_PREVIOUS)
			times->origin_ns = time_ns;
	}
	buffer_add(out, lines, end - lines);
}
