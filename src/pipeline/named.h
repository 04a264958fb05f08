// A session's samples or calls with their frames named: the workers do the looking up, and one
// consumer gets the results in the order of time.
#pragma once

#include "profile/profile.h"
#include "session/session.h"

/** The strings last as long as the session. */
struct named_frame {
	const char *function;
	struct image *image; // NULL for a marker, and outside any mapping
	const char *file;    // NULL if unknown, and unless the session inlines
	uint64_t vaddr;	     // that names the frame; 0 for a marker and in a call
	uint32_t line;
	uint32_t flags; // enum frame_flag
};

struct named_event {
	const struct thread *thread;
	const char *comm;
	const char *event_name;
	uint64_t time_ns;
	union {
		struct {
			uint64_t period;
			uint64_t interval_ns; // between samples of a busy thread; 0 if unknown
		} sample;
		struct {
			uint64_t instructions;
			uint32_t depth;
			uint8_t kind; // enum call_event_kind
			bool observed;
		} call;
	};
	int32_t cpu;
	uint32_t frame_count;	     // 1 for a call, and 0 for a gap
	struct named_frame frames[]; // innermost first
};

static inline const struct named_event *named_next(const struct named_event *event)
{
	return (const struct named_event *)(event->frames + event->frame_count);
}

/** Takes the events from `first` up to `end`, which last until it returns. */
typedef struct unspool_error *named_consumer(void *arg, const struct named_event *first,
					     const struct named_event *end);

/** Runs over the samples that a profile of the session counts. */
struct unspool_error *named_samples(struct session *session, named_consumer *consume, void *arg);

/** Runs over the calls of the session's trace. */
struct unspool_error *named_calls(struct session *session, named_consumer *consume, void *arg);
