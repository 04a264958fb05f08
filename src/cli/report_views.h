// The values of report's --sort and --call-graph, which take perf's spellings too.
#pragma once

#include "cli/option.h"

option_setter report_set_sort, report_set_graph; // struct report_options
