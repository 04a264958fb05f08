#include "image/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>

#include "image/find/files.h"

static bool describe(struct elf_file *file, const char *path)
{
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
	    !(file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size)) ||
	    !(file->path = strdup(path))) {
		elf_file_close(file);
		return false;
	}
	elf_cntl(file->elf, ELF_C_FDDONE);
	file->big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
	file->is_64_bit = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (size > 0) {
		file->build_id.size = MIN((size_t)size, sizeof(file->build_id.bytes));
		memcpy(file->build_id.bytes, id, file->build_id.size);
	}
	struct elf_section section = { 0 };
	while (elf_next_section(file, &section))
		file->lacks_code |=
			section.header.sh_type == SHT_NOBITS && !strcmp(section.name, ".text");
	if (file->header.e_machine == EM_PPC64 && elf_find_section(file, ".opd", &section)) {
		file->descriptors = elf_section_bytes(file, &section);
		file->descriptors_vaddr = section.header.sh_addr;
	}
	return true;
}

bool elf_file_open_compressed(struct elf_file *file, int fd, const char *name)
{
	*file = (struct elf_file){ .elf = dwelf_elf_begin(fd) };
	return describe(file, name);
}

bool elf_file_open(struct elf_file *file, int fd, const char *path)
{
	if (strstr(path_basename(path), ".ko."))
		return elf_file_open_compressed(file, fd, path);
	*file = (struct elf_file){ .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	return describe(file, path);
}

bool elf_file_open_path(struct elf_file *file, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	return fd >= 0 && elf_file_open(file, fd, path);
}

bool elf_file_open_copy(struct elf_file *file, const void *bytes, size_t size, const char *name)
{
	*file = (struct elf_file){ .copy = malloc(size) };
	if (file->copy)
		file->elf = elf_memory(memcpy(file->copy, bytes, size), size);
	return describe(file, name);
}

void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	free(file->path);
	free(file->copy);
	*file = (struct elf_file){ 0 };
}

bool elf_next_section(const struct elf_file *file, struct elf_section *section)
{
	size_t names;
	if (!file->elf || elf_getshdrstrndx(file->elf, &names))
		return false;
	section->handle = elf_nextscn(file->elf, section->handle);
	if (!section->handle || !gelf_getshdr(section->handle, &section->header))
		return false;
	section->name = elf_strptr(file->elf, names, section->header.sh_name) ?: "";
	return true;
}

bool elf_find_section(const struct elf_file *file, const char *name, struct elf_section *section)
{
	for (*section = (struct elf_section){ 0 }; elf_next_section(file, section);)
		if (section->header.sh_type != SHT_NOBITS && !strcmp(section->name, name))
			return true;
	return false;
}

bool elf_has_section(const struct elf_file *file, const char *name)
{
	struct elf_section section;
	return elf_find_section(file, name, &section);
}

static struct cursor file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, file->size);
	return cursor_over(file->bytes + offset, MIN(size, file->size - offset), file->big_endian);
}

struct cursor elf_section_bytes(const struct elf_file *file, const struct elf_section *section)
{
	const GElf_Shdr *header = &section->header;
	return file_bytes(file, header->sh_offset,
			  header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

struct cursor elf_bytes_at(const struct elf_file *file, uint64_t link_vaddr)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t skip = link_vaddr - segment.p_vaddr;
		if (segment.p_type == PT_LOAD && skip < segment.p_filesz)
			return file_bytes(file, segment.p_offset + skip, segment.p_filesz - skip);
	}
	return file_bytes(file, 0, 0);
}

bool elf_find_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(file->elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = { "" };
	for (size_t i = 0; i < id->size; i++)
		snprintf(text.hex + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
