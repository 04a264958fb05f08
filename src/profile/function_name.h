// Taking the names of functions apart, to shorten them and to match them between builds.
#pragma once

#include "base/buffer.h"
#include "base/words.h"

/** Appends the name with `ellipsis` in place of long template arguments. */
void name_add_without_templates(struct buffer *out, const char *name, const char *ellipsis);

/**
 * The name without a return type and parameters: "java.util.HashMap.merge" of
 * "java.lang.Object java.util.HashMap.merge(java.lang.Object)".
 */
struct word name_qualified(const char *name);

/** A qualified name without its first scope or package. Empty if it has none. */
struct word name_without_outer_scope(struct word qualified);

/**
 * The function that a compiler's clone or a version of a symbol stands for: "hot" of
 * "hot.constprop.0", "hot [clone .cold]" and "hot@@V2".
 */
struct word name_of_original(const char *name);
