#include "image/dwarf/debug_info.h"

#include <inttypes.h>

#include "image/dwarf/die_names.h"
#include "image/find/search.h"

struct unit_slot {
	atomic_bool is_open;
	struct code_unit *unit; // NULL if memory ran out
};

/** The path of `name` in the directory of `file`. */
static const char *path_beside(char path[PATH_MAX], const char *file, const char *name)
{
	return path_format(path, "%.*s%s", (int)(path_basename(file) - file), file, name);
}

/** A link to a supplement, in dwz's own form or that of DWARF 5. */
struct supplement_link {
	const char *section, *name;
	struct build_id id;
};

static struct supplement_link read_link(const struct elf_file *elf)
{
	struct elf_section section;
	bool is_standard = elf_find_section(elf, ".debug_sup", &section);
	if (!is_standard && !elf_find_section(elf, ".gnu_debugaltlink", &section))
		return (struct supplement_link){ 0 };
	struct cursor in = elf_section_bytes(elf, &section);
	cursor_take(&in, is_standard ? 3 : 0); // a version, and whether this is the supplement
	struct supplement_link link = { .section = section.name, .name = cursor_string(&in) ?: "" };
	if (is_standard)
		cursor_leb128(&in, false);
	link.id.size = MIN(cursor_left(&in), sizeof(link.id.bytes));
	memcpy(link.id.bytes, in.at, link.id.size);
	return link;
}

/** DWARF 5's supplement has its ID where its users have their link, and may have no build ID. */
static bool try_supplement(struct debug_info *info, const char *path, const struct build_id *id)
{
	struct elf_file *elf = &info->supplement_elf;
	if (search_open_debug_file(info->image, elf, path, id))
		return true;
	if (!elf_file_open_path(elf, &info->image->set->opener, path))
		return false;
	elf->build_id = read_link(elf).id;
	if (!elf_has_section(elf, ".debug_sup") || !build_id_equal(&elf->build_id, id))
		elf_file_close(elf);
	return elf->elf;
}

static bool find_supplement(struct debug_info *info, const struct supplement_link *link)
{
	struct image *image = info->image;
	char real[PATH_MAX], path[PATH_MAX] = "", directory[PATH_MAX];
	if (*link->name == '/')
		path_format(path, "%s%s", image->set->root, link->name);
	else if (realpath(info->file.elf->path, real))
		path_beside(path, real, link->name);
	path_format(directory, "%s/usr/lib/debug", image->set->root);
	LOCK_SCOPE(&image->mutex);
	return try_supplement(info, path, &link->id) ||
	       try_supplement(info, search_build_id_path(path, directory, &link->id, ".debug"),
			      &link->id) ||
	       search_debug_file_by_id(image, &link->id, &info->supplement_elf);
}

static void open_supplement(struct debug_info *info)
{
	struct supplement_link link = read_link(info->file.elf);
	if (!link.section)
		return;
	if (!find_supplement(info, &link))
		return notices_add(info->image->set->notices,
				   "%s: the file that its %s names is missing, so some inlined "
				   "functions have no name; install the whole debug package",
				   info->file.elf->path, link.section);
	dwarf_file_init(&info->supplement, &info->supplement_elf, false);
	units_list(&info->supplement, NULL);
	info->file.supplement = &info->supplement;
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

struct debug_info *debug_info_open(struct image *image)
{
	const struct elf_file *elf = file_with_dwarf(image);
	struct debug_info *info = elf ? malloc(sizeof(*info)) : NULL;
	if (!elf || !notices_allocated(image->set->notices, info))
		return NULL;
	*info = (struct debug_info){ .image = image, .mutex = PTHREAD_MUTEX_INITIALIZER };
	dwarf_file_init(&info->file, elf, false);
	open_supplement(info);
	struct numbered_ranges ranges = { 0 };
	units_list(&info->file, &ranges);
	if (dwarf_allocated(&info->file, ranges_flatten(&ranges, &info->unit_spans) &&
						 (info->slots = calloc(info->file.units.count + 1,
								       sizeof(*info->slots)))))
		return info;
	debug_info_close(info);
	return NULL;
}

static void close_unit(struct code_unit *unit)
{
	if (!unit)
		return;
	scopes_free(&unit->scopes);
	vec_free(&unit->call_sites.all);
	line_table_free(&unit->lines);
	unit_free(&unit->split);
	split_file_close(&unit->dwo);
	free(unit);
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	for (size_t i = 0; info->slots && i < info->file.units.count; i++)
		close_unit(info->slots[i].unit);
	free(info->slots);
	vec_free(&info->unit_spans.all);
	split_file_close(&info->package);
	units_free(&info->supplement);
	dwarf_file_free(&info->supplement);
	elf_file_close(&info->supplement_elf);
	units_free(&info->file);
	dwarf_file_free(&info->file);
	free(info);
}

static bool try_package(struct debug_info *info, const char *path)
{
	return split_file_open(&info->package, &info->image->set->opener, path);
}

static void find_package(struct debug_info *info)
{
	const struct image *image = info->image;
	const char *root = image->set->root;
	char plain[PATH_MAX], directory[PATH_MAX], path[PATH_MAX];
	search_plain_path(plain, image);
	path_format(directory, "%s/usr/lib/debug", root);
	(void)((image->file.build_id.size &&
		try_package(info, search_build_id_path(path, directory, &image->file.build_id,
						       ".dwp"))) ||
	       try_package(info, path_format(path, "%s.dwp", image->file.path)) ||
	       try_package(info, path_format(path, "%s.dwp", info->file.elf->path)) ||
	       try_package(info, path_format(path, "%s%s.dwp", root, plain)) ||
	       try_package(info, path_format(path, "%s%s.dwp", directory, plain)));
}

static bool try_dwo(struct debug_info *info, struct code_unit *unit, const char *path)
{
	if (split_file_open(&unit->dwo, &info->image->set->opener, path) &&
	    !split_file_find_unit(&unit->dwo, unit->in_binary, &unit->split))
		split_file_close(&unit->dwo);
	return unit->dwo.elf.elf;
}

const char *debug_info_dwo_path(char path[PATH_MAX], const char *root, uint64_t dwo_id)
{
	return path_format(path, "%s/usr/lib/debug/.dwo/%016" PRIx64 ".dwo", root, dwo_id);
}

static bool find_dwo(struct debug_info *info, struct code_unit *unit, const struct die *skeleton)
{
	const struct image *image = info->image;
	const char *root = image->set->root, *name = die_string(skeleton, AT_DWO_NAME) ?: "";
	const char *directory = *name == '/' ? "" : die_string(skeleton, AT_COMP_DIR) ?: ".";
	char compiled[PATH_MAX], plain[PATH_MAX], path[PATH_MAX];
	path_format(compiled, "%s/%s", directory, name);
	search_plain_path(plain, image);
	return (*root && try_dwo(info, unit, path_format(path, "%s/%s", root, compiled))) ||
	       try_dwo(info, unit, compiled) ||
	       try_dwo(info, unit, debug_info_dwo_path(path, root, unit->in_binary->dwo_id)) ||
	       try_dwo(info, unit, path_beside(path, image->file.path, name)) ||
	       try_dwo(info, unit, path_beside(path, image->file.path, path_basename(name))) ||
	       try_dwo(info, unit, path_beside(path, plain, name));
}

static bool find_split_unit(struct debug_info *info, struct code_unit *unit,
			    const struct die *skeleton)
{
	if (once_begin(&info->is_package_sought, &info->mutex)) {
		find_package(info);
		once_end(&info->is_package_sought, &info->mutex);
	}
	const char *package = info->package.elf.path, *binary = info->image->identity.path;
	if ((package && split_file_find_unit(&info->package, unit->in_binary, &unit->split)) ||
	    find_dwo(info, unit, skeleton))
		return true;
	// One warning stands for all the units, of which there can be thousands.
	if (package)
		notices_add(
			info->image->set->notices,
			"%s: %s lacks some of its .dwo files or is of another build, so inlined "
			"functions are missing; pack it again",
			binary, package);
	else
		notices_add(info->image->set->notices,
			    "%s: its .dwo files are missing or are of another build, so inlined "
			    "functions are missing; put them, or their package %s.dwp, beside the "
			    "binary",
			    binary, path_basename(binary));
	return false;
}

static struct code_unit *open_unit(struct debug_info *info, struct dwarf_unit *in_binary)
{
	struct code_unit *unit = malloc(sizeof(*unit));
	if (!dwarf_allocated(&info->file, unit))
		return NULL;
	*unit = (struct code_unit){ .in_binary = in_binary,
				    .whole = in_binary,
				    .mutex = PTHREAD_MUTEX_INITIALIZER };
	struct die root;
	if (in_binary->type == DW_UT_skeleton && die_read_root(in_binary, &root) &&
	    find_split_unit(info, unit, &root))
		unit->whole = &unit->split;
	unit->has_scoped_names =
		die_read_root(unit->whole, &root) && die_language_has_scopes(&root);
	return unit;
}

struct code_unit *debug_info_unit(struct debug_info *info, size_t index)
{
	struct unit_slot *slot = &info->slots[index];
	struct dwarf_unit *in_binary = &info->file.units.items[index];
	if (once_begin(&slot->is_open, &in_binary->mutex)) {
		slot->unit = open_unit(info, in_binary);
		once_end(&slot->is_open, &in_binary->mutex);
	}
	return slot->unit;
}
