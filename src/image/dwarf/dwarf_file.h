// The debug sections of an ELF file. Each is decompressed when it is first asked for. Thread-safe.
//
// This folder reads them without libdw, which decompresses all sections at once, serves one thread,
// mixes the lines of discarded code with the rest, and exits when memory runs out.
#pragma once

#include "image/elf_file.h"

enum dwarf_section {
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_LINE,
	DEBUG_LINE_STR,
	DEBUG_CU_INDEX,
	DEBUG_FRAME,
	DEBUG_SECTION_COUNT,
};

struct debug_section {
	const struct elf_section *source; // NULL if the file has none
	pthread_mutex_t mutex;
	atomic_bool is_read;
	atomic_bool is_reported; // as damaged
	struct cursor bytes;
	void *decompressed;
};

struct dwarf_file {
	const struct elf_file *elf;
	struct debug_section sections[DEBUG_SECTION_COUNT];
	uint64_t code_start, code_end; // link addresses around all the sections of code
	struct dwarf_file *supplement; // what dwz moved out, for several files to share; or NULL
	VEC(struct dwarf_unit) units;  // by offset, once units_list() has run
};

/** `elf` must outlast the file. A .dwo or .dwp file is split: its sections' names end in .dwo. */
void dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf, bool is_split);

/** Frees the sections, but not the units. Accepts a zeroed file. */
void dwarf_file_free(struct dwarf_file *file);

void dwarf_file_read_section(struct dwarf_file *file, enum dwarf_section kind);

/** From an offset to the end. Empty, and overrun, if the section is too short or is unusable. */
static inline struct cursor dwarf_bytes(struct dwarf_file *file, enum dwarf_section kind,
					uint64_t offset)
{
	struct debug_section *section = &file->sections[kind];
	if (once_begin(&section->is_read, &section->mutex)) {
		dwarf_file_read_section(file, kind);
		once_end(&section->is_read, &section->mutex);
	}
	struct cursor bytes = section->bytes;
	cursor_take(&bytes, offset);
	return bytes;
}

/** NULL, with a warning, if there is no string at that offset. */
const char *dwarf_string(struct dwarf_file *file, enum dwarf_section kind, uint64_t offset);

/** Warns, once for each section. Returns false. */
bool dwarf_damaged(struct dwarf_file *file, enum dwarf_section kind);

/** Returns `succeeded`, the outcome of an allocation, and reports a failure. */
static inline bool dwarf_allocated(const struct dwarf_file *file, bool succeeded)
{
	return notices_allocated(file->elf->opener->notices, succeeded);
}

/** A linker keeps the debug data of code that it discards, and gives it an address such as 0. */
static inline bool dwarf_is_live(const struct dwarf_file *file, uint64_t link_vaddr)
{
	return link_vaddr >= file->code_start && link_vaddr < file->code_end;
}

/** A number of 1, 2, 3, 4 or 8 bytes. */
static ALWAYS_INLINE uint64_t dwarf_take_number(struct cursor *in, unsigned size)
{
	switch (size) {
	case 1:
		return cursor_u8(in);
	case 2:
		return cursor_u16(in);
	case 3: {
		uint32_t first = cursor_u8(in), rest = cursor_u16(in);
		return in->big_endian ? first << 16 | rest : rest << 8 | first;
	}
	case 4:
		return cursor_u32(in);
	default:
		return cursor_u64(in);
	}
}

/** Takes a length and the bytes that it covers. The length's form tells the size of offsets. */
struct cursor dwarf_take_block(struct cursor *in, uint8_t *offset_size);
