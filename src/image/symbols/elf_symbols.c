#include "image/symbols/elf_symbols.h"

#include <sys/mman.h>

#include "image/find/files.h"
#include "image/symbols/plt.h"

struct symbol_table {
	const struct elf_file *file;
	Elf_Data *entries;
	size_t count;
	const char *names;
	size_t names_size;
};

static bool open_table(const struct elf_file *file, uint32_t type, struct symbol_table *table)
{
	*table = (struct symbol_table){ .file = file };
	for (struct elf_section section = { 0 }; elf_next_section(file, &section);) {
		if (section.header.sh_type != type)
			continue;
		Elf_Data *names = elf_getdata(elf_getscn(file->elf, section.header.sh_link), NULL);
		table->entries = elf_getdata(section.handle, NULL);
		if (!table->entries || !names || !names->d_buf)
			return false;
		table->names = names->d_buf;
		const char *last = memrchr(table->names, '\0', names->d_size);
		table->names_size = last ? last - table->names : 0;
		table->count = table->entries->d_size /
			       (file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
		return true;
	}
	return false;
}

bool elf_symbol_value(const struct elf_file *file, const char *name, uint64_t *value)
{
	struct symbol_table table;
	open_table(file, SHT_SYMTAB, &table);
	GElf_Sym entry;
	// Global symbols come last.
	for (size_t i = table.count; i-- && gelf_getsym(table.entries, i, &entry);) {
		if (entry.st_name < table.names_size &&
		    !strcmp(table.names + entry.st_name, name)) {
			*value = entry.st_value;
			return true;
		}
	}
	return false;
}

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
	if ((!is_function && type != STT_NOTYPE) || !entry->st_name ||
	    entry->st_name >= reader->table.names_size ||
	    entry->st_shndx >= reader->section_ends.count)
		return true;
	uint64_t vaddr =
		is_function ? elf_code_vaddr(&image->file, entry->st_value) : entry->st_value;
	uint64_t section_end = reader->section_ends.items[entry->st_shndx];
	const struct segment *segment = segment_of_link_vaddr(&image->segments, vaddr);
	if (!segment)
		return true;
	uint64_t segment_end = segment->link_vaddr + segment->size;
	if (vaddr != entry->st_value && !section_end) // by way of a descriptor
		section_end = segment_end;
	const char *name = reader->table.names + entry->st_name;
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
	GElf_Sym entry;
	for (size_t i = 1; fits && i < table->count && gelf_getsym(table->entries, i, &entry);
	     i++) {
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
	return fd >= 0 && pwrite(fd, packed.at, cursor_left(&packed), 0) > 0 &&
	       elf_file_open_compressed(&image->mini_debug, fd, section.name);
}

bool elf_read_symbols(struct image *image, struct symbols *symbols)
{
	if (!image->file.elf)
		return true;
	struct symbol_table full, exported;
	if (!open_table(&image->file, SHT_SYMTAB, &full)) {
		image_locate_debug(image);
		if (!open_table(&image->debug, SHT_SYMTAB, &full) && open_mini_debug_file(image))
			open_table(&image->mini_debug, SHT_SYMTAB, &full);
	}
	open_table(&image->file, SHT_DYNSYM, &exported);
	symbols->is_partial = full.count < exported.count || !full.count || image->mini_debug.elf;
	return read_table(image, &full, symbols) &&
	       (!symbols->is_partial || read_table(image, &exported, symbols)) &&
	       plt_add_stubs(image, symbols);
}
