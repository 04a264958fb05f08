// All the DWARF of one binary: in it or its debug file, in a dwz supplement, and in split files.
// Each unit is read on first use, and threads can read different units at once.
#pragma once

#include "image/dwarf/lines.h"
#include "image/dwarf/scopes.h"
#include "image/dwarf/split.h"
#include "image/state.h"

/** What has been read of a unit that has code. */
struct code_unit {
	struct dwarf_unit *in_binary;
	struct dwarf_unit *whole; // the split unit, if it has one and that is found; else the same
	bool has_scoped_names;
	struct dwarf_unit split;
	struct split_file dwo;

	pthread_mutex_t mutex; // for loading what follows, and for all use of the lines
	atomic_bool has_scopes, has_call_sites;
	bool has_lines;
	struct scopes scopes;
	struct call_sites call_sites;
	struct line_table lines;
};

struct debug_info {
	struct image *image;
	struct dwarf_file file, supplement;
	struct elf_file supplement_elf;
	struct spans unit_spans;
	struct unit_slot *slots; // one for each of file.units
	pthread_mutex_t mutex;
	atomic_bool is_package_sought;
	struct split_file package;
};

/** NULL if the binary has no DWARF. The image's files must have been located. */
struct debug_info *debug_info_open(struct image *image);

/** Accepts NULL. */
void debug_info_close(struct debug_info *info);

/** By its index in file.units. Looks for its split half, and warns if that is missing. */
struct code_unit *debug_info_unit(struct debug_info *info, size_t index);

/** NULL if no unit has code there. */
static inline struct code_unit *debug_info_find(struct debug_info *info, uint64_t link_vaddr)
{
	uint32_t number = spans_find(&info->unit_spans, link_vaddr);
	return number ? debug_info_unit(info, number - 1) : NULL;
}

/** Where, under a --symfs directory, a .dwo file is kept whatever its first place was. */
const char *debug_info_dwo_path(char path[PATH_MAX], const char *root, uint64_t dwo_id);
