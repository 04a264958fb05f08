#include "image/dwarf/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/table.h"

/** Bytes that have a link address, since the pointers in them may be relative. */
struct linked {
	struct cursor in;
	uint64_t end_vaddr;
	bool is_64_bit;
};

static struct linked linked_at(const struct elf_file *file, struct cursor in, uint64_t vaddr)
{
	return (struct linked){ in, vaddr + cursor_left(&in), file->is_64_bit };
}

/** The rest of the same bytes, from a place in them. */
static struct linked linked_from(struct linked bytes, const uint8_t *at)
{
	bytes.in.at = at;
	return bytes;
}

static uint64_t take_leb128(struct cursor *in, bool is_signed)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(in);
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return is_signed && byte & 0x40 && shift < 57
				       ? value | UINT64_MAX << (shift + 7)
				       : value;
	}
	in->overrun = true;
	return 0;
}

static uint64_t take_number(struct linked *bytes, uint8_t encoding)
{
	struct cursor *in = &bytes->in;
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return bytes->is_64_bit ? cursor_u64(in) : cursor_u32(in);
	case DW_EH_PE_uleb128:
	case DW_EH_PE_sleb128:
		return take_leb128(in, encoding & DW_EH_PE_signed);
	case DW_EH_PE_udata2:
		return cursor_u16(in);
	case DW_EH_PE_sdata2:
		return (int16_t)cursor_u16(in);
	case DW_EH_PE_udata4:
		return cursor_u32(in);
	case DW_EH_PE_sdata4:
		return (int32_t)cursor_u32(in);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(in);
	default:
		in->overrun = true;
		return 0;
	}
}

static uint64_t take_pointer(struct linked *bytes, uint8_t encoding)
{
	uint64_t here = bytes->end_vaddr - cursor_left(&bytes->in);
	uint64_t value = take_number(bytes, encoding);
	if (value && (encoding & 0x70) == DW_EH_PE_pcrel)
		value += here;
	return bytes->is_64_bit ? value : (uint32_t)value;
}

static struct linked find_eh_frame(const struct elf_file *file)
{
	struct elf_section section;
	if (elf_find_section(file, ".eh_frame", &section))
		return linked_at(file, elf_section_bytes(file, &section), section.header.sh_addr);
	GElf_Phdr index;
	if (!elf_find_segment(file, PT_GNU_EH_FRAME, &index))
		return (struct linked){ 0 };
	struct linked header = linked_at(file, elf_bytes_at(file, index.p_vaddr), index.p_vaddr);
	const uint8_t *fields = cursor_take(&header.in, 4); // the version and three encodings
	uint64_t vaddr = fields ? take_pointer(&header, fields[1]) : UINT64_MAX;
	return linked_at(file, elf_bytes_at(file, vaddr), vaddr);
}

/** How the FDEs of a CIE are written. It is never 0, so that a table can hold it. */
union encodings {
	struct {
		uint8_t code, lsda;
		bool is_known;
	};
	uint32_t packed;
};

static union encodings read_encodings(struct linked frames, const Dwarf_CIE *cie)
{
	union encodings encodings = { .packed = 0 };
	encodings.lsda = DW_EH_PE_omit;
	encodings.is_known = true;
	if (cie->augmentation[0] != 'z' || !cie->augmentation_data)
		return encodings;
	struct linked data = linked_from(frames, cie->augmentation_data);
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		if (*letter == 'R')
			encodings.code = cursor_u8(&data.in);
		else if (*letter == 'L')
			encodings.lsda = cursor_u8(&data.in);
		else if (*letter == 'P')
			take_number(&data, cursor_u8(&data.in));
	}
	return encodings;
}

static bool add_range(struct image *image, struct linked fde, union encodings encodings,
		      struct frame_ranges *ranges)
{
	uint64_t vaddr = take_pointer(&fde, encodings.code),
		 size = take_number(&fde, encodings.code);
	struct frame_range range = { 0 };
	if (encodings.lsda != DW_EH_PE_omit && take_leb128(&fde.in, false))
		range.lsda_vaddr = take_pointer(&fde, encodings.lsda);
	const struct segment *segment = segment_of_link_vaddr(&image->segments, vaddr);
	if (fde.in.overrun || !encodings.is_known || !vaddr || !size || !segment)
		return true;
	uint64_t into = vaddr - segment->link_vaddr;
	range.start = segment->offset + into;
	range.end = range.start + MIN(size, segment->size - into);
	return vec_push(&ranges->all, range);
}

bool eh_frame_read_ranges(struct image *image, struct frame_ranges *ranges)
{
	const struct elf_file *file = &image->file;
	if (!file->elf || file->lacks_code || file->header.e_type == ET_REL)
		return true;
	struct linked frames = find_eh_frame(file);
	Elf_Data data = { .d_buf = (void *)frames.in.at, .d_size = cursor_left(&frames.in) };
	CLEANUP(table_free) struct table cies = { 0 };
	Dwarf_CFI_Entry entry;
	for (Dwarf_Off offset = 0, next;
	     data.d_size &&
	     !dwarf_next_cfi(file->header.e_ident, &data, true, offset, &next, &entry);
	     offset = next) {
		if (dwarf_cfi_cie_p(&entry)) {
			if (!table_set(&cies, offset, 0, read_encodings(frames, &entry.cie).packed))
				return false;
			continue;
		}
		union encodings encodings = { .packed =
						      table_get(&cies, entry.fde.CIE_pointer, 0) };
		if (!add_range(image, linked_from(frames, entry.fde.start), encodings, ranges))
			return false;
	}
	return vec_sort_by_start(&ranges->all);
}

static void read_handlers(struct image *image)
{
	struct frame_ranges ranges = { 0 };
	if (eh_frame_read_ranges(image, &ranges))
		vec_for_each(range, &ranges.all)
			if (range->lsda_vaddr && !vec_push(&image->handlers, *range))
				break;
	vec_free(&ranges.all);
}

bool image_landing_pad(struct image *image, uint64_t offset, uint64_t *pad_offset)
{
	image_locate(image);
	image_once(image, &image->has_handlers, read_handlers);
	size_t count = count_up_to(image->handlers.items, image->handlers.count, start, offset);
	const struct frame_range *range = count ? &image->handlers.items[count - 1] : NULL;
	const struct segment *segment =
		range && offset < range->end
			? segment_of_link_vaddr(&image->segments, range->lsda_vaddr)
			: NULL;
	if (!segment || !segment->bytes)
		return false;
	uint64_t into = range->lsda_vaddr - segment->link_vaddr;
	struct linked lsda = linked_at(
		&image->file,
		cursor_over(segment->bytes + into, segment->size - into, image->file.big_endian),
		range->lsda_vaddr);

	// Pads count from the function's start, or from an address of their own. BOLT gives 0
	// there.
	uint8_t encoding = cursor_u8(&lsda.in);
	bool has_pads_start = encoding != DW_EH_PE_omit;
	uint64_t pads_vaddr = has_pads_start ? take_pointer(&lsda, encoding) : 0;
	if (cursor_u8(&lsda.in) != DW_EH_PE_omit)
		take_leb128(&lsda.in, false); // where the table of types is
	encoding = cursor_u8(&lsda.in);
	uint64_t table_size = take_leb128(&lsda.in, false);
	if (table_size > cursor_left(&lsda.in))
		return false;
	lsda.in.end = lsda.in.at + table_size;
	while (cursor_left(&lsda.in) && !lsda.in.overrun) {
		uint64_t start = take_number(&lsda, encoding), size = take_number(&lsda, encoding);
		uint64_t pad = take_number(&lsda, encoding);
		take_leb128(&lsda.in, false); // the action
		if (!lsda.in.overrun && offset - range->start - start < size) {
			*pad_offset = range->start + pad;
			return pad && (!has_pads_start ||
				       binary_offset(image, pads_vaddr + pad, pad_offset));
		}
	}
	return false;
}
