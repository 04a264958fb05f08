// Bounds-checked reading of binary data in either byte order.
#pragma once

#include <endian.h>
#include <string.h>

#include "base/util.h"

/** A read past the end gives zero and sets `overrun`, so a run of reads needs one check. */
struct cursor {
	const uint8_t *at, *end;
	bool big_endian;
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool big_endian)
{
	return (struct cursor){ bytes, (const uint8_t *)bytes + size, big_endian, false };
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->end - in->at;
}

/** The next `size` bytes, or NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *in, uint64_t size)
{
	if (unlikely(size > cursor_left(in))) {
		in->at = in->end;
		in->overrun = true;
		return NULL;
	}
	in->at += size;
	return in->at - size;
}

#define DEFINE_READERS(bits)                                                                       \
	static inline uint##bits##_t load_u##bits(const void *bytes, bool big_endian)              \
	{                                                                                          \
		uint##bits##_t value;                                                              \
		memcpy(&value, bytes, sizeof(value));                                              \
		return big_endian ? be##bits##toh(value) : le##bits##toh(value);                   \
	}                                                                                          \
	static inline uint##bits##_t cursor_u##bits(struct cursor *in)                             \
	{                                                                                          \
		const uint8_t *bytes = cursor_take(in, (bits) / 8);                                \
		return bytes ? load_u##bits(bytes, in->big_endian) : 0;                            \
	}
DEFINE_READERS(16)
DEFINE_READERS(32)
DEFINE_READERS(64)
#undef DEFINE_READERS

static inline uint8_t cursor_u8(struct cursor *in)
{
	const uint8_t *byte = cursor_take(in, 1);
	return byte ? *byte : 0;
}

/** The next string, in place, or NULL if it has no terminator. */
static inline const char *cursor_string(struct cursor *in)
{
	return (const char *)cursor_take(in, strnlen((const char *)in->at, cursor_left(in)) + 1);
}

/** DWARF's numbers of variable length. A signed one is returned in two's complement. */
static inline uint64_t cursor_leb128(struct cursor *in, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (likely(!(byte & 0x80)))
			return is_signed && byte & 0x40 && shift < 57
				       ? value | UINT64_MAX << (shift + 7)
				       : value;
	}
	in->overrun = true;
	return 0;
}
