#pragma once

#include "trace/source.h"

trace_source_open pt_source_open, bts_source_open, etm_source_open;

/** Opens the session's trace with the opener that formats.c lists for its type. */
trace_source_open trace_source_open_any;
