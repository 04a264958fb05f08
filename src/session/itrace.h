// What to make of a trace: perf's --itrace option.
#pragma once

#include "base/error.h"

struct itrace {
	bool instructions; // i
	enum itrace_unit {
		ITRACE_INSTRUCTIONS,
		ITRACE_TICKS,
		ITRACE_NANOSECONDS,
	} unit;
	uint64_t period;     // 0: every instruction
	bool branches;	     // b, and implied by the next two
	bool calls, returns; // c, r: only these branches, with the trace's beginnings and ends
	bool transactions;   // x
	bool ptwrites;	     // w
	bool power;	     // p: also PSB and CBR
	bool events;	     // I
	bool errors;	     // e
	bool hide_overflow_errors, hide_lost_errors; // e-o, e-l
	bool stacks;				     // g
	bool late_stacks;			     // G
	uint32_t stack_size;			     // UINT32_MAX if none was given
	bool last_branches;			     // l
	bool late_last_branches;		     // L
	uint32_t last_branch_count;
	uint64_t skip; // s: this many samples are left out at the start
};

/** What perf makes of a bare --itrace; and `perf script` of that or of none at all. */
#define ITRACE_DEFAULT "ibxwpIe"
#define ITRACE_SCRIPT_DEFAULT "cxwpIe"

/** Replaces all of *itrace. A letter of perf's that we lack is a usage error that names it. */
struct unspool_error *itrace_parse(const char *spec, struct itrace *itrace);
