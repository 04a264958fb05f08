// The scan, whose vector instructions take most packets, against reading one packet at a time.
#include "trace/pt/scan.h"
#include "unit.h"

enum {
	TRACES = 300,
	LONGEST_TRACE = 6000,
};

static const struct pt_clock_config config = { .has_mtc = true,
					       .mtc_shift = 3,
					       .tsc_per_crystal_numerator = 200,
					       .tsc_per_crystal_denominator = 2,
					       .max_nonturbo_ratio = 24 };

/** Writes a header, and gives the size of its packet. The rest stays random. */
static size_t write_header(uint8_t *at, uint64_t *seed, unsigned rarity_of_garbage)
{
	static const uint8_t tips[][2] = { { 0x2d, 3 }, { 0x4d, 5 }, { 0x6d, 7 },
					   { 0x8d, 7 }, { 0x2d, 3 }, { 0xcd, 9 } };
	if (!random_below(seed, rarity_of_garbage))
		return 1;
	size_t size = 1;
	switch (random_below(seed, 16)) {
	case 0:
		at[0] = 0;
		return 1;
	case 1:
		at[0] = 0x59;
		return 2;
	case 2 ... 4:
		at[0] |= 3;
		for (bool more = at[0] & 4; more && size < 8; size++)
			more = at[size] & 1;
		return size;
	case 5 ... 7:
		size = random_below(seed, ARRAY_SIZE(tips));
		at[0] = tips[size][0];
		return tips[size][1];
	default:
		at[0] = 4 + 2 * random_below(seed, 126);
		return 1;
	}
}

/** Gives how many bits and TIPs the segment has. */
static size_t check_segment(const struct pt_segment *segment, struct pt_reader *reader,
			    struct pt_clock *clock)
{
	const struct pt_tip *tip = segment->tips.items;
	const struct pt_tick *tick = segment->ticks.items;
	uint32_t bit = 0, position = 0;
	uint64_t cycles = 0;
	for (;;) {
		struct pt_packet packet = pt_read_packet(reader);
		if (pt_is_timing(packet.kind) && packet.kind != PT_CBR) {
			pt_clock_apply(clock, &packet);
			cycles += packet.kind == PT_CYC ? packet.payload : 0;
			assert_int_equal(tick->position, position);
			continue;
		}
		if (packet.kind == PT_IGNORED || (packet.kind == PT_TNT && !packet.count))
			continue;
		if (tick->position == position) {
			assert_int_equal(tick->tsc, clock->tsc);
			assert_int_equal(tick++->cycles, cycles);
			cycles = 0;
		}
		if (packet.kind == PT_TNT) {
			for (unsigned i = packet.count; i--; position++)
				assert_int_equal(pt_segment_bit(segment, bit++),
						 packet.payload >> i & 1);
		} else if (packet.kind == PT_TIP && packet.count) {
			assert_int_equal(tip->ip, packet.payload);
			assert_int_equal(tip++->bits_before, bit);
			position++;
		} else {
			assert_true(packet.at == segment->last.at);
			assert_int_equal(bit, segment->bit_count);
			assert_int_equal(tip->bits_before, UINT32_MAX);
			assert_int_equal(tick->position, UINT32_MAX);
			return position;
		}
	}
}

static void random_packets_are_scanned_as_they_are_read(UNUSED void **state)
{
	struct pt_segment segment = { 0 };
	size_t checked = 0;
	for (uint64_t seed = 1, i = 0; i < TRACES; i++) {
		size_t size = random_below(&seed, LONGEST_TRACE);
		AUTO_FREE uint8_t *bytes = malloc(size + PT_OVERREAD);
		for (size_t at = 0; at < size + PT_OVERREAD; at++)
			bytes[at] = random_below(&seed, 256);
		for (size_t at = 0; at < size;)
			at += write_header(bytes + at, &seed, 1 << i % 14);
		struct pt_reader reader = { .at = bytes, .end = bytes + size }, plain = reader;
		struct pt_clock clock = { &config, .tsc = 1, .mtc_known_bits = 8,
					  .core_ratio = 31 };
		struct pt_clock plain_clock = clock;
		while (reader.at < reader.end) {
			assert_true(
				pt_scan_segment(&segment, &reader, &clock, (struct pt_tick){ 0 }));
			checked += check_segment(&segment, &plain, &plain_clock);
			reader.at += segment.last.kind == PT_BAD;
			plain.at += segment.last.kind == PT_BAD;
		}
	}
	assert_true(checked > TRACES * LONGEST_TRACE / 4);
	pt_segment_free(&segment);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_packets_are_scanned_as_they_are_read),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
