#include "arch/abi.h"

#include "base/cursor.h"

static int64_t sign_extend(uint64_t value, unsigned bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static bool decode_x86_call(const uint8_t *code, bool big_endian UNUSED, int64_t *distance)
{
	*distance = 5 + sign_extend(load_u32(code + 1, false), 32);
	return code[0] == 0xe8;
}

static bool decode_arm64_bl(const uint8_t *code, bool big_endian UNUSED, int64_t *distance)
{
	uint32_t word = load_u32(code, false); // code is little-endian whatever the data is
	*distance = sign_extend(word, 26) * 4;
	return word >> 26 == 0x25;
}

static bool decode_ppc64_bl(const uint8_t *code, bool big_endian, int64_t *distance)
{
	uint32_t word = load_u32(code, big_endian);
	*distance = sign_extend(word & ~3U, 26);
	return (word & 0xfc000003) == 0x48000001;
}

static bool decode_s390x_brasl(const uint8_t *code, bool big_endian UNUSED, int64_t *distance)
{
	*distance = sign_extend(load_u32(code + 2, true), 32) * 2;
	return code[0] == 0xc0 && code[1] == 0xe5;
}

#define SAME_0_TO_15 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
#define SAME_0_TO_31 SAME_0_TO_15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

const struct abi abi_x86_64 = {
	.chain = CHAIN_FRAME_POINTER,
	.word_size = 8,
	.slot_count = 17,
	.sp = 7,
	.fp = 6,
	.ra = 16,
	.ra_column = 16,
	.perf_register = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23,
			   8, [SLOT_PC] = 8 },
	.decode_call = decode_x86_call,
	.call_size = 5,
	.call_alignment = 1,
	.frame_effect = x86_64_frame_effect,
};

const struct abi abi_i386 = {
	.chain = CHAIN_FRAME_POINTER,
	.word_size = 4,
	.slot_count = 9,
	.sp = 4,
	.fp = 5,
	.ra = 8,
	.ra_column = 8,
	.perf_register = { 0, 2, 3, 1, 7, 6, 4, 5, 8, [SLOT_PC] = 8 },
	.decode_call = decode_x86_call,
	.call_size = 5,
	.call_alignment = 1,
	.frame_effect = i386_frame_effect,
};

const struct abi abi_arm64 = {
	.chain = CHAIN_FRAME_RECORD,
	.word_size = 8,
	.slot_count = 32,
	.sp = 31,
	.fp = 29,
	.ra = 30,
	.ra_column = 30,
	.has_link_register = true,
	.signs_addresses = true,
	.perf_register = { SAME_0_TO_31, [SLOT_PC] = 32 },
	.decode_call = decode_arm64_bl,
	.call_size = 4,
	.call_alignment = 4,
	.frame_effect = arm64_frame_effect,
};

const struct abi abi_ppc64 = {
	.chain = CHAIN_BACK_CHAIN,
	.word_size = 8,
	.slot_count = 33,
	.sp = 1,
	.fp = 31,
	.ra = SLOT_HIGH_LINK,
	.ra_column = 65,
	.local_entry = 8,
	.has_link_register = true,
	.perf_register = { SAME_0_TO_31, [SLOT_HIGH_LINK] = 36, [SLOT_PC] = 32 },
	.decode_call = decode_ppc64_bl,
	.call_size = 4,
	.call_alignment = 4,
};

// Leaf functions save general registers in floating-point ones, which DWARF numbers out of order.
const struct abi abi_s390x = {
	.chain = CHAIN_PLAIN,
	.word_size = 8,
	.slot_count = 32,
	.sp = 15,
	.fp = 11,
	.ra = 14,
	.ra_column = 14,
	.cfa_bias = 160,
	.has_link_register = true,
	.perf_register = { SAME_0_TO_15, 16, 18, 20, 22, 17, 19, 21, 23, 24, 26, 28, 30, 25, 27, 29,
			   31, [SLOT_PC] = 33 },
	.decode_call = decode_s390x_brasl,
	.call_size = 6,
	.call_alignment = 2,
};
