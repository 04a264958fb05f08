// The unwinding record of one function of a jitdump, dressed as an ELF file so that libdw reads it.
#pragma once

#include <elfutils/libdw.h>

#include "image/jit/jitdump.h"

/** In that file, the function's code starts at address 0. */
struct jit_frames {
	void *file;
	Elf *elf;
	Dwarf_CFI *cfi; // NULL if libdw refuses the record
};

/** False when out of memory. Close it in either case. */
bool jit_frames_open(struct jit_frames *frames, const struct jitdump *dump,
		     const struct jit_function *function);
void jit_frames_close(struct jit_frames *frames);
