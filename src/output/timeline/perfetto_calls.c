// A worker encodes the packets of its slice of trace. Between them it leaves requests for what
// depends on earlier slices, which the writer meets in order: whether a name or a track is in the
// file yet, and when a call began that was open at the slice's start.
#include "output/timeline/perfetto_calls.h"

#include "base/table.h"
#include "output/timeline/perfetto_slices.h"
#include "pipeline/pipeline.h"
#include "symbolize/site.h"

#define CACHED_FRAME_BITS 13

enum request_kind {
	REQUEST_TRACK, // describe it if its name is new
	REQUEST_NAME,  // add it if it is new
	REQUEST_KEEP,  // the start of a call that outlasts the slice
	REQUEST_END,   // of the call that was last kept
	REQUEST_GAP,
};

struct writer_request {
	uint8_t kind; // enum request_kind
	uint16_t flags;
	int32_t idle_cpu;
	const struct thread *thread;
	const char *command;
	const struct function *function;
	uint64_t time, instructions;
};

_Static_assert((int)REQUEST_GAP < PACKET_FIRST_BYTE,
	       "the first byte tells a request from a packet");
_Static_assert(sizeof(struct writer_request) <= SLICE_PACKET_ROOM, "it takes no more room");

struct cached_frame {
	const struct function *function;
	uint32_t flags;
	uint32_t slice; // in which its name was last requested
	struct fields fields;
};

/** One worker's. */
struct encoder {
	uint32_t slice;		     // counts from 1
	struct writer_request about; // the thread of this slice, if it has had a batch
	struct fields track;
	uint32_t depth;			       // how many calls have begun in it and not ended
	uint64_t starts[PERFETTO_DEPTH_LIMIT]; // the thread's instructions at each
	uint64_t too_deep;
	struct cached_frame frames[1 << CACHED_FRAME_BITS];
};

/** The writer's side of a track. */
struct written_track {
	const char *command;
	VEC(uint64_t) starts; // of the calls that earlier slices left open
};

struct call_writer {
	struct call_sink sink;
	struct perfetto_file *file;
	unsigned naming;
	size_t thread_count, image_count;
	struct encoder *encoders; // by worker
	VEC(struct written_track) tracks;
	struct table track_numbers, names; // by UUID, and by ID
};

// Workers cannot number tracks and names in the order of time, so the IDs come from what they are.
static uint64_t track_uuid(const struct call_writer *self, const struct writer_request *about)
{
	return 1 +
	       (about->idle_cpu < 0 ? about->thread->index : self->thread_count + about->idle_cpu);
}

static uint64_t name_id(const struct call_writer *self, const struct function *function,
			uint32_t flags)
{
	if (!function)
		return flags & FRAME_LOST ? 1 : 2;
	return 3 + function->start * self->image_count + image_index(function->image);
}

static uint8_t *put_request(uint8_t *at, const struct encoder *encoder, enum request_kind kind,
			    const struct call_event *event, uint64_t time)
{
	struct writer_request request = encoder->about;
	request.kind = kind;
	request.flags = event->flags;
	request.function = event->function;
	request.time = time;
	request.instructions = event->instructions;
	return mempcpy(at, &request, sizeof(request));
}

static inline uint8_t *put_entry(const struct call_writer *self, struct encoder *encoder,
				 uint8_t *at, const struct call_event *event,
				 const struct fields *time)
{
	struct cached_frame *frame =
		&encoder->frames[hash_to_slot((uintptr_t)event->function, CACHED_FRAME_BITS)];
	if (unlikely(frame->function != event->function || frame->flags != event->flags ||
		     frame->slice != encoder->slice)) {
		*frame = (struct cached_frame){
			event->function, event->flags, encoder->slice,
			slice_frame(name_id(self, event->function, event->flags), event->flags)
		};
		at = put_request(at, encoder, REQUEST_NAME, event, 0);
	}
	encoder->starts[encoder->depth++] = event->instructions;
	return put_slice_begin(at, time, &encoder->track, &frame->fields);
}

static void encode_calls(struct call_sink *sink, unsigned worker, const struct call_batch *batch,
			 struct buffer *out)
{
	const struct call_writer *self = container_of(sink, struct call_writer, sink);
	struct encoder *encoder = &self->encoders[worker];
	uint8_t *at = (uint8_t *)buffer_reserve(out, (2 * batch->count + 1) * SLICE_PACKET_ROOM);
	if (!at)
		return;
	const struct context *context = batch->context;
	if (!encoder->about.thread) {
		encoder->slice++;
		encoder->about =
			(struct writer_request){ .thread = context->thread,
						 .command = context->comm,
						 .idle_cpu =
							 context->thread->tid ? -1 : batch->cpu };
		encoder->track = slice_track(track_uuid(self, &encoder->about));
		at = put_request(at, encoder, REQUEST_TRACK, batch->events, 0);
	}
	struct fields time = slice_time(batch->time_ns);
	const struct call_event *end = batch->events + batch->count;
	for (const struct call_event *event = batch->events; event < end; event++) {
		uint64_t now = batch->time_ns ?: event->instructions;
		if (unlikely(!batch->time_ns))
			time = slice_time(now);
		if (unlikely(event->depth >= PERFETTO_DEPTH_LIMIT))
			encoder->too_deep += event->kind == CALL_ENTER;
		else if (event->kind == CALL_ENTER)
			at = put_entry(self, encoder, at, event, &time);
		else if (likely(event->kind == CALL_LEAVE && encoder->depth))
			at = put_slice_end(at, &time, &encoder->track,
					   event->instructions - encoder->starts[--encoder->depth]);
		else if (event->kind == CALL_LEAVE || event->kind == CALL_GAP)
			at = put_request(at, encoder,
					 event->kind == CALL_GAP ? REQUEST_GAP : REQUEST_END, event,
					 now);
	}
	out->size = (char *)at - out->bytes;
}

static void end_slice(struct call_sink *sink, unsigned worker, struct buffer *out)
{
	struct encoder *encoder = &container_of(sink, struct call_writer, sink)->encoders[worker];
	encoder->about.kind = REQUEST_KEEP;
	for (uint32_t i = 0; i < encoder->depth; i++) {
		encoder->about.instructions = encoder->starts[i];
		buffer_add(out, &encoder->about, sizeof(encoder->about));
	}
	encoder->depth = 0;
	encoder->about.thread = NULL;
}

/** False when out of memory, as for the next. */
static bool add_name(struct call_writer *self, const struct writer_request *request)
{
	uint64_t id = name_id(self, request->function, request->flags);
	if (table_get(&self->names, id, 0))
		return true;
	struct site site = site_of_function(request->function, self->naming);
	perfetto_add_name(self->file, id, site_frame(&site, 0, request->flags).function);
	return table_set(&self->names, id, 0, 1);
}

static bool meet_request(struct call_writer *self, const struct writer_request *request)
{
	if (request->kind == REQUEST_NAME)
		return add_name(self, request);
	uint64_t uuid = track_uuid(self, request);
	uint32_t number = table_get(&self->track_numbers, uuid, 0);
	if (!number && (!vec_push(&self->tracks, (struct written_track){ 0 }) ||
			!table_set(&self->track_numbers, uuid, 0, number = self->tracks.count)))
		return false;
	struct written_track *track = &self->tracks.items[number - 1];
	if (request->kind == REQUEST_KEEP)
		return vec_push(&track->starts, request->instructions);
	if (request->kind == REQUEST_END && track->starts.count) {
		perfetto_add_end(self->file, uuid, request->time,
				 request->instructions -
					 track->starts.items[--track->starts.count]);
	} else if (request->kind == REQUEST_GAP) {
		perfetto_add_gap(self->file, uuid, request->time);
	} else if (!track->command || strcmp(track->command, request->command) != 0) {
		struct perfetto_track described = { uuid, request->thread, request->command,
						    synthesised_event_name(SAMPLE_INSTRUCTIONS),
						    request->idle_cpu };
		perfetto_describe_track(self->file, &described, !track->command);
		track->command = request->command;
	}
	return true;
}

static struct unspool_error *write_packets(struct call_sink *sink, const char *bytes, size_t size)
{
	struct call_writer *self = container_of(sink, struct call_writer, sink);
	for (const char *end = bytes + size; bytes < end;) {
		const char *first = bytes;
		while (bytes < end && bytes[0] == PACKET_FIRST_BYTE)
			bytes += 2 + bytes[1];
		perfetto_add_packets(self->file, first, bytes - first);
		if (bytes == end)
			break;
		struct writer_request request;
		memcpy(&request, bytes, sizeof(request));
		bytes += sizeof(request);
		if (!meet_request(self, &request))
			return error_no_memory();
	}
	return take(self->file->error);
}

struct unspool_error *perfetto_add_calls(struct perfetto_file *file, struct session *session)
{
	unsigned jobs = session->options.jobs;
	struct call_writer self = {
		.sink = { .calls = encode_calls, .end_slice = end_slice, .write = write_packets },
		.file = file,
		.naming = session_naming(session),
		.thread_count = machine_thread_count(session->machine),
		.image_count = image_set_count(session->images),
		.encoders = calloc(jobs, sizeof(*self.encoders))
	};
	if (!self.encoders)
		return error_no_memory();
	struct unspool_error *err = pipeline_calls(session, &self.sink);
	for (unsigned i = 0; i < jobs; i++)
		file->too_deep += self.encoders[i].too_deep;
	free(self.encoders);
	vec_for_each(track, &self.tracks)
		vec_free(&track->starts);
	vec_free(&self.tracks);
	table_free(&self.track_numbers);
	table_free(&self.names);
	return err;
}
