// One open ELF file. Its headers are read as it is opened, so any thread may ask about them. Only
// the libelf handle needs a lock.
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "base/notices.h"
#include "model/build_id.h"

/** What the ELF files of one recording share. */
struct elf_opener {
	struct notices *notices; // is told when memory runs out
	atomic_size_t mapped_count;
};

struct elf_section {
	size_t index;
	GElf_Shdr header;
	const char *name; // never NULL
};

/** A zeroed one is closed. It holds no file descriptor, since a recording can map thousands. */
struct elf_file {
	Elf *elf;
	struct elf_opener *opener;
	char *path;
	const uint8_t *bytes;
	size_t size;
	uint64_t whole_size; // by its headers; more than `size` if it is cut short
	void *copy;	     // of the bytes, if libelf did not get them from a file
	bool is_mapped;
	GElf_Ehdr header;
	VEC(struct elf_section) sections; // by index
	VEC(GElf_Phdr) segments;
	struct build_id build_id;
	bool big_endian, is_64_bit;
	bool lacks_code;	   // it is a separate debug file, whose segments mean nothing in it
	struct cursor descriptors; // of functions, in the first ABI of 64-bit PowerPC
	uint64_t descriptors_vaddr;
};

/**
 * False if it is not ELF, or if memory ran out, which the opener's notices then know. A kernel
 * module may be compressed. The caller keeps `fd`.
 */
bool elf_file_open(struct elf_file *file, struct elf_opener *opener, int fd, const char *path);
bool elf_file_open_compressed(struct elf_file *file, struct elf_opener *opener, int fd,
			      const char *name);
bool elf_file_open_path(struct elf_file *file, struct elf_opener *opener, const char *path);
bool elf_file_open_copy(struct elf_file *file, struct elf_opener *opener, const void *bytes,
			size_t size, const char *name);
void elf_file_close(struct elf_file *file);

/** As after a copy that was interrupted. The build ID is near the start, and so survives. */
static inline bool elf_is_cut_short(const struct elf_file *file)
{
	return file->whole_size > file->size;
}

struct elf_problem {
	char text[96];
};

/** Like "is cut short: it has 4096 bytes of at least 16312". */
struct elf_problem elf_describe_cut(const struct elf_file *file);

/** Steps through the sections, from a zeroed `section`. */
bool elf_next_section(const struct elf_file *file, struct elf_section *section);

/** The first section of that name that has contents in this file. */
bool elf_find_section(const struct elf_file *file, const char *name, struct elf_section *section);
bool elf_has_section(const struct elf_file *file, const char *name);

static inline bool elf_has_debug_info(const struct elf_file *file)
{
	return elf_has_section(file, ".debug_info") || elf_has_section(file, ".zdebug_info");
}

/** As they are in the file; empty if they are not there. */
struct cursor elf_section_bytes(const struct elf_file *file, const struct elf_section *section);

/** Those of `size` bytes at `offset` that the file has. */
struct cursor elf_file_bytes(const struct elf_file *file, uint64_t offset, uint64_t size);

/** An address or a size, of 32 or 64 bits as the file has them. */
static inline uint64_t elf_take_word(const struct elf_file *file, struct cursor *in)
{
	return file->is_64_bit ? cursor_u64(in) : cursor_u32(in);
}

/** From a link address to the end of its segment; empty if the file has nothing there. */
struct cursor elf_bytes_at(const struct elf_file *file, uint64_t link_vaddr);

bool elf_find_segment(const struct elf_file *file, uint32_t type, GElf_Phdr *found);

/** Where the code of a function starts, given its symbol's value. */
static inline uint64_t elf_code_vaddr(const struct elf_file *file, uint64_t value)
{
	size_t size = cursor_left(&file->descriptors);
	if (size >= 8 && value - file->descriptors_vaddr <= size - 8)
		return load_u64(file->descriptors.at + (value - file->descriptors_vaddr),
				file->big_endian);
	return file->header.e_machine == EM_ARM ? value & ~(uint64_t)1 : value; // the Thumb bit
}

static inline bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	// Before 5.11 perf padded every ID with zeros to 20 bytes.
	const struct build_id *longer = a->size > b->size ? a : b;
	size_t common = MIN(a->size, b->size);
	for (size_t i = common; i < longer->size; i++)
		if (longer->bytes[i])
			return false;
	return common && !memcmp(a->bytes, b->bytes, common);
}

struct build_id_text {
	char hex[2 * sizeof(((struct build_id *)0)->bytes) + 1];
};

struct build_id_text build_id_text(const struct build_id *id);
