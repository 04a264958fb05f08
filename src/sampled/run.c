// Runs the recorded samples through a sink, a batch for each worker at a time.
#include "base/pool.h"
#include "sampled/preload.h"
#include "sampled/sample_reader.h"

struct run {
	struct session *session;
	struct sink *sink;
	struct sample_reader *reader;
	struct buffer *outputs; // one for each worker
	struct preload preload; // its tasks come before the batches
};

/** How many sideband records come before a sample. At equal times they go first. */
static size_t sideband_before(const struct recording *recording, size_t sample)
{
	if (sample >= recording->samples.count)
		return recording->sideband.count;
	return count_up_to(recording->sideband.items, recording->sideband.count, time_ns,
			   recording->samples.items[sample].time_ns);
}

static struct unspool_error *encode_batch(struct run *run, size_t batch, unsigned worker)
{
	struct sink *sink = run->sink;
	const struct recording *recording = run->session->recording;
	size_t first = batch * SAMPLE_BATCH;
	size_t end = MIN(first + SAMPLE_BATCH, recording->samples.count);
	size_t next_sideband = first ? sideband_before(recording, first - 1) : 0;
	// A copy, since the workers' buffers share cache lines.
	struct buffer out = run->outputs[worker];
	out.size = 0;

	// The last batch is never full: its extra turn takes the sideband after the last sample.
	for (size_t i = first; i < end + (end - first < SAMPLE_BATCH); i++) {
		size_t due = sink->sideband ? sideband_before(recording, i) : 0;
		for (; next_sideband < due; next_sideband++)
			sink->sideband(sink, worker, &recording->sideband.items[next_sideband],
				       &out);
		if (i == end || !sink->sample)
			continue;
		sample_reader_expect(run->reader, worker, i, end);
		struct sample sample;
		if (sample_reader_get(run->reader, worker, i, &sample))
			sink->sample(sink, worker, &sample, &out);
	}
	run->outputs[worker] = out;
	if (end > first)
		sample_reader_finish_batch(run->reader, first, end - first);
	run->session->bytes_done += end - first;
	return out.failed ? error_no_memory() : NULL;
}

static struct unspool_error *run_task(void *arg, size_t task, unsigned worker)
{
	struct run *run = arg;
	if (run->session->cancelled)
		return error_cancelled();
	if (task >= run->preload.task_count)
		return encode_batch(run, task - run->preload.task_count, worker);
	preload_run(&run->preload, task);
	return NULL;
}

static struct unspool_error *write_batch(void *arg, size_t task UNUSED, unsigned worker)
{
	struct run *run = arg;
	const struct buffer *out = &run->outputs[worker];
	return out->size ? run->sink->write(run->sink, out->bytes, out->size) : NULL;
}

struct unspool_error *run_recorded_samples(struct session *session, struct sink *sink)
{
	unsigned jobs = session->options.jobs;
	AUTO_FREE struct buffer *outputs = calloc(jobs, sizeof(*outputs));
	if (!outputs)
		return error_no_memory();
	struct run run = { .session = session, .sink = sink, .outputs = outputs };
	struct unspool_error *err = sample_reader_create(session, sink->wants_stacks, &run.reader);
	if (err)
		return err;

	if (sink->wants_stacks)
		preload_plan(session, &run.preload);
	size_t samples = session->recording->samples.count;
	session->bytes_done = 0;
	session->bytes_total = samples; // only the ratio is shown
	err = pool_for_each(jobs, run.preload.task_count + samples / SAMPLE_BATCH + 1, run_task,
			    sink->write ? write_batch : NULL, &run);
	if (!err)
		recorded_give_stackless_time(run.reader, sink, outputs);
	sample_reader_destroy(run.reader);
	for (unsigned i = 0; i < jobs; i++)
		buffer_free(&outputs[i]);
	return err;
}
