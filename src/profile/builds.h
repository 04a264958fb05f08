// Makes a profile comparable with a base that is another build, or another install, of its
// programs.
#pragma once

#include "profile/profile.h"

/**
 * Compiler clones and versions of a symbol become their function. A binary or a command that only
 * the base has becomes the one that took its place. False when out of memory.
 */
bool profile_match_builds(struct profile *profile);
