#include "image/dwarf/source.h"

#include <dwarf.h>

#include "image/dwarf/dwarf_file.h"
#include "image/dwarf/scopes.h"
#include "image/find/files.h"
#include "image/jit/jit.h"
#include "image/symbols/demangle.h"
#include "model/sample.h"

enum detail {
	DETAIL_DEMANGLED = 1,
	DETAIL_LINES = 2,
};

struct unit {
	Dwarf_Die die;
	struct unit_scopes scopes;
};

struct answer {
	const struct source_frame *frames;
	size_t count;
};

/** libdw changes its own trees as it reads, so all of this is under the mutex. */
struct sources {
	pthread_mutex_t mutex;
	struct dwarf_file file;
	VEC(struct unit) units;
	struct scope_spans unit_spans;
	VEC(struct answer) answers;
	struct table by_offset; // and detail, to an index in `answers` plus 1
	struct intern_set texts;
	struct table made_texts; // a string of libdw's and a context, to a number in `texts`
	struct arena arena;
	bool is_empty; // it has no debug information; set once
};

void sources_destroy(struct sources *sources)
{
	if (!sources)
		return;
	vec_for_each(unit, &sources->units)
		scopes_free(&unit->scopes);
	vec_free(&sources->units);
	vec_free(&sources->unit_spans.all);
	vec_free(&sources->answers);
	table_free(&sources->by_offset);
	table_free(&sources->made_texts);
	intern_free(&sources->texts);
	arena_free(&sources->arena);
	dwarf_file_close(&sources->file);
	free(sources);
}

/** From the units themselves: .debug_aranges is often absent, or lacks what Clang compiled. */
static bool list_units(struct sources *sources)
{
	struct numbered_ranges ranges = { 0 };
	struct unit unit = { 0 };
	uint8_t type;
	bool fits = true;
	for (Dwarf_CU *cu = NULL;
	     fits && !dwarf_get_units(sources->file.dwarf, cu, &cu, NULL, &type, &unit.die, NULL);)
		if (type == DW_UT_compile || type == DW_UT_skeleton)
			fits = vec_push(&sources->units, unit) &&
			       ranges_add(&ranges, &unit.die, sources->units.count);
	fits = fits && ranges_flatten(&ranges, &sources->unit_spans);
	vec_free(&ranges.all);
	return fits;
}

static const struct elf_file *file_with_dwarf(struct image *image)
{
	// A module's debug information would have to be linked first.
	if (image->file.header.e_type == ET_REL)
		return NULL;
	if (elf_has_debug_info(&image->file))
		return &image->file;
	image_locate_debug(image);
	return elf_has_debug_info(&image->debug) ? &image->debug : NULL;
}

static struct sources *open_sources(struct image *image)
{
	image_locate(image);
	pthread_mutex_lock(&image->mutex);
	struct sources *sources = image->sources;
	const struct elf_file *file = NULL;
	if (!sources && (sources = malloc(sizeof(*sources)))) {
		file = file_with_dwarf(image);
		*sources = (struct sources){ .mutex = PTHREAD_MUTEX_INITIALIZER,
					     .is_empty = !file && !image->jitdump.lines.count };
		// Others wait for it on its own mutex, and meanwhile have the use of the image.
		pthread_mutex_lock(&sources->mutex);
		image->sources = sources;
		pthread_mutex_unlock(&image->mutex);
		if (file && dwarf_file_open(&sources->file, image, file))
			list_units(sources);
		pthread_mutex_unlock(&sources->mutex);
		return sources;
	}
	pthread_mutex_unlock(&image->mutex);
	return sources;
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

/** With -gsplit-dwarf the functions are in a .dwo file, which libdw opens whatever it is. */
static Dwarf_Die whole_unit(Dwarf_Die *unit)
{
	const char *name = string_of(unit, DW_AT_dwo_name) ?: string_of(unit, DW_AT_GNU_dwo_name);
	if (!name)
		return *unit;
	char path[PATH_MAX];
	const char *directory = *name == '/' ? "" : string_of(unit, DW_AT_comp_dir) ?: "";
	AUTO_CLOSE int fd = file_open_regular(path_format(path, "%s/%s", directory, name));
	Dwarf_Die split;
	return fd >= 0 && !dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) &&
			       split.addr
		       ? split
		       : *unit;
}

static const char *recall(const struct sources *sources, const char *original, uint32_t context)
{
	uint32_t number = table_get(&sources->made_texts, (uintptr_t)original, context);
	return number ? intern_get(&sources->texts, number)->bytes : NULL;
}

static const char *remember(struct sources *sources, const char *original, uint32_t context,
			    const char *made)
{
	uint32_t number = intern_bytes(&sources->texts, made, strlen(made));
	if (!number || !table_set(&sources->made_texts, (uintptr_t)original, context, number))
		return original;
	return intern_get(&sources->texts, number)->bytes;
}

static const char *inlined_name(struct sources *sources, Dwarf_Die *die, bool demangle)
{
	const char *name = string_of(die, DW_AT_linkage_name)
				   ?: string_of(die, DW_AT_MIPS_linkage_name)
				   ?: string_of(die, DW_AT_name) ?: UNKNOWN_NAME;
	if (!demangle || !may_be_mangled(name))
		return name;
	const char *known = recall(sources, name, 0);
	if (known)
		return known;
	CLEANUP(buffer_free) struct buffer demangled = { 0 };
	demangle_symbol(&demangled, name);
	return remember(sources, name, 0, buffer_string(&demangled));
}

static const char *full_path(struct sources *sources, struct unit *unit, const char *file)
{
	if (!file || *file == '/')
		return file;
	uint32_t context = unit - sources->units.items + 1;
	const char *known = recall(sources, file, context);
	if (known)
		return known;
	// libdw has already joined the files that lie in the unit's directory itself.
	const char *directory = string_of(&unit->die, DW_AT_comp_dir) ?: "";
	size_t length = strlen(directory);
	if (!length || (!strncmp(file, directory, length) && file[length] == '/'))
		return remember(sources, file, context, file);
	char path[PATH_MAX];
	return remember(sources, file, context, path_format(path, "%s/%s", directory, file));
}

static void set_line(struct sources *sources, struct unit *unit, uint64_t link_vaddr,
		     struct source_frame *frame)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, link_vaddr);
	int line;
	if (row && !dwarf_lineno(row, &line)) {
		frame->file = full_path(sources, unit, dwarf_linesrc(row, NULL, NULL));
		frame->line = line;
	}
}

static void set_call_site(struct sources *sources, struct unit *unit, Dwarf_Die *inlined,
			  struct source_frame *frame)
{
	Dwarf_Files *files;
	if (dwarf_hasattr(inlined, DW_AT_call_file) && !dwarf_getsrcfiles(&unit->die, &files, NULL))
		frame->file = full_path(
			sources, unit,
			dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL));
	frame->line = number_of(inlined, DW_AT_call_line);
}

static struct answer ask_dwarf(struct sources *sources, uint64_t link_vaddr, unsigned detail)
{
	uint32_t unit_number = spans_find(&sources->unit_spans, link_vaddr);
	if (!unit_number)
		return (struct answer){ 0 };
	struct unit *unit = &sources->units.items[unit_number - 1];
	if (!unit->scopes.die.addr)
		unit->scopes.die = whole_unit(&unit->die);
	struct scope *scopes;
	uint32_t number = scopes_find(&unit->scopes, link_vaddr, &scopes);
	size_t count = 1;
	for (uint32_t i = number; i && (i = scopes[i - 1].caller);)
		count++;
	struct source_frame *frames = arena_array(&sources->arena, struct source_frame, count);
	if (!frames)
		return (struct answer){ 0 };
	if (detail & DETAIL_LINES) {
		dwarf_file_need_lines(&sources->file);
		set_line(sources, unit, link_vaddr, frames);
	}
	for (size_t i = 0; i + 1 < count; i++, number = scopes[number - 1].caller) {
		Dwarf_Die *die = &scopes[number - 1].die;
		frames[i].function = inlined_name(sources, die, detail & DETAIL_DEMANGLED);
		if (detail & DETAIL_LINES)
			set_call_site(sources, unit, die, &frames[i + 1]);
	}
	return (struct answer){ frames, count };
}

static struct answer from_jit_line(struct sources *sources, const struct jit_line *line)
{
	struct source_frame *frame = arena_new(&sources->arena, struct source_frame);
	if (frame)
		*frame = (struct source_frame){ NULL, line->file, line->line };
	return (struct answer){ frame, frame != NULL };
}

static size_t look_up(struct image *image, uint64_t offset, unsigned detail,
		      const struct source_frame **frames)
{
	struct sources *sources =
		atomic_load_explicit(&image->sources, memory_order_acquire) ?: open_sources(image);
	uint64_t link_vaddr;
	*frames = NULL;
	if (!sources || sources->is_empty || !binary_link_vaddr(image, offset, &link_vaddr))
		return 0;
	const struct jit_line *line =
		image->jitdump.lines.count ? jit_find_line(image, offset) : NULL;
	LOCK_SCOPE(&sources->mutex);
	uint32_t number = table_get(&sources->by_offset, offset, detail);
	struct answer answer = number ? sources->answers.items[number - 1]
			       : line ? from_jit_line(sources, line)
				      : ask_dwarf(sources, link_vaddr, detail);
	if (!number && vec_push(&sources->answers, answer))
		table_set(&sources->by_offset, offset, detail, sources->answers.count);
	*frames = answer.frames;
	return answer.count;
}

size_t image_source(struct image *image, uint64_t offset, bool demangle,
		    const struct source_frame **frames)
{
	return look_up(image, offset, DETAIL_LINES | (demangle ? DETAIL_DEMANGLED : 0), frames);
}

size_t image_inlined(struct image *image, uint64_t offset, bool demangle,
		     const struct source_frame **frames)
{
	return look_up(image, offset, demangle ? DETAIL_DEMANGLED : 0, frames);
}
