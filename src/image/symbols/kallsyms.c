#include "image/symbols/kallsyms.h"

#include <fcntl.h>
#include <stdio.h>

#include "image/find/search.h"

enum {
	SMALLEST_PAGE = 4096,
	LONGEST_FUNCTION = 1 << 20, // a longer gap in the list is between bodies of code
};

struct kernel_symbol {
	uint64_t vaddr;
	const char *name;
	const char *module; // in square brackets; NULL in the kernel proper
	char type;
};

struct list {
	char *path;
	struct buffer text;
	VEC(struct kernel_symbol) symbols; // by address
	uint64_t slide;			   // from its addresses to the recorded ones
};

struct kallsyms {
	pthread_mutex_t mutex;
	bool is_loaded;
	struct list list;
	struct list guest_list; // under the lock of the guest's image
};

static void list_free(struct list *list)
{
	free(list->path);
	buffer_free(&list->text);
	vec_free(&list->symbols);
	*list = (struct list){ 0 };
}

struct kallsyms *kallsyms_create(void)
{
	struct kallsyms *kallsyms = malloc(sizeof(*kallsyms));
	if (kallsyms)
		*kallsyms = (struct kallsyms){ .mutex = PTHREAD_MUTEX_INITIALIZER };
	return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	list_free(&kallsyms->list);
	list_free(&kallsyms->guest_list);
	free(kallsyms);
}

/** A line is "ADDRESS TYPE NAME", and then "[MODULE]" for a module's. */
static bool parse_line(char *line, struct kernel_symbol *symbol)
{
	*symbol = (struct kernel_symbol){ 0 };
	if (!line_take_hex(&line, &symbol->vaddr) || !*line || (line[1] != ' ' && line[1] != '\t'))
		return false;
	symbol->type = *line++;
	while (*line == ' ' || *line == '\t')
		line++;
	symbol->name = line;
	char *bracket = strrchr(line, '[');
	if (bracket && bracket > line && (bracket[-1] == ' ' || bracket[-1] == '\t') &&
	    bracket[strlen(bracket) - 1] == ']') {
		symbol->module = bracket;
		while (bracket[-1] == ' ' || bracket[-1] == '\t')
			*--bracket = '\0';
	}
	return true;
}

static const char *lacks_memory(const struct image_set *set)
{
	notices_out_of_memory(set->notices);
	return "does not fit in memory";
}

/** Returns what is wrong with the list, or NULL. `image` is the kernel's, if there is one. */
static const char *parse(const struct image_set *set, const struct image *image, struct list *list)
{
	const struct image_identity *kernel = image ? &image->identity : NULL;
	const char *reference = kernel && kernel->reference_vaddr ? kernel->reference_symbol : NULL;
	struct lines lines = lines_of(&list->text);
	size_t hidden = 0, bad_lines = 0;
	for (char *line; (line = lines_next(&lines));) {
		struct kernel_symbol symbol;
		if (!parse_line(line, &symbol)) {
			bad_lines++;
		} else if (!symbol.vaddr) {
			hidden++;
		} else if (*symbol.name != '$') { // Arm's marks of code and data
			if (reference && !symbol.module && !strcmp(symbol.name, reference)) {
				list->slide = kernel->reference_vaddr - symbol.vaddr;
				reference = NULL;
			}
			if (!vec_push(&list->symbols, symbol))
				return lacks_memory(set);
		}
	}
	if (!list->symbols.count)
		return hidden ? "has only addresses of 0: copy it as root, or with "
				"kernel.kptr_restrict=0"
			      : "has no lines of the form ADDRESS TYPE NAME, in UTF-8";
	if (list->slide % SMALLEST_PAGE)
		return "is the list of another kernel";
	if (bad_lines)
		notices_add(set->notices, "%s: skipped %zu lines that are not ADDRESS TYPE NAME",
			    list->path, bad_lines);
	return vec_sort_by_start(&list->symbols) ? NULL : lacks_memory(set);
}

static const char *read_list(const struct image_set *set, const struct image *kernel, int fd,
			     const char *path, struct list *list)
{
	list->path = strdup(path);
	if (list->path && file_read_all(fd, &list->text))
		return parse(set, kernel, list);
	return !list->path || list->text.failed ? lacks_memory(set) : "cannot be read";
}

const char *kallsyms_load_guest(struct image *guest)
{
	struct image_set *set = guest->set;
	struct list *list = &set->kallsyms->guest_list;
	const char *path = set->search.guest_kallsyms;
	if (!path)
		return NULL;
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	const char *problem = read_list(set, guest, fd, path, list);
	if (problem) {
		notices_add(set->notices, "--guestkallsyms %s %s", path, problem);
		list_free(list);
	}
	return list->path;
}

/** Keeps the first list that can be used, or a later one from the recorded boot; true for that. */
static bool try_list(struct image_set *set, const char *path)
{
	// The user's own choice may be a pipe.
	bool is_chosen = path == set->search.kallsyms;
	AUTO_CLOSE int fd = is_chosen ? open(path, O_RDONLY | O_CLOEXEC) : file_open_regular(path);
	if (fd < 0)
		return false;
	CLEANUP(list_free) struct list list = { 0 };
	const char *problem = read_list(set, set->kernel, fd, path, &list);
	if (problem && is_chosen)
		notices_add(set->notices, "--kallsyms %s %s", path, problem);
	struct list *best = &set->kallsyms->list;
	if (problem || (list.slide && best->path))
		return false;
	struct list worse = *best;
	*best = list;
	list = worse;
	return !best->slide;
}

static struct build_id running_build_id(void)
{
	struct build_id id = { 0 };
	CLEANUP(buffer_free) struct buffer notes = { 0 };
	if (!file_read_regular("/sys/kernel/notes", &notes))
		return id;
	struct cursor in = cursor_over(notes.bytes, notes.size, BYTE_ORDER == BIG_ENDIAN);
	while (cursor_left(&in)) {
		uint64_t name_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		const uint8_t *name = cursor_take(&in, roundup(name_size, 4));
		const uint8_t *bytes = cursor_take(&in, roundup(size, 4));
		if (!in.overrun && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    !memcmp(name, "GNU", 4)) {
			id.size = MIN(size, sizeof(id.bytes));
			memcpy(id.bytes, bytes, id.size);
		}
	}
	return id;
}

static bool is_running_kernel(const struct image_set *set)
{
	struct build_id running = running_build_id();
	const struct build_id *id = set->kernel ? &set->kernel->identity.build_id : NULL;
	return id && id->size && running.size ? build_id_equal(id, &running)
					      : set->is_from_this_kernel;
}

bool kallsyms_is_running_boot(const struct image_set *set)
{
	const struct image_identity *kernel = set->kernel ? &set->kernel->identity : NULL;
	if (!kernel || !kernel->reference_symbol || !is_running_kernel(set))
		return false;
	// The symbol comes early, and the kernel takes long to write the whole list.
	FILE *list = fopen("/proc/kallsyms", "re");
	if (!list)
		return false;
	char line[1024];
	struct kernel_symbol symbol;
	bool is_found = false;
	while (!is_found && fgets(line, sizeof(line), list)) {
		*strchrnul(line, '\n') = '\0';
		is_found =
			parse_line(line, &symbol) && !strcmp(symbol.name, kernel->reference_symbol);
	}
	fclose(list);
	return is_found && symbol.vaddr == kernel->reference_vaddr;
}

static void search(struct image_set *set)
{
	char path[PATH_MAX];
	if (set->search.kallsyms) {
		try_list(set, set->search.kallsyms);
		return;
	}
	const char *kcore_dir = set->origin.kcore_dir, *symfs = set->search.symfs;
	if ((kcore_dir && try_list(set, path_format(path, "%s/kallsyms", kcore_dir))) ||
	    (symfs && try_list(set, path_format(path, "%s/proc/kallsyms", symfs))))
		return;
	struct build_id id = set->kernel ? set->kernel->identity.build_id : (struct build_id){ 0 };
	for (size_t i = 0; id.size && i < ARRAY_SIZE(set->caches); i++)
		if (set->caches[i] &&
		    try_list(set, search_build_id_path(path, set->caches[i], &id, "/kallsyms")))
			return;
	if (is_running_kernel(set))
		try_list(set, "/proc/kallsyms");
}

const char *kallsyms_load(struct image_set *set)
{
	struct kallsyms *kallsyms = set->kallsyms;
	LOCK_SCOPE(&kallsyms->mutex);
	if (!kallsyms->is_loaded)
		search(set);
	kallsyms->is_loaded = true;
	return kallsyms->list.path;
}

static bool is_code(const struct kernel_symbol *symbol)
{
	return (symbol->type | 0x20) == 't' || (symbol->type | 0x20) == 'w';
}

/** Whether "[snd_hda]" is the module at a path like "/lib/modules/snd-hda.ko.xz" or "[snd_hda]". */
static bool is_module(const char *tag, const char *path)
{
	const char *name = path_basename(path) + (*path == '[');
	for (tag++; *tag && *tag != ']'; tag++, name++)
		if ((*tag == '-' ? '_' : *tag) != (*name == '-' ? '_' : *name))
			return false;
	return *name == ']' || *name == '.';
}

static size_t first_from(const struct list *list, uint64_t vaddr)
{
	return vaddr ? count_up_to(list->symbols.items, list->symbols.count, vaddr, vaddr - 1) : 0;
}

bool kallsyms_has_module(const struct image *module)
{
	const struct list *list = &module->set->kallsyms->list;
	size_t first = first_from(list, module->identity.start);
	if (list->slide || first == list->symbols.count)
		return false;
	const struct kernel_symbol *symbol = &list->symbols.items[first];
	return symbol->vaddr - module->identity.start < module->identity.size && symbol->module &&
	       is_module(symbol->module, module->identity.path);
}

bool kallsyms_read_symbols(const struct image *image, struct symbols *symbols)
{
	const struct kallsyms *kallsyms = image->set->kallsyms;
	const struct list *list =
		image_is_guest_kernel(image) ? &kallsyms->guest_list : &kallsyms->list;
	const struct image_identity *identity = &image->identity;
	size_t first = 0, end = list->symbols.count;
	if (identity->kind == IMAGE_MODULE) {
		first = first_from(list, identity->start);
		end = MAX(first, first_from(list, identity->start + identity->size));
	}
	if (!vec_reserve(&symbols->all, end - first))
		return false;
	for (size_t i = first, next = first; i < end; i++) {
		const struct kernel_symbol *symbol = &list->symbols.items[i];
		while (next < end && list->symbols.items[next].vaddr <= symbol->vaddr)
			next++;
		if (!is_code(symbol) || (symbol->module && list->slide))
			continue;
		uint64_t start = symbol->vaddr + list->slide;
		uint64_t reach =
			next < end ? list->symbols.items[next].vaddr - symbol->vaddr : UINT64_MAX;
		if (reach > LONGEST_FUNCTION)
			reach = 2 * SMALLEST_PAGE - start % SMALLEST_PAGE;
		symbols->all.items[symbols->all.count++] = (struct symbol){
			.start = start,
			.end = start + reach,
			.name = symbol->name,
			.rank = symbol->type == 'T' ? RANK_GLOBAL : RANK_LOCAL,
			.is_label = true,
		};
	}
	return true;
}
