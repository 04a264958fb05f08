// Turns the samples that the kernel recorded into samples with right stacks.
#pragma once

#include "session/sink.h"

/** Runs a session whose trace, if it has one, is left alone. Adds to the session's summary. */
struct unspool_error *recorded_run(struct session *session, struct sink *sink);

/** The parts of that, for a run that merges the samples with a trace. */
struct recorded;

struct unspool_error *recorded_create(struct session *session, bool wants_stacks,
				      struct recorded **recorded);

/** Adds to the session's summary. Accepts NULL. */
void recorded_destroy(struct recorded *recorded);

/**
 * Makes the sample for recording.samples[index], valid until the worker's next call.
 * False if the filters or --event leave it out.
 */
bool recorded_sample(struct recorded *recorded, unsigned worker, size_t index,
		     struct sample *sample);

/** Under --weight wall or off-cpu, once the workers are done: the time that no sample has. */
void recorded_give_stackless_time(struct recorded *recorded, struct sink *sink, struct buffer *out);

#define RECORDED_BATCH 512

/** Says that one or more samples have been dealt with. Now and then that frees their memory. */
void recorded_finish_batch(struct recorded *recorded, size_t first, size_t count);

/** Lets one or more samples, and what lies near them in the file, leave memory at once. */
void recorded_release(const struct recording *recording, size_t first, size_t count);
