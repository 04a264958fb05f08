// Turns the records about code into images and mappings.
#include <sys/mman.h>

#include "image/find/files.h"
#include "machine/history.h"

static const char kernel_name[] = "[kernel.kallsyms]";

static bool is_module(const char *path)
{
	const char *name = strrchr(path, '/');
	return name ? strstr(name, ".ko") != NULL : *path == '[' && !starts_with(path, kernel_name);
}

void builder_list_binaries(struct builder *builder)
{
	vec_for_each(binary, &builder->recording->binaries) {
		if (binary->cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ||
		    binary->cpu_mode == PERF_RECORD_MISC_GUEST_USER)
			continue;
		// perf lists the kernel under the path of its vmlinux, if it found one.
		bool is_kernel = binary->cpu_mode == PERF_RECORD_MISC_KERNEL &&
				 strstr(binary->path, "vmlinu") && !is_module(binary->path);
		const char *path = is_kernel ? kernel_name : binary->path;
		uint32_t number = intern_bytes(&builder->listed_paths, path, strlen(path));
		if (!number || (number > builder->listed_ids.count &&
				!vec_push(&builder->listed_ids, binary->build_id))) {
			builder->out_of_memory = true;
			return;
		}
		// Two binaries at one path, as in containers: neither ID can be told to a mapping.
		struct build_id *id = &builder->listed_ids.items[number - 1];
		if (memcmp(id->bytes, binary->build_id.bytes, sizeof(id->bytes)) != 0)
			*id = (struct build_id){ 0 };
	}
}

static struct build_id listed_id(struct builder *builder, const char *path)
{
	uint32_t number = intern_bytes(&builder->listed_paths, path, strlen(path));
	builder->out_of_memory |= !number;
	bool is_listed = number && number <= builder->listed_ids.count;
	return is_listed ? builder->listed_ids.items[number - 1] : (struct build_id){ 0 };
}

static struct image *add_image(struct builder *builder, struct image_identity *identity)
{
	if (!identity->build_id.size)
		identity->build_id = listed_id(builder, identity->path);
	struct image *image = image_set_add(builder->images, identity);
	builder->out_of_memory |= !image;
	return image;
}

static uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + MIN(size, UINT64_MAX - start);
}

static void unmap(struct builder *builder, struct space_history *history, uint64_t start,
		  uint64_t end)
{
	builder_set_space(builder, history,
			  space_unmap(&builder->machine->spaces, space_history_last(history).space,
				      start, end));
}

static struct image *map_kernel_code(struct builder *builder, struct image_identity identity)
{
	struct machine *machine = builder->machine;
	struct mapping mapping = { .start = identity.start,
				   .end = end_of(identity.start, identity.size),
				   .offset = identity.start,
				   .image = add_image(builder, &identity) };
	if (mapping.start < mapping.end) {
		machine->kernel_first = MIN(machine->kernel_first, mapping.start);
		machine->kernel_last = MAX(machine->kernel_last, mapping.end - 1);
	}
	builder_map(builder, &machine->kernel, mapping);
	return mapping.image;
}

static void map_kcore_range(void *builder, uint64_t start, uint64_t size)
{
	map_kernel_code(builder, (struct image_identity){ .kind = IMAGE_MODULE,
							  .path = KCORE_PATH,
							  .start = start,
							  .size = size });
}

void builder_map_kcore(struct builder *builder)
{
	if (builder->recording->aux.type)
		image_set_list_kcore(builder->images, map_kcore_range, builder);
}

static void add_kernel_mmap(struct builder *builder, const struct sideband_mmap *mmap)
{
	struct image_identity identity = { .kind = IMAGE_MODULE,
					   .path = mmap->path,
					   .build_id = mmap->build_id,
					   .start = mmap->start,
					   .size = mmap->size };
	uint64_t end = end_of(mmap->start, mmap->size);
	if (starts_with(mmap->path, "__entry_SYSCALL_64_trampoline")) {
		// Each CPU's alias of a page of the kernel, whose own address is the offset.
		builder_map(builder, &builder->machine->kernel,
			    (struct mapping){ .start = mmap->start,
					      .end = end,
					      .offset = mmap->offset,
					      .image = builder->kernel_image });
		return;
	}
	if (!starts_with(mmap->path, kernel_name)) {
		if (mmap->start)
			map_kernel_code(builder, identity);
		return;
	}
	// The name ends in that of a symbol, whose address is the offset. Old versions of perf
	// start the mapping at 0, and all is 0 where the kernel hid its addresses.
	identity.kind = IMAGE_KERNEL;
	identity.path = kernel_name;
	identity.start = mmap->start ? mmap->start : mmap->offset;
	identity.size = end - MIN(identity.start, end);
	const char *symbol = mmap->path + strlen(kernel_name);
	if (*symbol && mmap->offset) {
		identity.reference_symbol = symbol;
		identity.reference_vaddr = mmap->offset;
	}
	if (identity.start && identity.size)
		builder->kernel_image = map_kernel_code(builder, identity);
}

static bool is_sampled(const struct builder *builder, unsigned cpu_mode)
{
	return builder->recording->sampled_modes >> cpu_mode & 1;
}

/** A guest's addresses may be of another size than the host's, so each image takes all of them. */
static const struct space *map_everywhere(struct builder *builder, struct image_identity identity)
{
	struct mapping mapping = { .end = UINT64_MAX,
				   .image = add_image(builder, &identity),
				   .is_kernel = identity.kind == IMAGE_KERNEL };
	return mapping.image ? space_map(&builder->machine->spaces, NULL, &mapping) : NULL;
}

void builder_map_guests(struct builder *builder)
{
	if (is_sampled(builder, PERF_RECORD_MISC_GUEST_KERNEL))
		builder->machine->guest_kernel = map_everywhere(
			builder,
			(struct image_identity){ .kind = IMAGE_KERNEL, .path = GUEST_KERNEL_PATH });
	if (is_sampled(builder, PERF_RECORD_MISC_GUEST_USER))
		builder->machine->guest_user =
			map_everywhere(builder, (struct image_identity){ .kind = IMAGE_FILE,
									 .path = GUEST_USER_PATH });
}

void builder_assume_kernel(struct builder *builder)
{
	struct machine *machine = builder->machine;
	if (builder->kernel_image || !is_sampled(builder, PERF_RECORD_MISC_KERNEL))
		return;
	struct image_identity identity = { .kind = IMAGE_KERNEL, .path = kernel_name };
	builder->kernel_image = add_image(builder, &identity);
	// It lies under all other kernel code, so that is mapped again.
	machine->kernel.states.count = machine->poked_bytes.count = 0;
	builder->time_ns = 0;
	builder_map(builder, &machine->kernel,
		    (struct mapping){ .start = machine->kernel_first,
				      .end = end_of(machine->kernel_last, 1),
				      .offset = machine->kernel_first,
				      .image = builder->kernel_image });
	vec_for_each(source, &builder->recording->sideband) {
		struct sideband record;
		sideband_parse(builder->recording, source, &record);
		builder->time_ns = source->time_ns;
		bool is_mmap = record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2;
		if (is_mmap &&
		    (record.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL)
			add_kernel_mmap(builder, &record.mmap);
		else if (record.type == PERF_RECORD_KSYMBOL)
			builder_add_ksymbol(builder, &record);
		else if (record.type == PERF_RECORD_TEXT_POKE)
			builder_add_text_poke(builder, &record);
	}
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = {
		"//anon", "/dev/zero", "/anon_hugepage", "[anon:",
		"[heap]", "[stack",    "/SYSV",		 "/memfd:"
	};
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return !*path;
}

/** The library in an archive that a mapping shows, or NULL. */
static const struct archive_member *
find_member(struct builder *builder, const struct image_identity *identity, uint64_t offset)
{
	// Most files need not be opened to know that they are no archive.
	const char *name = strrchr(identity->path, '/');
	if (!offset || identity->build_id.size || !name || strstr(name, ".so"))
		return NULL;
	uint32_t number =
		intern_bytes(&builder->archive_paths, identity->path, strlen(identity->path));
	if (!number ||
	    (number > builder->archives.count &&
	     !(vec_push(&builder->archives, (struct archive){ 0 }) &&
	       image_set_read_archive(builder->images, identity, vec_last(&builder->archives))))) {
		builder->out_of_memory = true;
		return NULL;
	}
	return archive_member_at(&builder->archives.items[number - 1], offset);
}

/** Fills in the image and the offset. */
static void identify_file(struct builder *builder, const struct sideband_mmap *mmap,
			  struct mapping *mapping)
{
	struct image_identity identity = { .kind = IMAGE_FILE,
					   .path = mmap->path,
					   .build_id = mmap->build_id,
					   .device_major = mmap->device_major,
					   .device_minor = mmap->device_minor,
					   .inode = mmap->inode,
					   .inode_generation = mmap->inode_generation,
					   .pid = mmap->pid };
	mapping->offset = mmap->offset;
	if (!strcmp(mmap->path, "[vdso]")) {
		identity.kind = IMAGE_VDSO;
		mapping->offset = 0; // old kernels give its address
		// A 32-bit process has one of its own, which this machine's must not stand in for.
		bool is_compat =
			mmap->start <= UINT32_MAX && strstr(builder->recording->arch_name, "64");
		if (is_compat &&
		    (listed_id(builder, "[vdso32]").size || !listed_id(builder, "[vdso]").size))
			identity.path = "[vdso32]";
	}
	char plain[PATH_MAX], path[PATH_MAX];
	const struct archive_member *member = find_member(builder, &identity, mapping->offset);
	if (member) {
		identity.path = path_format(path, "%s" ARCHIVE_SEPARATOR "%s",
					    path_undeleted(plain, mmap->path), member->name);
		mapping->offset -= member->offset;
	}
	mapping->image = add_image(builder, &identity);
}

/** The loader maps a library privately. A JIT compiler shares a memfd between two mappings. */
static bool is_binary_in_memfd(struct builder *builder, struct space_history *process,
			       const struct sideband_mmap *mmap)
{
	return starts_with(mmap->path, "/memfd:") && mmap->flags & MAP_PRIVATE && mmap->is_code &&
	       !builder_jit_map_names(builder, process, mmap->start,
				      end_of(mmap->start, mmap->size));
}

static void add_user_mmap(struct builder *builder, const struct sideband_mmap *mmap)
{
	// The thread may be unknown or gone, but the process is what matters.
	struct space_history *process = builder_process(builder, mmap->pid, mmap->tid);
	if (!process || (mmap->is_code && builder_add_jitdump(builder, process, mmap)))
		return;
	struct mapping mapping = { .start = mmap->start, .end = end_of(mmap->start, mmap->size) };
	bool anonymous = !mmap->build_id.size && is_anonymous(mmap->path) &&
			 !is_binary_in_memfd(builder, process, mmap);
	if ((anonymous || strstr(mmap->path, "/libhugetlbfs.tmp.")) &&
	    builder_keep_file_code(builder, process, mapping.start, mapping.end))
		return;
	if (anonymous && mmap->is_code)
		return builder_add_jit_area(builder, process, mapping.start, mapping.end);
	// A JIT makes its code writable for a moment while frames still point into it.
	const struct mapping *old =
		anonymous ? space_find(space_history_last(process).space, mapping.start) : NULL;
	if (old && image_is_jit(old->image))
		return;
	if (mmap->is_code) {
		identify_file(builder, mmap, &mapping);
		builder_extend_over_copy(process, &mapping);
		builder_map(builder, process, mapping);
		process->program = process->program ?: mapping.image;
	} else {
		unmap(builder, process, mapping.start, mapping.end);
	}
	process->jit_areas = space_unmap(&builder->machine->spaces, process->jit_areas,
					 mapping.start, mapping.end);
}

void builder_add_mmap(struct builder *builder, const struct sideband *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		add_kernel_mmap(builder, &record->mmap);
		break;
	case PERF_RECORD_MISC_GUEST_KERNEL:
	case PERF_RECORD_MISC_GUEST_USER:
		break;
	default:
		add_user_mmap(builder, &record->mmap);
	}
}

void builder_add_ksymbol(struct builder *builder, const struct sideband *record)
{
	struct space_history *kernel = &builder->machine->kernel;
	uint64_t start = record->ksymbol.start;
	const struct mapping *old = space_find(space_history_last(kernel).space, start);
	if (!(record->ksymbol.flags & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER)) {
		const char *name = record->ksymbol.name;
		uint64_t size = record->ksymbol.size;
		struct image_identity identity = {
			.kind = IMAGE_MODULE,
			.path = name,
			.start = start,
			.size = size,
			.code = bpf_find_code(&builder->bpf, name, start, size),
			.arch = arch_by_name(builder->recording->arch_name)
		};
		if (start)
			map_kernel_code(builder, identity);
	} else if (old && old->image != builder->kernel_image) {
		unmap(builder, kernel, start, end_of(start, record->ksymbol.size));
	}
}

void builder_add_text_poke(struct builder *builder, const struct sideband *record)
{
	struct machine *machine = builder->machine;
	struct space_state state = space_history_last(&machine->kernel);
	for (size_t i = 0; i < record->text_poke.new_size; i++)
		builder->out_of_memory |= !vec_push(
			&machine->poked_bytes,
			(struct poked_byte){ record->text_poke.vaddr + i, state.text_pokes,
					     record->text_poke.new_bytes[i] });
	state.time_ns = builder->time_ns;
	state.text_pokes++;
	builder->out_of_memory |= !vec_push(&machine->kernel.states, state);
}
