// Counts the gaps in a trace, and reports each kind once, with its remedy.
#pragma once

#include "session/session.h"

struct fault_log {
	uint64_t counts[FAULT_LIMIT];
	struct trace_note first[FAULT_LIMIT];
	uint64_t unmapped; // gaps for want of code, at addresses that no binary covers
	struct trace_note first_unmapped;
	uint64_t undecodable; // those where the code is there
	struct trace_note first_undecodable;
};

void fault_log_add(struct fault_log *log, const struct trace_note *note,
		   const struct context *context);
void fault_log_report(const struct fault_log *log, struct session *session);
