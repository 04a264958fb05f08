#include "code/x86_encoding.h"

#include "base/cursor.h"

enum {
	ESCAPE = 0x0f,
	EVEX = 0x62,
	OPERAND_SIZE = 0x66,
	ADDRESS_SIZE = 0x67,
	VEX3 = 0xc4,
	VEX2 = 0xc5,
	REX2 = 0xd5,
	REPNE = 0xf2,
	REP = 0xf3,
};

enum opcode_map {
	MAP_0F = 1,
	MAP_0F38,
	MAP_0F3A,
	MAP_APX, // integer instructions with EVEX
	MAP_5,
	MAP_6,
	MAP_MSR, // a register's number is the immediate
};

struct prefixes {
	bool switches_address_size, repeats;
	bool rules_out_vex;
};

struct opcode {
	uint8_t map, byte; // `map` is 0 if the rules do not cover it
	bool has_16_bit_operand;
};

static struct prefixes read_prefixes(struct cursor *in, enum isa isa)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, ADDRESS_SIZE };
	struct prefixes prefixes = { 0 };
	for (; cursor_left(in); in->at++) {
		uint8_t byte = *in->at;
		bool repeats = byte == REP || byte == REPNE;
		if (repeats || byte == OPERAND_SIZE || byte == 0xf0 ||
		    (isa == ISA_X86_64 && byte >> 4 == 4))
			prefixes.rules_out_vex = true;
		else if (!memchr(legacy, byte, sizeof(legacy)))
			break;
		prefixes.repeats |= repeats;
		prefixes.switches_address_size |= byte == ADDRESS_SIZE;
	}
	return prefixes;
}

/** After 0F. Map 1 is full, so new instructions there take free ModRM bytes of a few groups. */
static struct opcode read_legacy_opcode(struct cursor *in)
{
	uint8_t byte = cursor_u8(in);
	switch (byte) {
	case 0x38:
		return (struct opcode){ .map = MAP_0F38, .byte = cursor_u8(in) };
	case 0x3a:
		return (struct opcode){ .map = MAP_0F3A, .byte = cursor_u8(in) };
	case 0x00 ... 0x01:
	case 0x0d:
	case 0x18 ... 0x1f:
	case 0xa6 ... 0xa7:
	case 0xae:
	case 0xc7:
		return (struct opcode){ .map = MAP_0F, .byte = byte };
	default:
		return (struct opcode){ 0 };
	}
}

static struct opcode read_vector_opcode(struct cursor *in, uint8_t prefix, enum isa isa)
{
	uint8_t first = cursor_u8(in), second = prefix == VEX2 ? 0 : cursor_u8(in);
	if (prefix == EVEX)
		cursor_u8(in);
	uint8_t map = prefix == VEX2 ? MAP_0F : first & (prefix == EVEX ? 7 : 31);
	// Outside 64-bit mode these prefixes are LES, LDS and BOUND, unless a register follows.
	bool is_valid = map <= MAP_MSR && (map != MAP_APX || prefix == EVEX) &&
			(isa == ISA_X86_64 || (first >> 6 == 3 && map != MAP_APX));
	return (struct opcode){ is_valid ? map : 0, cursor_u8(in), (second & 0x83) == 1 };
}

/** Reads the SIB byte if there is one, and gives the size of the displacement after it. */
static size_t read_address(struct cursor *in, uint8_t modrm, bool is_16_bit)
{
	unsigned mod = modrm >> 6, base = modrm & 7;
	if (mod == 3)
		return 0;
	if (is_16_bit)
		return mod ? mod : base == 6 ? 2 : 0;
	if (base == 4)
		base = cursor_u8(in) & 7;
	return mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0;
}

static size_t apx_immediate_size(struct opcode opcode, unsigned group)
{
	size_t wide = opcode.has_16_bit_operand ? 2 : 4;
	switch (opcode.byte) {
	case 0x24: // SHLD
	case 0x2c: // SHRD
	case 0x6b:
	case 0x80:
	case 0x83:
	case 0xc0 ... 0xc1:
		return 1;
	case 0x69:
	case 0x81:
		return wide;
	case 0xf6 ... 0xf7: // only CTEST has one
		return group > 1 ? 0 : opcode.byte & 1 ? wide : 1;
	default:
		return 0;
	}
}

static size_t immediate_size(struct opcode opcode, unsigned group)
{
	uint8_t byte = opcode.byte;
	switch (opcode.map) {
	case MAP_0F:
		return byte >> 2 == 0x70 >> 2 || byte == 0xc2 || (byte >= 0xc4 && byte <= 0xc6);
	case MAP_0F3A:
		return 1;
	case MAP_APX:
		return apx_immediate_size(opcode, group);
	case MAP_MSR:
		return 4;
	default:
		return 0;
	}
}

/** `in` is at the displacement, and `rest` more bytes belong to the instruction. */
static struct x86_measure finish(struct cursor *in, const uint8_t *code, size_t rest,
				 struct x86_measure measure)
{
	measure.opcode_size = in->at - code;
	cursor_take(in, rest);
	measure.length = in->overrun ? 0 : in->at - code;
	return measure;
}

struct x86_measure x86_measure(enum isa isa, const uint8_t *code, size_t size)
{
	struct cursor in = cursor_over(code, MIN(size, X86_LONGEST), false);
	struct prefixes prefixes = read_prefixes(&in, isa);
	uint8_t first = cursor_u8(&in);
	struct opcode opcode = { 0 };
	if (first == ESCAPE)
		opcode = read_legacy_opcode(&in);
	else if ((first == VEX2 || first == VEX3 || first == EVEX) && !prefixes.rules_out_vex)
		opcode = read_vector_opcode(&in, first, isa);
	// JMPABS holds its target, but the loader writes that, so Intel PT gives it in a TIP too.
	else if (first == REX2 && isa == ISA_X86_64 && !(cursor_u8(&in) & 0x88) &&
		 cursor_u8(&in) == 0xa1)
		return finish(&in, code, 8, (struct x86_measure){ .kind = BRANCH_JUMP });
	if (!opcode.map)
		return (struct x86_measure){ 0 };
	if (opcode.map == MAP_0F && opcode.byte == 0x77) // VZEROUPPER has no ModRM
		return finish(&in, code, 0, (struct x86_measure){ 0 });

	uint8_t modrm = cursor_u8(&in);
	unsigned group = modrm >> 3 & 7;
	bool is_16_bit = isa == (prefixes.switches_address_size ? ISA_X86_32 : ISA_X86_16);
	size_t rest = read_address(&in, modrm, is_16_bit) + immediate_size(opcode, group);
	bool is_fred_return = isa == ISA_X86_64 && prefixes.repeats && opcode.map == MAP_0F &&
			      opcode.byte == 0x01 && modrm == 0xca; // ERETU and ERETS
	bool is_push2 = opcode.map == MAP_APX && opcode.byte == 0xff && group == 6;
	return finish(&in, code, rest,
		      (struct x86_measure){ .kind = is_fred_return ? BRANCH_INTERRUPT_RETURN
								   : BRANCH_FALL_THROUGH,
					    .pushes = is_push2,
					    .is_vector = first != ESCAPE });
}

size_t x86_without_rex2(const uint8_t *code, size_t size, uint8_t rewritten[X86_LONGEST],
			bool *is_shorter)
{
	struct cursor in = cursor_over(code, MIN(size, X86_LONGEST), false);
	read_prefixes(&in, ISA_X86_64);
	size_t at = in.at - code;
	if (cursor_left(&in) < 3 || cursor_u8(&in) != REX2)
		return 0;
	uint8_t bits = cursor_u8(&in);
	*is_shorter = !(bits & 0x80);
	memcpy(rewritten, code, at);
	// Registers from 16 up become those from 8 up: neither is the stack pointer.
	rewritten[at++] = 0x40 | (bits & 15) | (bits >> 4 & 7);
	if (!*is_shorter)
		rewritten[at++] = ESCAPE;
	memcpy(rewritten + at, in.at, cursor_left(&in));
	return at + cursor_left(&in);
}
