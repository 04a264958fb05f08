// The name of the function that a DIE stands for.
#pragma once

#include "base/buffer.h"
#include "image/dwarf/die.h"

/** Its symbol, or else its bare name as the source has it, or else NULL. */
const char *die_symbol(const struct die *function);

/**
 * Appends the name to show. GCC gives no symbol to C++ functions that other files cannot see, so
 * such a name is made of the DIEs around it: "parse::{lambda at 12:9}::operator()".
 */
void die_add_name(struct buffer *out, const struct die *function, bool has_scopes);

/** Whether the unit's language puts functions in namespaces and classes. */
bool die_language_has_scopes(const struct die *root);
