// A stack that starts unknown is named by returns that come later, so a streaming run has to look
// ahead. The survey is a run of its own over the whole trace, made only once a stack needs it.
#pragma once

#include "base/lock.h"
#include "pipeline/trace/trace_plan.h"
#include "stack/callers.h"

struct survey {
	struct unspool_error *(*gather)(const struct trace_plan *plan, struct reveals *reveals);
	pthread_mutex_t mutex;
	atomic_bool is_done;
	struct reveals reveals;
	struct unspool_error *err;
};

/** Any worker may ask. After a failure, which stays in `err`, there are fewer. */
static inline const struct reveals *survey_reveals(const struct trace_plan *plan)
{
	struct survey *survey = plan->survey;
	if (!survey->is_done) {
		LOCK_SCOPE(&survey->mutex);
		if (!survey->is_done)
			survey->err = survey->gather(plan, &survey->reveals);
		survey->is_done = true;
	}
	return &survey->reveals;
}
