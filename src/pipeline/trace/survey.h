// A stack that starts unknown is named by returns that come later, so a streaming run has to look
// ahead. The survey is a run of its own over the whole trace, made only once a stack needs it.
#pragma once

#include "base/lock.h"
#include "pipeline/trace/trace_plan.h"
#include "stack/hindsight/hindsight.h"

struct survey {
	struct unspool_error *(*gather)(const struct trace_plan *plan, struct journal *journal);
	pthread_mutex_t mutex;
	atomic_bool is_done;
	struct journal journal;
	struct unspool_error *err;
};

/** Any worker may ask. After a failure, which stays in `err`, all callers are unknown. */
static inline struct verdict survey_verdict(const struct trace_plan *plan, const struct base *base)
{
	struct survey *survey = plan->survey;
	if (!base_is_guess(base))
		return hindsight_verdict(NULL, base);
	if (!survey->is_done) {
		LOCK_SCOPE(&survey->mutex);
		if (!survey->is_done)
			survey->err = survey->gather(plan, &survey->journal);
		survey->is_done = true;
	}
	return survey->err ? (struct verdict){ .is_truncated = true }
			   : hindsight_verdict(&survey->journal, base);
}
