// Puts the output of slices from several queues into the order of time.
#pragma once

#include "base/buffer.h"
#include "base/heap.h"
#include "schedule/consumer.h"

struct encoded_run {
	uint64_t time_ns; // never decreases
	size_t start;
};

/** What the consumer made of one slice. */
struct encoded {
	struct buffer bytes;
	VEC(struct encoded_run) runs;
	size_t runs_written;
	struct encoded *next; // in a list of spare ones
};

/** What is added to `bytes` next belongs at this time. */
static inline void encoded_set_time(struct encoded *encoded, uint64_t time_ns)
{
	if (encoded->runs.count && vec_last(&encoded->runs)->time_ns >= time_ns)
		return;
	if (!vec_push(&encoded->runs, (struct encoded_run){ time_ns, encoded->bytes.size }))
		encoded->bytes.failed = true;
}

/** Frees a whole list. */
void encoded_free(struct encoded *list);

struct interleaver {
	struct consumer *consumer;
	bool has_one_queue;
	heap waiting;
	uint32_t sequence;
	struct encoded *spare; // emptied, for the caller to take
};

/** Takes `encoded` over. Slices come in order of their start, then of their queue. */
struct unspool_error *interleaver_add(struct interleaver *interleaver, struct encoded *encoded,
				      uint64_t start_ns, uint32_t queue);
struct unspool_error *interleaver_finish(struct interleaver *interleaver);
void interleaver_free(struct interleaver *interleaver);
