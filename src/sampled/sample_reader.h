// Turns the samples that the kernel recorded into samples with right stacks.
#pragma once

#include "session/sink.h"

/** Runs a session whose trace, if it has one, is left alone. Adds to the session's summary. */
struct unspool_error *run_recorded_samples(struct session *session, struct sink *sink);

/** The parts of that, for a run that merges the samples with a trace. */
struct sample_reader;

struct unspool_error *sample_reader_create(struct session *session, bool wants_stacks,
					   struct sample_reader **reader);

/** Adds to the session's summary. Accepts NULL. */
void sample_reader_destroy(struct sample_reader *reader);

/** Says that the worker will get the samples from `first` up to `end` next, in order. */
void sample_reader_expect(struct sample_reader *reader, unsigned worker, size_t first, size_t end);

/**
 * Makes the sample for recording.samples[index], valid until the worker's next call.
 * False if the filters or --event leave it out.
 */
bool sample_reader_get(struct sample_reader *reader, unsigned worker, size_t index,
		       struct sample *sample);

/** Under --weight wall or off-cpu, once the workers are done: the time that no sample has. */
void recorded_give_stackless_time(struct sample_reader *reader, struct sink *sink,
				  struct buffer *out);

#define SAMPLE_BATCH 512

/** Says that one or more samples have been dealt with. Now and then that frees their memory. */
void sample_reader_finish_batch(struct sample_reader *reader, size_t first, size_t count);

/** Lets one or more samples, and what lies near them in the file, leave memory at once. */
void sample_reader_release(const struct recording *recording, size_t first, size_t count);
