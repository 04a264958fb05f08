// What the formats of `unspool export` share. Each is a function listed in export_formats.def.
#pragma once

#include "cli/command.h"
#include "image/find/sources.h"

struct export_settings {
	const struct export_format *format;
	uint64_t min_duration_ns;
	bool marks_inferred;
	source_maps maps;
};

/** Opens the recordings and the output, and writes the one to the other. */
typedef struct unspool_error *exporter(struct invocation *invocation,
				       const struct export_settings *settings);

#define FORMAT(name, help, several) exporter export_##name;
#include "cli/export_formats.def"
#undef FORMAT
