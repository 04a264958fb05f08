#include "trace/pt/segment.h"

#include "base/cursor.h"

enum {
	// Bytes scanned between checks that the arrays have room.
	STRIDE = 4096,
	LONGEST_SHORTCUT = 7,
	LONGEST_STEP = 7 + LONGEST_SHORTCUT,
};

void pt_segment_init(struct pt_segment *segment)
{
	*segment = (struct pt_segment){ 0 };
	struct pt_shortcuts *shortcuts = &segment->shortcuts;
	for (unsigned header = 0; header < 256; header++) {
		uint8_t bytes[2 * PT_OVERREAD];
		memset(bytes, 0xff, sizeof(bytes));
		bytes[0] = header;
		struct pt_reader reader = { .at = bytes, .end = bytes + PT_OVERREAD };
		struct pt_packet packet = pt_read_packet(&reader);
		size_t size = reader.at - bytes;
		if (packet.kind == PT_TIP && size > 1 && size <= LONGEST_SHORTCUT) {
			shortcuts->is_tip[header] = true;
			shortcuts->ip_mask[header] = packet.payload;
		} else if (packet.kind == PT_TNT) {
			shortcuts->bit_count[header] = packet.count;
			shortcuts->bits[header] = packet.payload;
		} else if (header != 0) {
			continue;
		}
		shortcuts->size[header] = size;
	}
}

void pt_segment_free(struct pt_segment *segment)
{
	vec_free(&segment->bits);
	vec_free(&segment->tips);
	vec_free(&segment->ticks);
}

/** `partial` holds the bits of the last byte, which it may leave unfinished. */
static ALWAYS_INLINE void add_bits(uint8_t *bytes, uint32_t *count, uint64_t *partial,
				   uint64_t bits, unsigned added)
{
	unsigned used = *count % 8;
	*partial |= bits << used;
	uint64_t stored = htole64(*partial);
	memcpy(bytes + *count / 8, &stored, sizeof(stored));
	*partial >>= (used + added) & ~7U;
	*count += added;
}

/** How many of the word's first seven bytes are short TNTs or padding: even, but not 2. */
static inline unsigned count_short_tnts(uint64_t word)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t twos = word ^ 2 * ones;
	return __builtin_ctzll((word & ones) | ((twos - ones) & ~twos & ones << 7) | 1ULL << 56) /
	       8;
}

/** Takes short TNTs, usual TIPs and padding, until `stop` or any other packet. */
static void scan_shortcuts(struct pt_segment *segment, struct pt_reader *reader,
			   const uint8_t *stop, uint64_t *partial_byte)
{
	const struct pt_shortcuts *shortcuts = &segment->shortcuts;
	const uint8_t *at = reader->at;
	uint8_t *bytes = segment->bits.items;
	struct pt_tip *tip = segment->tips.items + segment->tips.count;
	uint32_t count = segment->bit_count;
	uint64_t ip = reader->last_ip, partial = *partial_byte;
	while (at < stop) {
		// Up to seven TNTs at once, since each packet's place waits for the size of the
		// last.
		uint64_t word = load_u64(at, false), bits = 0;
		unsigned size = count_short_tnts(word), added = 0;
		word &= (1ULL << 8 * size) - 1;
#pragma GCC unroll 7
		for (unsigned i = 0; i < 7; i++, word >>= 8) {
			bits |= (uint64_t)shortcuts->bits[word & 0xff] << added;
			added += shortcuts->bit_count[word & 0xff];
		}
		add_bits(bytes, &count, &partial, bits, added);
		at += size;
		size_t header = *at;
		if (unlikely(!shortcuts->size[header]))
			break;
		uint64_t payload = (int64_t)(load_u64(at, false) << 8) >> 16;
		at += shortcuts->size[header];
		ip ^= (ip ^ payload) & shortcuts->ip_mask[header];
		tip->ip = ip;
		tip->bits_before = count;
		tip += shortcuts->is_tip[header];
		add_bits(bytes, &count, &partial, shortcuts->bits[header],
			 shortcuts->bit_count[header]);
	}
	reader->at = at;
	reader->last_ip = ip;
	segment->tips.count = tip - segment->tips.items;
	segment->bit_count = count;
	*partial_byte = partial;
}

static bool add_tick(struct pt_segment *segment, uint64_t tsc, uint64_t cycles)
{
	uint32_t position = segment->bit_count + segment->tips.count;
	if (segment->ticks.count && vec_last(&segment->ticks)->position == position)
		cycles += segment->ticks.items[--segment->ticks.count].cycles;
	return vec_push(&segment->ticks, (struct pt_tick){ position, tsc, cycles });
}

bool pt_segment_scan(struct pt_segment *segment, struct pt_reader *reader, struct pt_clock *clock,
		     struct pt_tick pending)
{
	segment->bit_count = segment->tips.count = segment->ticks.count = 0;
	if ((pending.tsc || pending.cycles) && !vec_push(&segment->ticks, pending))
		return false;
	for (uint64_t partial = 0;;) {
		segment->bits.count = segment->bit_count / 8;
		if (!vec_reserve(&segment->bits, STRIDE + 64) ||
		    !vec_reserve(&segment->tips, STRIDE))
			return false;
		ptrdiff_t safe = reader->end - reader->at - LONGEST_STEP;
		if (safe > 0 && !reader->item_size)
			scan_shortcuts(segment, reader, reader->at + MIN(safe, STRIDE), &partial);

		struct pt_packet packet = pt_read_packet(reader);
		if (packet.kind == PT_TNT) {
			add_bits(segment->bits.items, &segment->bit_count, &partial, packet.payload,
				 packet.count);
		} else if (packet.kind == PT_TIP && packet.payload) {
			segment->tips.items[segment->tips.count++] =
				(struct pt_tip){ packet.payload,
						 .bits_before = segment->bit_count };
		} else if (pt_is_timing(packet.kind) && packet.kind != PT_CBR) {
			pt_clock_apply(clock, &packet);
			if (!add_tick(segment, clock->tsc,
				      packet.kind == PT_CYC ? packet.payload : 0))
				return false;
		} else if (packet.kind != PT_IGNORED) {
			segment->last = packet;
			segment->tips.items[segment->tips.count] =
				(struct pt_tip){ .bits_before = UINT32_MAX };
			return vec_push(&segment->ticks,
					(struct pt_tick){ .position = UINT32_MAX });
		}
	}
}
