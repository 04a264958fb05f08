// Appending the format's numbers to a buffer, in either byte order.
#pragma once

#include "base/buffer.h"
#include "perfdata/format.h"

#define DEFINE_WRITERS(bits)                                                                       \
	static inline void store_u##bits(void *bytes, uint##bits##_t value, bool big_endian)       \
	{                                                                                          \
		value = big_endian ? htobe##bits(value) : htole##bits(value);                      \
		memcpy(bytes, &value, sizeof(value));                                              \
	}                                                                                          \
	static inline void encode_u##bits(struct buffer *out, uint##bits##_t value,                \
					  bool big_endian)                                         \
	{                                                                                          \
		store_u##bits(&value, value, big_endian);                                          \
		buffer_add(out, &value, sizeof(value));                                            \
	}
DEFINE_WRITERS(16)
DEFINE_WRITERS(32)
DEFINE_WRITERS(64)
#undef DEFINE_WRITERS

/** Sets the size in the header of the record that runs from `start` to the end of `out`. */
static inline void encode_record_end(struct buffer *out, size_t start, bool big_endian)
{
	if (!out->failed)
		store_u16(out->bytes + start + 6, out->size - start, big_endian);
}
