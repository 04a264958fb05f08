// The columns of `script`, and perf's -F option that chooses them.
#pragma once

#include "base/error.h"

enum script_field {
	FIELD_COMM = 1 << 0,
	FIELD_PID = 1 << 1,
	FIELD_TID = 1 << 2,
	FIELD_CPU = 1 << 3,
	FIELD_MISC = 1 << 4,
	FIELD_TIME = 1 << 5,
	FIELD_PERIOD = 1 << 6,
	FIELD_EVENT = 1 << 7,
	FIELD_FLAGS = 1 << 8,
	FIELD_TRACE = 1 << 9,
	FIELD_SYNTH = 1 << 10,
	FIELD_CALLINDENT = 1 << 11,
	FIELD_ADDR = 1 << 12,
	FIELD_IP = 1 << 13,
	FIELD_SYM = 1 << 14,
	FIELD_SYMOFF = 1 << 15,
	FIELD_DSO = 1 << 16,
	FIELD_DSOFF = 1 << 17,
	FIELD_SRCLINE = 1 << 18,
	FIELD_UREGS = 1 << 19,
	FIELD_BRSTACK = 1 << 20,
	FIELD_BRSTACKSYM = 1 << 21,
	FIELD_BRSTACKOFF = 1 << 22,
	FIELD_INSNLEN = 1 << 23,
	FIELD_INSN = 1 << 24,
	FIELD_DISASM = 1 << 25,
	FIELD_IPC = 1 << 26,
};

#define FIELDS_OF_PLACE (FIELD_IP | FIELD_SYM | FIELD_SYMOFF | FIELD_DSO)
#define FIELDS_OF_BRANCH_STACK (FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF)
#define FIELDS_OF_INSTRUCTION (FIELD_INSNLEN | FIELD_INSN | FIELD_DISASM)

/** The kinds of event that -F tells apart by a prefix. */
enum script_type {
	SCRIPT_HARDWARE,
	SCRIPT_SOFTWARE,
	SCRIPT_TRACEPOINT,
	SCRIPT_RAW,
	SCRIPT_BREAKPOINT,
	SCRIPT_SYNTHESISED,
	SCRIPT_TYPE_COUNT,
};

/** Zeroed, it chooses the default. */
struct field_choice {
	bool replaces_default;
	uint32_t added, removed; // enum script_field
};

/** Applies one -F, such as "comm,tid", "+pid,-dso" or "sw:ip,sym". */
struct unspool_error *script_fields_parse(const char *text,
					  struct field_choice choices[SCRIPT_TYPE_COUNT]);

static inline uint32_t script_fields_chosen(const struct field_choice *choice, uint32_t defaults)
{
	return ((choice->replaces_default ? 0 : defaults) | choice->added) & ~choice->removed;
}

const char *script_field_name(enum script_field field);
