#include "trace/etm/frames.h"

#include <assert.h>

#include "trace/etm/frames_vector.h"

#define DATA_PER_FRAME 15
#define EVEN_BYTES 0x0001000100010001U
#define RESERVED_HEADER 0x08
#define BYTES_AT_ONCE (64U << 10)

/** Moves four bits to bit 0 of the four even bytes. */
static inline uint64_t spread(unsigned bits)
{
	return bits * 0x0000200040008001U & EVEN_BYTES;
}

static inline bool holds_even_byte(uint64_t word, uint8_t byte)
{
	uint64_t differences = (word ^ byte * EVEN_BYTES) & 0xff * EVEN_BYTES;
	return ~(differences + 0xff * EVEN_BYTES) & EVEN_BYTES << 8;
}

static inline void store_u64(uint8_t *out, uint64_t word)
{
	word = htole64(word);
	memcpy(out, &word, sizeof(word));
}

static size_t read_mixed_frame(const uint8_t *frame, uint8_t id, bool *is_selected, uint8_t *out)
{
	size_t size = 0;
	bool selected = *is_selected;
	for (unsigned i = 0; i < DATA_PER_FRAME; i += 2) {
		bool is_id = frame[i] & 1, flag = frame[DATA_PER_FRAME] >> i / 2 & 1;
		bool selects = is_id ? frame[i] >> 1 == id : selected;
		out[size] = frame[i] | flag;
		size += selected & !is_id;
		out[size] = frame[i + 1];
		size += (flag ? selected : selects) & (i + 1 < DATA_PER_FRAME);
		selected = selects;
	}
	*is_selected = selected;
	return size;
}

static ALWAYS_INLINE size_t read_frame(const uint8_t *frame, uint8_t id, bool *is_selected,
				       uint8_t *out)
{
	uint64_t low = load_u64(frame, false), high = load_u64(frame + 8, false);
	if (likely(*is_selected && !((low | high) & EVEN_BYTES))) {
		store_u64(out, low | spread(frame[DATA_PER_FRAME] & 15));
		store_u64(out + 8, high | spread(frame[DATA_PER_FRAME] >> 4));
		return DATA_PER_FRAME;
	}
	if (unlikely(etm_frame_is_barrier(frame))) {
		// No decoder may run on across the hole, so every ID gets bytes that it rejects.
		memset(out, RESERVED_HEADER, DATA_PER_FRAME);
		*is_selected = false;
		return DATA_PER_FRAME;
	}
	if (!*is_selected && !holds_even_byte(low, id << 1 | 1) &&
	    !holds_even_byte(high, id << 1 | 1))
		return 0;
	return read_mixed_frame(frame, id, is_selected, out);
}

static size_t read_frames(struct etm_frames *frames, uint8_t *out, size_t wanted)
{
	struct etm_frames in = *frames; // a copy, which stores to `out` cannot alias
	size_t size = 0;
	if (in.id == ETM_UNFORMATTED) {
		size = MIN(wanted, (size_t)(in.end - in.at));
		memcpy(out, in.at, size);
		in.at += size;
	} else {
		size = etm_frames_read_vectors(&in, out, wanted);
		for (; size < wanted && in.end - in.at >= ETM_FRAME_SIZE; in.at += ETM_FRAME_SIZE)
			size += read_frame(in.at, in.id, &in.is_selected, out + size);
	}
	in.count = frames->count + size;
	*frames = in;
	return size;
}

bool etm_frames_append(struct etm_frames *frames, size_t wanted, struct etm_bytes *bytes)
{
	for (size_t added = 0, size = 1; size && added < wanted; added += size) {
		if (!vec_reserve(&bytes->data, BYTES_AT_ONCE + 2 * ETM_FRAME_SIZE))
			return false;
		size = read_frames(frames, bytes->data.items + bytes->data.count,
				   MIN(wanted - added, BYTES_AT_ONCE));
		bytes->data.count += size;
	}
	return true;
}

void etm_frames_seek(struct etm_frames *frames, uint64_t count)
{
	assert(count >= frames->count);
	if (frames->id == ETM_UNFORMATTED) {
		size_t size = MIN(count - frames->count, (size_t)(frames->end - frames->at));
		frames->at += size;
		frames->count += size;
		return;
	}
	while (frames->end - frames->at >= ETM_FRAME_SIZE) {
		uint8_t data[ETM_FRAME_SIZE];
		bool is_selected = frames->is_selected;
		size_t size = read_frame(frames->at, frames->id, &is_selected, data);
		if (frames->count + size > count)
			break;
		frames->count += size;
		frames->is_selected = is_selected;
		frames->at += ETM_FRAME_SIZE;
	}
}

struct etm_ids etm_frames_ids(const uint8_t *bytes, size_t size)
{
	struct etm_ids named = { .last_id = -1 };
	for (size_t at = 0; at + ETM_FRAME_SIZE <= size; at += ETM_FRAME_SIZE) {
		for (size_t half = at; half < at + ETM_FRAME_SIZE; half += 8) {
			uint64_t marks = load_u64(bytes + half, false) & EVEN_BYTES;
			for (; unlikely(marks); marks &= marks - 1) {
				unsigned id = bytes[half + __builtin_ctzll(marks) / 8] >> 1;
				named.ids[id / 64] |= (uint64_t)1 << id % 64;
				named.last_id = id;
			}
		}
	}
	return named;
}
