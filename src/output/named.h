// A session's samples or calls, for one consumer that needs them in the order of time. The workers
// look the addresses up, so little is left for the consumer's thread.
#pragma once

#include "model/sample.h"
#include "session/request.h"
#include "symbolize/site.h"

/** Where and when something happened. */
struct named_origin {
	const struct thread *thread;
	const char *comm;
	uint64_t time_ns;
	int32_t cpu;
};

struct named_address {
	const struct site *site; // lasts until the run ends; each worker has its own
	uint64_t vaddr;		 // that was looked up; 0 for a marker
	uint32_t flags;		 // enum frame_flag
};

struct named_sample {
	struct named_origin origin;
	const char *event_name;
	uint64_t period;
	uint64_t interval_ns; // between samples of a busy thread; 0 if unknown
	uint32_t address_count;
	struct named_address addresses[]; // innermost first
};

static inline const struct named_sample *named_sample_after(const struct named_sample *sample)
{
	return (const struct named_sample *)(sample->addresses + sample->address_count);
}

/** A struct call_batch that may be kept. Name its functions with site_of_function(). */
struct named_calls {
	struct named_origin origin;
	size_t count;
	struct call_event events[];
};

static inline const struct named_calls *named_calls_after(const struct named_calls *calls)
{
	return (const struct named_calls *)(calls->events + calls->count);
}

/** Takes the samples or batches of calls from `first` up to `end`, which last until it returns. */
typedef struct unspool_error *named_consumer(void *arg, const void *first, const void *end);

/** Runs over the samples that a profile of the request counts. `naming` is of enum naming. */
struct unspool_error *named_samples(const struct request *request, unsigned naming,
				    named_consumer *consume, void *arg);

/** Runs over the calls of the session's trace. */
struct unspool_error *named_calls(struct session *session, named_consumer *consume, void *arg);
