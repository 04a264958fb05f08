// One text record for each sample, in the layout of `perf script`.
#pragma once

#include "output/file.h"
#include "output/script/fields.h"
#include "output/script/relative_time.h"
#include "session/session.h"

/** Zeroed, they are the defaults. */
struct script_options {
	struct field_choice choices[SCRIPT_TYPE_COUNT];
	bool header, header_only;
	bool nanoseconds;
	enum time_origin time_origin;
	const char *graph_functions; // NULL: show all
	bool hide_stacks;
	bool marks_inferred;
	bool full_source_paths;
	bool pad_paths;	       // before an indented call, as --call-trace does
	bool disassemble;      // the insn field becomes disasm
	uint32_t record_types; // a bit for each PERF_RECORD_* to show besides samples
};

/** Runs the session. */
struct unspool_error *script_write(struct session *session, const struct script_options *options,
				   struct output_file *file);
