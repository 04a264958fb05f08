#include "output/timeline/perfetto_file.h"

#include "output/escape.h"
#include "output/timeline/perfetto_slices.h"

#define DRAIN_BYTES (1 << 18)
#define PROCESS_UUID(pid) ((uint64_t)1 << 32 | (uint32_t)(pid))

static void drain(struct perfetto_file *self)
{
	self->error = self->error ?: output_file_drain(self->file, &self->out);
	self->out.size = 0;
}

static void drain_if_full(struct perfetto_file *self)
{
	if (self->out.size >= DRAIN_BYTES || self->out.failed)
		drain(self);
}

static void write_packet(struct perfetto_file *self, Perfetto__TracePacket *packet)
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
static char *packet_text(struct perfetto_file *self, const char *text)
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

static void write_interned(struct perfetto_file *self, Perfetto__InternedData *data, uint32_t flags)
{
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	packet.interned_data = data;
	packet.has_sequence_flags = true;
	packet.sequence_flags = flags;
	write_packet(self, &packet);
}

void perfetto_start(struct perfetto_file *self, const char *weight_name)
{
	Perfetto__InternedName names[ARRAY_SIZE(perfetto_categories)],
		*pointers[ARRAY_SIZE(perfetto_categories)];
	for (size_t i = 0; i < ARRAY_SIZE(perfetto_categories); i++) {
		names[i] = interned_name(i + 1, perfetto_categories[i].name);
		pointers[i] = &names[i];
	}
	Perfetto__InternedName weight = interned_name(PERFETTO_WEIGHT_ID, weight_name);
	Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
	data.n_event_categories = ARRAY_SIZE(perfetto_categories);
	data.event_categories = pointers;
	data.n_debug_annotation_names = 1;
	data.debug_annotation_names = (Perfetto__InternedName *[]){ &weight };
	write_interned(self, &data,
		       PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_INCREMENTAL_STATE_CLEARED);
}

void perfetto_add_name(struct perfetto_file *self, uint64_t id, const char *name)
{
	Perfetto__InternedName entry = interned_name(id, packet_text(self, name));
	Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
	data.n_event_names = 1;
	data.event_names = (Perfetto__InternedName *[]){ &entry };
	write_interned(self, &data,
		       PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE);
}

static void write_descriptor(struct perfetto_file *self, uint64_t uuid,
			     Perfetto__TrackDescriptor track)
{
	track.has_uuid = true;
	track.uuid = uuid;
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	packet.track_descriptor = &track;
	write_packet(self, &packet);
}

static void describe_process(struct perfetto_file *self, const struct perfetto_track *track)
{
	Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
	process.has_pid = true;
	process.pid = track->thread->pid;
	process.process_name = packet_text(self, track->command);
	Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
	descriptor.process = &process;
	write_descriptor(self, PROCESS_UUID(process.pid), descriptor);
}

static void describe_thread(struct perfetto_file *self, const struct perfetto_track *track)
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
	write_descriptor(self, track->uuid, descriptor);
}

/** Perfetto merges the tracks of one thread, so those that may overlap in one get plain tracks. */
static void describe_plain_track(struct perfetto_file *self, const struct perfetto_track *track)
{
	escape_utf8(&self->text, track->command);
	if (track->idle_cpu >= 0)
		buffer_printf(&self->text, " on CPU %d: ", track->idle_cpu);
	else
		buffer_printf(&self->text, " %d: ", track->thread->tid);
	Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
	descriptor.name = packet_text(self, track->event);
	write_descriptor(self, track->uuid, descriptor);
}

void perfetto_describe_track(struct perfetto_file *self, const struct perfetto_track *track,
			     bool is_first_time)
{
	if (track->thread->pid > 0 && track->thread->tid > 0 && !self->has_several_events)
		describe_thread(self, track);
	else if (is_first_time)
		describe_plain_track(self, track);
}

void perfetto_add_packets(struct perfetto_file *self, const void *bytes, size_t size)
{
	if (size >= DRAIN_BYTES / 8) {
		drain(self);
		self->error = self->error ?: output_file_write(self->file, bytes, size);
		return;
	}
	buffer_add(&self->out, bytes, size);
	drain_if_full(self);
}

void perfetto_add_begin(struct perfetto_file *self, uint64_t uuid, uint64_t time, uint64_t name_id,
			uint32_t frame_flags)
{
	uint8_t packet[SLICE_PACKET_ROOM];
	const struct fields when = slice_time(time), track = slice_track(uuid),
			    frame = slice_frame(name_id, frame_flags);
	perfetto_add_packets(self, packet, put_slice_begin(packet, &when, &track, &frame) - packet);
}

void perfetto_add_end(struct perfetto_file *self, uint64_t uuid, uint64_t time, uint64_t weight)
{
	uint8_t packet[SLICE_PACKET_ROOM];
	const struct fields when = slice_time(time), track = slice_track(uuid);
	perfetto_add_packets(self, packet, put_slice_end(packet, &when, &track, weight) - packet);
}

void perfetto_add_gap(struct perfetto_file *self, uint64_t uuid, uint64_t time)
{
	Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
	event.name = "[gap]";
	event.has_type = event.has_track_uuid = true;
	event.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT;
	event.track_uuid = uuid;
	Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
	packet.has_timestamp = packet.has_sequence_flags = true;
	packet.timestamp = time;
	packet.sequence_flags = PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__SEQ_NEEDS_INCREMENTAL_STATE;
	packet.track_event = &event;
	write_packet(self, &packet);
}

struct unspool_error *perfetto_finish(struct perfetto_file *self, struct unspool_error *err)
{
	if (!err) {
		drain(self);
		err = take(self->error);
	}
	error_free(self->error);
	buffer_free(&self->out);
	buffer_free(&self->text);
	return err;
}
