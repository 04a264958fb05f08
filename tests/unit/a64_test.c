// The encodings are those that LLVM's assembler gives for the text beside them.
#include "code/instruction.h"
#include "perfdata/encode.h"
#include "unit.h"

static struct instruction decode(uint32_t word)
{
	uint8_t code[4];
	store_u32(code, word, false);
	struct instruction instruction;
	assert_true(a64_decode(code, sizeof(code), &instruction));
	assert_false(a64_decode(code, sizeof(code) - 1, &(struct instruction){ 0 }));
	return instruction;
}

static void branches_have_their_kind_and_target(UNUSED void **state)
{
	static const struct {
		uint32_t word;
		uint8_t kind;
		uint16_t flags;
		int64_t displacement;
	} cases[] = {
		{ 0x16000000, BRANCH_JUMP, 0, -134217728 },		     // b #-134217728
		{ 0x95ffffff, BRANCH_CALL, 0, 134217724 },		     // bl #134217724
		{ 0x54ffffc1, BRANCH_CONDITIONAL, 0, -8 },		     // b.ne #-8
		{ 0x547ffff0, BRANCH_CONDITIONAL, 0, 1048572 },		     // bc.eq #1048572
		{ 0xb5800003, BRANCH_CONDITIONAL, 0, -1048576 },	     // cbnz x3, #-1048576
		{ 0xb6fc0003, BRANCH_CONDITIONAL, 0, -32768 },		     // tbz x3, #63, #-32768
		{ 0x370bffe3, BRANCH_CONDITIONAL, 0, 32764 },		     // tbnz w3, #1, #32764
		{ 0xd61f03c0, BRANCH_JUMP, BRANCH_INDIRECT, 0 },	     // br x30
		{ 0xd61f083f, BRANCH_JUMP, BRANCH_INDIRECT, 0 },	     // braaz x1
		{ 0xd71f0c22, BRANCH_JUMP, BRANCH_INDIRECT, 0 },	     // brab x1, x2
		{ 0xd63f0020, BRANCH_CALL, BRANCH_INDIRECT, 0 },	     // blr x1
		{ 0xd63f0c3f, BRANCH_CALL, BRANCH_INDIRECT, 0 },	     // blrabz x1
		{ 0xd73f083f, BRANCH_CALL, BRANCH_INDIRECT, 0 },	     // blraa x1, sp
		{ 0xd65f03c0, BRANCH_RETURN, BRANCH_INDIRECT, 0 },	     // ret
		{ 0xd65f0020, BRANCH_RETURN, BRANCH_INDIRECT, 0 },	     // ret x1
		{ 0xd65f0bff, BRANCH_RETURN, BRANCH_INDIRECT, 0 },	     // retaa
		{ 0xd65f0fff, BRANCH_RETURN, BRANCH_INDIRECT, 0 },	     // retab
		{ 0xd69f03e0, BRANCH_INTERRUPT_RETURN, BRANCH_INDIRECT, 0 }, // eret
		{ 0xd69f0fff, BRANCH_INTERRUPT_RETURN, BRANCH_INDIRECT, 0 }, // eretab
		{ 0xd40000a1, BRANCH_SYSCALL, BRANCH_INDIRECT, 0 },	     // svc #5
		{ 0xd5033fdf, BRANCH_FALL_THROUGH, 0, 0 },		     // isb
		{ 0xd5233061, BRANCH_FALL_THROUGH, 0, 0 },		     // tstart x1
		{ 0xd503207f, BRANCH_FALL_THROUGH, 0, 0 },		     // wfi
		{ 0xd503205f, BRANCH_FALL_THROUGH, 0, 0 },		     // wfe
		{ 0xd5031022, BRANCH_FALL_THROUGH, 0, 0 },		     // wfit x2
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct instruction instruction = decode(cases[i].word);
		assert_true(instruction.ends_block);
		assert_int_equal(instruction.kind, cases[i].kind);
		assert_int_equal(instruction.flags, cases[i].flags);
		assert_int_equal(instruction.displacement, cases[i].displacement);
		assert_int_equal(instruction.waits, i >= ARRAY_SIZE(cases) - 3);
	}
}

static void only_a_switch_of_stacks_loads_sp(UNUSED void **state)
{
	static const struct {
		uint32_t word;
		bool loads_sp;
	} cases[] = {
		{ 0x910000bf, true }, // mov sp, x5
		{ 0x9100021f, true }, // mov sp, x16
		{ 0x8b2463ff, true }, // add sp, sp, x4
		{ 0x910003bf, 0 },    // mov sp, x29
		{ 0x9100029f, 0 },    // mov sp, x20
		{ 0xd10043bf, 0 },    // sub sp, x29, #16
		{ 0x9100c3ff, 0 },    // add sp, sp, #48
		{ 0x8b2d63ff, 0 },    // add sp, sp, x13
		{ 0x8b2063ff, 0 },    // add sp, sp, x0
		{ 0xcb2163ff, 0 },    // sub sp, sp, x1
		{ 0x910003e2, 0 },    // mov x2, sp
		{ 0xb10004bf, 0 },    // cmn x5, #1
		{ 0xd5033f9f, 0 },    // dsb sy
		{ 0xd503233f, 0 },    // paciasp
		{ 0xd4200000, 0 },    // brk #0
		{ 0xd4000002, 0 },    // hvc #0
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct instruction instruction = decode(cases[i].word);
		assert_false(instruction.ends_block);
		assert_int_equal(instruction.sp_source == SP_FOREIGN, cases[i].loads_sp);
	}
}

static uint16_t recognise(uint32_t first, uint32_t second, uint32_t third, size_t size)
{
	uint32_t code[] = { htole32(first), htole32(second), htole32(third) };
	return a64_recognise((const uint8_t *)code, size);
}

static void setjmp_and_trampolines_need_no_symbol(UNUSED void **state)
{
	const uint32_t bti_c = 0xd503245f, svc = 0xd4000001, ret = 0xd65f03c0;
	const uint32_t save_x19 = 0xa9005013, save_x21 = 0xa9015815;
	const uint32_t number_sigreturn = 0xd2801168, number_exit = 0xd2800ba8;
	assert_int_equal(recognise(save_x19, save_x21, ret, 12), BRANCH_TO_SETJMP);
	assert_int_equal(recognise(bti_c, save_x19, save_x21, 12), BRANCH_TO_SETJMP);
	assert_int_equal(recognise(bti_c, save_x19, save_x21, 11), 0);
	assert_int_equal(recognise(save_x19, ret, ret, 12), 0);
	assert_int_equal(recognise(number_sigreturn, svc, ret, 8), BRANCH_TO_SIGRETURN);
	const uint32_t bti_j = 0xd503249f, x1_to_x30 = 0xaa0103fe;
	assert_int_equal(recognise(bti_j, x1_to_x30, ret, 12), BRANCH_TO_THUNK);
	assert_int_equal(recognise(bti_j, x1_to_x30, svc, 12), 0);
	assert_int_equal(recognise(number_exit, svc, ret, 8), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_have_their_kind_and_target),
		cmocka_unit_test(only_a_switch_of_stacks_loads_sp),
		cmocka_unit_test(setjmp_and_trampolines_need_no_symbol),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
