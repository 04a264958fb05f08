#include "image/symbols/elf_symbols.h"

#include <sys/mman.h>

#include "image/find/files.h"
#include "image/symbols/go_table.h"
#include "image/symbols/plt.h"
#include "image/symbols/symbol_table.h"

struct reader {
	struct image *image;
	struct symbols *symbols;
	struct symbol_table table;
	VEC(uint64_t) section_ends; // link addresses; 0 for a section that holds no code
};

static bool read_section_ends(struct reader *reader)
{
	const struct elf_file *file = reader->table.file;
	// In a module every section starts at 0, and only the place of the first is known.
	bool is_module = file->header.e_type == ET_REL;
	if (!vec_push(&reader->section_ends, 0))
		return false;
	for (struct elf_section section = { 0 }; elf_next_section(file, &section);) {
		const GElf_Shdr *header = &section.header;
		bool is_code = is_module ? !strcmp(section.name, ".text")
					 : header->sh_flags & SHF_EXECINSTR;
		if (!vec_push(&reader->section_ends,
			      is_code ? header->sh_addr + header->sh_size : 0))
			return false;
	}
	return true;
}

/** The name of the function that a PowerPC linker's stub calls, or NULL if this is no stub. */
static const char *stub_target(const char *name)
{
	static const char *const kinds[] = { ".plt_call.", ".plt_branch.", ".long_branch." };
	const char *kind = name + strspn(name, "0123456789abcdef");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (starts_with(kind, kinds[i]))
			return kind + strlen(kinds[i]);
	return starts_with(name, "__plt_") ? name + strlen("__plt_") : NULL;
}

static bool add_symbol(struct reader *reader, const GElf_Sym *entry, uint32_t unit)
{
	struct image *image = reader->image;
	unsigned type = GELF_ST_TYPE(entry->st_info), binding = GELF_ST_BIND(entry->st_info);
	bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
	bool has_sections = reader->table.file->sections.count;
	if (has_sections ? (!is_function && type != STT_NOTYPE) ||
				   entry->st_shndx >= reader->section_ends.count
			 : !is_function || entry->st_shndx == SHN_UNDEF)
		return true;
	uint64_t vaddr =
		is_function ? elf_code_vaddr(&image->file, entry->st_value) : entry->st_value;
	uint64_t section_end = has_sections ? reader->section_ends.items[entry->st_shndx] : 0;
	const struct segment *segment = segment_of_link_vaddr(&image->segments, vaddr);
	if (!segment)
		return true;
	uint64_t segment_end = segment->link_vaddr + segment->size;
	bool is_by_descriptor = vaddr != entry->st_value;
	if (!section_end && (is_by_descriptor || !has_sections))
		section_end = segment_end;
	const char *name = symbol_table_name(&reader->table, entry);
	// Arm's and RISC-V's marks of code and data start with $, and the assembler's own with .L.
	if (vaddr >= section_end || !*name ||
	    (!is_function && (*name == '$' || starts_with(name, ".L"))))
		return true;
	uint64_t reach = MIN(section_end, segment_end) - vaddr;
	struct symbol symbol = {
		.start = vaddr - segment->link_vaddr + segment->offset,
		.name = name,
		.unit = binding == STB_LOCAL ? unit : 0,
		.rank = binding == STB_LOCAL  ? RANK_LOCAL
			: binding == STB_WEAK ? RANK_WEAK
					      : RANK_GLOBAL,
		.is_label = !entry->st_size,
		.is_untyped = !is_function,
		.is_indirect = type == STT_GNU_IFUNC,
	};
	symbol.end = symbol.start + (symbol.is_label ? reach : MIN(entry->st_size, reach));
	const char *target = image->file.header.e_machine == EM_PPC64 && binding == STB_LOCAL
				     ? stub_target(name)
				     : NULL;
	if (target) {
		symbol.name = plt_stub_name(image, target);
		symbol.rank = RANK_STUB;
	}
	return symbol.name && vec_push(&reader->symbols->all, symbol);
}

static bool read_table(struct image *image, const struct symbol_table *table,
		       struct symbols *symbols)
{
	struct reader reader = { .image = image, .symbols = symbols, .table = *table };
	bool fits = read_section_ends(&reader) && vec_reserve(&symbols->all, table->count);
	uint32_t unit = 0;
	for (size_t i = 1; fits && i < table->count; i++) {
		GElf_Sym entry = symbol_table_get(table, i);
		unit += GELF_ST_TYPE(entry.st_info) == STT_FILE;
		fits = add_symbol(&reader, &entry, unit);
	}
	vec_free(&reader.section_ends);
	return fits;
}

/** Fedora and Android keep the symbols that are not exported in a compressed ELF file inside. */
static bool open_mini_debug_file(struct image *image)
{
	struct elf_section section;
	if (!elf_find_section(&image->file, ".gnu_debugdata", &section))
		return false;
	struct cursor packed = elf_section_bytes(&image->file, &section);
	AUTO_CLOSE int fd = memfd_create("debugdata", MFD_CLOEXEC);
	if (!notices_allocated(
		    image->set->notices,
		    fd >= 0 && write_all(fd, (const char *)packed.at, cursor_left(&packed))))
		return false;
	lseek(fd, 0, SEEK_SET);
	if (elf_file_open_compressed(&image->mini_debug, &image->set->opener, fd, section.name))
		return true;
	notices_add(image->set->notices,
		    "%s: its section .gnu_debugdata is damaged, so some functions have no name",
		    image->file.path);
	return false;
}

static bool read_go_table(struct image *image, struct symbols *symbols)
{
	struct go_table table = { 0 };
	go_table_open(&table, &image->file);
	for (uint64_t i = 0; i < table.function_count; i++) {
		struct go_function function = go_table_function(&table, i);
		struct symbol symbol = { .name = function.name, .rank = RANK_GLOBAL };
		if (!function.name || function.start >= function.end ||
		    !binary_offset(image, function.start, &symbol.start))
			continue;
		symbol.end = symbol.start + (function.end - function.start);
		if (!vec_push(&symbols->all, symbol))
			return false;
	}
	return true;
}

bool elf_read_symbols(struct image *image, struct symbols *symbols)
{
	if (!image->file.elf)
		return true;
	struct symbol_table full, exported;
	if (!symbol_table_open(&full, &image->file, SHT_SYMTAB)) {
		image_locate_debug(image);
		if (!symbol_table_open(&full, &image->debug, SHT_SYMTAB) &&
		    open_mini_debug_file(image))
			symbol_table_open(&full, &image->mini_debug, SHT_SYMTAB);
	}
	symbol_table_open(&exported, &image->file, SHT_DYNSYM);
	symbols->is_partial = full.count < exported.count || !full.count || image->mini_debug.elf;
	return (full.count ? read_table(image, &full, symbols) : read_go_table(image, symbols)) &&
	       (!symbols->is_partial || read_table(image, &exported, symbols)) &&
	       plt_add_stubs(image, symbols);
}
