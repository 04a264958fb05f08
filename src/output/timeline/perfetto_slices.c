#include "output/timeline/perfetto_slices.h"

#include "output/timeline/perfetto.pb-c.h"

enum {
	PACKET_LIMIT = 127, // bytes, so that the length of every message takes one

	TRACE_PACKET = 1,
	PACKET_TIMESTAMP = 8,
	PACKET_SEQUENCE_ID = 10,
	PACKET_TRACK_EVENT = 11,
	PACKET_SEQUENCE_FLAGS = 13,
	EVENT_CATEGORY_IID = 3,
	EVENT_ANNOTATION = 4,
	EVENT_TYPE = 9,
	EVENT_NAME_IID = 10,
	EVENT_TRACK_UUID = 11,
	ANNOTATION_NAME_IID = 1,
	ANNOTATION_UINT_VALUE = 3,
};

static inline uint8_t *put_number(uint8_t *at, unsigned field, uint64_t value)
{
	*at++ = field << 3 | PROTOBUF_C_WIRE_TYPE_VARINT;
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at++ = value;
	return at;
}

/** Gives the start of the message's content, for close_message(). */
static inline uint8_t *open_message(uint8_t *at, unsigned field)
{
	*at = field << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
	return at + 2;
}

static inline uint8_t *close_message(uint8_t *content, uint8_t *end)
{
	content[-1] = end - content;
	return end;
}

/** The contents of a packet and of the track event in it. NULL when out of memory. */
struct open_packet {
	uint8_t *packet, *event;
};

static inline struct open_packet open_packet(struct buffer *out, uint64_t time)
{
	uint8_t *at = (uint8_t *)buffer_reserve(out, PACKET_LIMIT);
	if (unlikely(!at))
		return (struct open_packet){ 0 };
	uint8_t *packet = open_message(at, TRACE_PACKET);
	at = put_number(packet, PACKET_TIMESTAMP, time);
	at = put_number(at, PACKET_SEQUENCE_ID, PERFETTO_SEQUENCE_ID);
	return (struct open_packet){ packet, open_message(at, PACKET_TRACK_EVENT) };
}

static inline void close_packet(struct buffer *out, struct open_packet open, uint8_t *at,
				uint32_t track_uuid)
{
	at = close_message(open.event, put_number(at, EVENT_TRACK_UUID, track_uuid));
	at = put_number(at, PACKET_SEQUENCE_FLAGS,
			PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
	out->size = (char *)close_message(open.packet, at) - out->bytes;
}

void perfetto_add_begin(struct buffer *out, uint32_t track_uuid, uint64_t time, uint32_t name_id,
			uint32_t category_bits)
{
	struct open_packet open = open_packet(out, time);
	uint8_t *at = open.event;
	if (unlikely(!at))
		return;
	for (; category_bits; category_bits &= category_bits - 1)
		at = put_number(at, EVENT_CATEGORY_IID, __builtin_ctz(category_bits));
	at = put_number(at, EVENT_TYPE, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN);
	close_packet(out, open, put_number(at, EVENT_NAME_IID, name_id), track_uuid);
}

static inline uint8_t *put_annotation(uint8_t *at, enum annotation name, uint64_t value)
{
	uint8_t *content = open_message(at, EVENT_ANNOTATION);
	at = put_number(content, ANNOTATION_NAME_IID, name);
	return close_message(content, put_number(at, ANNOTATION_UINT_VALUE, value));
}

void perfetto_add_end(struct buffer *out, uint32_t track_uuid, uint64_t time, uint64_t weight,
		      uint64_t inferred_weight)
{
	struct open_packet open = open_packet(out, time);
	if (unlikely(!open.event))
		return;
	uint8_t *at = put_annotation(open.event, ANNOTATION_WEIGHT, weight);
	if (inferred_weight)
		at = put_annotation(at, ANNOTATION_INFERRED_WEIGHT, inferred_weight);
	at = put_number(at, EVENT_TYPE, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END);
	close_packet(out, open, at, track_uuid);
}
