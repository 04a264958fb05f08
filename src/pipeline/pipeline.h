// The ways to run a session. Each sets its summary and adds to its notices.
#pragma once

#include "session/request.h"
#include "session/sink.h"

struct code_counts;
struct consumer;
struct profile;
struct tally;

/** Gives the sink the recorded samples and those that it makes of the trace, in order of time. */
struct unspool_error *pipeline_samples(const struct request *request, struct sink *sink);

/** Gives the sink the calls in the trace, in order of time. */
struct unspool_error *pipeline_calls(struct session *session, struct call_sink *sink);

/** Counts each instruction and branch of the session's trace, as replay_counts() describes. */
struct unspool_error *pipeline_counts(struct session *session, struct consumer *other,
				      struct code_counts *counts);

/** Adds the stacks that request_stacks() chooses for the session to a profile, with their weights.
 */
struct unspool_error *pipeline_profile(struct session *session, struct profile *profile);

/** The same, for a profile that keeps lines. Samples always have all their places. */
struct unspool_error *pipeline_profile_by_places(struct session *session,
						 const struct places *places,
						 struct profile *profile);

/** Stops short of naming: fills a zeroed tally for each of the session's `jobs`, by address. */
struct unspool_error *pipeline_tallies(struct session *session, const struct places *places,
				       struct tally *tallies);

/** Those do this themselves. It is for the end of a run that was started some other way. */
void pipeline_report_missing_binaries(struct session *session);
