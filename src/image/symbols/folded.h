// Functions that had identical code, and that the linker folded into one. Their symbols share an
// address, so only the source of a call says which of them was meant.
#pragma once

#include "image/symbols/symbols.h"

/** Whether symbols with one address are those of different functions, and not mere aliases. */
bool symbols_are_folded(const struct symbol *symbols, size_t count);

/** Whether a symbol is the one that DWARF names, or a clone of it such as "parse.isra.0". */
bool symbol_has_name(const char *symbol, const char *name);
