// Frames give the same bytes whether they are read with vectors, with words or byte by byte.
#include "trace/etm/frames.h"
#include "trace/etm/frames_vector.h"
#include "unit.h"

enum {
	FRAME_COUNT = 300,
	OWN_ID = 0x12,
	REJECTED = 0x08, // stands for a barrier
};

struct sample {
	uint8_t frames[FRAME_COUNT][ETM_FRAME_SIZE];
	uint8_t bytes[FRAME_COUNT * ETM_FRAME_SIZE];
	size_t frame_of[FRAME_COUNT * ETM_FRAME_SIZE];
	size_t size;
};

/** Follows the words of the CoreSight architecture's specification. */
static void add_bytes(struct sample *sample, size_t index, unsigned *id)
{
	const uint8_t *frame = sample->frames[index];
	unsigned next_id = *id;
	for (unsigned i = 0; i < ETM_FRAME_SIZE - 1; i++) {
		bool is_even = i % 2 == 0, flag = frame[ETM_FRAME_SIZE - 1] >> i / 2 & 1;
		if (is_even && frame[i] & 1) {
			next_id = frame[i] >> 1;
			*id = flag ? *id : next_id;
			continue;
		}
		if (*id == OWN_ID)
			sample->bytes[sample->size++] = frame[i] | (is_even && flag);
		*id = next_id;
	}
	*id = next_id;
}

/** One even byte in `spacing` is an ID. */
static void make_sample(struct sample *sample, unsigned spacing, bool has_barriers, uint64_t *seed)
{
	unsigned id = 0;
	sample->size = 0;
	for (size_t index = 0; index < FRAME_COUNT; index++) {
		uint8_t *frame = sample->frames[index];
		size_t first = sample->size;
		if (has_barriers && !random_below(seed, 100)) {
			for (unsigned i = 0; i < ETM_FRAME_SIZE; i++)
				frame[i] = i % 4 == 3 ? 0x7f : 0xff;
			while (sample->size < first + ETM_FRAME_SIZE - 1)
				sample->bytes[sample->size++] = REJECTED;
			id = 0;
		} else {
			for (unsigned i = 0; i < ETM_FRAME_SIZE; i++)
				frame[i] = random_below(seed, 256) & (i % 2 ? 0xff : 0xfe);
			for (unsigned i = 0; i < ETM_FRAME_SIZE; i += 2)
				if (!random_below(seed, spacing))
					frame[i] = (OWN_ID + random_below(seed, 2)) << 1 | 1;
			add_bytes(sample, index, &id);
		}
		while (first < sample->size)
			sample->frame_of[first++] = index;
	}
}

static struct etm_frames start_of(const struct sample *sample)
{
	const uint8_t *bytes = (const uint8_t *)sample->frames;
	return (struct etm_frames){ .at = bytes,
				    .end = bytes + sizeof(sample->frames),
				    .id = OWN_ID };
}

static void a_unit_gets_its_own_bytes_in_pieces_of_any_size(UNUSED void **state)
{
	static struct sample sample;
	for (uint64_t seed = 1, round = 0; round < 200; round++) {
		make_sample(&sample, 1 + round % 40, round % 2, &seed);
		struct etm_frames frames = start_of(&sample);
		struct etm_bytes bytes = { 0 };
		while (frames.at < frames.end)
			assert_true(
				etm_frames_append(&frames, 1 + random_below(&seed, 999), &bytes));
		assert_int_equal(frames.count, sample.size);
		assert_int_equal(bytes.data.count, sample.size);
		assert_memory_equal(bytes.data.items, sample.bytes, sample.size);
		vec_free(&bytes.data);

		frames = start_of(&sample);
		for (size_t count = 0; count < sample.size; count += 1 + random_below(&seed, 50)) {
			etm_frames_seek(&frames, count);
			assert_ptr_equal(frames.at, sample.frames[sample.frame_of[count]]);
		}
	}
}

static void vectors_are_used_on_the_hosts_that_have_them(UNUSED void **state)
{
	static struct sample sample;
	static uint8_t out[sizeof(sample.bytes) + ETM_FRAME_SIZE];
	uint64_t seed = 1;
	make_sample(&sample, 5, false, &seed);
	struct etm_frames frames = start_of(&sample);
	size_t size = etm_frames_read_vectors(&frames, out, SIZE_MAX);
#if defined(__x86_64__) || defined(__AARCH64EL__)
	assert_int_equal(size, sample.size);
#endif
	assert_memory_equal(out, sample.bytes, size);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_unit_gets_its_own_bytes_in_pieces_of_any_size),
		cmocka_unit_test(vectors_are_used_on_the_hosts_that_have_them),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
