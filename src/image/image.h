// An image is one binary, or other body of code, that a recording maps. It loads what it is asked
// for on first use. Every function here is thread-safe, and what it returns lasts as long as the
// image set.
//
// Places in an image are offsets: vaddr - mapping.start + mapping.offset. For an ELF file that a
// process maps, that is the offset in the file.
#pragma once

#include "arch/arch.h"
#include "model/build_id.h"

struct image;

/** As the recording names it, such as "/usr/bin/perl" or "[kernel.kallsyms]". */
const char *image_path(const struct image *image);

/** Counts from 0 within the image set. */
uint32_t image_index(const struct image *image);

bool image_is_jit(const struct image *image);
bool image_is_jitdump(const struct image *image);
bool image_is_vdso(const struct image *image);

/** The recording's, or else the file's. */
const struct build_id *image_build_id(struct image *image);

/** NULL if the binary is missing or is not the right one. */
const struct arch *image_arch(struct image *image);

/** The code from `offset` to the end of its segment, or NULL if there is none to be had. */
const uint8_t *image_code(struct image *image, uint64_t offset, size_t *size);

/** Whether a program starts at this offset: the ELF entry point. */
bool image_is_entry_point(struct image *image, uint64_t offset);

/**
 * A stretch of code with one name. They tile the image: each is a symbol, or else the range of an
 * FDE, or else the space between those. Equal functions have equal pointers.
 */
struct function {
	struct image *image;
	uint64_t start, end;
	const char *symbol;	       // as in the symbol table; NULL if there is none
	const struct function *parent; // for a .cold part the function it belongs to; else itself
	bool is_bounded;	       // a symbol or an FDE says that a function starts at `start`
	bool is_kernel;
	bool is_folded; // the linker gave this code to several functions
};

/** NULL only when out of memory. A missing binary is one function without a symbol. */
const struct function *image_function(struct image *image, uint64_t offset);

/** Of the functions that share this one's code, the one with that symbol, or NULL. */
const struct function *function_among_folded(const struct function *folded, const char *name);

/** Demangled without parameters if asked. With no symbol it is like "[libz.so.1+0x3a40]". */
const char *function_name(const struct function *function, bool demangle);

struct source_frame {
	const char *function; // of an inlined function; NULL for the last, which is the real one
	const char *file;     // NULL if unknown
	uint32_t line;
};

/** Whether any offset may have source frames. It opens the debug information. */
bool image_has_source(struct image *image);

/** The source at an offset, innermost inlined function first. 0 frames without DWARF. */
size_t image_source(struct image *image, uint64_t offset, bool demangle,
		    const struct source_frame **frames);

/** The same without files and lines, which take much longer to read. */
size_t image_inlined(struct image *image, uint64_t offset, bool demangle,
		     const struct source_frame **frames);

/** Where an exception passing through the instruction at `offset` lands, by the LSDA. */
bool image_landing_pad(struct image *image, uint64_t offset, uint64_t *pad_offset);

/** From this time on, the code at `offset` of a jitdump ran at `vaddr`. */
struct jit_load {
	uint64_t time;
	uint64_t vaddr, size;
	uint64_t offset;
	int32_t pid; // as the process knows itself: a forked one may write to its parent's dump
};

/** What a jitdump says happened. */
struct jit_log {
	const struct jit_load *loads;
	size_t count;
	uint64_t opened;    // the time in its header
	bool counts_cycles; // the times are the CPU's counter, not CLOCK_MONOTONIC's
};

struct jit_log image_jit_log(struct image *image);

enum image_state {
	IMAGE_FOUND,
	IMAGE_NAMES_ONLY, // a symbol list or a JIT map names the code, but does not hold it
	IMAGE_MISSING,
	IMAGE_WRONG, // there is a file, but not the one that was recorded
};

struct image_status {
	enum image_state state;
	const char *file; // that is in use, or that was refused; NULL if missing
	// Why it was refused, such as "has build ID 12ab...". One that is in use has a problem only
	// if it is cut short.
	const char *problem;
};

/** Looks for the binary, if nothing has yet. */
struct image_status image_status(struct image *image);

/** Like "its debug file ... is cut short", or NULL if nothing is amiss. It asks no server. */
const char *image_debug_problem(struct image *image);

/** Counts a sample or a gap against the binary if it is missing, for the warning about it. */
void image_count_miss(struct image *image);
