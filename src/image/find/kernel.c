#include "image/find/kernel.h"

#include "image/find/search.h"
#include "image/symbols/kallsyms.h"
#include "image/symbols/symbol_table.h"

enum {
	LARGEST_CODE = 256 << 20
};

static bool try_installed_vmlinux(struct image *image)
{
	static const struct {
		const char *before, *after;
	} places[] = {
		{ "/boot/vmlinux-", "" },
		{ "/usr/lib/debug/boot/vmlinux-", "" },
		{ "/usr/lib/debug/lib/modules/", "/vmlinux" },
		{ "/lib/modules/", "/build/vmlinux" },
	};
	const struct image_set *set = image->set;
	char path[PATH_MAX];
	if (!set->search.symfs && !image->identity.build_id.size && !set->is_from_this_host)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (search_try_copy(image,
				    path_format(path, "%s%s%s%s", set->root, places[i].before,
						set->origin.kernel_release, places[i].after)))
			return true;
	return false;
}

static bool find_vmlinux(struct image *image)
{
	const struct image_search *search = &image->set->search;
	char path[PATH_MAX];
	if (search->vmlinux) {
		if (search_try_copy(image, search->vmlinux))
			return true;
		notices_add(image->set->notices, "--vmlinux %s %s, so it is not used%s%s",
			    search->vmlinux, image->status.problem ?: "cannot be read",
			    image->identity.build_id.size ? "; the recorded kernel's build ID is "
							  : "",
			    build_id_text(&image->identity.build_id).hex);
	}
	return (search->symfs &&
		(search_try_copy(image, path_format(path, "%s/vmlinux", search->symfs)) ||
		 search_try_copy(image, path_format(path, "%s/boot/vmlinux", search->symfs)))) ||
	       search_caches(image) || try_installed_vmlinux(image);
}

/** A module's file gives names, but not code: its branches are not yet linked. */
static void find_module(struct image *image)
{
	struct elf_section text;
	if (*image->identity.path == '/')
		search_file(image);
	else
		search_caches(image);
	if (elf_find_section(&image->file, ".text", &text))
		notices_allocated(image->set->notices,
				  vec_push(&image->segments.all,
					   (struct segment){ image->identity.start, 0,
							     text.header.sh_size, NULL }));
	if (image->file.elf)
		image->status.state = IMAGE_NAMES_ONLY;
}

/** The core that has this boot's code, or "". */
static const char *core_path(char path[PATH_MAX], struct image_set *set)
{
	if (set->origin.kcore_dir)
		return path_format(path, "%s/kcore", set->origin.kcore_dir);
	return !access("/proc/kcore", R_OK) && kallsyms_is_running_boot(set) ? "/proc/kcore" : "";
}

static void find_core(struct image *image)
{
	char path[PATH_MAX];
	const char *core = core_path(path, image->set);
	AUTO_CLOSE int fd = file_open_regular(core);
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	GElf_Ehdr header;
	if (elf && gelf_getehdr(elf, &header)) {
		image->arch = arch_by_elf(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64);
		image->status =
			(struct image_status){ IMAGE_FOUND, image_format(image, "%s", core), NULL };
	}
	elf_end(elf);
}

static void set_names_only(struct image *image, const char *file)
{
	image->status = (struct image_status){ IMAGE_NAMES_ONLY, file, NULL };
}

void kernel_locate(struct image *image)
{
	struct image_set *set = image->set;
	const struct image_identity *identity = &image->identity;
	if (identity->code) {
		image->arch = identity->arch;
		if (vec_push(&image->core.all, (struct segment){ identity->start, identity->start,
								 identity->size, identity->code }))
			image->status = (struct image_status){ IMAGE_FOUND, "the recording", NULL };
		else
			notices_out_of_memory(set->notices);
	} else if (identity->kind == IMAGE_MODULE) {
		if (kernel_is_lone_function(image))
			set_names_only(image, "the recording");
		else if (kallsyms_load(set) && kallsyms_has_module(image))
			set_names_only(image, kallsyms_load(set));
		else
			find_module(image);
		// A module can come and go, so the core must be known to have it there.
		if (set->origin.kcore_dir || (!image->file.elf && !kernel_is_lone_function(image) &&
					      image->status.state == IMAGE_NAMES_ONLY))
			find_core(image);
	} else if (image_is_guest_kernel(image)) {
		const char *list = kallsyms_load_guest(image);
		if (list)
			set_names_only(image, list);
	} else if (image != set->kernel) {
		search_caches(image);
	} else if (!find_vmlinux(image)) {
		const char *list = kallsyms_load(set);
		if (list)
			set_names_only(image, list);
		else
			search_servers(image, true);
		find_core(image);
	}
}

uint64_t kernel_slide(const struct image *image)
{
	const struct image_identity *identity = &image->identity;
	uint64_t linked;
	if (identity->reference_symbol && identity->reference_vaddr &&
	    elf_symbol_value(&image->file, identity->reference_symbol, &linked))
		return identity->reference_vaddr - linked;
	return 0;
}

/** The part of a segment of the core that is this image's. The live core cannot be mapped. */
static bool read_core_segment(struct image *image, int fd, const GElf_Phdr *load)
{
	const struct image_identity *identity = &image->identity;
	uint64_t start = MAX(load->p_vaddr, identity->start);
	uint64_t into_load = start - load->p_vaddr, into_image = start - identity->start;
	if (load->p_type != PT_LOAD || into_load >= load->p_filesz || into_image >= identity->size)
		return true;
	uint64_t size = MIN(load->p_filesz - into_load, identity->size - into_image);
	if (size > LARGEST_CODE)
		return true;
	uint8_t *bytes = arena_allocate(&image->arena, size, 1);
	if (!notices_allocated(image->set->notices, bytes && vec_reserve(&image->core.all, 1)))
		return false;
	ssize_t got = pread(fd, bytes, size, (off_t)(load->p_offset + into_load));
	return got > 0 && vec_push(&image->core.all, (struct segment){ start, start, got, bytes });
}

void kernel_read_core(struct image *image)
{
	char path[PATH_MAX];
	bool is_wanted = image->identity.kind == IMAGE_MODULE ? image->status.state == IMAGE_FOUND
							      : image == image->set->kernel;
	if (image->identity.code) // the core was copied once, perhaps before the program was loaded
		return;
	AUTO_CLOSE int fd = is_wanted ? file_open_regular(core_path(path, image->set)) : -1;
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	GElf_Phdr load;
	for (int i = 0; elf && gelf_getphdr(elf, i, &load) && read_core_segment(image, fd, &load);)
		i++;
	elf_end(elf);
}

void image_set_list_kcore(const struct image_set *set,
			  void (*found)(void *arg, uint64_t start, uint64_t size), void *arg)
{
	char path[PATH_MAX];
	if (!set->origin.kcore_dir)
		return;
	AUTO_CLOSE int fd = file_open_regular(path_format(path, "%s/kcore", set->origin.kcore_dir));
	Elf *elf = fd >= 0 ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
	GElf_Phdr load;
	for (int i = 0; elf && gelf_getphdr(elf, i, &load); i++)
		if (load.p_type == PT_LOAD && load.p_filesz && load.p_filesz <= LARGEST_CODE)
			found(arg, load.p_vaddr, load.p_filesz);
	elf_end(elf);
}
