// Linkers lay stubs out in many ways, so position says little. Each stub is decoded instead, to the
// slot that it jumps through, and that slot's relocation names it.
#include "image/symbols/plt.h"

#include <inttypes.h>

#include "base/table.h"
#include "image/symbols/symbol_table.h"

struct slot {
	const char *name;  // NULL for an indirect function of this binary
	uint64_t resolver; // of such a function
};

struct scan {
	struct image *image;
	const struct elf_file *file;
	struct symbols *symbols;
	VEC(struct symbol) indirect; // those of `symbols`, sorted
	VEC(struct slot) slots;
	struct table by_vaddr; // to an index in `slots`, plus 1
	uint64_t table_vaddr;  // what stubs count from, where that is not their own address
};

/** The slot of a stub that starts at `vaddr`, or 0. Leaves `in` after what it matched. */
typedef uint64_t stub_decoder(const struct scan *scan, struct cursor *in, uint64_t vaddr);

static bool skip_bytes(struct cursor *in, const char *bytes, size_t size)
{
	return cursor_left(in) >= size && !memcmp(in->at, bytes, size) && cursor_take(in, size);
}

static uint64_t decode_x86(const struct scan *scan, struct cursor *in, uint64_t vaddr)
{
	const uint8_t *start = in->at;
	bool is_i386 = scan->file->header.e_machine == EM_386;
	skip_bytes(in, is_i386 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa", 4);	 // endbr
	if (is_i386 ? skip_bytes(in, "\xb9", 1) : skip_bytes(in, "\x41\xbb", 2)) // mold: mov $index
		cursor_u32(in);
	skip_bytes(in, "\xf2", 1);	   // bnd
	if (skip_bytes(in, "\xff\xa3", 2)) // jmp *offset(%ebx)
		return (uint32_t)(scan->table_vaddr + cursor_u32(in));
	if (!skip_bytes(in, "\xff\x25", 2)) // jmp *address, or *offset(%rip)
		return 0;
	uint32_t operand = cursor_u32(in);
	return is_i386 ? operand : vaddr + (in->at - start) + (int32_t)operand;
}

static uint64_t decode_arm64(UNUSED const struct scan *scan, struct cursor *in, uint64_t vaddr)
{
	in->big_endian = false;
	if (skip_bytes(in, "\x5f\x24\x03\xd5", 4)) // bti c
		vaddr += 4;
	uint32_t adrp = cursor_u32(in), ldr = cursor_u32(in);
	if ((adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0; // not adrp x16, page; ldr x17, [x16, offset]
	int64_t pages = (int32_t)((adrp >> 5 & 0x7ffff) << 13 | (adrp >> 29 & 3) << 11) >> 11;
	return (vaddr & ~(uint64_t)0xfff) + pages * 4096 + (ldr >> 10 & 0xfff) * 8;
}

static uint64_t decode_arm(UNUSED const struct scan *scan, struct cursor *in, uint64_t vaddr)
{
	in->big_endian = false;
	if (skip_bytes(in, "\x78\x47", 2) && cursor_u16(in)) // bx pc, for callers in Thumb code
		vaddr += 4;
	uint32_t slot = vaddr + 8, word = cursor_u32(in);
	if ((word & 0xfffff000) != 0xe28fc000) // add ip, pc, part
		return 0;
	do {
		unsigned rotation = (word >> 8 & 15) * 2;
		slot += (word & 0xff) >> rotation | (word & 0xff) << (-rotation & 31);
		word = cursor_u32(in);
	} while ((word & 0xfffff000) == 0xe28cc000);			      // add ip, ip, part
	return (word & 0xfffff000) == 0xe5bcf000 ? slot + (word & 0xfff) : 0; // ldr pc, [ip, rest]!
}

static uint64_t decode_s390x(UNUSED const struct scan *scan, struct cursor *in, uint64_t vaddr)
{
	if (!skip_bytes(in, "\xc0\x10", 2)) // larl %r1, slot
		return 0;
	return vaddr + 2 * (int64_t)(int32_t)cursor_u32(in);
}

static uint64_t decode_ppc64(const struct scan *scan, struct cursor *in, UNUSED uint64_t vaddr)
{
	uint32_t word = cursor_u32(in);
	if (word == 0xf8410018) // std r2, 24(r1)
		word = cursor_u32(in);
	uint64_t slot = scan->table_vaddr;
	uint32_t load = 0xe9820000; // ld r12, low(r2)
	if (word >> 16 == 0x3d82) { // addis r12, r2, high
		slot += (int16_t)word * INT64_C(65536);
		load = 0xe98c0000; // ld r12, low(r12)
		word = cursor_u32(in);
	}
	if ((word & 0xffff0003) != load || cursor_u32(in) != 0x7d8903a6 || // mtctr r12
	    cursor_u32(in) != 0x4e800420)				   // bctr
		return 0;
	return slot + (int16_t)word;
}

static const struct stub_format {
	uint16_t elf_machine;
	uint8_t alignment;
	uint32_t indirect_relocation;
	stub_decoder *decode;
} formats[] = {
	{ EM_X86_64, 8, R_X86_64_IRELATIVE, decode_x86 },
	{ EM_386, 8, R_386_IRELATIVE, decode_x86 },
	{ EM_AARCH64, 4, R_AARCH64_IRELATIVE, decode_arm64 },
	{ EM_ARM, 4, R_ARM_IRELATIVE, decode_arm },
	{ EM_S390, 16, R_390_IRELATIVE, decode_s390x },
	{ EM_PPC64, 4, R_PPC64_IRELATIVE, decode_ppc64 },
};

static GElf_Rela take_relocation(const struct elf_file *file, struct cursor *in, bool has_addends)
{
	GElf_Rela relocation = { .r_offset = elf_take_word(file, in) };
	uint64_t info = elf_take_word(file, in);
	relocation.r_info =
		file->is_64_bit ? info : GELF_R_INFO(ELF32_R_SYM(info), ELF32_R_TYPE(info));
	if (has_addends)
		relocation.r_addend = elf_take_word(file, in);
	return relocation;
}

static bool read_slots(struct scan *scan, struct cursor relocations, bool has_addends,
		       const struct stub_format *format)
{
	struct symbol_table imports;
	symbol_table_open(&imports, scan->file, SHT_DYNSYM);
	for (;;) {
		GElf_Rela relocation = take_relocation(scan->file, &relocations, has_addends);
		if (relocations.overrun)
			return true;
		struct slot slot = { .resolver = relocation.r_addend };
		if (GELF_R_TYPE(relocation.r_info) != format->indirect_relocation) {
			GElf_Sym symbol = symbol_table_get(&imports, GELF_R_SYM(relocation.r_info));
			slot.name = symbol_table_name(&imports, &symbol);
			if (!*slot.name || GELF_ST_TYPE(symbol.st_info) == STT_OBJECT)
				continue;
		} else if (!has_addends) {
			struct cursor addend = elf_bytes_at(scan->file, relocation.r_offset);
			slot.resolver = cursor_u32(&addend);
		}
		if (!vec_push(&scan->slots, slot) ||
		    !table_set(&scan->by_vaddr, relocation.r_offset, 0, scan->slots.count))
			return false;
	}
}

const char *plt_stub_name(struct image *image, const char *target)
{
	size_t length = strcspn(target, "@");
	char *name = arena_allocate(&image->arena, length + sizeof("@plt"), 1);
	if (name)
		memcpy(mempcpy(name, target, length), "@plt", sizeof("@plt"));
	return name;
}

/** Of the aliases of an indirect function, the one that callers write, such as "strlen". */
static bool is_better_target(const struct symbol *symbol, const struct symbol *best)
{
	size_t underscores = strspn(symbol->name, "_"), others = strspn(best->name, "_");
	return underscores != others ? underscores < others : !symbol_is_better(best, symbol);
}

/** An indirect function's symbol has the address of its resolver. */
static const char *indirect_name(const struct scan *scan, uint64_t resolver)
{
	const struct symbol *symbols = scan->indirect.items, *best = NULL;
	uint64_t offset;
	if (binary_offset(scan->image, elf_code_vaddr(scan->file, resolver), &offset))
		for (size_t i = count_up_to(symbols, scan->indirect.count, start, offset);
		     i-- && symbols[i].start == offset;)
			if (!best || is_better_target(&symbols[i], best))
				best = &symbols[i];
	return best ? best->name : image_format(scan->image, "*ABS*+0x%" PRIx64, resolver);
}

static bool add_stub(struct scan *scan, const char *name, uint64_t vaddr, uint64_t size)
{
	struct symbol stub = { .name = name, .rank = RANK_STUB, .is_label = true };
	if (!binary_offset(scan->image, vaddr, &stub.start))
		return true;
	stub.end = stub.start + size;
	return name && vec_push(&scan->symbols->all, stub);
}

static bool scan_code(struct scan *scan, struct cursor code, uint64_t base,
		      const struct stub_format *format, bool is_all_stubs)
{
	uint64_t size = cursor_left(&code);
	// What comes before the first stub calls the lazy resolver.
	if (is_all_stubs && size && !add_stub(scan, ".plt", base, size))
		return false;
	for (uint64_t at = 0; at < size;) {
		struct cursor in = cursor_over(code.at + at, size - at, code.big_endian);
		uint64_t slot_vaddr = format->decode(scan, &in, base + at);
		uint32_t number =
			slot_vaddr && !in.overrun ? table_get(&scan->by_vaddr, slot_vaddr, 0) : 0;
		uint64_t length = number ? in.at - code.at - at : 1;
		if (number) {
			const struct slot *slot = &scan->slots.items[number - 1];
			const char *target = slot->name ?: indirect_name(scan, slot->resolver);
			if (!add_stub(scan, plt_stub_name(scan->image, target), base + at,
				      is_all_stubs ? size - at : length))
				return false;
		}
		at += roundup(length, format->alignment);
	}
	return true;
}

/** Without section headers. Only stubs jump through the slots that DT_JMPREL lists. */
static bool scan_segments(struct scan *scan, const struct stub_format *format)
{
	const struct elf_file *file = scan->file;
	struct cursor relocations = elf_dynamic_bytes(file, DT_JMPREL, DT_PLTRELSZ);
	scan->table_vaddr = elf_dynamic_value(file, DT_PLTGOT);
	if (!read_slots(scan, relocations, elf_dynamic_value(file, DT_PLTREL) == DT_RELA, format))
		return false;
	vec_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    !scan_code(scan, elf_bytes_at(file, segment->p_vaddr), segment->p_vaddr, format,
			       false))
			return false;
	return true;
}

static bool scan_file(struct scan *scan, const struct stub_format *format)
{
	// PowerPC's stubs lie among the functions, and a full symbol table has named them already.
	bool is_powerpc = format->elf_machine == EM_PPC64;
	if (is_powerpc && !scan->symbols->is_partial)
		return true;
	vec_for_each(symbol, &scan->symbols->all)
		if (symbol->is_indirect && !vec_push(&scan->indirect, *symbol))
			return false;
	if (!vec_sort_by_start(&scan->indirect))
		return false;
	// PowerPC's stubs count from the TOC, which only a section header gives.
	if (!scan->file->sections.count)
		return is_powerpc || scan_segments(scan, format);
	struct elf_section section;
	if ((!is_powerpc && elf_find_section(scan->file, ".got.plt", &section)) ||
	    elf_find_section(scan->file, ".got", &section))
		scan->table_vaddr = section.header.sh_addr + (is_powerpc ? 0x8000 : 0);
	for (section = (struct elf_section){ 0 }; elf_next_section(scan->file, &section);)
		if ((section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL) &&
		    section.header.sh_flags & SHF_ALLOC &&
		    !read_slots(scan, elf_section_bytes(scan->file, &section),
				section.header.sh_type == SHT_RELA, format))
			return false;
	for (section = (struct elf_section){ 0 }; elf_next_section(scan->file, &section);) {
		bool is_all_stubs =
			starts_with(section.name, ".plt") || !strcmp(section.name, ".iplt");
		if (section.header.sh_flags & SHF_EXECINSTR && (is_all_stubs || is_powerpc) &&
		    !scan_code(scan, elf_section_bytes(scan->file, &section),
			       section.header.sh_addr, format, is_all_stubs))
			return false;
	}
	return true;
}

bool plt_add_stubs(struct image *image, struct symbols *symbols)
{
	struct scan scan = { .image = image, .file = &image->file, .symbols = symbols };
	bool fits = true;
	for (size_t i = 0; i < ARRAY_SIZE(formats) && !image_is_in_kernel(image); i++)
		if (formats[i].elf_machine == image->file.header.e_machine)
			fits = scan_file(&scan, &formats[i]);
	vec_free(&scan.indirect);
	vec_free(&scan.slots);
	table_free(&scan.by_vaddr);
	return fits;
}
