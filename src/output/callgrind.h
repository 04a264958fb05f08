// Callgrind's format, which KCachegrind and callgrind_annotate read.
#pragma once

#include "code/counts.h"
#include "output/file.h"
#include "profile/profile.h"

struct callgrind_input {
	struct profile *profile; // that keeps lines
	uint32_t event;
	const char *title;

	/** If set, these give each instruction's own weight, and the profile only the calls. */
	const struct code_counts *counts;
	unsigned naming; // for those
};

struct unspool_error *callgrind_write(const struct callgrind_input *input,
				      struct output_file *file);
