#include "code/x86.h"

#include "unit.h"

enum {
	CODE_SIZE = 15
};

/** Few first bytes, so that instructions often start like one that the decoder has met. */
static void make_code(uint64_t *seed, uint8_t code[CODE_SIZE])
{
	static const uint8_t prefixes[] = { 0x48, 0x49, 0x4c, 0x66, 0x67, 0xf3, 0x0f, 0xc5 };
	static const uint8_t opcodes[] = { 0x89, 0x8b, 0xff, 0xf7, 0xc7, 0x81, 0xe8,
					   0xeb, 0x84, 0x74, 0xc2, 0x0f, 0xb8, 0x8f };
	for (size_t i = 0; i < CODE_SIZE; i++)
		code[i] = random_below(seed, 256);
	size_t at = 0;
	if (random_below(seed, 2))
		code[at++] = prefixes[random_below(seed, ARRAY_SIZE(prefixes))];
	code[at++] = opcodes[random_below(seed, ARRAY_SIZE(opcodes))];
	if (random_below(seed, 2))
		code[at] = (code[at] & ~7) | 4; // a SIB byte follows
}

/** A new decoder has no shapes yet, so its answer is Zydis's. */
static void known_shapes_give_what_zydis_gives(UNUSED void **state)
{
	struct x86_decoder *seasoned = x86_decoder_create();
	assert_non_null(seasoned);
	uint64_t seed = 1;
	for (int round = 0; round < 200000; round++) {
		uint8_t code[CODE_SIZE];
		make_code(&seed, code);
		enum isa isa = random_below(&seed, ISA_X86_16 + 1);
		size_t size = random_below(&seed, 8) ? CODE_SIZE : random_below(&seed, CODE_SIZE);
		struct x86_decoder *fresh = x86_decoder_create();
		assert_non_null(fresh);
		struct instruction expected = { 0 }, found = { 0 };
		assert_int_equal(x86_decode(seasoned, isa, code, size, &found),
				 x86_decode(fresh, isa, code, size, &expected));
		x86_decoder_destroy(fresh);
		assert_int_equal(found.length, expected.length);
		assert_int_equal(found.kind, expected.kind);
		assert_int_equal(found.flags, expected.flags);
		assert_int_equal(found.pushes, expected.pushes);
		assert_int_equal(found.displacement, expected.displacement);
	}
	x86_decoder_destroy(seasoned);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_shapes_give_what_zydis_gives),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
