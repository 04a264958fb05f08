// Every interval between two sync points is decoded from nothing but its own bytes, so the events
// are the same wherever a trace is cut.
#include "trace/etm/decoder.h"

#include "trace/etm/opencsd.h"
#include "trace/etm/walk.h"

struct etm_decoder {
	struct etm_memo *memo;
	struct etm_bytes bytes;
	uint32_t code_generation;
};

struct etm_decoder *etm_decoder_create(void)
{
	struct etm_decoder *decoder = calloc(1, sizeof(*decoder));
	if (decoder && !(decoder->memo = etm_memo_create()))
		etm_decoder_destroy(take(decoder));
	return decoder;
}

void etm_decoder_destroy(struct etm_decoder *decoder)
{
	if (!decoder)
		return;
	free(decoder->memo);
	vec_free(&decoder->bytes.data);
	free(decoder);
}

/** Hands an interval to OpenCSD, after taking back what our own decoder made of its start. */
static void decode_again(struct etm_path *path, const struct flow *earlier, const uint8_t *base,
			 const struct etm_sync *sync, const struct etm_sync *next)
{
	struct tracer *tracer = path->tracer;
	struct flow *flow = tracer->flow;
	flow->branches.count = earlier->branches.count;
	flow->marks.count = earlier->marks.count;
	flow->notes.count = earlier->notes.count;
	flow->slices.count = earlier->slices.count;
	tracer->context = vec_last(&flow->slices)->context;
	tracer->time_ns = path->time_ns;
	code_cache_view(tracer->code, &tracer->context, tracer->isa);

	const uint8_t *end = next ? next->packets.in.at : sync->packets.in.end;
	etm_opencsd_decode(path, sync->start, end - sync->start, sync->start - base,
			   sync->packets.in.at - sync->start);
	if (next && !next->restarts)
		etm_path_hand_over(path, etm_walk_thread(path, &next->packets),
				   next->packets.addresses[0]);
	else
		etm_path_stop(path, 0);
}

static void decode_interval(struct etm_decoder *decoder, struct etm_path *path, const uint8_t *base,
			    const struct etm_sync *sync, const struct etm_sync *next)
{
	uint64_t ticks;
	if (etm_sync_ticks(sync, &ticks))
		path->time_ns = etm_clock_ns(path->stretch->clock, ticks);
	path->pending = (struct branch){ 0 };
	etm_path_take_over(path, etm_walk_thread(path, &sync->packets), sync->packets.addresses[0]);

	struct etm_path path_before = *path;
	struct flow flow_before = *path->tracer->flow;
	if (flow_before.failed || etm_walk(path, decoder->memo, base, sync, next))
		return;
	*path = path_before;
	decode_again(path, &flow_before, base, sync, next);
}

/** Decodes the intervals that start before `stop`. */
static void decode_natively(struct etm_decoder *decoder, struct etm_path *path, const uint8_t *base,
			    const uint8_t *stop, const uint8_t *end)
{
	const struct etm_stretch *stretch = path->stretch;
	struct flow *flow = path->tracer->flow;
	struct etm_sync sync, next;
	bool has_sync = etm_sync_find(stretch->unit, base, end, &sync);
	if (stretch->starts_stream && !stretch->may_start_anywhere)
		path->owes_lost_data |=
			etm_holds_lost_trace(stretch->unit, base, has_sync ? sync.start : end);
	if (!stretch->starts_stream && !flow->branches.count)
		flow->starts_running = has_sync && !sync.restarts;

	for (; has_sync && sync.start < stop && !flow->failed; sync = next) {
		has_sync = etm_sync_find(stretch->unit, sync.packets.in.at, end, &next);
		decode_interval(decoder, path, base, &sync, has_sync ? &next : NULL);
	}
}

static void decode_by_opencsd(struct etm_path *path, const uint8_t *bytes, size_t size)
{
	// The A-sync packets of every protocol end like this.
	static const uint8_t sync_end[] = { 0, 0, 0, 0, 0, 0x80 };
	const uint8_t *sync = memmem(bytes, size, sync_end, sizeof(sync_end));
	if (!path->stretch->may_start_anywhere)
		path->owes_lost_data |=
			etm_holds_lost_trace(path->stretch->unit, bytes, sync ?: bytes + size);
	etm_opencsd_decode(path, bytes, size, 0, 0);
	etm_path_stop(path, 0);
}

void etm_decode(struct etm_decoder *decoder, const struct etm_stretch *stretch,
		struct tracer *tracer)
{
	if (decoder->code_generation != tracer->code->generation)
		etm_memo_clear(decoder->memo);
	decoder->code_generation = tracer->code->generation;
	struct etm_frames frames = { .at = stretch->start.frame,
				     .end = stretch->end,
				     .id = stretch->id,
				     .is_selected = stretch->start.is_selected };
	struct etm_path path = { .tracer = tracer,
				 .stretch = stretch,
				 .place = frames,
				 .tid = stretch->tid,
				 .time_ns = stretch->time_ns,
				 .owes_lost_data = stretch->starts_stream && stretch->lost_before };
	struct etm_bytes *bytes = &decoder->bytes;
	bytes->data.count = 0;
	frames.end = stretch->stop.frame ? stretch->stop.frame : stretch->end;
	bool fits = etm_frames_append(&frames, SIZE_MAX, bytes);
	size_t stop = bytes->data.count + stretch->stop.skip;
	frames.end = stretch->end;
	if (!fits || !etm_frames_append(&frames, stretch->stop.skip + stretch->reach, bytes)) {
		tracer->flow->failed = true;
		return;
	}

	const uint8_t *base = bytes->data.items + stretch->start.skip;
	size_t size = bytes->data.count - stretch->start.skip;
	if (stretch->unit->is_native) {
		decode_natively(decoder, &path, base, bytes->data.items + stop, base + size);
	} else {
		decode_by_opencsd(&path, base, size);
	}
	if (path.owes_lost_data) {
		etm_path_enter(&path, stretch->tid, 0);
		etm_path_fault(&path, FAULT_LOST_DATA, 0, 0);
	} else if (!stretch->stop.frame && stretch->lost_after && !path.is_in_gap) {
		etm_path_fault(&path, FAULT_LOST_DATA, 0, size);
	}
	tracer->flow->ends_running = path.is_running;
}
