// Enters the frames that a site stands for in a profile. It is the one way from a recording's
// addresses to numbered frames, so that no output can lose a mark.
#pragma once

#include "profile/profile.h"
#include "symbolize/site.h"

/** Set `profile` and zero the rest. It serves the sites of one session. */
struct site_frames {
	struct profile *profile;
	VEC(uint32_t) frames; // the profile's, of one site after another
	struct table modules; // the profile's, by image
};

void site_frames_free(struct site_frames *list);

/** Appends the site's frames, outermost first. False when out of memory. */
bool site_frames_add(struct site_frames *list, const struct site *site, uint32_t flags);
