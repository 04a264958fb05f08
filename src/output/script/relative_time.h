// --reltime and --deltatime. A line's time then depends on other lines, which its worker may not
// have seen. So workers leave a placeholder, and that is filled in as the lines are written.
#pragma once

#include "base/buffer.h"

enum time_origin {
	TIME_ABSOLUTE,
	TIME_SINCE_FIRST,
	TIME_SINCE_PREVIOUS,
};

struct relative_times {
	enum time_origin origin;
	bool nanoseconds;
	uint64_t origin_ns; // 0 until a line has had a time
};

void relative_time_reserve(struct buffer *out, uint64_t time_ns);

/** Appends whole lines, with their times filled in. */
void relative_times_fill(struct relative_times *times, const char *lines, size_t size,
			 struct buffer *out);
