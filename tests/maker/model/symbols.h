// The ELF files of a run and their functions, as the driver lists them in the file "symbols".
#ifndef MAKER_SYMBOLS_H
#define MAKER_SYMBOLS_H

#include <stddef.h>
#include <stdint.h>

#define NAME_UNKNOWN 0

struct function {
	uint64_t start, end;
	uint32_t name;
};

struct segment {
	uint64_t address, size, offset;
};

// Addresses are the file's own.
struct object {
	char *host_path, *recorded_path, *interpreter;
	uint64_t low, high, entry;
	uint64_t text, text_size, text_offset; // the first executable segment
	struct segment *texts;		       // all of them: BOLT adds one
	struct function *functions;	       // sorted by address
	size_t text_count, function_count;
};

// A function that a jitdump lists, and when it was generated, in the host's time.
struct generated {
	struct function function;
	uint64_t time;
};

struct symbols {
	struct generated *generated; // in the order of the dump
	size_t generated_count;
	char *dump_host_path, *dump_recorded_path; // NULL if the run wrote no jitdump
	char **names;
	struct object *objects;
	size_t name_count, object_count;
};

void symbols_load(struct symbols *symbols);
// NULL if the file is not among them.
const struct object *symbols_object(const struct symbols *symbols, const char *host_path);
uint64_t symbols_address(const struct symbols *symbols, const struct object *object,
			 const char *name);
// What was last generated at this address by then, or NULL.
const struct function *generated_at(const struct symbols *symbols, uint64_t address, uint64_t time);
// Never NULL: code with no symbol is in one nameless function that starts at 0.
const struct function *function_at(const struct object *object, uint64_t address);

#endif
