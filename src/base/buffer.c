#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_free(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}

void buffer_add_repeated(struct buffer *buffer, char c, size_t count)
{
	char *at = buffer_reserve(buffer, count);
	if (at) {
		memset(at, c, count);
		buffer->size += count;
	}
}

static ALWAYS_INLINE void add_number(struct buffer *buffer, uint64_t value, unsigned base,
				     unsigned width, char fill)
{
	char digits[20];
	char *first = digits + sizeof(digits);
	do {
		*--first = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	size_t count = digits + sizeof(digits) - first;
	if (width > count)
		buffer_add_repeated(buffer, fill, width - count);
	buffer_add(buffer, first, count);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value, unsigned width, char fill)
{
	add_number(buffer, value, 10, width, fill);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value, unsigned width, char fill)
{
	add_number(buffer, value, 16, width, fill);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	int size = vsnprintf(NULL, 0, format, args);
	va_end(args);
	char *at = size < 0 ? NULL : buffer_reserve(buffer, size);
	if (!at) {
		buffer->failed = true;
		return;
	}
	va_start(args, format);
	buffer->size += vsnprintf(at, size + 1, format, args);
	va_end(args);
}

const char *buffer_string(struct buffer *buffer)
{
	char *end = buffer_reserve(buffer, 0);
	if (!end)
		return "";
	*end = '\0';
	return buffer->bytes;
}
