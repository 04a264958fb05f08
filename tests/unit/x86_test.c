#include "code/x86.h"

#include <Zydis/Zydis.h>

#include "code/x86_encoding.h"
#include "unit.h"

enum {
	CODE_SIZE = 15
};

/** Few first bytes, so that instructions often start like one that the decoder has met. */
static void make_code(uint64_t *seed, uint8_t code[CODE_SIZE])
{
	static const uint8_t prefixes[] = { 0x48, 0x49, 0x4c, 0x66, 0x67, 0xf3, 0x0f, 0xc5, 0xd5 };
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

/** A decoder that has met no instruction with the same first byte gives Zydis's answer. */
static void known_shapes_give_what_zydis_gives(UNUSED void **state)
{
	struct x86_decoder *seasoned = x86_decoder_create(), *fresh = NULL;
	assert_non_null(seasoned);
	bool has_met[ISA_X86_16 + 1][256];
	uint64_t seed = 1;
	for (int round = 0; round < 200000; round++) {
		uint8_t code[CODE_SIZE];
		make_code(&seed, code);
		enum isa isa = random_below(&seed, ISA_X86_16 + 1);
		size_t size = random_below(&seed, 8) ? CODE_SIZE : random_below(&seed, CODE_SIZE);
		if (!fresh || has_met[isa][code[0]]) {
			x86_decoder_destroy(fresh);
			fresh = x86_decoder_create();
			assert_non_null(fresh);
			memset(has_met, 0, sizeof(has_met));
		}
		has_met[isa][code[0]] = true;
		struct instruction expected = { 0 }, found = { 0 };
		assert_int_equal(x86_decode(seasoned, isa, code, size, &found),
				 x86_decode(fresh, isa, code, size, &expected));
		assert_int_equal(found.length, expected.length);
		assert_int_equal(found.kind, expected.kind);
		assert_int_equal(found.flags, expected.flags);
		assert_int_equal(found.pushes, expected.pushes);
		assert_int_equal(found.displacement, expected.displacement);
	}
	x86_decoder_destroy(fresh);
	x86_decoder_destroy(seasoned);
}

static void the_length_rules_agree_with_zydis(UNUSED void **state)
{
	static const uint8_t prefixes[] = { 0x66, 0x67, 0xf2, 0xf3, 0x48, 0x64 };
	static const uint8_t starts[] = { 0x0f, 0xc4, 0xc5, 0x62 };
	ZydisDecoder zydis[3];
	ZydisDecoderInit(&zydis[ISA_X86_64], ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderInit(&zydis[ISA_X86_32], ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	ZydisDecoderInit(&zydis[ISA_X86_16], ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
	uint64_t seed = 1;
	unsigned compared = 0;
	for (int round = 0; round < 400000; round++) {
		uint8_t code[CODE_SIZE], *at = code;
		for (size_t i = 0; i < CODE_SIZE; i++)
			code[i] = random_below(&seed, 256);
		if (!random_below(&seed, 3))
			*at++ = prefixes[random_below(&seed, ARRAY_SIZE(prefixes))];
		at[0] = starts[random_below(&seed, ARRAY_SIZE(starts))];
		if (at[0] == 0x0f && random_below(&seed, 2))
			at[1] = 0x38 | (at[1] & 2);
		else if (at[0] == 0xc4 || at[0] == 0x62)
			at[1] &= 0xe7; // a map that may exist
		enum isa isa = random_below(&seed, ISA_X86_16 + 1);
		struct x86_measure measure = x86_measure(isa, code, CODE_SIZE);
		ZydisDecodedInstruction known;
		if (measure.length &&
		    ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&zydis[isa], NULL, code, CODE_SIZE,
							       &known)) &&
		    known.meta.category != ZYDIS_CATEGORY_COND_BR) { // the Xeon Phi's JKZD
			assert_int_equal(measure.length, known.length);
			compared++;
		}
	}
	assert_true(compared > 10000);
}

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static void new_instructions_are_decoded(UNUSED void **state)
{
	static const struct {
		const uint8_t *code;
		size_t length;
		enum branch_kind kind;
		uint16_t flags;
	} examples[] = {
#define PLAIN(text) { BYTES(text), BRANCH_FALL_THROUGH, 0 }
		PLAIN("\xc4\xe2\xf5\xb4\xc2"),		       // {vex} vpmadd52luq
		PLAIN("\xc4\xe2\x7f\xcc\xca"),		       // vsha512msg1
		PLAIN("\xc4\xe3\x69\xde\x4c\x24\x08\xa1"),     // vsm3rnds2 $0xa1, 8(%rsp), ...
		PLAIN("\xc4\xe7\x7b\xf8\xc0\x01\x02\x03\x04"), // urdmsr $0x4030201, %rax
		PLAIN("\x0f\x38\xfc\x08"),		       // aadd %ecx, (%rax)
		PLAIN("\xf2\x0f\x00\xf0"),		       // lkgs %ax
		PLAIN("\xd5\x18\xb8\1\2\3\4\5\6\7\10"),	       // movabs $..., %r16
		PLAIN("\x66\xd5\x10\x81\x00\x34\x12"),	       // addw $0x1234, (%r16)
		PLAIN("\xd5\xc8\xaf\xc0"),		       // imul %rax, %r16
		PLAIN("\xd5\x18\x89\xc4"),		       // mov %rax, %r20
		PLAIN("\x62\xf4\x7d\x18\x81\xc1\x34\x12"),     // add $0x1234, %cx, %ax
		PLAIN("\x62\xf4\xfc\x18\x81\xc1\1\2\3\4"),     // add $0x4030201, %rcx, %rax
		PLAIN("\x62\xf4\x7c\x18\xf7\xd9"),	       // neg %ecx, %eax
		PLAIN("\x62\xf4\x64\x18\xff\xf0"),	       // push2 %rax, %rbx
		PLAIN("\xd5\x48\x89\xc4"),		       // mov %r16, %rsp
		{ BYTES("\xd5\x10\xff\xd0"), BRANCH_CALL, BRANCH_INDIRECT }, // call *%r16
		{ BYTES("\xd5\x00\xa1\1\2\3\4\5\6\7\10"), BRANCH_JUMP, BRANCH_INDIRECT }, // jmpabs
		{ BYTES("\xf3\x0f\x01\xca"), BRANCH_INTERRUPT_RETURN, BRANCH_INDIRECT },  // eretu
		{ BYTES("\xf2\x0f\x01\xca"), BRANCH_INTERRUPT_RETURN, BRANCH_INDIRECT },  // erets
		PLAIN("\x0f\x01\xca"),							  // clac
	};
	struct x86_decoder *decoder = x86_decoder_create();
	assert_non_null(decoder);
	// The second time, the answers are remembered ones.
	for (size_t i = 0; i < 2 * ARRAY_SIZE(examples); i++) {
		__auto_type example = &examples[i % ARRAY_SIZE(examples)];
		struct instruction found;
		for (size_t size = 0; size <= example->length; size++)
			assert_int_equal(
				x86_decode(decoder, ISA_X86_64, example->code, size, &found),
				size == example->length);
		assert_int_equal(found.length, example->length);
		assert_int_equal(found.kind, example->kind);
		assert_int_equal(found.flags, example->flags);
	}
	x86_decoder_destroy(decoder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(known_shapes_give_what_zydis_gives),
		cmocka_unit_test(the_length_rules_agree_with_zydis),
		cmocka_unit_test(new_instructions_are_decoded),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
