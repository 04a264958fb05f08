// Zydis is asked once for each shape of instruction. A shape is the first bytes, up to the
// displacement or the immediate at most: they settle all that a block needs but a branch's target,
// and a large program has only some thousands of them. A trie of shapes answers the rest.
// What Zydis does not know is measured by the rules in x86_encoding.c.
#include "code/x86.h"

#include <Zydis/Zydis.h>
#include <stdatomic.h>

#include "base/cursor.h"
#include "code/x86_encoding.h"

enum {
	MODE_COUNT = ISA_X86_16 + 1,
	NODE_LIMIT = 1 << 14,
	RSP = 4,
	RBP = 5,
	// Variable-length arrays keep the stack pointer in these, which calls preserve.
	PRESERVED_REGISTERS = 1 << 3 | 1 << RBP | 0xf << 12,
};

struct shape {
	uint16_t is_known : 1;
	uint16_t length : 4;
	uint16_t kind : 4;
	uint16_t relative_size : 3; // of the offset that ends a direct branch
	uint16_t pushes : 1, sp_source : 3;
};

/** It holds the shape itself, since looking that up elsewhere would mostly miss the cache. */
union trie_entry {
	uint16_t word;
	struct shape shape;
	struct {
		uint16_t : 1;
		uint16_t node : 15; // unless the shape is known; 0 if there is none
	};
};

/** An entry is set once, and says all that there is to say, so threads need no order among them. */
struct x86_decoder {
	ZydisDecoder zydis[MODE_COUNT];
	_Atomic unsigned users, node_count;
	_Atomic uint16_t nodes[NODE_LIMIT][256]; // the first are the roots, one for each mode
};

struct x86_decoder *x86_decoder_create(void)
{
	static const struct {
		ZydisMachineMode mode;
		ZydisStackWidth width;
	} modes[MODE_COUNT] = {
		[ISA_X86_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
		[ISA_X86_32] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32 },
		[ISA_X86_16] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16 },
	};
	struct x86_decoder *decoder = calloc(1, sizeof(*decoder));
	if (!decoder)
		return NULL;
	for (size_t i = 0; i < MODE_COUNT; i++)
		ZydisDecoderInit(&decoder->zydis[i], modes[i].mode, modes[i].width);
	decoder->node_count = MODE_COUNT;
	return x86_decoder_share(decoder);
}

struct x86_decoder *x86_decoder_share(struct x86_decoder *decoder)
{
	decoder->users++;
	return decoder;
}

void x86_decoder_destroy(struct x86_decoder *decoder)
{
	if (decoder && !--decoder->users)
		free(decoder);
}

static enum branch_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	bool far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_XBEGIN: // Zydis counts these as branches, but they take no TNT bit
	case ZYDIS_MNEMONIC_XEND:
	case ZYDIS_MNEMONIC_XABORT:
		return BRANCH_FALL_THROUGH;
	case ZYDIS_MNEMONIC_JMP:
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return BRANCH_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return far ? BRANCH_SYSCALL : BRANCH_CALL;
	case ZYDIS_MNEMONIC_RET:
		return far ? BRANCH_SYSRET : BRANCH_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return BRANCH_SYSCALL;
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
		return BRANCH_SYSRET;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
		return BRANCH_SOFTWARE_INTERRUPT;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return BRANCH_INTERRUPT_RETURN;
	default:
		return decoded->meta.category == ZYDIS_CATEGORY_COND_BR ? BRANCH_CONDITIONAL
									: BRANCH_FALL_THROUGH;
	}
}

static enum sp_source sp_source_of(const ZydisDecodedInstruction *decoded)
{
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE)
		return SP_FRAME;
	unsigned reg = decoded->raw.modrm.reg | decoded->raw.rex.R << 3;
	unsigned rm = decoded->raw.modrm.rm | decoded->raw.rex.B << 3;
	bool to_reg = decoded->opcode & 2, is_direct = decoded->raw.modrm.mod == 3;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_ADD && decoded->opcode == 0x01)
		return is_direct && rm == RSP ? SP_SHIFTED : SP_UNCHANGED;
	bool exchanges = decoded->mnemonic == ZYDIS_MNEMONIC_XCHG && decoded->opcode == 0x87;
	if (!exchanges &&
	    (decoded->mnemonic != ZYDIS_MNEMONIC_MOV || (decoded->opcode & ~2) != 0x89))
		return SP_UNCHANGED;
	if (is_direct) {
		unsigned source = to_reg ? rm : reg;
		if ((to_reg ? reg : rm) != RSP)
			return exchanges && source == RSP ? SP_FOREIGN : SP_UNCHANGED;
		if (source == RBP)
			return SP_FRAME;
		return PRESERVED_REGISTERS >> source & 1 ? SP_PRESERVED : SP_FOREIGN;
	}
	if (!to_reg || reg != RSP)
		return SP_UNCHANGED;
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB)
		rm = decoded->raw.sib.base | decoded->raw.rex.B << 3;
	return rm == RSP || (rm == RBP && decoded->raw.modrm.mod) ? SP_PRESERVED : SP_MEMORY;
}

static struct shape shape_of(const ZydisDecodedInstruction *decoded)
{
	struct shape shape = { .is_known = true,
			       .length = decoded->length,
			       .kind = kind_of(decoded),
			       .pushes = decoded->mnemonic == ZYDIS_MNEMONIC_PUSH,
			       .sp_source = sp_source_of(decoded) };
	if (shape.kind != BRANCH_FALL_THROUGH && decoded->raw.imm[0].is_relative)
		shape.relative_size = decoded->raw.imm[0].size / 8;
	return shape;
}

static size_t count_shape_bytes(const ZydisDecodedInstruction *decoded)
{
	// Most SIB bytes settle nothing, and a node for each would treble the trie.
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_SIB && decoded->raw.modrm.mod != 0 &&
	    decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY && decoded->raw.modrm.reg != RSP)
		return decoded->raw.sib.offset;
	return decoded->raw.disp.size	  ? decoded->raw.disp.offset
	       : decoded->raw.imm[0].size ? decoded->raw.imm[0].offset
					  : decoded->length;
}

static inline union trie_entry entry_at(struct x86_decoder *decoder, size_t node, uint8_t byte)
{
	return (union trie_entry){ atomic_load_explicit(&decoder->nodes[node][byte],
							memory_order_relaxed) };
}

/** A full trie only means that Zydis is asked again. */
static void remember(struct x86_decoder *decoder, size_t node, const uint8_t *code, size_t size,
		     struct shape shape)
{
	for (size_t i = 0; i + 1 < size; i++) {
		if (!entry_at(decoder, node, code[i]).word && decoder->node_count < NODE_LIMIT) {
			unsigned added = decoder->node_count++;
			union trie_entry link = { 0 };
			link.node = added < NODE_LIMIT ? added : 0;
			atomic_compare_exchange_strong(&decoder->nodes[node][code[i]],
						       &(uint16_t){ 0 }, link.word);
		}
		union trie_entry entry = entry_at(decoder, node, code[i]);
		if (entry.shape.is_known || !entry.node)
			return;
		node = entry.node;
	}
	decoder->nodes[node][code[size - 1]] = (union trie_entry){ .shape = shape }.word;
}

static struct shape learn_from_encoding(struct x86_decoder *decoder, enum isa isa,
					const uint8_t *code, struct x86_measure measure)
{
	struct shape shape = { .is_known = measure.length != 0,
			       .length = measure.length,
			       .kind = measure.kind,
			       .pushes = measure.pushes };
	if (shape.is_known)
		remember(decoder, isa, code, measure.opcode_size, shape);
	return shape;
}

static NOINLINE struct shape learn(struct x86_decoder *decoder, enum isa isa, const uint8_t *code,
				   size_t size)
{
	// For these the rules say all, whatever the version of Zydis. Version 4 takes some of APX's
	// encodings for those of the Xeon Phi.
	struct x86_measure measure = x86_measure(isa, code, size);
	if (measure.is_vector || measure.kind != BRANCH_FALL_THROUGH)
		return learn_from_encoding(decoder, isa, code, measure);

	uint8_t rewritten[X86_LONGEST];
	bool is_shorter = false;
	size_t new_size =
		isa == ISA_X86_64 ? x86_without_rex2(code, size, rewritten, &is_shorter) : 0;
	ZydisDecodedInstruction decoded;
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder->zydis[isa], NULL,
						      new_size ? rewritten : code, new_size ?: size,
						      &decoded))) {
		if (new_size)
			measure = x86_measure(isa, rewritten, is_shorter ? 0 : new_size);
		return learn_from_encoding(decoder, isa, code, measure);
	}
	struct shape shape = shape_of(&decoded);
	shape.length += is_shorter;
	if (decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW) // its opcode comes last
		remember(decoder, isa, code, count_shape_bytes(&decoded) + is_shorter, shape);
	return shape;
}

static struct shape find_shape(struct x86_decoder *decoder, enum isa isa, const uint8_t *code,
			       size_t size)
{
	for (size_t i = 0, node = isa; i < size; i++) {
		union trie_entry entry = entry_at(decoder, node, code[i]);
		if (entry.shape.is_known)
			return entry.shape;
		node = entry.node;
		if (!node)
			break;
	}
	return learn(decoder, isa, code, size);
}

static int64_t relative_target(const uint8_t *code, struct shape shape)
{
	const uint8_t *offset = code + shape.length - shape.relative_size;
	switch (shape.relative_size) {
	case 1:
		return shape.length + (int8_t)*offset;
	case 2:
		return shape.length + (int16_t)load_u16(offset, false);
	case 4:
		return shape.length + (int64_t)(int32_t)load_u32(offset, false);
	default:
		return 0;
	}
}

/** Whether `add %reg,%rsp` is followed by `add %reg,%rbp`. */
static bool shifts_frame(const uint8_t *code, size_t size)
{
	return size >= 6 && code[3] == code[0] && code[4] == code[1] && code[5] == code[2] + 1;
}

bool x86_decode(struct x86_decoder *decoder, enum isa isa, const uint8_t *code, size_t size,
		struct instruction *instruction)
{
	struct shape shape = find_shape(decoder, isa, code, size);
	if (!shape.is_known || shape.length > size)
		return false;
	bool is_branch = shape.kind != BRANCH_FALL_THROUGH;
	*instruction =
		(struct instruction){ .length = shape.length,
				      .ends_block = is_branch,
				      .kind = shape.kind,
				      .flags = is_branch && !shape.relative_size ? BRANCH_INDIRECT
										 : 0,
				      .sp_source = shape.sp_source,
				      .pushes = shape.pushes,
				      .displacement = relative_target(code, shape) };
	if (unlikely(shape.sp_source == SP_SHIFTED) && !shifts_frame(code, size))
		instruction->sp_source = SP_UNCHANGED;
	return true;
}

#define STARTS_WITH(code, size, bytes)                                                             \
	((size) >= sizeof(bytes) - 1 && !memcmp(code, bytes, sizeof(bytes) - 1))
#define HOLDS(code, size, bytes) memmem(code, size, bytes, sizeof(bytes) - 1)

/** Saves the first callee-saved register into its argument, and then the caller's stack pointer. */
static bool is_setjmp(const uint8_t *code, size_t size)
{
	if (STARTS_WITH(code, size, "\x48\x89\x1f"))			   // mov %rbx,(%rdi)
		return HOLDS(code, MIN(size, 64), "\x48\x8d\x54\x24\x08"); // lea 8(%rsp),%rdx
	if (STARTS_WITH(code, size, "\x31\xc0\x8b\x54\x24\x04\x89\x1a") ||
	    STARTS_WITH(code, size, "\x8b\x44\x24\x04\x89\x18"))       // the same in 32-bit code
		return HOLDS(code, MIN(size, 32), "\x8d\x4c\x24\x04"); // lea 4(%esp),%ecx
	return false;
}

uint16_t x86_recognise(const uint8_t *code, size_t size)
{
	if (STARTS_WITH(code, size, "\xf3\x0f\x1e") && size > 4) { // endbr
		code += 4;
		size -= 4;
	}
	if (size >= 4 && (code[0] & ~4) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 4 &&
	    code[3] == 0x24) // mov %reg,(%rsp)
		return BRANCH_TO_THUNK;
	if (STARTS_WITH(code, size, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05") ||
	    STARTS_WITH(code, size, "\xb8\x0f\x00\x00\x00\x0f\x05") ||
	    STARTS_WITH(code, size, "\xb8\xad\x00\x00\x00\xcd\x80") ||
	    STARTS_WITH(code, size, "\x58\xb8\x77\x00\x00\x00\xcd\x80"))
		return BRANCH_TO_SIGRETURN;
	return is_setjmp(code, size) ? BRANCH_TO_SETJMP : 0;
}

bool x86_is_decoy(const uint8_t *after, size_t size, int64_t distance)
{
	// int3, or: pause; lfence; jmp back
	bool skips_trap =
		(distance == 1 && STARTS_WITH(after, size, "\xcc")) ||
		(distance == 7 && STARTS_WITH(after, size, "\xf3\x90\x0f\xae\xe8\xeb\xf9"));
	return skips_trap && x86_recognise(after + distance, size - distance) != BRANCH_TO_THUNK;
}

bool x86_may_load_sp(const uint8_t *code, size_t size)
{
	uint8_t found = 0;
	// It has no branch, so that the compiler can use vectors.
	for (size_t i = 0; i + 3 <= size; i++) {
		uint8_t rex = code[i], opcode = code[i + 1], modrm = code[i + 2];
		// With its bit of the REX prefix, the same number means R12.
		uint8_t reg_is_sp = ((rex & 0xfe) == 0x48) & ((modrm & 0x38) == RSP << 3);
		uint8_t rm_is_sp = ((rex & 0xfb) == 0x48) & ((modrm & 0xc7) == (0xc0 | RSP));
		found |= (reg_is_sp & ((opcode == 0x8b) | (opcode == 0x87))) |
			 (rm_is_sp & ((opcode == 0x89) | (opcode == 0x87) | (opcode == 0x01)));
	}
	return found;
}
