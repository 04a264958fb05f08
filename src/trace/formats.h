#pragma once

#include "trace/source.h"

trace_source_open pt_source_open, bts_source_open, etm_source_open;

/** Opens the session's trace with the one of those that reads its format. */
trace_source_open trace_source_open_any;
