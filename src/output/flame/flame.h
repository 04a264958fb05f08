// Flame graphs: a page that needs no other file, or a picture.
#pragma once

#include "image/find/sources.h"
#include "output/file.h"
#include "profile/profile.h"

struct flame_options {
	const char *title;
	const char *base_title; // NULL unless the profile has a base
	bool normalises;	// the base is scaled to weigh as much as the profile
	const char *filters;	// the options that left something out, or ""
	const struct intern_set *warnings;
	/** NULL to leave source lines out. Its notices go into the page too. */
	struct source_finder *sources;
};

struct unspool_error *flame_write_html(const struct profile *profile,
				       const struct flame_options *options,
				       struct output_file *file);

/** Of the profile's first event. */
struct unspool_error *flame_write_svg(const struct profile *profile,
				      const struct flame_options *options,
				      struct output_file *file);
