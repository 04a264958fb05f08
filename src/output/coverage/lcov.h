// Coverage in lcov's tracefile format, which genhtml and most services for coverage read.
#pragma once

#include "output/coverage/coverage.h"
#include "output/file.h"

/** It sorts the coverage, to which nothing can then be added. */
struct unspool_error *lcov_write(struct coverage *coverage, struct output_file *file);
