// Unpacks zstd records. They form one stream for each file, and the records inside straddle them.
#include <zstd.h>
#include <zstd_errors.h>

#include "perfdata/reader.h"

enum {
	WINDOW_SIZE = 1 << 20
};

struct expansion {
	struct reader *reader;
	struct stream *packed;
	ZSTD_DCtx *context;
	FILE *spool;
	ZSTD_outBuffer window; // starts at a record, or within `owed` bytes of one
	uint64_t owed;	       // of a record too large for the window, whose start is written
	uint64_t bytes_in, bytes_out;
	bool is_broken;
};

static void expansion_free(struct expansion *self)
{
	ZSTD_freeDCtx(self->context);
	free(self->window.dst);
	spool_close(&self->spool);
}

/** Writes the whole records in the window, so that a plain record can follow them. */
static struct unspool_error *flush_window(struct expansion *self)
{
	uint8_t *bytes = self->window.dst;
	bool big_endian = self->packed->in.big_endian;
	size_t size = self->window.pos, done = MIN(self->owed, size);
	self->owed -= done;
	while (size - done >= RECORD_HEADER_SIZE) {
		uint64_t length = record_header_at(bytes + done, big_endian).size;
		if (length < RECORD_HEADER_SIZE) {
			done += RECORD_HEADER_SIZE; // indexing stops here, and says why
			self->is_broken = true;
			break;
		}
		if (length <= size - done)
			length += MIN(record_payload_size(bytes + done, big_endian), INT64_MAX);
		else if (length <= UINT16_MAX)
			break;
		self->owed = length - MIN(length, size - done);
		done += length - self->owed;
	}
	struct unspool_error *err = spool_write(self->spool, bytes, done);
	memmove(bytes, bytes + done, size - done);
	self->window.pos -= done;
	self->bytes_out += done;
	return err;
}

static struct unspool_error *unpack(struct expansion *self, const uint8_t *record, uint32_t type)
{
	struct cursor in = record_body(record, self->packed->in.big_endian);
	if (type == RECORD_COMPRESSED2)
		in = cursor_part(&in, cursor_u64(&in));
	ZSTD_inBuffer input = { in.at, cursor_left(&in), 0 };
	self->bytes_in += input.size;
	const char *fault = in.overrun ? "its length is wrong" : NULL;
	for (bool is_full = true;
	     !fault && !self->is_broken && (is_full || input.pos < input.size);) {
		size_t result = ZSTD_decompressStream(self->context, &self->window, &input);
		if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
			return error_no_memory();
		if (ZSTD_isError(result))
			fault = ZSTD_getErrorName(result);
		is_full = self->window.pos == self->window.size;
		struct unspool_error *err = flush_window(self);
		if (err)
			return err;
		if (self->bytes_out > self->bytes_in * EXPANSION_RATIO_LIMIT + EXPANSION_ALLOWANCE)
			return error_format(
				"by offset %llu%s its compressed records grow more than "
				"%d times, the limit",
				stream_offset(self->packed, record), self->packed->label,
				EXPANSION_RATIO_LIMIT);
	}
	if (fault) {
		reader_damage(self->reader,
			      "reading stopped at offset %llu%s, where a record cannot be "
			      "decompressed (%s), and the %td bytes from there on are lost",
			      stream_offset(self->packed, record), self->packed->label, fault,
			      self->packed->in.end - record);
		self->is_broken = true;
	}
	return NULL;
}

static struct unspool_error *expand_records(struct expansion *self)
{
	struct cursor *in = &self->packed->in;
	const uint8_t *released = in->at;
	struct unspool_error *err = NULL;
	while (!err && !self->is_broken && cursor_left(in) >= RECORD_HEADER_SIZE) {
		if (stream_skip_text(self->reader, self->packed))
			continue;
		const uint8_t *record = in->at;
		struct record_header header = record_header_at(record, in->big_endian);
		if (header.size < RECORD_HEADER_SIZE || header.size > cursor_left(in))
			break;
		uint64_t payload_size = record_payload_size(record, in->big_endian);
		if (payload_size > cursor_left(in) - header.size)
			break;
		cursor_take(in, header.size + payload_size);
		if (header.type == RECORD_COMPRESSED || header.type == RECORD_COMPRESSED2)
			err = unpack(self, record, header.type);
		else if (header.type != RECORD_FINISHED_ROUND)
			err = spool_write(self->spool, record, in->at - record);
		if ((size_t)(in->at - released) > RELEASE_STEP) {
			storage_release(&self->reader->storage, released, in->at - released);
			released = in->at;
		}
	}
	if (self->is_broken)
		in->at = in->end;
	else if (self->window.pos && !cursor_left(in))
		reader_damage(self->reader,
			      "the compressed data ends at offset %llu%s, inside a record",
			      stream_offset(self->packed, in->at), self->packed->label);
	return err;
}

struct unspool_error *stream_expand(struct reader *reader, struct stream *packed,
				    struct stream *expanded)
{
	CLEANUP(expansion_free)
	struct expansion self = { .reader = reader,
				  .packed = packed,
				  .context = ZSTD_createDCtx(),
				  .window = { malloc(WINDOW_SIZE), WINDOW_SIZE, 0 } };
	if (!self.context || !self.window.dst)
		return error_no_memory();
	struct region region;
	struct unspool_error *err = spool_open(&self.spool);
	if (!err)
		err = expand_records(&self);
	if (!err)
		err = spool_map(self.spool, &reader->storage, &region);
	if (err)
		return err;
	*expanded = (struct stream){
		cursor_over(region.bytes, region.size, packed->in.big_endian), region.bytes,
		reader_printf(reader, " of the decompressed data%s", packed->label)
	};
	return NULL;
}
