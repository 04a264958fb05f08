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

/** Starts a record, and returns its place for encode_record_end(). */
static inline size_t encode_record_start(struct buffer *out, uint32_t type, uint16_t misc,
					 bool big_endian)
{
	size_t start = out->size;
	encode_u32(out, type, big_endian);
	encode_u16(out, misc, big_endian);
	encode_u16(out, 0, big_endian);
	return start;
}

/** Adds zeros until what follows `start` is a multiple of 8 bytes. */
static inline void encode_padding(struct buffer *out, size_t start)
{
	buffer_add_repeated(out, 0, (start - out->size) % 8);
}

/** Sets the size in the header of the record that runs from `start` to the end of `out`. */
static inline void encode_record_end(struct buffer *out, size_t start, bool big_endian)
{
	if (!out->failed)
		store_u16(out->bytes + start + 6, out->size - start, big_endian);
}
