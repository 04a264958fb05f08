#pragma once

#include "trace/source.h"

#define TRACE_FORMAT(name, type) trace_source_open name##_source_open;
#include "trace/formats.def"
#undef TRACE_FORMAT

/** Opens the session's trace with the opener that formats.def lists for its type. */
trace_source_open trace_source_open_any;
