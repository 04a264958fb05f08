// C++, Rust, D and OCaml names as their authors wrote them.
#pragma once

#include "base/buffer.h"

static inline bool is_ocaml_symbol(const char *symbol)
{
	return symbol[0] == 'c' && starts_with(symbol, "caml") && symbol[4] >= 'A' &&
	       symbol[4] <= 'Z';
}

static inline bool is_ocaml_or_d_symbol(const char *symbol)
{
	return is_ocaml_symbol(symbol) || starts_with(symbol, "_D");
}

/** A quick test that rules most plain names out. */
static inline bool may_be_mangled(const char *symbol)
{
	return symbol[0] == '_' ? symbol[1] && strchr("ZRGD", symbol[1]) : is_ocaml_symbol(symbol);
}

/** Appends the name without its parameters, or the symbol itself if it is not mangled. */
void demangle_symbol(struct buffer *out, const char *symbol);
