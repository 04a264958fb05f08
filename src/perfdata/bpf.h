// The machine code of BPF programs, which perf keeps in a recording's header.
#pragma once

#include "perfdata/recording.h"

/** A program, or one of its subprograms. */
struct bpf_function {
	uint64_t start, size;
	const uint8_t *code;
	const uint8_t *tag; // the hash in its symbol's name; NULL if it was not recorded
};

struct bpf_functions {
	VEC(struct bpf_function) all; // by address
};

/** Programs whose entries are damaged are left out. False when out of memory. */
bool bpf_read_functions(const struct recording *recording, struct bpf_functions *functions);

/** The code of the function that a KSYMBOL record describes, or NULL. */
const uint8_t *bpf_find_code(const struct bpf_functions *functions, const char *name,
			     uint64_t start, uint64_t size);
