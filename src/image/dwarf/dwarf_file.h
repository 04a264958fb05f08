// An ELF file opened for its functions and lines, with only those sections decompressed.
#pragma once

#include <elfutils/libdw.h>

#include "image/state.h"

struct packed_section {
	struct cursor packed;
	uint32_t method; // ELFCOMPRESS_*
	void *plain;
	size_t size;
};

/** A zeroed one is closed. Not thread-safe. */
struct dwarf_file {
	struct elf_file file;
	Dwarf *dwarf;
	VEC(void *) buffers;
	struct packed_section lines;   // until they are wanted
	struct dwarf_file *supplement; // what dwz moved out, for several files to share
};

/** Opens handles of its own, so that it shares no lock with the unwinder. */
bool dwarf_file_open(struct dwarf_file *file, struct image *image, const struct elf_file *like);

/** Call it before libdw reads a line table. */
void dwarf_file_need_lines(struct dwarf_file *file);

void dwarf_file_close(struct dwarf_file *file);

/** Opens the supplement that `user` links to, if it has one and the right one is found. */
bool dwarf_file_find_supplement(struct image *image, const struct elf_file *user,
				struct elf_file *found);
