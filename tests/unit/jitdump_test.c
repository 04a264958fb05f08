#include "image/jit/jitdump.h"

#include "base/buffer.h"
#include "unit.h"

enum {
	FUNCTIONS = 8,
	HEADER_SIZE = 40,
	RECORD_SIZE = 64
};

static struct buffer make_dump(void)
{
	struct buffer dump = { 0 };
	const uint32_t header[HEADER_SIZE / 4] = { 0x4a695444, 1, HEADER_SIZE };
	buffer_add(&dump, header, sizeof(header));
	for (uint64_t i = 0; i < FUNCTIONS; i++) {
		const struct {
			uint32_t type, size;
			uint64_t time, ids, mapping, vaddr, code_size, index;
			char name[4], code[4];
		} load = { 0, RECORD_SIZE, i, 0, 0, 0x1000 * (i + 1), 4, i, "fun", "abc" };
		buffer_add(&dump, &load, sizeof(load));
	}
	return dump;
}

static void a_cut_loses_only_the_record_that_it_is_in(UNUSED void **state)
{
	CLEANUP(buffer_free) struct buffer whole = make_dump();
	for (size_t size = HEADER_SIZE; size <= whole.size; size++) {
		AUTO_FREE char *bytes = memcpy(malloc(size), whole.bytes, size);
		CLEANUP(jitdump_free) struct jitdump dump;
		struct unspool_error *err = jitdump_parse(bytes, size, &dump);
		if ((size - HEADER_SIZE) % RECORD_SIZE)
			assert_error(err, "cut short");
		else
			assert_ok(err);
		assert_int_equal(dump.loads.count, (size - HEADER_SIZE) / RECORD_SIZE);
		vec_for_each(load, &dump.loads) {
			assert_int_equal(load->vaddr, 0x1000 * (load->time + 1));
			assert_string_equal(bytes + load->offset, "abc");
		}
	}
}

static void damage_never_points_outside_the_dump(UNUSED void **state)
{
	uint64_t seed = 1;
	for (unsigned round = 0; round < 5000; round++) {
		CLEANUP(buffer_free) struct buffer bytes = make_dump();
		for (unsigned i = 0; i < 4; i++)
			bytes.bytes[random_below(&seed, bytes.size)] =
				random_below(&seed, i ? 256 : 3);
		CLEANUP(jitdump_free) struct jitdump dump;
		error_free(jitdump_parse(bytes.bytes, bytes.size, &dump));
		vec_for_each(load, &dump.loads)
			assert_true(load->offset < bytes.size &&
				    load->size <= bytes.size - load->offset);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cut_loses_only_the_record_that_it_is_in),
		cmocka_unit_test(damage_never_points_outside_the_dump),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
