// Classifies A64 instructions. Code is little-endian whatever the byte order of data.
#include "base/cursor.h"
#include "code/instruction.h"

#define A64_LENGTH 4
#define FIRST_PRESERVED_REGISTER 19
#define FRAME_POINTER 29
#define STACK_POINTER 31

#define NOP 0xd503201fU
#define WFE 0xd503205fU
#define WFET 0xd5031000U
#define SVC_0 0xd4000001U
#define MOV_X30_X1 0xaa0103feU
#define RET_X30 0xd65f03c0U
#define MOV_X8_RT_SIGRETURN 0xd2801168U	 // mov x8, #139
#define ADD_TO_X29 0x8b0003bdU		 // add x29, x29, x0
#define SAVE_X19_X20 0xa9005013U	 // stp x19, x20, [x0]
#define SAVE_X21_X22 0xa9015815U	 // stp x21, x22, [x0, #16]
#define CLEAR_CONTEXT_X0 0xf9005c1fU	 // str xzr, [x0, #184]
#define SAVE_CONTEXT_X18_X19 0xa914cc12U // stp x18, x19, [x0, #328]

/** The first entry that matches decides. */
static const struct encoding {
	uint32_t mask, value;
	uint8_t kind;
	uint8_t offset_shift, offset_bits; // of a direct branch's signed count of instructions
	uint16_t flags;
} encodings[] = {
	{ 0xfc000000, 0x14000000, BRANCH_JUMP, 0, 26, 0 },	  // B
	{ 0xfc000000, 0x94000000, BRANCH_CALL, 0, 26, 0 },	  // BL
	{ 0xff000000, 0x54000000, BRANCH_CONDITIONAL, 5, 19, 0 }, // B.cond, BC.cond
	{ 0x7e000000, 0x34000000, BRANCH_CONDITIONAL, 5, 19, 0 }, // CBZ, CBNZ
	{ 0x7e000000, 0x36000000, BRANCH_CONDITIONAL, 5, 14, 0 }, // TBZ, TBNZ
	{ 0x7e000000, 0x74000000, BRANCH_CONDITIONAL, 5, 9, 0 },  // CB<cc>, CBB<cc>, CBH<cc>

	{ 0xfffffc1f, 0xd61f0000, BRANCH_JUMP, 0, 0, BRANCH_INDIRECT },	  // BR
	{ 0xfffff81f, 0xd61f081f, BRANCH_JUMP, 0, 0, BRANCH_INDIRECT },	  // BRAAZ, BRABZ
	{ 0xfffff800, 0xd71f0800, BRANCH_JUMP, 0, 0, BRANCH_INDIRECT },	  // BRAA, BRAB
	{ 0xfffffc1f, 0xd63f0000, BRANCH_CALL, 0, 0, BRANCH_INDIRECT },	  // BLR
	{ 0xfffff81f, 0xd63f081f, BRANCH_CALL, 0, 0, BRANCH_INDIRECT },	  // BLRAAZ, BLRABZ
	{ 0xfffff800, 0xd73f0800, BRANCH_CALL, 0, 0, BRANCH_INDIRECT },	  // BLRAA, BLRAB
	{ 0xfffffc1f, 0xd65f0000, BRANCH_RETURN, 0, 0, BRANCH_INDIRECT }, // RET
	{ 0xfffffbe0, 0xd65f0be0, BRANCH_RETURN, 0, 0, BRANCH_INDIRECT }, // RETAA, RETAASPPCR, ...
	{ 0xffc0001f, 0x5500001f, BRANCH_RETURN, 0, 0, BRANCH_INDIRECT }, // RETAASPPC, RETABSPPC

	{ 0xffffffff, 0xd69f03e0, BRANCH_INTERRUPT_RETURN, 0, 0, BRANCH_INDIRECT }, // ERET
	{ 0xfffffbff, 0xd69f0bff, BRANCH_INTERRUPT_RETURN, 0, 0,
	  BRANCH_INDIRECT }, // ERETAA, ERETAB
	{ 0xffe0001f, SVC_0, BRANCH_SYSCALL, 0, 0, BRANCH_INDIRECT },

	{ 0xfffff0ff, 0xd50330df, BRANCH_FALL_THROUGH, 0, 0, 0 }, // ISB
	{ 0xffffffe0, 0xd5233060, BRANCH_FALL_THROUGH, 0, 0, 0 }, // TSTART
	{ 0xffffffdf, WFE, BRANCH_FALL_THROUGH, 0, 0, 0 },	  // WFE, WFI
	{ 0xffffffc0, WFET, BRANCH_FALL_THROUGH, 0, 0, 0 },	  // WFET, WFIT
};

static enum sp_source sp_source_of(uint32_t word, uint32_t next)
{
	if ((word & 31) != STACK_POINTER)
		return SP_UNCHANGED;
	unsigned base = word >> 5 & 31;
	// A function keeps its own SP in a preserved register: x29, or another around an array of
	// variable length.
	enum sp_source source = base < FIRST_PRESERVED_REGISTER ? SP_FOREIGN
				: base == FRAME_POINTER		? SP_FRAME
				: base == STACK_POINTER		? SP_UNCHANGED
								: SP_PRESERVED;
	if ((word & 0xff800000) == 0x91000000) // ADD (immediate), which MOV is a form of
		return source;
	if ((word & 0xffe00000) != 0x8b200000) // ADD (extended register)
		return SP_UNCHANGED;
	if (base != STACK_POINTER)
		return source;
	unsigned amount = word >> 16 & 31;
	if (next == (ADD_TO_X29 | amount << 16))
		return SP_SHIFTED;
	// The unwinder adds an argument register. Compilers free a large frame through a register
	// from x9 up, and the kernel's vectors test for overflow through x0.
	return amount >= 1 && amount <= 7 ? SP_FOREIGN : SP_UNCHANGED;
}

static void describe_data_flow(uint32_t word, uint32_t next, struct instruction *instruction)
{
	unsigned base = word >> 5 & 31;
	instruction->sp_source = sp_source_of(word, next);
	instruction->sp_register = base;
	if ((word & 0xffc00000) == 0xf9400000 && base != FRAME_POINTER &&
	    base != STACK_POINTER) // LDR
		instruction->fetches = (word & 31) + 1;
}

static int64_t branch_displacement(uint32_t word, const struct encoding *encoding)
{
	if (!encoding->offset_bits)
		return 0;
	int64_t sign = (int64_t)1 << (encoding->offset_bits - 1);
	int64_t field = word >> encoding->offset_shift & (2 * sign - 1);
	return ((field ^ sign) - sign) * A64_LENGTH;
}

bool a64_decode(const uint8_t *code, size_t size, struct instruction *instruction)
{
	if (size < A64_LENGTH)
		return false;
	uint32_t word = load_u32(code, false);
	*instruction = (struct instruction){ .length = A64_LENGTH, .kind = BRANCH_FALL_THROUGH };

	bool is_branch_or_system = (word & 0x1c000000) == 0x14000000;
	if (!is_branch_or_system) {
		uint32_t next = size / A64_LENGTH > 1 ? load_u32(code + A64_LENGTH, false) : 0;
		describe_data_flow(word, next, instruction);
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
		if ((word & encodings[i].mask) == encodings[i].value) {
			instruction->ends_block = true;
			instruction->kind = encodings[i].kind;
			instruction->flags = encodings[i].flags;
			instruction->waits =
				(word & 0xffffffdf) == WFE || (word & 0xffffffc0) == WFET;
			instruction->displacement = branch_displacement(word, &encodings[i]);
			break;
		}
	}
	return true;
}

static bool is_landing_pad(uint32_t word)
{
	return word == NOP || (word & 0xffffff3f) == 0xd503241f; // BTI
}

uint16_t a64_recognise(const uint8_t *code, size_t size)
{
	struct cursor in = cursor_over(code, size, false);
	uint32_t first = cursor_u32(&in);
	if (is_landing_pad(first))
		first = cursor_u32(&in);
	uint32_t second = cursor_u32(&in);

	if (first == MOV_X8_RT_SIGRETURN && second == SVC_0)
		return BRANCH_TO_SIGRETURN;
	if ((first == SAVE_X19_X20 && second == SAVE_X21_X22) ||
	    (first == CLEAR_CONTEXT_X0 && second == SAVE_CONTEXT_X18_X19))
		return BRANCH_TO_SETJMP;
	return first == MOV_X30_X1 && second == RET_X30 ? BRANCH_TO_THUNK : 0;
}
