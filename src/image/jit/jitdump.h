// The jitdump format, in which a JIT compiler logs each piece of code that it makes.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "image/image.h"

/** The contents of an .eh_frame section. Its addresses assume that it follows the code. */
struct jit_unwinding {
	const uint8_t *eh_frame; // NULL if there is none
	size_t size;
};

struct jit_function {
	uint64_t offset, size; // of its code, in the dump
	const char *name;
	struct jit_unwinding unwinding;
};

struct jit_line {
	uint64_t offset; // it holds from here to the next line or the end of the function
	const char *file;
	uint32_t line;
};

/** The strings point into the dump. */
struct jitdump {
	uint16_t elf_machine;
	uint64_t opened; // the time in the header
	bool big_endian;
	bool counts_cycles;		    // its times are the CPU's counter, not nanoseconds
	VEC(struct jit_function) functions; // by offset
	VEC(struct jit_line) lines;	    // by offset
	VEC(struct jit_load) loads;	    // in the order of the dump
};

/** After an error, which gives the place and the cause, `dump` holds all that came before it. */
struct unspool_error *jitdump_parse(const void *bytes, size_t size, struct jitdump *dump);
void jitdump_free(struct jitdump *dump);
