// The two packets that nearly all of a Perfetto file consists of, encoded without protobuf-c, which
// takes ten times as long. The field numbers are those of perfetto.proto.
#pragma once

#include "base/buffer.h"

#define PERFETTO_SEQUENCE_ID 1

/** The IDs of the names of a slice's arguments. */
enum annotation {
	ANNOTATION_WEIGHT = 1,
	ANNOTATION_INFERRED_WEIGHT,
};

/** `category_bits` has a bit for each category's ID, which is below 8. */
void perfetto_add_begin(struct buffer *out, uint32_t track_uuid, uint64_t time, uint32_t name_id,
			uint32_t category_bits);

/** An `inferred_weight` of 0 is left out. */
void perfetto_add_end(struct buffer *out, uint32_t track_uuid, uint64_t time, uint64_t weight,
		      uint64_t inferred_weight);
