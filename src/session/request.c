#include "session/request.h"

struct request request_as_given(struct session *session)
{
	return (struct request){ .session = session, .itrace = session->options.itrace };
}

static bool counts_recorded_samples(const struct session *session, const struct itrace *itrace)
{
	return !session_has_trace(session) || session->options.event ||
	       (itrace->late_stacks && session->recording->samples.count);
}

struct request request_stacks(struct session *session, const struct itrace *itrace)
{
	struct request request = { .session = session, .gives_branch_stacks = true };
	if (counts_recorded_samples(session, itrace)) {
		request.kind = SAMPLE_RECORDED;
		request.itrace.late_stacks = true;
	} else {
		request.kind = itrace->instructions ? SAMPLE_INSTRUCTIONS
			       : itrace->branches   ? SAMPLE_BRANCH
						    : SAMPLE_TRANSACTION;
		request.is_exact =
			!itrace->instructions && !itrace->branches && !itrace->transactions;
		request.itrace = *itrace;
		request.itrace.stacks = true;
	}
	request.itrace.stack_size =
		itrace->stacks || itrace->late_stacks ? itrace->stack_size : UINT32_MAX;
	return request;
}
