// An interactive flame graph, as one HTML file that needs nothing else.
#pragma once

#include "output/file.h"
#include "profile/profile.h"

/** `base_title` is NULL unless the profile has a base. */
struct unspool_error *flame_write(const struct profile *profile, const char *title,
				  const char *base_title, struct output_file *file);
