// A pprof profile as an input, gzipped or not: one of ours, or another program's.
#pragma once

#include "profile/profile.h"
#include "session/session.h"

/** Whether the file starts like a profile. It consumes nothing, so a pipe never does. */
bool pprof_input_recognises(const char *path);

/** Adds the file to the profile, as far as the options' filters, event and depth allow. */
struct unspool_error *pprof_input_read(const char *path, const struct session_options *options,
				       struct profile *profile);
