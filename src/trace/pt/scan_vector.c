// Where a packet starts depends on the size of the one before, which makes a plain scan slow. This
// one reads every byte as if it were a header. In each group of eight bytes it then works out, for
// all eight places at which a packet might enter, which headers follow and where the next group is
// entered. Only the choice among those goes from group to group.
#include "trace/pt/scan_vector.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define VECTOR_CODE __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define VECTOR_SIZE 32
#define EACH_LANE(...) ((bytes){ __VA_ARGS__, __VA_ARGS__ })
#define GROUP_NUMBERS ((groups){ 0, 1, 2, 3 })
#elif defined(__AARCH64EL__)
#include <arm_neon.h>

#define VECTOR_CODE
#define VECTOR_SIZE 16
#define EACH_LANE(...) ((bytes){ __VA_ARGS__ })
#define GROUP_NUMBERS ((groups){ 0, 1 })
#endif

#ifdef VECTOR_CODE
// A lane is 16 bytes, or two groups. A comparison gives all ones or all zeros.
typedef uint8_t bytes __attribute__((vector_size(VECTOR_SIZE)));
typedef uint16_t pairs __attribute__((vector_size(VECTOR_SIZE)));
typedef uint32_t quads __attribute__((vector_size(VECTOR_SIZE)));
typedef uint64_t groups __attribute__((vector_size(VECTOR_SIZE)));

#define EACH_GROUP(...) EACH_LANE(__VA_ARGS__, __VA_ARGS__)
#define PLACE_IN_GROUP EACH_GROUP(0, 1, 2, 3, 4, 5, 6, 7)
#define BIT_IN_GROUP EACH_GROUP(1, 2, 4, 8, 16, 32, 64, 128)

#if defined(__x86_64__)
static inline bool has_vectors(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
	       __builtin_cpu_supports("bmi2");
}

/** From the index's own lane, by its low four bits; 0 if its top bit is set. */
static VECTOR_CODE ALWAYS_INLINE bytes look_up(bytes table, bytes index)
{
	return (bytes)_mm256_shuffle_epi8((__m256i)table, (__m256i)index);
}

static VECTOR_CODE ALWAYS_INLINE bytes greater_of(bytes a, bytes b)
{
	return (bytes)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

/** A bit for each byte of a comparison. */
static VECTOR_CODE ALWAYS_INLINE uint32_t bits_of(bytes comparison)
{
	return _mm256_movemask_epi8((__m256i)comparison);
}
#else
static inline bool has_vectors(void)
{
	return true;
}

static ALWAYS_INLINE bytes look_up(bytes table, bytes index)
{
	return (bytes)vqtbl1q_u8((uint8x16_t)table, (uint8x16_t)(index & 0x8f));
}

static ALWAYS_INLINE bytes greater_of(bytes a, bytes b)
{
	return (bytes)vmaxq_u8((uint8x16_t)a, (uint8x16_t)b);
}

static ALWAYS_INLINE uint32_t bits_of(bytes comparison)
{
	uint8x16_t bits = (uint8x16_t)(comparison & BIT_IN_GROUP);
	return vaddv_u8(vget_low_u8(bits)) | vaddv_u8(vget_high_u8(bits)) << 8;
}
#endif

enum {
	GROUP_SIZE = 8,
	LONGEST_PACKET = 7, // of those that are taken here
	MTC_HEADER = 0x59,
	// The flags of a link. Its low three bits are a place in a group.
	LEAVES_GROUP = 0x80,
	STOPS = 0x20, // at a packet that is not taken here
};

/** What each byte would be as a header. */
struct headers {
	bytes size, tnt_bits;
	bytes is_tip, is_timing, is_other;
};

/** What the first pass over a stride leaves for the second. */
struct stride {
	uint64_t tips[PT_SCAN_STRIDE / 64], timings[PT_SCAN_STRIDE / 64]; // a bit for each byte
	uint32_t bits_before_group[PT_SCAN_STRIDE / GROUP_SIZE];
	uint8_t bits_in_group[PT_SCAN_STRIDE]; // up to each byte
};

static VECTOR_CODE ALWAYS_INLINE bytes load(const uint8_t *at)
{
	bytes loaded;
	memcpy(&loaded, at, sizeof(loaded));
	return loaded;
}

static VECTOR_CODE ALWAYS_INLINE struct headers read_headers(const uint8_t *at)
{
	// By the low half of a byte: TNT and PAD are even, and a CYC ends in two set bits.
	const bytes short_sizes = EACH_LANE(1, 0, 1, 1, 1, 0, 1, 2, 1, 0, 1, 1, 1, 0, 1, 2);
	const bytes low_tnt_bits = EACH_LANE(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2);
	// By the high half.
	const bytes tip_sizes = EACH_LANE(0, 0, 3, 0, 5, 0, 7, 0, 7, 0, 0, 0, 0, 0, 0, 0);
	const bytes high_tnt_bits = EACH_LANE(0, 3, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 6);

	bytes header = load(at), low = header & 15, high = header >> 4;
	bytes is_tip = (bytes)(low == 0xd), is_mtc = (bytes)(header == MTC_HEADER);
	bytes cyc_has_third = (bytes)((header & 7) == 7) & load(at + 1) & 1;
	bytes size = look_up(short_sizes, low) + cyc_has_third + (is_mtc & 2) +
		     (is_tip & look_up(tip_sizes, high));
	bytes tnt_bits = greater_of(look_up(low_tnt_bits, low), look_up(high_tnt_bits, high));
	return (struct headers){
		.size = size,
		.tnt_bits = tnt_bits & (bytes)((header & 1) == 0),
		.is_tip = is_tip,
		.is_timing = is_mtc | (bytes)((header & 3) == 3),
		.is_other = (bytes)((size == 0) | (header == 2) |
				    ((cyc_has_third & load(at + 2)) == 1)),
	};
}

/**
 * Gives a bit for each true header. `*entry` is the place of the first, and becomes that of the
 * first one beyond the vector, or of the one that stops the scan.
 */
static VECTOR_CODE ALWAYS_INLINE uint32_t follow_headers(const struct headers *headers,
							 size_t *entry)
{
	// A link is the index of the next header in the lane, with high bits that look_up() ignores
	// until the sum carries into LEAVES_GROUP.
	const bytes lower_group = EACH_LANE(8, 8, 8, 8, 8, 8, 8, 8, 0, 0, 0, 0, 0, 0, 0, 0);
	bytes link = (PLACE_IN_GROUP + (LEAVES_GROUP - GROUP_SIZE) + headers->size) ^ lower_group;
	link = greater_of(link, headers->is_other & (PLACE_IN_GROUP | LEAVES_GROUP | STOPS));
	bytes passed = BIT_IN_GROUP & ~headers->is_other;
	// Each round doubles how far the links reach.
	for (unsigned reach = 1; reach < GROUP_SIZE; reach *= 2) {
		passed |= look_up(passed, link);
		link = greater_of(link, look_up(link, link));
	}
	uint8_t links[VECTOR_SIZE], passes[VECTOR_SIZE];
	memcpy(links, &link, sizeof(link));
	memcpy(passes, &passed, sizeof(passed));
	uint32_t found = 0;
	size_t place = *entry;
	for (size_t group = 0; group < VECTOR_SIZE; group += GROUP_SIZE) {
		found |= (uint32_t)passes[group + place] << group;
		size_t next = links[group + place];
		place = next % GROUP_SIZE;
		if (unlikely(next & STOPS)) {
			*entry = group + place;
			return found;
		}
	}
	*entry = VECTOR_SIZE + place;
	return found;
}

/** Appends the TNT bits of the vector that starts `offset` bytes into the stride. */
static VECTOR_CODE ALWAYS_INLINE void take_bits(bytes header, bytes counts, size_t offset,
						struct pt_bit_writer *writer, struct stride *stride)
{
	// Neighbours are joined three times over, the earlier one above the later.
	bytes scale = look_up(BIT_IN_GROUP, counts);
	pairs in_bytes = (pairs)header >> 1 & (pairs)(scale - 1);
	quads in_pairs = (quads)((in_bytes & 0xff) * ((pairs)scale >> 8) + (in_bytes >> 8));
	groups sums = (groups)counts + ((groups)counts << 8);
	groups in_quads = (groups)((in_pairs & 0xffff) << ((quads)sums >> 24) | in_pairs >> 16);
	sums += sums << 16;
	groups in_groups = (in_quads & UINT32_MAX) << (sums >> 56) | in_quads >> 32;
	sums += sums << 32;
	uint64_t joined[VECTOR_SIZE / GROUP_SIZE];
	memcpy(joined, &in_groups, sizeof(in_groups));
	memcpy(&stride->bits_in_group[offset], &sums, sizeof(sums));
	for (size_t i = 0; i < ARRAY_SIZE(joined); i++) {
		stride->bits_before_group[offset / GROUP_SIZE + i] = writer->count;
		pt_write_bits(writer, joined[i],
			      stride->bits_in_group[offset + i * GROUP_SIZE + GROUP_SIZE - 1]);
	}
}

/** The first pass. Gives the offset of the first packet that it did not take. */
static VECTOR_CODE size_t find_packets(const uint8_t *start, size_t size,
				       struct pt_bit_writer *bits, struct stride *stride)
{
	struct pt_bit_writer writer = *bits; // a copy, which stores of bytes cannot alias
	size_t offset = 0, entry = 0;
	for (; offset + VECTOR_SIZE <= size; offset += VECTOR_SIZE, entry -= VECTOR_SIZE) {
		struct headers headers = read_headers(start + offset);
		uint32_t found = follow_headers(&headers, &entry);
		bytes spread = look_up((bytes)((quads){ 0 } + found),
				       (bytes)(GROUP_NUMBERS * 0x0101010101010101));
		bytes is_header = (bytes)((spread & BIT_IN_GROUP) == BIT_IN_GROUP);
		take_bits(load(start + offset), headers.tnt_bits & is_header, offset, &writer,
			  stride);
		uint32_t tips = found & bits_of(headers.is_tip);
		uint32_t timings = found & bits_of(headers.is_timing);
		memcpy((uint8_t *)stride->tips + offset / 8, &tips, VECTOR_SIZE / 8);
		memcpy((uint8_t *)stride->timings + offset / 8, &timings, VECTOR_SIZE / 8);
		if (entry < VECTOR_SIZE)
			break;
	}
	*bits = writer;
	return offset + entry;
}

static inline uint32_t bits_before(const struct stride *stride, size_t offset)
{
	return stride->bits_before_group[offset / GROUP_SIZE] + stride->bits_in_group[offset];
}

static VECTOR_CODE void take_tips(struct pt_segment *segment, struct pt_reader *reader,
				  const struct stride *stride, size_t size)
{
	// What a TIP replaces of the last address, by the top of its header. One extends its sign.
	static const uint64_t masks[] = { 0, 0xffff, UINT32_MAX, UINT64_MAX, UINT64_MAX >> 16 };
	const uint8_t *start = reader->at;
	struct pt_tip *tip = segment->tips.items + segment->tips.count;
	uint64_t ip = reader->last_ip;
	for (size_t word = 0; word * 64 < size; word++) {
		for (uint64_t left = stride->tips[word]; left; left &= left - 1, tip++) {
			size_t offset = word * 64 + __builtin_ctzll(left);
			uint64_t payload = (int64_t)(load_u64(start + offset, false) << 8) >> 16;
			ip ^= (ip ^ payload) & masks[start[offset] >> 5];
			tip->ip = ip;
			tip->bits_before = bits_before(stride, offset);
		}
	}
	segment->tips.count = tip - segment->tips.items;
	reader->last_ip = ip;
}

/** Of a CYC that has at most three bytes. */
static inline uint64_t cycles_of(const uint8_t *at)
{
	uint32_t word = load_u32(at, false);
	uint32_t second = -(word >> 2 & 1), third = second & -(word >> 8 & 1);
	return (word >> 3 & 0x1f) | (word >> 4 & 0x7f << 5 & second) |
	       (word >> 5 & 0x7f << 12 & third);
}

/** Call it before take_tips(). */
static VECTOR_CODE void take_timings(struct pt_segment *segment, const uint8_t *start,
				     struct pt_clock *clock, const struct stride *stride,
				     size_t size)
{
	struct pt_tick *first = segment->ticks.items, *end = first + segment->ticks.count;
	uint32_t tips = segment->tips.count;
	for (size_t word = 0; word * 64 < size; word++) {
		for (uint64_t left = stride->timings[word]; left; left &= left - 1) {
			size_t offset = word * 64 + __builtin_ctzll(left);
			uint64_t cycles = 0;
			if (start[offset] == MTC_HEADER)
				pt_clock_apply_mtc(clock, start[offset + 1]);
			else
				pt_clock_add_cycles(clock, cycles = cycles_of(start + offset));
			uint32_t position =
				bits_before(stride, offset) + tips +
				__builtin_popcountll(stride->tips[word] & (left ^ (left - 1)));
			end = pt_add_tick(first, end,
					  (struct pt_tick){ position, clock->tsc, cycles });
		}
		tips += __builtin_popcountll(stride->tips[word]);
	}
	segment->ticks.count = end - first;
}

void pt_scan_vectors(struct pt_segment *segment, struct pt_reader *reader, struct pt_clock *clock)
{
	ptrdiff_t room = reader->end - reader->at - LONGEST_PACKET;
	// Some processors write little else than long TNTs, which start with a 2.
	if (room < VECTOR_SIZE || *reader->at == 2 || reader->item_size || !has_vectors())
		return;
	struct stride stride;
	memset(stride.tips, 0, sizeof(stride.tips));
	memset(stride.timings, 0, sizeof(stride.timings));
	size_t size =
		find_packets(reader->at, MIN(room, PT_SCAN_STRIDE), &segment->writer, &stride);
	take_timings(segment, reader->at, clock, &stride, MIN(size, PT_SCAN_STRIDE));
	take_tips(segment, reader, &stride, MIN(size, PT_SCAN_STRIDE));
	reader->at += size;
}

#else
void pt_scan_vectors(UNUSED struct pt_segment *segment, UNUSED struct pt_reader *reader,
		     UNUSED struct pt_clock *clock)
{
}
#endif
