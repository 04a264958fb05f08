// Loading an image's files on first use, and what can be said straight from them.
#include "image/image.h"

#include "image/find/kernel.h"
#include "image/find/search.h"
#include "image/jit/locate.h"

static void read_segments(struct image *image)
{
	const struct elf_file *file = &image->file;
	bool is_kernel = image->identity.kind == IMAGE_KERNEL;
	uint64_t slide = is_kernel ? kernel_slide(image) : 0;
	vec_for_each(load, &file->segments) {
		if (load->p_type != PT_LOAD || (!file->lacks_code && load->p_offset >= file->size))
			continue;
		struct segment segment = { is_kernel ? load->p_vaddr + slide : load->p_offset,
					   load->p_vaddr, load->p_memsz, NULL };
		if (!file->lacks_code) {
			segment.size = MIN(load->p_filesz, file->size - load->p_offset);
			segment.bytes = file->bytes + load->p_offset;
		}
		if (!notices_allocated(image->set->notices,
				       vec_push(&image->segments.all, segment)))
			return;
	}
}

static void locate(struct image *image)
{
	switch (image->identity.kind) {
	case IMAGE_FILE:
		search_file(image);
		search_accept_cut_short(image);
		break;
	case IMAGE_VDSO:
		search_vdso(image);
		break;
	case IMAGE_KERNEL:
	case IMAGE_MODULE:
		kernel_locate(image);
		break;
	case IMAGE_ANONYMOUS:
		if (jit_inherited_map(image))
			image_locate(jit_inherited_map(image));
		jit_locate_map(image);
		break;
	case IMAGE_JITDUMP:
		jit_locate_dump(image);
		break;
	}
	if (image->file.elf) {
		image->arch = arch_by_elf(image->file.header.e_machine, image->file.is_64_bit);
		read_segments(image);
	}
}

void image_locate(struct image *image)
{
	image_once(image, &image->is_located, locate);
}

void image_locate_debug(struct image *image)
{
	image_locate(image);
	image_once(image, &image->is_debug_located, search_debug_file);
}

const char *image_path(const struct image *image)
{
	return image->identity.path;
}

uint32_t image_index(const struct image *image)
{
	return image->index;
}

bool image_is_jit(const struct image *image)
{
	return image->identity.kind == IMAGE_ANONYMOUS || image->identity.kind == IMAGE_JITDUMP;
}

bool image_is_jitdump(const struct image *image)
{
	return image->identity.kind == IMAGE_JITDUMP;
}

bool image_is_vdso(const struct image *image)
{
	return image->identity.kind == IMAGE_VDSO;
}

const struct build_id *image_build_id(struct image *image)
{
	if (image->identity.build_id.size)
		return &image->identity.build_id;
	image_locate(image);
	return &image->file.build_id;
}

const struct arch *image_arch(struct image *image)
{
	image_locate(image);
	return image->arch;
}

struct image_status image_status(struct image *image)
{
	image_locate(image);
	return image->status;
}

const char *image_debug_problem(struct image *image)
{
	image_locate(image);
	LOCK_SCOPE(&image->mutex);
	if (!image->is_debug_located)
		search_local_debug_file(image);
	return image->debug_problem;
}

const uint8_t *image_code(struct image *image, uint64_t offset, size_t *size)
{
	image_locate(image);
	const struct segment *segment = NULL;
	if (image_is_in_kernel(image)) {
		image_once(image, &image->is_core_read, kernel_read_core);
		segment = segment_of_offset(&image->core, offset);
	}
	segment = segment ?: segment_of_offset(&image->segments, offset);
	if (!segment || !segment->bytes)
		return NULL;
	*size = segment->size - (offset - segment->offset);
	return segment->bytes + (offset - segment->offset);
}

bool image_is_entry_point(struct image *image, uint64_t offset)
{
	uint64_t entry;
	return binary_elf(image) && image->file.header.e_entry &&
	       binary_offset(image, elf_code_vaddr(&image->file, image->file.header.e_entry),
			     &entry) &&
	       entry == offset;
}

void image_count_miss(struct image *image)
{
	if (image_status(image).state != IMAGE_FOUND)
		atomic_fetch_add_explicit(&image->misses, 1, memory_order_relaxed);
}

pthread_mutex_t *binary_lock(struct image *image)
{
	return &image->mutex;
}

Elf *binary_elf(struct image *image)
{
	image_locate(image);
	return image->file.elf;
}

Elf *binary_debug_elf(struct image *image)
{
	image_locate_debug(image);
	return image->debug.elf;
}

bool binary_link_vaddr(struct image *image, uint64_t offset, uint64_t *link_vaddr)
{
	image_locate(image);
	const struct segment *segment = segment_of_offset(&image->segments, offset);
	if (segment)
		*link_vaddr = offset - segment->offset + segment->link_vaddr;
	return segment;
}

bool binary_offset(struct image *image, uint64_t link_vaddr, uint64_t *offset)
{
	image_locate(image);
	const struct segment *segment = segment_of_link_vaddr(&image->segments, link_vaddr);
	if (segment)
		*offset = link_vaddr - segment->link_vaddr + segment->offset;
	return segment;
}

struct binary_slot *binary_cfi_slot(struct image *image)
{
	return &image->cfi;
}
