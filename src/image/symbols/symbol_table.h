// The entries of an ELF symbol table, read in place.
#pragma once

#include "image/elf_file.h"

struct symbol_table {
	const struct elf_file *file;
	const uint8_t *entries;
	size_t count;
	const char *names;
	size_t names_size;
};

/**
 * `type` is SHT_SYMTAB or SHT_DYNSYM. The second is also found without section headers, as the
 * dynamic linker finds it. If there is none, the result is false and the table is empty.
 */
bool symbol_table_open(struct symbol_table *table, const struct elf_file *file, uint32_t type);

/** Zeroed if there is no such entry. */
GElf_Sym symbol_table_get(const struct symbol_table *table, size_t index);

/** "" if it has none. */
static inline const char *symbol_table_name(const struct symbol_table *table, const GElf_Sym *entry)
{
	return entry->st_name < table->names_size ? table->names + entry->st_name : "";
}

/** The value of a tag in PT_DYNAMIC, or 0. */
uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag);

/** The bytes whose address and size those two tags give. */
struct cursor elf_dynamic_bytes(const struct elf_file *file, uint64_t address_tag,
				uint64_t size_tag);

bool elf_symbol_value(const struct elf_file *file, const char *name, uint64_t *value);
