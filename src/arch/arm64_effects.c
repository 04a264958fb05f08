// The frame effects of arm64 instructions.
#include "arch/frame_effect.h"
#include "base/cursor.h"

enum {
	FP = 29,
	SP = 31, // or the zero register, depending on the instruction
};

static int32_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
	return (int32_t)(word << (32 - low - bits)) >> (32 - bits);
}

static struct frame_effect flow_effect(enum frame_flow flow, int32_t words_to_target)
{
	return (struct frame_effect){ .flow = flow, .target = 4 * (int64_t)words_to_target };
}

static struct frame_effect branch_effect(uint32_t word)
{
	static const enum frame_flow by_register[] = { FLOW_INDIRECT_JUMP, FLOW_CALL, FLOW_RETURN,
						       FLOW_STOP };
	if ((word & 0x7c000000) == 0x14000000) // b or bl
		return flow_effect(word >> 31 ? FLOW_CALL : FLOW_JUMP, signed_field(word, 0, 26));
	if ((word & 0x7e000000) == 0x36000000) // tbz or tbnz
		return flow_effect(FLOW_BRANCH, signed_field(word, 5, 14));
	if ((word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) // cbz, cbnz or b.cond
		return flow_effect(FLOW_BRANCH, signed_field(word, 5, 19));
	if (word >> 25 == 0x6b) // br, blr or ret, with or without authentication
		return flow_effect(by_register[word >> 21 & 3], 0);
	bool is_svc = (word & 0xffe0001f) == 0xd4000001;
	return flow_effect(is_svc || word >> 24 == 0xd5 ? FLOW_NEXT : FLOW_STOP, 0); // 0xd5: hints
}

/** For ldp and stp on the stack. */
static struct frame_effect pair_effect(uint32_t word)
{
	bool is_vector = word >> 26 & 1;
	int32_t offset = signed_field(word, 15, 7) * (4 << (is_vector ? word >> 30 : word >> 31));
	unsigned mode = word >> 23 & 3;
	const unsigned post_index = 1;
	return (struct frame_effect){ .sp_change = mode & 1 ? offset : 0,
				      .transfer_count = !is_vector && word >> 31 ? 2 : 0,
				      .transfer_slots = { word & 31, word >> 10 & 31 },
				      .loads = word >> 22 & 1,
				      .transfer_offset = mode == post_index ? 0 : offset };
}

/** For ldr and str on the stack, with an immediate offset. */
static struct frame_effect single_effect(uint32_t word)
{
	bool is_scaled = word >> 24 & 1, writes_back = !is_scaled && word >> 10 & 1;
	bool is_post_index = writes_back && !(word >> 11 & 1);
	int32_t offset = is_scaled ? (int32_t)(word >> 10 & 0xfff) * 8 : signed_field(word, 12, 9);
	return (struct frame_effect){ .sp_change = writes_back ? offset : 0,
				      .transfer_count = (word & 0xfe800000) == 0xf8000000,
				      .transfer_slots = { word & 31 },
				      .loads = word >> 22 & 1,
				      .transfer_offset = is_post_index ? 0 : offset };
}

/** For add and sub with an immediate. */
static struct frame_effect add_effect(uint32_t word)
{
	unsigned target = word & 31, source = word >> 5 & 31;
	int32_t amount = (word >> 10 & 0xfff) << (word >> 22 & 1) * 12;
	amount = word >> 30 & 1 ? -amount : amount;
	enum pointer_source from = source == target		  ? POINTER_ITSELF
				   : source == SP || source == FP ? POINTER_OTHER
								  : POINTER_UNKNOWN;
	if (target == SP)
		return (struct frame_effect){ .sp_source = from, .sp_change = amount };
	if (target == FP)
		return (struct frame_effect){ .fp_source = from, .fp_change = amount };
	return (struct frame_effect){ 0 };
}

static struct frame_effect word_effect(uint32_t word)
{
	unsigned target = word & 31;
	bool from_sp = (word >> 5 & 31) == SP;
	if ((word & 0x1c000000) == 0x14000000)
		return branch_effect(word);
	if ((word & 0xbf800000) == 0x91000000)
		return add_effect(word);
	if ((word & 0x3a000000) == 0x28000000 && from_sp)
		return pair_effect(word);
	if (((word & 0x3b000000) == 0x39000000 || (word & 0x3b200000) == 0x38000000) && from_sp)
		return single_effect(word);
	if (target == SP && ((word & 0xbfe00000) == 0x8b200000 || // add or sub, extended register
			     (word & 0xff800000) == 0x92000000 || // and, immediate
			     (word & 0xffe0f800) == 0x04205000))  // addvl
		return (struct frame_effect){ .sp_source = POINTER_UNKNOWN };
	bool computes = (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
	bool loads = (word & 0x0e400000) == 0x08400000;
	if (target == FP && (computes || loads))
		return (struct frame_effect){ .fp_source = POINTER_UNKNOWN };
	return flow_effect(word ? FLOW_NEXT : FLOW_STOP, 0);
}

struct frame_effect arm64_frame_effect(const uint8_t *code, size_t size)
{
	// Code is little-endian whatever the data is.
	struct frame_effect effect = word_effect(size >= 4 ? load_u32(code, false) : 0);
	effect.length = 4;
	return effect;
}
