// Which function, inlined or not, each address of a compilation unit belongs to, and which function
// each of its calls names.
#pragma once

#include "image/dwarf/units.h"

struct source_frame;

struct scope {
	const uint8_t *die;
	uint32_t caller; // the scope that it is inlined into, from 1; 0 for a real function
	uint32_t depth;	 // how many callers it has
	uint32_t call_file, call_line;
	const struct source_frame *_Atomic frames[2]; // mangled and demangled, once asked for
};

struct scopes {
	VEC(struct scope) all;
	struct spans spans;
};

/** What is damaged is left out, with a warning. */
void scopes_read(struct dwarf_unit *unit, struct scopes *scopes);
void scopes_free(struct scopes *scopes);

/** The innermost one, or NULL. */
static inline struct scope *scopes_find(const struct scopes *scopes, uint64_t link_vaddr)
{
	uint32_t number = spans_find(&scopes->spans, link_vaddr);
	return number ? &scopes->all.items[number - 1] : NULL;
}

static inline struct scope *scope_caller(const struct scopes *scopes, const struct scope *scope)
{
	return scope->caller ? &scopes->all.items[scope->caller - 1] : NULL;
}

struct call_site {
	uint64_t return_vaddr;
	const uint8_t *die;
};

struct call_sites {
	VEC(struct call_site) all; // sorted
};

void call_sites_read(struct dwarf_unit *unit, struct call_sites *sites);
