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
	etm_memo_destroy(decoder->memo);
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
	if (etm_sync_ticks(sync, &ticks) && ticks)
		path->time_ns = etm_clock_ns(path->range->clock, ticks);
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
	const struct etm_range *range = path->range;
	struct flow *flow = path->tracer->flow;
	struct etm_sync sync, next;
	bool has_sync = etm_sync_find(range->unit, base, end, &sync);
	if (range->starts_stream && !range->extent->may_start_anywhere && !path->owed_fault)
		path->owed_fault =
			etm_fault_before_sync(range->unit, base, has_sync ? sync.start : end);
	if (!range->starts_stream && !flow->branches.count)
		flow->starts_running = has_sync;

	for (; has_sync && sync.start < stop && !flow->failed; sync = next) {
		has_sync = etm_sync_find(range->unit, sync.packets.in.at, end, &next);
		decode_interval(decoder, path, base, &sync, has_sync ? &next : NULL);
	}
}

static void decode_by_opencsd(struct etm_path *path, const uint8_t *bytes, size_t size)
{
	// The A-sync packets of every protocol end like this.
	static const uint8_t sync_end[] = { 0, 0, 0, 0, 0, 0x80 };
	const uint8_t *sync = memmem(bytes, size, sync_end, sizeof(sync_end));
	if (!path->range->extent->may_start_anywhere && !path->owed_fault)
		path->owed_fault =
			etm_fault_before_sync(path->range->unit, bytes, sync ?: bytes + size);
	etm_opencsd_decode(path, bytes, size, 0, 0);
	etm_path_stop(path, 0);
}

void etm_decode(struct etm_decoder *decoder, const struct etm_range *range, struct tracer *tracer)
{
	if (decoder->code_generation != tracer->code->generation)
		etm_memo_clear(decoder->memo);
	decoder->code_generation = tracer->code->generation;
	const struct etm_extent *extent = range->extent;
	struct etm_frames frames = { .at = range->start.frame,
				     .end = etm_extent_end(extent),
				     .id = range->id,
				     .is_selected = range->start.is_selected };
	struct etm_path path = { .tracer = tracer,
				 .range = range,
				 .place = frames,
				 .tid = extent->tid,
				 .time_ns = range->time_ns,
				 .owed_fault = range->starts_stream && extent->lost_before
						       ? FAULT_LOST_DATA
						       : 0 };
	if (range->until_ns) // a turn starts in the kernel
		tracer->program.watch = (struct landmark_watch){ .state = WATCH_IN_SYSCALL };
	struct etm_bytes *bytes = &decoder->bytes;
	bytes->data.count = 0;
	frames.end = range->stop.frame ? range->stop.frame : etm_extent_end(extent);
	bool fits = etm_frames_append(&frames, SIZE_MAX, bytes);
	size_t stop = bytes->data.count + range->stop.skip;
	frames.end = etm_extent_end(extent);
	if (!fits || !etm_frames_append(&frames, range->stop.skip + range->reach, bytes)) {
		tracer->flow->failed = true;
		return;
	}

	const uint8_t *base = bytes->data.items + range->start.skip;
	size_t size = bytes->data.count - range->start.skip;
	if (range->unit->is_native) {
		decode_natively(decoder, &path, base, bytes->data.items + stop, base + size);
	} else {
		decode_by_opencsd(&path, base, size);
	}
	if (path.owed_fault) {
		etm_path_enter(&path, extent->tid, 0);
		etm_path_fault(&path, path.owed_fault, 0, 0);
	} else if (!range->stop.frame && extent->lost_after && !path.is_in_gap) {
		etm_path_fault(&path, FAULT_LOST_DATA, 0, size);
	}
	tracer->flow->ends_running = path.is_running;
}
