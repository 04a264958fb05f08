#include "image/dwarf/jit_frames.h"

#define SECTION_NAMES "\0.eh_frame"

struct headers {
	Elf64_Ehdr file;
	Elf64_Shdr sections[3]; // none, the names and .eh_frame
	char names[16];
};

static void set_byte_order(void *bytes, size_t size, Elf_Type type, unsigned order)
{
	Elf_Data data = { .d_buf = bytes, .d_type = type, .d_version = EV_CURRENT, .d_size = size };
	elf64_xlatetof(&data, &data, order);
}

static struct headers make_headers(const struct jitdump *dump, const struct jit_function *function)
{
	unsigned order = dump->big_endian ? ELFDATA2MSB : ELFDATA2LSB;
	struct headers made = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, order,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = dump->elf_machine,
			  .e_version = EV_CURRENT,
			  .e_shoff = offsetof(struct headers, sections),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = ARRAY_SIZE(made.sections),
			  .e_shstrndx = 1 },
		.sections[1] = { .sh_type = SHT_STRTAB,
				 .sh_offset = offsetof(struct headers, names),
				 .sh_size = sizeof(SECTION_NAMES) },
		// Compilers count on the layout of perf inject, which puts it after the code.
		.sections[2] = { .sh_name = 1,
				 .sh_type = SHT_PROGBITS,
				 .sh_addr = (function->size + 7) & ~UINT64_C(7),
				 .sh_offset = sizeof(struct headers),
				 .sh_size = function->unwinding.size },
		.names = SECTION_NAMES,
	};
	set_byte_order(&made.file, sizeof(made.file), ELF_T_EHDR, order);
	set_byte_order(made.sections, sizeof(made.sections), ELF_T_SHDR, order);
	return made;
}

bool jit_frames_open(struct jit_frames *frames, const struct jitdump *dump,
		     const struct jit_function *function)
{
	const struct jit_unwinding *record = &function->unwinding;
	struct headers *file = malloc(sizeof(*file) + record->size);
	*frames = (struct jit_frames){ .file = file };
	if (!file)
		return false;
	elf_version(EV_CURRENT);
	*file = make_headers(dump, function);
	memcpy(file + 1, record->eh_frame, record->size);
	frames->elf = elf_memory(frames->file, sizeof(*file) + record->size);
	frames->cfi = frames->elf ? dwarf_getcfi_elf(frames->elf) : NULL;
	return frames->elf;
}

void jit_frames_close(struct jit_frames *frames)
{
	dwarf_cfi_end(frames->cfi);
	elf_end(frames->elf);
	free(frames->file);
}
