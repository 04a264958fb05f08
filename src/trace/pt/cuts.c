#include "trace/pt/cuts.h"

#include "trace/pt/decoder.h"

// Bytes of timing packets and padding that may come before the very first PSB.
#define PREAMBLE_LIMIT 64

/** A PSB, or the end of the bytes that were searched for one. */
struct cut {
	uint64_t position;
	uint64_t time_ns; // 0 if it gives none
};

struct cutter {
	struct aux_trace *trace;
	const struct pt_clock_config *clock;
	bool is_snapshot;
	struct trace_request request;
	struct trace_source *source;
	uint64_t late_bytes;	 // how much of this queue has been listed after the window's end
	uint64_t unsynced_bytes; // of snapshots that hold no PSB
};

/** The first PSB from `from` on that starts before `until`. */
static struct cut find_cut(const struct cutter *cutter, const struct aux_stream *stream,
			   uint64_t from, uint64_t until)
{
	uint8_t window[2 * PT_LOOKAHEAD + PT_OVERREAD] = { 0 };
	for (; from < until; from += PT_LOOKAHEAD) {
		size_t size = MIN(stream->size - from, 2 * PT_LOOKAHEAD);
		aux_stream_read(stream, from, window, size);
		size_t at = pt_find_psb(window, window + size) - window;
		if (at < MIN(until - from, PT_LOOKAHEAD))
			return (struct cut){ from + at, pt_psb_time_ns(cutter->clock, window + at,
								       size - at) };
	}
	return (struct cut){ .position = until };
}

/** A PSB+ that an overflow has cut short takes its time from the trace before it. */
static struct cut find_timed_cut(const struct cutter *cutter, const struct aux_stream *stream,
				 uint64_t from, uint64_t until)
{
	struct cut cut = find_cut(cutter, stream, from, until);
	while (!cut.time_ns && cut.position < until)
		cut = find_cut(cutter, stream, cut.position + PT_PSB_SIZE, until);
	return cut;
}

/** The last PSB before `until` whose time is not after the window's start. No time if none is. */
static struct cut find_early_cut(const struct cutter *cutter, const struct aux_stream *stream,
				 uint64_t until)
{
	struct cut found = { 0 };
	// The first probe is at the start, which rules out a whole stream that comes too late.
	for (uint64_t from = 0, probe = 0; from < until; probe = from + (until - from) / 2) {
		struct cut cut = find_timed_cut(cutter, stream, probe, until);
		if (cut.time_ns && cut.time_ns <= cutter->request.window_ns.first) {
			found = cut;
			from = cut.position + PT_PSB_SIZE;
		} else {
			until = probe;
		}
	}
	return found;
}

/**
 * Finds the stream and the cut from which two chunks start no later than the window does, or
 * returns NULL if the queue has no such two. Each has a search of its own, so that one damaged
 * time cannot lead past the window.
 */
static const struct aux_stream *find_start(const struct cutter *cutter,
					   const struct aux_stream *first,
					   const struct aux_stream *end, struct cut *start)
{
	bool has_later_cut = false;
	for (const struct aux_stream *stream = end; stream != first;) {
		stream--;
		*start = find_early_cut(cutter, stream, stream->size);
		if (start->time_ns && !has_later_cut) {
			has_later_cut = true;
			uint64_t room = MIN(start->position, cutter->request.chunk_bytes - 1);
			*start = find_early_cut(cutter, stream, start->position - room);
		}
		if (start->time_ns)
			return stream;
	}
	return NULL;
}

static bool is_done(const struct cutter *cutter)
{
	return cutter->late_bytes && cutter->late_bytes >= cutter->request.overrun_bytes;
}

/** The first chunk starts at `first`, and its first PSB is `cut`. */
static bool cut_stream(struct cutter *cutter, const struct aux_stream *stream, uint64_t first,
		       struct cut cut)
{
	while (first < stream->size && !is_done(cutter)) {
		uint64_t from = cut.position + MIN(cutter->request.chunk_bytes, stream->size);
		struct cut next = cut.time_ns ? find_timed_cut(cutter, stream, from, stream->size)
					      : find_cut(cutter, stream, from, stream->size);
		if (!aux_trace_add_chunk(cutter->trace,
					 (struct aux_range){ stream, first, next.position },
					 cut.time_ns, cutter->source))
			return false;
		if (cutter->late_bytes || cut.time_ns > cutter->request.window_ns.last)
			cutter->late_bytes += next.position - first;
		cut = next;
		first = cut.position;
	}
	return true;
}

static bool cut_whole_stream(struct cutter *cutter, const struct aux_stream *stream)
{
	struct cut cut = find_cut(cutter, stream, 0, stream->size);
	// A snapshot starts anywhere, as does trace after a loss. The very beginning is a PSB, and
	// the decoder says so if not.
	bool is_beginning = !cutter->is_snapshot && !stream->extents.items[0].aux_offset;
	if (cutter->is_snapshot && cut.position == stream->size && stream->size > PREAMBLE_LIMIT)
		cutter->unsynced_bytes += stream->size;
	return cut_stream(cutter, stream, is_beginning ? 0 : cut.position, cut);
}

static bool cut_queue(struct cutter *cutter, const struct aux_stream *first,
		      const struct aux_stream *end)
{
	uint64_t missed = first->extents.items[0].aux_offset;
	if (cutter->is_snapshot)
		missed += find_cut(cutter, first, 0, first->size).position;
	cutter->source->queues.items[first->queue].starts_late = missed > PREAMBLE_LIMIT;
	cutter->late_bytes = 0;

	struct cut start;
	bool may_skip = cutter->request.window_ns.first && !cutter->clock->timeless;
	const struct aux_stream *entered = may_skip ? find_start(cutter, first, end, &start) : NULL;
	if (entered && !cut_stream(cutter, entered, start.position, start))
		return false;
	for (const struct aux_stream *stream = entered ? entered + 1 : first;
	     stream < end && !is_done(cutter); stream++)
		if (!cut_whole_stream(cutter, stream))
			return false;
	return true;
}

bool pt_list_chunks(struct aux_trace *trace, const struct pt_clock_config *clock, bool is_snapshot,
		    struct trace_request request, struct trace_source *source,
		    uint64_t *unsynced_bytes)
{
	request.chunk_bytes = MAX(request.chunk_bytes, PT_PSB_SIZE);
	struct cutter cutter = { trace, clock, is_snapshot, request, source, 0, 0 };
	const struct aux_stream *streams = trace->streams.items;
	for (size_t first = 0, end = 1; first < trace->streams.count; end++) {
		if (end < trace->streams.count && streams[end].queue == streams[first].queue)
			continue;
		if (!cut_queue(&cutter, &streams[first], &streams[end]))
			return false;
		first = end;
	}
	*unsynced_bytes = cutter.unsynced_bytes;
	return true;
}
