#include "output/timeline/perfetto.h"

#include <inttypes.h>

#include "output/escape.h"
#include "output/timeline/perfetto.pb-c.h"
#include "output/timeline/perfetto_slices.h"
#include "output/timeline/timeline.h"

#define DRAIN_BYTES (1 << 18)
#define DEPTH_LIMIT 511 // Perfetto drops deeper slices, and then pairs the ends wrongly
#define PROCESS_UUID(pid) ((uint64_t)1 << 32 | (uint32_t)(pid))

/** A category's ID is its index plus 1. */
static const struct {
	const char *name;
	uint32_t flag;
} categories[] = {
	{ "kernel", FRAME_KERNEL },
	{ "inlined", FRAME_INLINED },
	{ "inferred", FRAME_INFERRED },
};

/** What has been written of a lane. Its track's UUID is the lane's number. */
struct written_lane {
	uint32_t track; // that was last described
	uint32_t depth; // how many of the open calls have begun
};

struct perfetto {
	struct timeline timeline;
	struct output_file *file;
	struct buffer out, text;
	VEC(struct written_lane) lanes;
	size_t named_functions; // a function's number is the ID of its name
	uint64_t too_deep;
	bool has_started, has_named_inferred_weight;
	bool has_several_events;
};

static void drain_if_full(struct perfetto *self)
{
	if (self->out.size >= DRAIN_BYTES || self->out.failed)
		timeline_fail(&self->timeline, output_file_drain(self->file, &self->out));
}

static void write_packet(struct perfetto *self, Perfetto__TracePacket *packet)
{
	packet->has_trusted_packet_sequence_id = true;
	packet->trusted_packet_sequence_id = PERFETTO_SEQUENCE_ID;
	Perfetto__Trace trace = PERFETTO__TRACE__INIT;
	trace.n_packet = 1;
	trace.packet = &packet;
	// Beside its strings, which are all in `text`, a packet is small.
	char *room = buffer_reserve(&self->out, self->text.size * 2 + 256);
	if (room)
		self->out.size += perfetto__trace__pack(&trace, (uint8_t *)room);
	self->out.failed |= self->text.failed;
	self->text.size = 0;
	drain_if_full(self);
}

/** Gives the packet's one string from the recording. */
static char *packet_text(struct perfetto *self, const char *text)
{
	escape_utf8(&self->text, text);
	return (char *)buffer_string(&self->text);
}

static Perfetto__InternedName interned_name(uint64_t iid, const char *name)
{
	Perfetto__InternedName entry = PERFETTO__INTERNED_NAME__INIT;
	entry.has_iid = true;
	entry.iid = iid;
	entry.name = (char *)name;
	return entry;
}

static void write_interned(struct perfetto *self, Perfetto__InternedData *data, uint32_t flags)
{
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	packet.interned_data = data;
	packet.has_sequence_flags = true;
	packet.sequence_flags = flags;
	write_packet(self, &packet);
}

static void write_start(struct perfetto *self)
{
	Perfetto__InternedName names[ARRAY_SIZE(categories)], *pointers[ARRAY_SIZE(categories)];
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
		names[i] = interned_name(i + 1, categories[i].name);
		pointers[i] = &names[i];
	}
	Perfetto__InternedName weight = interned_name(
		ANNOTATION_WEIGHT, self->timeline.has_calls ? "instructions" : "period");
	Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
	data.n_event_categories = ARRAY_SIZE(categories);
	data.event_categories = pointers;
	data.n_debug_annotation_names = 1;
	data.debug_annotation_names = (Perfetto__InternedName *[]){ &weight };
	write_interned(self, &data,
		       PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_INCREMENTAL_STATE_CLEARED);
	self->has_started = true;
}

static void write_names_up_to(struct perfetto *self, uint32_t function)
{
	while (self->named_functions < function) {
		size_t number = ++self->named_functions;
		const char *text =
			packet_text(self, self->timeline.profile.functions.items[number].name);
		Perfetto__InternedName name = interned_name(number, text);
		Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
		data.n_event_names = 1;
		data.event_names = (Perfetto__InternedName *[]){ &name };
		write_interned(self, &data,
			       PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
	}
}

static void write_descriptor(struct perfetto *self, uint64_t uuid, Perfetto__TrackDescriptor track)
{
	track.has_uuid = true;
	track.uuid = uuid;
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	packet.track_descriptor = &track;
	write_packet(self, &packet);
}

static void describe_process(struct perfetto *self, const struct timeline_track *track)
{
	Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
	process.has_pid = true;
	process.pid = track->thread->pid;
	process.process_name = packet_text(self, track->command);
	Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
	descriptor.process = &process;
	write_descriptor(self, PROCESS_UUID(process.pid), descriptor);
}

static void describe_thread(struct perfetto *self, const struct timeline_track *track)
{
	if (track->thread->pid == track->thread->tid)
		describe_process(self, track);
	Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
	thread.has_pid = thread.has_tid = true;
	thread.pid = track->thread->pid;
	thread.tid = track->thread->tid;
	thread.thread_name = packet_text(self, track->command);
	Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
	descriptor.thread = &thread;
	write_descriptor(self, track->lane, descriptor);
}

/** Perfetto merges the tracks of one thread, so lanes that may overlap in one get plain tracks. */
static void describe_plain_track(struct perfetto *self, const struct timeline_track *track,
				 int32_t idle_cpu)
{
	escape_utf8(&self->text, track->command);
	if (idle_cpu >= 0)
		buffer_printf(&self->text, " on CPU %d: ", idle_cpu);
	else
		buffer_printf(&self->text, " %d: ", track->thread->tid);
	Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
	descriptor.name = packet_text(self, track->event);
	write_descriptor(self, track->lane, descriptor);
}

/** Writes what must come before an event of the lane. NULL when out of memory. */
static struct written_lane *prepare_lane(struct perfetto *self, const struct timeline_lane *lane)
{
	if (!self->has_started)
		write_start(self);
	const struct timeline_track *track = &self->timeline.tracks.items[lane->track];
	while (self->lanes.count <= track->lane) {
		if (!vec_push(&self->lanes, (struct written_lane){ 0 })) {
			timeline_fail(&self->timeline, error_no_memory());
			return NULL;
		}
	}
	struct written_lane *written = &self->lanes.items[track->lane];
	if (written->track == lane->track)
		return written;
	if (track->thread->pid > 0 && track->thread->tid > 0 && !self->has_several_events)
		describe_thread(self, track);
	else if (!written->track)
		describe_plain_track(self, track, lane->idle_cpu);
	written->track = lane->track;
	return written;
}

static void write_begin(struct perfetto *self, uint32_t lane, const struct timeline_call *call)
{
	const struct profile_frame *frame = &self->timeline.profile.frames.items[call->entry_frame];
	write_names_up_to(self, frame->function);
	uint32_t category_bits = 0;
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		category_bits |= frame->flags & categories[i].flag ? 1U << (i + 1) : 0;
	perfetto_add_begin(&self->out, lane, call->start, frame->function, category_bits);
}

static void name_inferred_weight(struct perfetto *self)
{
	Perfetto__InternedName name =
		interned_name(ANNOTATION_INFERRED_WEIGHT, "inferred_instructions");
	Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
	data.n_debug_annotation_names = 1;
	data.debug_annotation_names = (Perfetto__InternedName *[]){ &name };
	write_interned(self, &data,
		       PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
	self->has_named_inferred_weight = true;
}

/** A slice begins in the file only now that it is known to be long enough, as its callers are. */
static void write_slice(struct timeline *timeline, const struct timeline_lane *lane)
{
	struct perfetto *self = container_of(timeline, struct perfetto, timeline);
	if (lane->open.count > DEPTH_LIMIT) {
		self->too_deep++;
		return;
	}
	struct written_lane *written = prepare_lane(self, lane);
	if (!written)
		return;
	uint32_t uuid = lane - timeline->lanes.items;
	for (; written->depth < lane->open.count; written->depth++)
		write_begin(self, uuid, &lane->open.items[written->depth]);
	written->depth--;

	// A category holds for a whole slice, but the marks of a call and its callers may change.
	const struct timeline_call *call = vec_last(&lane->open);
	uint64_t inferred_weight =
		timeline->has_calls ? lane->inferred_weight - call->start_inferred_weight : 0;
	if (inferred_weight && !self->has_named_inferred_weight)
		name_inferred_weight(self);
	perfetto_add_end(&self->out, uuid, lane->now, lane->weight - call->start_weight,
			 inferred_weight);
	drain_if_full(self);
}

static void write_gap(struct timeline *timeline, const struct timeline_lane *lane)
{
	struct perfetto *self = container_of(timeline, struct perfetto, timeline);
	if (!prepare_lane(self, lane))
		return;
	Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
	event.name = "[gap]";
	event.has_type = event.has_track_uuid = true;
	event.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT;
	event.track_uuid = lane - timeline->lanes.items;
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	packet.has_timestamp = packet.has_sequence_flags = true;
	packet.timestamp = lane->now;
	packet.sequence_flags = PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE;
	packet.track_event = &event;
	write_packet(self, &packet);
}

static struct unspool_error *find_several_events(const struct session *session, bool *has_several)
{
	CLEANUP(event_choice_free) struct event_choice choice = { 0 };
	struct unspool_error *err =
		event_choose_recorded(session->recording, session->options.event, &choice);
	const char *first = NULL;
	for (size_t i = 0; !err && i < session->recording->events.count; i++) {
		const char *name =
			session->recording->events.items[i].sample_count ? choice.names[i] : NULL;
		first = first ?: name;
		*has_several |= name && name != first;
	}
	return err;
}

struct unspool_error *perfetto_write(struct session *session, uint64_t min_duration_ns,
				     struct output_file *file)
{
	struct perfetto self = {
		.timeline = { .leave = write_slice, .gap = write_gap, .joins_samples = true },
		.file = file,
	};
	struct unspool_error *err =
		find_several_events(session, &self.has_several_events)
			?: timeline_run(&self.timeline, session, min_duration_ns);
	if (!err && !self.has_started)
		write_start(&self);
	if (!err)
		err = take(self.timeline.error) ?: output_file_drain(file, &self.out);
	if (self.too_deep)
		notices_add(&session->notices,
			    "%" PRIu64 " calls are left out, being deeper than the %d levels that "
			    "Perfetto shows from version 49 on; --format sqlite keeps them",
			    self.too_deep, DEPTH_LIMIT);
	timeline_free(&self.timeline);
	buffer_free(&self.out);
	buffer_free(&self.text);
	vec_free(&self.lanes);
	return err;
}
