#include "output/flame/columns.h"

#include <libdeflate.h>

enum {
	FASTEST_LEVEL = 1
};

static void add_base64(struct buffer *out, const uint8_t *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	char *at = buffer_reserve(out, howmany(size, 3) * 4);
	if (!at)
		return;
	uint32_t bits = 0, bit_count = 0;
	for (size_t i = 0; i < size; i++) {
		bits = bits << 8 | bytes[i];
		for (bit_count += 8; bit_count >= 6; bit_count -= 6)
			*at++ = digits[bits >> (bit_count - 6) & 63];
	}
	if (bit_count)
		*at++ = digits[bits << (6 - bit_count) & 63];
	out->size = at - out->bytes;
}

void column_write(struct buffer *column, struct data_writer *data, const char *name)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
	size_t room = libdeflate_zlib_compress_bound(NULL, column->size);
	AUTO_FREE uint8_t *packed = malloc(room);
	CLEANUP(buffer_free) struct buffer text = { .failed = !compressor || !packed };
	if (!text.failed)
		add_base64(&text, packed,
			   libdeflate_zlib_compress(compressor, buffer_string(column), column->size,
						    packed, room));
	libdeflate_free_compressor(compressor);
	data_text(data, name, buffer_string(&text));
	data->out->failed |= column->failed || text.failed;
	buffer_free(column);
}
