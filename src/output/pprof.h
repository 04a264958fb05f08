// A profile in pprof's format, gzipped. Equal profiles give equal bytes.
#pragma once

#include "output/file.h"
#include "profile/profile.h"

struct unspool_error *pprof_write(const struct profile *profile, struct output_file *file);
