// The two packets that nearly all of a Perfetto file consists of, encoded without protobuf-c, which
// takes ten times as long. The field numbers are those of perfetto.proto.
#pragma once

#include <string.h>

#include "model/frame.h"
#include "output/timeline/perfetto.pb-c.h"

enum {
	PERFETTO_DEPTH_LIMIT = 511, // it drops deeper slices, and then pairs the ends wrongly
	PERFETTO_SEQUENCE_ID = 1,
	PERFETTO_WEIGHT_ID = 1, // of the name of a slice's one argument
	// What writing a packet may touch. It is less than 128, so every length takes one byte.
	SLICE_PACKET_ROOM = 80,

	FIELD_PACKET = 1,
	FIELD_TIMESTAMP = 8,
	FIELD_SEQUENCE_ID = 10,
	FIELD_TRACK_EVENT = 11,
	FIELD_SEQUENCE_FLAGS = 13,
	FIELD_CATEGORY_IID = 3,
	FIELD_ANNOTATION = 4,
	FIELD_TYPE = 9,
	FIELD_NAME_IID = 10,
	FIELD_TRACK_UUID = 11,
	FIELD_ANNOTATION_IID = 1,
	FIELD_UINT_VALUE = 3,

	PACKET_FIRST_BYTE = FIELD_PACKET << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED,
};

/** A category's ID is its index plus 1. */
static const struct {
	const char *name;
	uint32_t flag;
} perfetto_categories[] = {
	{ "kernel", FRAME_KERNEL },
	{ "inlined", FRAME_INLINED },
	{ "inferred", FRAME_INFERRED },
};

/** A few fields that many packets share, encoded once. */
struct fields {
	uint8_t bytes[23], size;
};

static inline uint8_t *put_field(uint8_t *at, unsigned field, uint64_t value)
{
	*at++ = field << 3 | PROTOBUF_C_WIRE_TYPE_VARINT;
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

static inline uint8_t *put_fields(uint8_t *at, const struct fields *fields)
{
	memcpy(at, fields, sizeof(*fields));
	return at + fields->size;
}

/** Gives the start of the message's content. Its length goes in the byte before that. */
static inline uint8_t *open_message(uint8_t *at, unsigned field)
{
	*at = field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	return at + 2;
}

/** The start of a packet, up to the content of its track event. */
static inline struct fields slice_time(uint64_t time)
{
	struct fields fields = { 0 };
	uint8_t *at = put_field(open_message(fields.bytes, FIELD_PACKET), FIELD_TIMESTAMP, time);
	at = put_field(at, FIELD_SEQUENCE_ID, PERFETTO_SEQUENCE_ID);
	fields.size = open_message(at, FIELD_TRACK_EVENT) - fields.bytes;
	return fields;
}

/** The last field of the track event, and then the last of the packet, which takes two bytes. */
static inline struct fields slice_track(uint64_t uuid)
{
	struct fields fields = { 0 };
	uint8_t *at = put_field(fields.bytes, FIELD_TRACK_UUID, uuid);
	at = put_field(at, FIELD_SEQUENCE_FLAGS,
		       PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
	fields.size = at - fields.bytes;
	return fields;
}

/** What the beginning of a slice says about its frame. */
static inline struct fields slice_frame(uint64_t name_id, uint32_t frame_flags)
{
	struct fields fields = { 0 };
	uint8_t *at = fields.bytes;
	for (size_t i = 0; i < ARRAY_SIZE(perfetto_categories); i++)
		if (frame_flags & perfetto_categories[i].flag)
			at = put_field(at, FIELD_CATEGORY_IID, i + 1);
	at = put_field(at, FIELD_TYPE, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN);
	fields.size = put_field(at, FIELD_NAME_IID, name_id) - fields.bytes;
	return fields;
}

static inline uint8_t *close_packet(uint8_t *packet, uint8_t *event, uint8_t *end)
{
	packet[1] = end - packet - 2;
	event[-1] = end - event - 2;
	return end;
}

/** Each of these needs SLICE_PACKET_ROOM at `packet`, and gives the packet's end. */
static inline uint8_t *put_slice_begin(uint8_t *packet, const struct fields *time,
				       const struct fields *track, const struct fields *frame)
{
	uint8_t *event = put_fields(packet, time);
	return close_packet(packet, event, put_fields(put_fields(event, frame), track));
}

static inline uint8_t *put_slice_end(uint8_t *packet, const struct fields *time,
				     const struct fields *track, uint64_t weight)
{
	uint8_t *event = put_fields(packet, time);
	uint8_t *argument = open_message(event, FIELD_ANNOTATION);
	uint8_t *at = put_field(argument, FIELD_ANNOTATION_IID, PERFETTO_WEIGHT_ID);
	at = put_field(at, FIELD_UINT_VALUE, weight);
	argument[-1] = at - argument;
	at = put_field(at, FIELD_TYPE, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END);
	return close_packet(packet, event, put_fields(at, track));
}
