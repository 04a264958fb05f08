// Long lists of numbers for the page, which page/columns.js reads: LEB128, deflated, in Base64.
#pragma once

#include "output/data.h"

static inline void column_add(struct buffer *column, uint64_t number)
{
	enum {
		MOST_BYTES = 10
	};
	char *at = buffer_reserve(column, MOST_BYTES);
	if (unlikely(!at))
		return;
	for (; number >= 0x80; number >>= 7)
		*at++ = (char)(number | 0x80);
	*at++ = (char)number;
	column->size = at - column->bytes;
}

/** Writes the column as a member, and frees it. */
void column_write(struct buffer *column, struct data_writer *data, const char *name);
