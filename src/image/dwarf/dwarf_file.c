#include "image/dwarf/dwarf_file.h"

#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/huge_pages.h"

enum {
	COMPRESSED_BY_ZSTD = 2, // ELFCOMPRESS_ZSTD, which is newer than some <elf.h>
	LARGEST_ZLIB_EXPANSION = 1032,
	LARGEST_ZSTD_EXPANSION = 32768,
};

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = "info",	       [DEBUG_ABBREV] = "abbrev",
	[DEBUG_STR] = "str",	       [DEBUG_STR_OFFSETS] = "str_offsets",
	[DEBUG_ADDR] = "addr",	       [DEBUG_RANGES] = "ranges",
	[DEBUG_RNGLISTS] = "rnglists", [DEBUG_LINE] = "line",
	[DEBUG_LINE_STR] = "line_str", [DEBUG_CU_INDEX] = "cu_index",
	[DEBUG_FRAME] = "frame",
};

static void note_section(struct dwarf_file *file, const struct elf_section *section, bool is_split)
{
	const char *name = section->name;
	if (!starts_with(name, ".debug_") && !starts_with(name, ".zdebug_"))
		return;
	name = strchr(name, '_') + 1;
	// Where a name comes twice, GCC has put the units of types first.
	for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		if (starts_with(name, section_names[kind]) &&
		    !strcmp(name + strlen(section_names[kind]),
			    is_split && kind != DEBUG_CU_INDEX ? ".dwo" : ""))
			file->sections[kind].source = section;
}

void dwarf_file_init(struct dwarf_file *file, const struct elf_file *elf, bool is_split)
{
	*file = (struct dwarf_file){ .elf = elf, .code_start = UINT64_MAX };
	for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		pthread_mutex_init(&file->sections[kind].mutex, NULL);
	vec_for_each(section, &elf->sections) {
		const GElf_Shdr *header = &section->header;
		if (header->sh_flags & SHF_EXECINSTR) {
			file->code_start = MIN(file->code_start, header->sh_addr);
			file->code_end = MAX(file->code_end, header->sh_addr + header->sh_size);
		} else if (header->sh_type != SHT_NOBITS) {
			note_section(file, section, is_split);
		}
	}
}

void dwarf_file_free(struct dwarf_file *file)
{
	for (int kind = 0; kind < DEBUG_SECTION_COUNT; kind++)
		free(take(file->sections[kind].decompressed));
}

bool dwarf_damaged(struct dwarf_file *file, enum dwarf_section kind)
{
	struct debug_section *section = &file->sections[kind];
	if (!atomic_exchange(&section->is_reported, true))
		notices_add(file->elf->opener->notices,
			    "%s: its debug information is damaged: .debug_%s %s, so %s are missing",
			    file->elf->path, section_names[kind],
			    section->source ? "cannot be read" : "is not there",
			    kind == DEBUG_FRAME ? "callers" : "lines or inlined functions");
	return false;
}

struct compression {
	uint32_t method; // ELFCOMPRESS_*
	uint64_t size;	 // when decompressed
};

static struct compression take_compression(const struct elf_file *elf,
					   const struct elf_section *section, struct cursor *in)
{
	if (!(section->header.sh_flags & SHF_COMPRESSED)) { // .zdebug: "ZLIB" and the size
		const uint8_t *header = cursor_take(in, 12);
		return (struct compression){ ELFCOMPRESS_ZLIB,
					     header ? load_u64(header + 4, true) : 0 };
	}
	struct compression compression = { .method = cursor_u32(in) };
	cursor_take(in, elf->is_64_bit ? 4 : 0);
	compression.size = elf_take_word(elf, in);
	elf_take_word(elf, in); // the alignment
	return compression;
}

static bool decompress(const struct dwarf_file *file, struct compression compression,
		       struct cursor in, void *out)
{
	if (compression.method == COMPRESSED_BY_ZSTD) {
		size_t size = ZSTD_decompress(out, compression.size, in.at, cursor_left(&in));
		return dwarf_allocated(file,
				       ZSTD_getErrorCode(size) != ZSTD_error_memory_allocation) &&
		       size == compression.size;
	}
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = dwarf_allocated(file, inflater) &&
			!libdeflate_zlib_decompress(inflater, in.at, cursor_left(&in), out,
						    compression.size, NULL);
	libdeflate_free_decompressor(inflater);
	return is_whole;
}

static bool read_compressed(struct dwarf_file *file, struct debug_section *section)
{
	struct cursor in = elf_section_bytes(file->elf, section->source);
	struct compression compression = take_compression(file->elf, section->source, &in);
	uint64_t largest_expansion = compression.method == ELFCOMPRESS_ZLIB ? LARGEST_ZLIB_EXPANSION
				     : compression.method == COMPRESSED_BY_ZSTD
					     ? LARGEST_ZSTD_EXPANSION
					     : 0;
	if (in.overrun || compression.size >= largest_expansion * cursor_left(&in))
		return false;
	section->decompressed = prefer_huge_pages(malloc(compression.size + 1), compression.size);
	if (!dwarf_allocated(file, section->decompressed) ||
	    !decompress(file, compression, in, section->decompressed))
		return false;
	section->bytes = cursor_over(section->decompressed, compression.size, in.big_endian);
	return true;
}

void dwarf_file_read_section(struct dwarf_file *file, enum dwarf_section kind)
{
	struct debug_section *section = &file->sections[kind];
	const struct elf_section *source = section->source;
	section->bytes = elf_file_bytes(file->elf, 0, 0);
	if (!source)
		return;
	if (!(source->header.sh_flags & SHF_COMPRESSED) && !starts_with(source->name, ".z"))
		section->bytes = elf_section_bytes(file->elf, source);
	else if (!read_compressed(file, section))
		dwarf_damaged(file, kind);
}

const char *dwarf_string(struct dwarf_file *file, enum dwarf_section kind, uint64_t offset)
{
	struct cursor in = dwarf_bytes(file, kind, offset);
	const char *text = cursor_string(&in);
	if (!text)
		dwarf_damaged(file, kind);
	return text;
}

struct cursor dwarf_take_block(struct cursor *in, uint8_t *offset_size)
{
	uint64_t size = cursor_u32(in);
	*offset_size = size == UINT32_MAX ? 8 : 4;
	if (size == UINT32_MAX)
		size = cursor_u64(in);
	const uint8_t *bytes = cursor_take(in, size);
	return in->overrun ? *in : cursor_over(bytes, size, in->big_endian);
}
