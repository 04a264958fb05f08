// With -gsplit-dwarf the binary holds only a skeleton of each unit. The rest is in a .dwo file, or
// in a .dwp package of all those files. The unit's ID tells the right one.
#pragma once

#include "image/dwarf/units.h"

/** A .dwo or a .dwp file. It must stay where it was opened. A zeroed one is closed. */
struct split_file {
	struct elf_file elf;
	struct dwarf_file dwarf;
};

bool split_file_open(struct split_file *file, struct elf_opener *opener, const char *path);
void split_file_close(struct split_file *file);

/** Sets `unit` to the skeleton's other half. False if the file has none with that ID. */
bool split_file_find_unit(struct split_file *file, struct dwarf_unit *skeleton,
			  struct dwarf_unit *unit);
