// A profile in pprof's format, gzipped. Equal profiles give equal bytes.
#pragma once

#include "model/profile.h"
#include "output/file.h"

struct unspool_error *pprof_write(const struct profile *profile, struct output_file *file);
