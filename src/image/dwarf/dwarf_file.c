// libdw decompresses every debug section as it opens a file, which takes longer than all that we
// then ask of it. So it is shown only the sections that we need, already decompressed.
#include "image/dwarf/dwarf_file.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/huge_pages.h"
#include "image/find/search.h"

enum {
	COMPRESSED_BY_ZSTD = 2,	  // ELFCOMPRESS_ZSTD, which is newer than some <elf.h>
	LARGEST_EXPANSION = 1032, // deflate's own limit
};

static bool unpack(const struct packed_section *section)
{
	const struct cursor *in = &section->packed;
	if (section->method == COMPRESSED_BY_ZSTD)
		return ZSTD_decompress(section->plain, section->size, in->at, cursor_left(in)) ==
		       section->size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_whole = inflater && section->method == ELFCOMPRESS_ZLIB &&
			!libdeflate_zlib_decompress(inflater, in->at, cursor_left(in),
						    section->plain, section->size, NULL);
	libdeflate_free_decompressor(inflater);
	return is_whole;
}

/** False if the section cannot be used. */
static bool replace_contents(struct dwarf_file *file, const struct elf_section *section)
{
	GElf_Chdr header;
	Elf_Data *data = elf_getdata(elf_getscn(file->file.elf, section->index), NULL);
	if (!data || !gelf_getchdr(elf_getscn(file->file.elf, section->index), &header))
		return false;
	struct packed_section packed = { elf_section_bytes(&file->file, section), header.ch_type,
					 NULL, header.ch_size };
	cursor_take(&packed.packed, file->file.is_64_bit ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr));
	if (packed.size / LARGEST_EXPANSION > cursor_left(&packed.packed) ||
	    !vec_reserve(&file->buffers, 1) || !(packed.plain = calloc(1, packed.size)))
		return false;
	file->buffers.items[file->buffers.count++] = prefer_huge_pages(packed.plain, packed.size);
	*data = (Elf_Data){ packed.plain, ELF_T_BYTE, EV_CURRENT, packed.size, 0, 1 };
	if (strcmp(section->name, ".debug_line") != 0)
		return unpack(&packed);
	file->lines = packed;
	return true;
}

static bool is_needed(const char *name)
{
	static const char *const needed[] = { "info",	"abbrev",   "str",  "str_offsets", "addr",
					      "ranges", "rnglists", "line", "line_str" };
	const char *kind = strstr(name, "debug_");
	for (size_t i = 0; kind && i < ARRAY_SIZE(needed); i++)
		if (!strcmp(kind + strlen("debug_"), needed[i]))
			return true;
	return false;
}

/** Hiding the link to a supplement also stops libdw from taking one without a check. */
static bool begin(struct dwarf_file *file)
{
	for (struct elf_section section = { 0 }; elf_next_section(&file->file, &section);) {
		GElf_Shdr *header = &section.header;
		if (!strstr(section.name, "debug"))
			continue;
		if (!is_needed(section.name) ||
		    (header->sh_flags & SHF_COMPRESSED && !replace_contents(file, &section)))
			header->sh_type = SHT_NOBITS;
		header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		gelf_update_shdr(elf_getscn(file->file.elf, section.index), header);
	}
	return (file->dwarf = dwarf_begin_elf(file->file.elf, DWARF_C_READ, NULL));
}

static bool find_supplement(struct image *image, const struct elf_file *user, struct cursor link,
			    struct elf_file *found)
{
	const char *name = cursor_string(&link);
	struct build_id id = { .size = MIN(cursor_left(&link), sizeof(id.bytes)) };
	if (!name)
		return false;
	memcpy(id.bytes, link.at, id.size);
	char real[PATH_MAX], path[PATH_MAX];
	if (*name == '/')
		path_format(path, "%s%s", image->set->root, name);
	else if (realpath(user->path, real))
		path_format(path, "%.*s%s", (int)(path_basename(real) - real), real, name);
	else
		*path = '\0';
	return search_open_debug_file(image, found, path, &id) ||
	       search_debug_file_by_id(image, &id, found);
}

bool dwarf_file_find_supplement(struct image *image, const struct elf_file *user,
				struct elf_file *found)
{
	struct elf_section link;
	return elf_find_section(user, ".gnu_debugaltlink", &link) &&
	       find_supplement(image, user, elf_section_bytes(user, &link), found);
}

bool dwarf_file_open(struct dwarf_file *file, struct image *image, const struct elf_file *like)
{
	*file = (struct dwarf_file){ 0 };
	if (!elf_file_open_path(&file->file, &image->set->opener, like->path) ||
	    file->file.size != like->size ||
	    memcmp(&file->file.build_id, &like->build_id, sizeof(like->build_id)) != 0)
		return false;
	if (elf_has_section(&file->file, ".gnu_debugaltlink")) {
		struct dwarf_file *supplement = file->supplement = calloc(1, sizeof(*supplement));
		if (!supplement ||
		    !dwarf_file_find_supplement(image, &file->file, &supplement->file) ||
		    !begin(supplement))
			notices_add(
				image->set->notices,
				"%s: the file that its .gnu_debugaltlink names is missing, so some "
				"inlined functions have no name; install the whole debug package",
				like->path);
	}
	if (!begin(file)) {
		notices_add(image->set->notices,
			    "%s: its debug information is damaged, so it gives no lines or inlined "
			    "functions",
			    like->path);
		return false;
	}
	if (file->supplement && file->supplement->dwarf)
		dwarf_setalt(file->dwarf, file->supplement->dwarf);
	return true;
}

void dwarf_file_need_lines(struct dwarf_file *file)
{
	if (file->lines.plain && !unpack(&file->lines))
		memset(file->lines.plain, 0, file->lines.size);
	file->lines.plain = NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_file_close(&file->file);
	vec_for_each(buffer, &file->buffers)
		free(*buffer);
	vec_free(&file->buffers);
	if (file->supplement)
		dwarf_file_close(file->supplement);
	free(file->supplement);
	*file = (struct dwarf_file){ 0 };
}
