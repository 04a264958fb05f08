#include "schedule/schedule.h"

#include "base/lock.h"
#include "base/pool.h"
#include "schedule/during.h"
#include "schedule/stitch.h"

// How many jobs may be ahead of the output. It is what bounds memory.
#define JOB_LIMIT(workers) (3 * (size_t)(workers) / 2 + 3)

struct worker {
	struct tracer tracer;
	struct replay replay;
};

/** The mutex guards all but the stitcher and the interleaver, which one worker holds at a time. */
struct schedule {
	const struct plan *plan;
	_Atomic uint64_t *bytes_done;
	struct worker *workers;
	struct lanes lanes;
	struct stitcher stitcher;
	struct interleaver interleaver;

	pthread_mutex_t mutex;
	pthread_cond_t changed;
	struct unspool_error *err;
	bool is_stitching, is_writing;
	heap next_slices;		// of each lane that has any left
	size_t claimed;			// no step before this one in lanes.by_time is unclaimed
	size_t jobs_ahead, jobs_behind; // that stitching has not begun, and has finished
	size_t job_limit;
	struct job_slice *to_write, *to_replay, *last; // one list, in the order of stitching
	struct job *spare_jobs;
	struct encoded *spare_encoded;
	size_t spare_encoded_count;
};

static void fail(struct schedule *self, struct unspool_error *err)
{
	if (self->err)
		error_free(err);
	else
		self->err = err;
}

/** Lets the other workers at the schedule while this one works. */
#define UNLOCKED(self, ...)                                                                        \
	do {                                                                                       \
		pthread_cond_broadcast(&(self)->changed);                                          \
		pthread_mutex_unlock(&(self)->mutex);                                              \
		__VA_ARGS__;                                                                       \
		pthread_mutex_lock(&(self)->mutex);                                                \
	} while (0)

static struct lane_step *awaited_step(const struct schedule *self)
{
	const struct lane *lane = self->next_slices.count ? self->next_slices.items[0].item : NULL;
	return lane ? &lane->steps.items[lane->step] : NULL;
}

static struct lane_step *choose_step(struct schedule *self)
{
	// One lane may be needed before its turn, so that one is let in past those ahead.
	struct lane_step *awaited = self->is_stitching ? NULL : awaited_step(self);
	if (awaited && !awaited->is_claimed && self->jobs_behind < self->job_limit)
		return awaited;
	if (self->jobs_ahead + self->jobs_behind >= self->job_limit)
		return NULL;
	for (; self->claimed < self->lanes.by_time.count; self->claimed++)
		if (!self->lanes.by_time.items[self->claimed]->is_claimed)
			return self->lanes.by_time.items[self->claimed];
	return NULL;
}

static bool try_decode(struct schedule *self, unsigned worker)
{
	struct lane_step *step = choose_step(self);
	if (!step)
		return false;
	struct job *job = self->spare_jobs ? self->spare_jobs : calloc(1, sizeof(*job));
	if (!job) {
		fail(self, error_no_memory());
		return true;
	}
	self->spare_jobs = job->next;
	step->is_claimed = true;
	self->jobs_ahead++;
	job->lane = step->lane;
	job->chunk = step->chunk;
	job->next_chunk_ns = step == vec_last(&step->lane->steps) ? UINT64_MAX : step[1].time_ns;
	bool fits;
	UNLOCKED(self, fits = job_decode(job, self->plan, worker, &self->workers[worker].tracer));
	step->job = job;
	if (job->flow.is_too_long)
		fail(self, error_format("%s: its trace has more than %u branches between two sync "
					"points, which is the limit; the file is corrupt, or the "
					"binaries are not those that ran",
					self->plan->session->recording->path, FLOW_BRANCH_LIMIT));
	else if (!fits)
		fail(self, error_no_memory());
	return true;
}

static bool replay(struct schedule *self, unsigned worker, struct job_slice *slice,
		   struct thread_progress *thread, struct queue_progress *queue)
{
	struct replay *replay = &self->workers[worker].replay;
	if (self->plan->session->options.filter.call.thread && slice->job->chunk) {
		replay_around_call(replay, slice, thread, queue);
	} else {
		replay_enter(replay, slice, slice->job->chunk ? thread : NULL, queue);
		self->plan->consumer->replay(self->plan->consumer, replay);
		replay_leave(replay);
	}
	return !replay->failed;
}

static bool give_buffer(struct schedule *self, struct job_slice *slice)
{
	if (!self->plan->needs.output || slice->encoded)
		return true;
	self->spare_encoded_count -= self->spare_encoded != NULL;
	slice->encoded =
		self->spare_encoded ? self->spare_encoded : calloc(1, sizeof(struct encoded));
	if (slice->encoded)
		self->spare_encoded = take(slice->encoded->next);
	return slice->encoded;
}

static bool stitch(struct schedule *self, unsigned worker, struct job_slice *slice)
{
	struct thread_progress *thread = stitcher_enter(&self->stitcher, slice);
	if (self->stitcher.failed)
		return false;
	if (self->plan->replays_in_order)
		return replay(self, worker, slice, thread, &slice->job->lane->progress);
	return stitcher_pass(&self->stitcher, slice, thread);
}

static bool queue_lane(struct schedule *self, struct lane *lane, uint64_t after_ns)
{
	if (lane->step == lane->steps.count)
		return true;
	const struct lane_step *step = &lane->steps.items[lane->step];
	const struct job *job = step->job;
	uint64_t time_ns = job && job->slices_stitched
				   ? job->slices.items[job->slices_stitched].start.time_ns
				   : step->time_ns;
	time_ns = MAX(MAX(time_ns, after_ns), lane->progress.order_ns);
	return heap_push(&self->next_slices, (struct heap_entry){ time_ns, lane->index, lane });
}

static bool try_stitch(struct schedule *self, unsigned worker)
{
	struct lane_step *step = self->is_stitching ? NULL : awaited_step(self);
	if (!step || !step->job)
		return false;
	struct job *job = step->job;
	struct job_slice *slice = &job->slices.items[job->slices_stitched];
	bool fits = !self->plan->replays_in_order || give_buffer(self, slice);
	slice->order_ns = heap_pop(&self->next_slices).key;
	slice->is_replayed = self->plan->replays_in_order;
	slice->next = NULL;
	self->is_stitching = true;
	if (fits)
		UNLOCKED(self, fits = stitch(self, worker, slice));
	self->is_stitching = false;

	self->jobs_ahead -= job->slices_stitched++ == 0;
	if (job->slices_stitched == job->slice_count) {
		self->jobs_behind++;
		step->lane->step++;
	}
	*(self->to_write ? &self->last->next : &self->to_write) = slice;
	self->last = slice;
	if (!self->to_replay && !slice->is_replayed)
		self->to_replay = slice;
	if (!queue_lane(self, step->lane, slice->order_ns) || !fits)
		fail(self, error_no_memory());
	return true;
}

static bool try_replay(struct schedule *self, unsigned worker)
{
	struct job_slice *slice = self->to_replay;
	if (!slice)
		return false;
	self->to_replay = slice->next;
	bool fits = give_buffer(self, slice);
	if (fits)
		UNLOCKED(self, fits = replay(self, worker, slice, &slice->thread, &slice->queue));
	slice->is_replayed = true;
	if (!fits)
		fail(self, error_no_memory());
	return true;
}

static void retire(struct schedule *self, struct job *job)
{
	struct lane *lane = job->lane;
	lane->steps.items[lane->steps_retired++].job = NULL;
	if (job->chunk && self->bytes_done)
		*self->bytes_done += job->chunk->size;
	self->jobs_behind--;
	job->next = self->spare_jobs;
	self->spare_jobs = job;
}

/** Only a few are kept: each grows in time to the size that the longest slice needs. */
static void collect_buffers(struct schedule *self)
{
	while (self->interleaver.spare) {
		struct encoded *spare = self->interleaver.spare;
		self->interleaver.spare = take(spare->next);
		if (self->spare_encoded_count == self->job_limit) {
			encoded_free(spare);
			continue;
		}
		spare->next = self->spare_encoded;
		self->spare_encoded = spare;
		self->spare_encoded_count++;
	}
}

static bool try_write(struct schedule *self)
{
	struct job_slice *slice = self->to_write;
	if (self->is_writing || !slice || !slice->is_replayed)
		return false;
	if (self->plan->needs.output) {
		struct unspool_error *err;
		self->is_writing = true;
		UNLOCKED(self, err = interleaver_add(&self->interleaver, take(slice->encoded),
						     slice->order_ns, slice->job->lane->index));
		self->is_writing = false;
		fail(self, err);
		collect_buffers(self);
	}
	self->to_write = slice->next;
	if (++slice->job->slices_done == slice->job->slice_count)
		retire(self, slice->job);
	return true;
}

static void work(void *arg, unsigned worker)
{
	struct schedule *self = arg;
	LOCK_SCOPE(&self->mutex);
	while (!self->err && (self->next_slices.count || self->is_stitching || self->to_write)) {
		// Later stages come first: they free memory, and find their data in the cache.
		if (self->plan->session->cancelled)
			fail(self, error_cancelled());
		else if (!try_write(self) && !try_replay(self, worker) &&
			 !try_stitch(self, worker) && !try_decode(self, worker))
			pthread_cond_wait(&self->changed, &self->mutex);
	}
	pthread_cond_broadcast(&self->changed);
}

static bool prepare(struct schedule *self)
{
	const struct plan *plan = self->plan;
	const struct session *session = plan->session;
	self->job_limit = JOB_LIMIT(session->options.jobs);
	self->workers = calloc(session->options.jobs, sizeof(*self->workers));
	if (!self->workers || !lanes_lay_out(&self->lanes, plan) ||
	    !stitcher_init(&self->stitcher, plan, self->lanes.lanes.count))
		return false;
	for (unsigned i = 0; i < session->options.jobs; i++) {
		struct code_cache *code =
			i ? code_cache_create_sibling(self->workers[0].tracer.code)
			  : code_cache_create(session->machine);
		if (!code)
			return false;
		self->workers[i] =
			(struct worker){ .tracer = { .detail = plan->needs.detail,
						     .machine = session->machine,
						     .code = code,
						     .timeless = plan->source->timeless },
					 .replay = { .plan = plan, .worker = i, .code = code } };
		if (plan->decoder_counts)
			self->workers[i].tracer.counter = &plan->needs.counters[i];
	}
	vec_for_each(lane, &self->lanes.lanes)
		if (!queue_lane(self, lane, 0))
			return false;
	self->interleaver = (struct interleaver){ .consumer = plan->consumer,
						  .has_one_queue = self->next_slices.count == 1 };
	return true;
}

static struct unspool_error *finish(struct schedule *self, struct pass_outcome *outcome)
{
	const struct plan *plan = self->plan;
	struct stitcher *stitcher = &self->stitcher;
	*outcome = (struct pass_outcome){ stitcher->faults, stitcher->instructions, false };
	for (unsigned i = 0; i < plan->session->options.jobs; i++)
		outcome->was_visible |= self->workers[i].replay.was_visible;
	if (plan->journal)
		plan->journal->is_complete = true;
	return interleaver_finish(&self->interleaver)
		       ?: plan->consumer->finish(plan->consumer, stitcher->threads,
						 stitcher->thread_count);
}

static void destroy(struct schedule *self)
{
	for (unsigned i = 0; self->workers && i < self->plan->session->options.jobs; i++)
		code_cache_destroy(self->workers[i].tracer.code);
	free(self->workers);
	vec_for_each(step, &self->lanes.by_time)
		job_free((*step)->job);
	while (self->spare_jobs) {
		struct job *job = self->spare_jobs;
		self->spare_jobs = job->next;
		job_free(job);
	}
	encoded_free(self->spare_encoded);
	interleaver_free(&self->interleaver);
	stitcher_free(&self->stitcher);
	lanes_free(&self->lanes);
	vec_free(&self->next_slices);
}

struct unspool_error *schedule_run(const struct plan *plan, _Atomic uint64_t *bytes_done,
				   struct pass_outcome *outcome)
{
	CLEANUP(destroy)
	struct schedule self = { .plan = plan,
				 .bytes_done = bytes_done,
				 .mutex = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	struct unspool_error *err = plan->consumer->start(plan->consumer, plan);
	if (err)
		return err;
	if (!prepare(&self))
		return error_no_memory();
	pool_run(MIN(plan->session->options.jobs, self.lanes.by_time.count), work, &self);
	return self.err ?: finish(&self, outcome);
}
