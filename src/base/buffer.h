// A growable run of bytes, with number formatting that is far cheaper than printf.
#pragma once

#include "base/vec.h"

/** A zeroed buffer is empty. Running out of memory sets `failed`; check it once, at the end. */
struct buffer {
	char *bytes;
	size_t size, capacity;
	bool failed;
};

void buffer_free(struct buffer *buffer);

/** Room for `extra` bytes at the end, or NULL. The caller adds what it wrote to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (unlikely(buffer->capacity - buffer->size <= extra) &&
	    !vec_grow(&buffer->bytes, &buffer->capacity, buffer->size + extra + 1, 1)) {
		buffer->failed = true;
		return NULL;
	}
	return buffer->bytes + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
	char *at = buffer_reserve(buffer, size);
	if (likely(at && size)) {
		memcpy(at, bytes, size);
		buffer->size += size;
	}
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
	buffer_add(buffer, &c, 1);
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_repeated(struct buffer *buffer, char c, size_t count);

/** Numbers are padded on the left with `fill` to at least `width` columns. */
void buffer_add_decimal(struct buffer *buffer, uint64_t value, unsigned width, char fill);
void buffer_add_hex(struct buffer *buffer, uint64_t value, unsigned width, char fill);

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

/** The contents as a string, valid until the next change; "" if memory ran out. */
const char *buffer_string(struct buffer *buffer);
