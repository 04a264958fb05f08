#include "trace/etm/frames_vector.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define VECTOR_CODE __attribute__((target("ssse3,popcnt")))
typedef __m128i vector;

static inline bool has_vectors(void)
{
	return __builtin_cpu_supports("ssse3") && __builtin_cpu_supports("popcnt");
}

/** A bit for each even byte of `bytes` that equals `value` in the bits of `mask`. */
static VECTOR_CODE ALWAYS_INLINE unsigned even_matches(vector bytes, uint8_t mask, uint8_t value)
{
	vector equal = _mm_cmpeq_epi16(bytes & _mm_set1_epi16(mask), _mm_set1_epi16(value));
	return _mm_movemask_epi8(_mm_packs_epi16(equal, _mm_setzero_si128()));
}

/** Sets bit 0 of the even bytes from the frame's last byte. */
static VECTOR_CODE ALWAYS_INLINE vector restore_low_bits(vector frame)
{
	vector flags = _mm_shuffle_epi8(frame, _mm_set1_epi8(ETM_FRAME_SIZE - 1));
	return frame |
	       _mm_min_epu8(flags & _mm_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128), _mm_set1_epi8(1));
}

static VECTOR_CODE ALWAYS_INLINE void store_shuffled(uint8_t *out, vector bytes, uint64_t order)
{
	_mm_storel_epi64((void *)out, _mm_shuffle_epi8(bytes, _mm_cvtsi64_si128((int64_t)order)));
}

#elif defined(__AARCH64EL__)
#include <arm_neon.h>

#define VECTOR_CODE
typedef uint16x8_t vector;

static const vector bit_of_lane = { 1, 2, 4, 8, 16, 32, 64, 128 };

static inline bool has_vectors(void)
{
	return true;
}

static ALWAYS_INLINE unsigned even_matches(vector bytes, uint8_t mask, uint8_t value)
{
	return vaddvq_u16(vceqq_u16(bytes & vdupq_n_u16(mask), vdupq_n_u16(value)) & bit_of_lane);
}

static ALWAYS_INLINE vector restore_low_bits(vector frame)
{
	vector flags = vshrq_n_u16(vdupq_laneq_u16(frame, 7), 8);
	return frame | vshrq_n_u16(vtstq_u16(flags, bit_of_lane), 15);
}

static ALWAYS_INLINE void store_shuffled(uint8_t *out, vector bytes, uint64_t order)
{
	vst1_u8(out, vqtbl1_u8(vreinterpretq_u8_u16(bytes), vcreate_u8(order)));
}
#endif

#ifdef VECTOR_CODE
// The order that packs the kept ones of 8 bytes together. Bits 0 to 3 of `kept` stand for the even
// bytes, and bits 4 to 7 for the odd ones.
#define PLACE(kept, byte, bit, before)                                                             \
	((uint64_t)((kept) & (bit) ? (byte) : 0) << 8 * __builtin_popcount((kept) & (before)))
#define ORDER(kept)                                                                                \
	(PLACE(kept, 1, 0x10, 0x01) | PLACE(kept, 2, 0x02, 0x11) | PLACE(kept, 3, 0x20, 0x13) |    \
	 PLACE(kept, 4, 0x04, 0x33) | PLACE(kept, 5, 0x40, 0x37) | PLACE(kept, 6, 0x08, 0x77) |    \
	 PLACE(kept, 7, 0x80, 0x7f))
#define ORDERS_4(n) ORDER(n), ORDER((n) + 1), ORDER((n) + 2), ORDER((n) + 3)
#define ORDERS_16(n) ORDERS_4(n), ORDERS_4((n) + 4), ORDERS_4((n) + 8), ORDERS_4((n) + 12)
#define ORDERS_64(n) ORDERS_16(n), ORDERS_16((n) + 16), ORDERS_16((n) + 32), ORDERS_16((n) + 48)
#define UPPER_HALF 0x0808080808080808U

static const uint64_t orders[256] = { ORDERS_64(0), ORDERS_64(64), ORDERS_64(128), ORDERS_64(192) };

/** Each bit of `ids`, `own_ids` and `delays` stands for one pair of the frame's bytes. */
static VECTOR_CODE ALWAYS_INLINE size_t pack(vector data, unsigned ids, unsigned own_ids,
					     unsigned delays, bool *is_selected, uint8_t *out)
{
	// Being selected travels along the pairs like the carry of a sum: the unit's own ID makes
	// one, another ID stops it, and data passes it on. The bits of the result say so before
	// each pair.
	unsigned passes = (own_ids | ~ids) & 0xff;
	unsigned before = (passes + own_ids + *is_selected) ^ passes ^ own_ids, after = before >> 1;
	*is_selected = before >> 8;
	unsigned even = before & ~ids & 0xff, odd = ((before & delays) | (after & ~delays)) & 0x7f;
	unsigned low = (even & 15) | (odd & 15) << 4, high = even >> 4 | (odd & 0xf0);
	store_shuffled(out, data, orders[low]);
	store_shuffled(out + __builtin_popcount(low), data, orders[high] + UPPER_HALF);
	return __builtin_popcount(low | high << 8);
}

static VECTOR_CODE size_t read_vectors(struct etm_frames *frames, uint8_t *out, size_t wanted)
{
	struct etm_frames in = *frames; // a copy, which stores to `out` cannot alias
	size_t size = 0;
	for (; size < wanted && in.end - in.at >= ETM_FRAME_SIZE; in.at += ETM_FRAME_SIZE) {
		vector frame;
		memcpy(&frame, in.at, sizeof(frame));
		vector data = restore_low_bits(frame);
		unsigned ids = even_matches(frame, 1, 1);
		if (!ids) {
			memcpy(out + size, &data, sizeof(data));
			size += (ETM_FRAME_SIZE - 1) * (size_t)in.is_selected;
		} else if (unlikely(etm_frame_is_barrier(in.at))) {
			break;
		} else {
			size += pack(data, ids, even_matches(frame, 0xff, in.id << 1 | 1),
				     in.at[ETM_FRAME_SIZE - 1], &in.is_selected, out + size);
		}
	}
	in.count += size;
	*frames = in;
	return size;
}

size_t etm_frames_read_vectors(struct etm_frames *frames, uint8_t *out, size_t wanted)
{
	return has_vectors() ? read_vectors(frames, out, wanted) : 0;
}

#else
size_t etm_frames_read_vectors(UNUSED struct etm_frames *frames, UNUSED uint8_t *out,
			       UNUSED size_t wanted)
{
	return 0;
}
#endif
