#include "image/symbols/symbol_table.h"

static size_t entry_size(const struct elf_file *file)
{
	return file->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag)
{
	GElf_Phdr dynamic;
	if (!elf_find_segment(file, PT_DYNAMIC, &dynamic))
		return 0;
	struct cursor in = elf_file_bytes(file, dynamic.p_offset, dynamic.p_filesz);
	for (uint64_t found; (found = elf_take_word(file, &in)) != DT_NULL;) {
		uint64_t value = elf_take_word(file, &in);
		if (found == tag)
			return value;
	}
	return 0;
}

/** From the address that a tag gives to the end of its segment. */
static struct cursor bytes_from(const struct elf_file *file, uint64_t tag)
{
	uint64_t link_vaddr = elf_dynamic_value(file, tag);
	return link_vaddr ? elf_bytes_at(file, link_vaddr) : elf_file_bytes(file, 0, 0);
}

struct cursor elf_dynamic_bytes(const struct elf_file *file, uint64_t address_tag,
				uint64_t size_tag)
{
	struct cursor in = bytes_from(file, address_tag);
	uint64_t size = elf_dynamic_value(file, size_tag);
	return cursor_over(in.at, MIN(size, cursor_left(&in)), in.big_endian);
}

/** Nothing states how many dynamic symbols there are, but a hash table reaches them all. */
static uint64_t count_dynamic_symbols(const struct elf_file *file)
{
	struct cursor in = bytes_from(file, DT_HASH);
	if (cursor_left(&in)) {
		bool is_wide = file->header.e_machine == EM_S390 && file->is_64_bit;
		cursor_take(&in, is_wide ? 8 : 4); // the number of buckets
		return is_wide ? cursor_u64(&in) : cursor_u32(&in);
	}
	in = bytes_from(file, DT_GNU_HASH);
	uint32_t buckets = cursor_u32(&in), first_hashed = cursor_u32(&in);
	uint64_t filter_words = cursor_u32(&in), last = 0;
	cursor_take(&in, 4 + filter_words * (file->is_64_bit ? 8 : 4));
	for (uint32_t i = 0; i < buckets && !in.overrun; i++) {
		uint32_t chain_start = cursor_u32(&in);
		last = MAX(last, chain_start);
	}
	if (last < first_hashed)
		return first_hashed;
	// The lowest bit marks the end of a chain.
	cursor_take(&in, 4 * (last - first_hashed));
	while (!(cursor_u32(&in) & 1) && !in.overrun)
		last++;
	return last + 1;
}

static bool set_contents(struct symbol_table *table, struct cursor entries, uint64_t most,
			 struct cursor names)
{
	table->entries = entries.at;
	table->count = MIN(most, cursor_left(&entries) / entry_size(table->file));
	table->names = (const char *)names.at;
	const char *last = memrchr(table->names, '\0', cursor_left(&names));
	table->names_size = last ? last - table->names : 0;
	return table->count;
}

bool symbol_table_open(struct symbol_table *table, const struct elf_file *file, uint32_t type)
{
	*table = (struct symbol_table){ .file = file };
	vec_for_each(section, &file->sections) {
		size_t names = section->header.sh_link;
		if (section->header.sh_type == type && names < file->sections.count)
			return set_contents(table, elf_section_bytes(file, section), UINT64_MAX,
					    elf_section_bytes(file, &file->sections.items[names]));
	}
	return type == SHT_DYNSYM && file->elf && !file->sections.count &&
	       set_contents(table, bytes_from(file, DT_SYMTAB), count_dynamic_symbols(file),
			    elf_dynamic_bytes(file, DT_STRTAB, DT_STRSZ));
}

GElf_Sym symbol_table_get(const struct symbol_table *table, size_t index)
{
	if (index >= table->count)
		return (GElf_Sym){ 0 };
	const uint8_t *at = table->entries + index * entry_size(table->file);
	bool big = table->file->big_endian;
	if (table->file->is_64_bit)
		return (GElf_Sym){ .st_name = load_u32(at, big),
				   .st_info = at[4],
				   .st_shndx = load_u16(at + 6, big),
				   .st_value = load_u64(at + 8, big),
				   .st_size = load_u64(at + 16, big) };
	return (GElf_Sym){ .st_name = load_u32(at, big),
			   .st_value = load_u32(at + 4, big),
			   .st_size = load_u32(at + 8, big),
			   .st_info = at[12],
			   .st_shndx = load_u16(at + 14, big) };
}

bool elf_symbol_value(const struct elf_file *file, const char *name, uint64_t *value)
{
	struct symbol_table table;
	symbol_table_open(&table, file, SHT_SYMTAB);
	// Global symbols come last.
	for (size_t i = table.count; i--;) {
		GElf_Sym entry = symbol_table_get(&table, i);
		if (!strcmp(symbol_table_name(&table, &entry), name)) {
			*value = entry.st_value;
			return true;
		}
	}
	return false;
}
