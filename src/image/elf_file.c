#include "image/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "image/find/files.h"

enum {
	// Linux allows a process 65,530 mappings by default. Further files are read into memory.
	MOST_MAPPED_FILES = 40000
};

static void note_extent(struct elf_file *file, uint64_t offset, uint64_t size)
{
	if (size)
		file->whole_size = MAX(file->whole_size, offset + size);
}

static bool read_sections(struct elf_file *file)
{
	size_t count, names;
	note_extent(file, file->header.e_shoff,
		    (uint64_t)file->header.e_shnum * file->header.e_shentsize);
	if (elf_getshdrnum(file->elf, &count) || elf_getshdrstrndx(file->elf, &names))
		return true;
	if (!vec_reserve(&file->sections, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct elf_section section = { .index = i };
		if (!gelf_getshdr(elf_getscn(file->elf, i), &section.header))
			break;
		section.name = elf_strptr(file->elf, names, section.header.sh_name) ?: "";
		if (section.header.sh_type == SHT_NOBITS)
			file->lacks_code |= !strcmp(section.name, ".text");
		else if (i)
			note_extent(file, section.header.sh_offset, section.header.sh_size);
		file->sections.items[file->sections.count++] = section;
	}
	return true;
}

static bool read_segments(struct elf_file *file)
{
	GElf_Phdr segment;
	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (!file->sections.count && segment.p_type == PT_LOAD)
			note_extent(file, segment.p_offset, segment.p_filesz);
		if (!vec_push(&file->segments, segment))
			return false;
	}
	return true;
}

static void read_build_id(struct elf_file *file)
{
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (size > 0) {
		file->build_id.size = MIN((size_t)size, sizeof(file->build_id.bytes));
		memcpy(file->build_id.bytes, id, file->build_id.size);
	}
}

static bool read_headers(struct elf_file *file)
{
	if (!file->elf || !gelf_getehdr(file->elf, &file->header) ||
	    !(file->bytes = (const uint8_t *)elf_rawfile(file->elf, &file->size)))
		return false;
	elf_cntl(file->elf, ELF_C_FDDONE);
	file->big_endian = file->header.e_ident[EI_DATA] == ELFDATA2MSB;
	file->is_64_bit = file->header.e_ident[EI_CLASS] == ELFCLASS64;
	if (!read_sections(file) || !read_segments(file))
		return false;
	read_build_id(file);
	struct elf_section section;
	if (file->header.e_machine == EM_PPC64 && elf_find_section(file, ".opd", &section)) {
		file->descriptors = elf_section_bytes(file, &section);
		file->descriptors_vaddr = section.header.sh_addr;
	}
	return true;
}

/** libelf's error numbers are private, so errno, cleared beforehand, tells when memory ran out. */
static bool finish_opening(struct elf_file *file, struct elf_opener *opener, const char *path)
{
	file->opener = opener;
	opener->mapped_count += file->is_mapped;
	bool is_elf = read_headers(file) && (file->path = strdup(path));
	if (!notices_allocated(opener->notices, errno != ENOMEM) || !is_elf)
		elf_file_close(file);
	return file->elf;
}

bool elf_file_open_compressed(struct elf_file *file, struct elf_opener *opener, int fd,
			      const char *name)
{
	errno = 0;
	*file = (struct elf_file){ .elf = dwelf_elf_begin(fd) };
	return finish_opening(file, opener, name);
}

bool elf_file_open(struct elf_file *file, struct elf_opener *opener, int fd, const char *path)
{
	if (strstr(path_basename(path), ".ko."))
		return elf_file_open_compressed(file, opener, fd, path);
	notices_watch_file(opener->notices, fd, path);
	errno = 0;
	*file = (struct elf_file){ .is_mapped = opener->mapped_count < MOST_MAPPED_FILES };
	file->elf = elf_begin(fd, file->is_mapped ? ELF_C_READ_MMAP : ELF_C_READ, NULL);
	return finish_opening(file, opener, path);
}

bool elf_file_open_path(struct elf_file *file, struct elf_opener *opener, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	return fd >= 0 && elf_file_open(file, opener, fd, path);
}

bool elf_file_open_copy(struct elf_file *file, struct elf_opener *opener, const void *bytes,
			size_t size, const char *name)
{
	errno = 0;
	*file = (struct elf_file){ .copy = malloc(size) };
	if (file->copy)
		file->elf = elf_memory(memcpy(file->copy, bytes, size), size);
	return finish_opening(file, opener, name);
}

void elf_file_close(struct elf_file *file)
{
	if (file->is_mapped)
		file->opener->mapped_count--;
	elf_end(file->elf);
	vec_free(&file->sections);
	vec_free(&file->segments);
	free(file->path);
	free(file->copy);
	*file = (struct elf_file){ 0 };
}

struct elf_problem elf_describe_cut(const struct elf_file *file)
{
	struct elf_problem problem;
	snprintf(problem.text, sizeof(problem.text),
		 "is cut short: it has %zu bytes of at least %" PRIu64, file->size,
		 file->whole_size);
	return problem;
}

bool elf_next_section(const struct elf_file *file, struct elf_section *section)
{
	if (section->index + 1 >= file->sections.count)
		return false;
	*section = file->sections.items[section->index + 1];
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

struct cursor elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, file->size);
	return cursor_over(file->bytes + offset, MIN(size, file->size - offset), file->big_endian);
}

struct cursor elf_section_bytes(const struct elf_file *file, const struct elf_section *section)
{
	const GElf_Shdr *header = &section->header;
	return elf_file_bytes(file, header->sh_offset,
			      header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

struct cursor elf_bytes_at(const struct elf_file *file, uint64_t link_vaddr)
{
	vec_for_each(segment, &file->segments) {
		uint64_t skip = link_vaddr - segment->p_vaddr;
		if (segment->p_type == PT_LOAD && skip < segment->p_filesz)
			return elf_file_bytes(file, segment->p_offset + skip,
					      segment->p_filesz - skip);
	}
	return elf_file_bytes(file, 0, 0);
}

bool elf_find_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *found)
{
	vec_for_each(segment, &file->segments) {
		if (segment->p_type == type) {
			*found = *segment;
			return true;
		}
	}
	return false;
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text text = { "" };
	for (size_t i = 0; i < id->size; i++)
		snprintf(text.hex + 2 * i, 3, "%02x", id->bytes[i]);
	return text;
}
