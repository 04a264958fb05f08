#include "perfdata/sideband.h"

#include <sys/mman.h>

#include "perfdata/reader.h"

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

// All events keep the ID at the same distance from the end, so the first one says where it is.
static const struct perf_event *event_of(const struct recording *recording, struct cursor body)
{
	const struct perf_event *first = recording->events.items;
	uint64_t fields = first->attr.sample_type;
	if (recording->events.count == 1 || !first->attr.sample_id_all ||
	    !(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)))
		return first;
	size_t from_end = 8;
	if (!(fields & PERF_SAMPLE_IDENTIFIER))
		from_end +=
			8 * !!(fields & PERF_SAMPLE_STREAM_ID) + 8 * !!(fields & PERF_SAMPLE_CPU);
	if (from_end > cursor_left(&body))
		return first;
	const struct perf_event *event =
		recording_event_by_id(recording, load_u64(body.end - from_end, body.big_endian));
	return event ? event : first;
}

static void parse_trailer(struct cursor in, uint64_t fields, struct sideband *out)
{
	if (fields & PERF_SAMPLE_TID) {
		out->pid = cursor_u32(&in);
		out->tid = cursor_u32(&in);
	}
	if (fields & PERF_SAMPLE_TIME)
		out->time_ns = cursor_u64(&in);
	if (fields & PERF_SAMPLE_ID)
		out->id = cursor_u64(&in);
	if (fields & PERF_SAMPLE_STREAM_ID)
		out->stream_id = cursor_u64(&in);
	if (fields & PERF_SAMPLE_CPU) {
		out->cpu = cursor_u32(&in);
		cursor_u32(&in);
	}
	if (fields & PERF_SAMPLE_IDENTIFIER)
		out->id = cursor_u64(&in);
}

static void parse_file_identity(struct cursor *in, uint16_t misc, struct sideband_mmap *out)
{
	if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *field = cursor_take(in, 4 + sizeof(out->build_id.bytes));
		if (field) {
			out->build_id.size = MIN(field[0], sizeof(out->build_id.bytes));
			memcpy(out->build_id.bytes, field + 4, out->build_id.size);
		}
		return;
	}
	out->device_major = cursor_u32(in);
	out->device_minor = cursor_u32(in);
	out->inode = cursor_u64(in);
	out->inode_generation = cursor_u64(in);
}

static void parse_mmap(struct cursor *in, uint32_t type, uint16_t misc, struct sideband_mmap *out)
{
	out->pid = cursor_u32(in);
	out->tid = cursor_u32(in);
	out->start = cursor_u64(in);
	out->size = cursor_u64(in);
	out->offset = cursor_u64(in);
	if (type == PERF_RECORD_MMAP2) {
		parse_file_identity(in, misc, out);
		out->protection = cursor_u32(in);
		out->flags = cursor_u32(in);
	}
	out->path = cursor_string(in);
	// simpleperf marks data by its protection alone. Other writers leave that field 0, or, as
	// perf inject --jit does, put a file mode there.
	bool is_plain_data = out->protection && !(out->protection & ~(PROT_READ | PROT_WRITE));
	out->is_code = !(misc & PERF_RECORD_MISC_MMAP_DATA) && !is_plain_data;
}

static void parse_thread_fields(struct cursor *in, struct sideband *out)
{
	switch (out->type) {
	case PERF_RECORD_COMM:
		out->comm.pid = cursor_u32(in);
		out->comm.tid = cursor_u32(in);
		out->comm.name = cursor_string(in);
		out->comm.is_exec = out->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		out->task.pid = cursor_u32(in);
		out->task.parent_pid = cursor_u32(in);
		out->task.tid = cursor_u32(in);
		out->task.parent_tid = cursor_u32(in);
		out->task.time_ns = cursor_u64(in);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE: {
		bool names_other = out->type == PERF_RECORD_SWITCH_CPU_WIDE;
		out->context_switch.is_out = out->misc & PERF_RECORD_MISC_SWITCH_OUT;
		out->context_switch.is_preempted = out->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
		out->context_switch.other_pid = names_other ? (int32_t)cursor_u32(in) : -1;
		out->context_switch.other_tid = names_other ? (int32_t)cursor_u32(in) : -1;
		break;
	}
	case PERF_RECORD_NAMESPACES: {
		out->namespaces.pid = cursor_u32(in);
		out->namespaces.tid = cursor_u32(in);
		uint64_t count = cursor_u64(in);
		const uint8_t *links = cursor_array(in, count, sizeof(struct perf_ns_link_info));
		if (links && count > PID_NS_INDEX)
			out->namespaces.pid_inode =
				load_u64(links + PID_NS_INDEX * sizeof(struct perf_ns_link_info) +
						 offsetof(struct perf_ns_link_info, ino),
					 in->big_endian);
		break;
	}
	case PERF_RECORD_ITRACE_START:
		out->itrace_start.pid = cursor_u32(in);
		out->itrace_start.tid = cursor_u32(in);
		break;
	}
}

static void parse_fields(struct cursor *in, struct sideband *out)
{
	switch (out->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		parse_mmap(in, out->type, out->misc, &out->mmap);
		break;
	case PERF_RECORD_LOST:
		out->lost.id = cursor_u64(in);
		out->lost.count = cursor_u64(in);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		out->lost.count = cursor_u64(in);
		break;
	case PERF_RECORD_AUX:
		out->aux.offset = cursor_u64(in);
		out->aux.size = cursor_u64(in);
		out->aux.flags = cursor_u64(in);
		break;
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
		out->hardware_id = cursor_u64(in);
		break;
	case PERF_RECORD_KSYMBOL:
		out->ksymbol.start = cursor_u64(in);
		out->ksymbol.size = cursor_u32(in);
		out->ksymbol.type = cursor_u16(in);
		out->ksymbol.flags = cursor_u16(in);
		out->ksymbol.name = cursor_string(in);
		break;
	case PERF_RECORD_TEXT_POKE:
		out->text_poke.vaddr = cursor_u64(in);
		out->text_poke.old_size = cursor_u16(in);
		out->text_poke.new_size = cursor_u16(in);
		cursor_take(in, out->text_poke.old_size);
		out->text_poke.new_bytes = cursor_take(in, out->text_poke.new_size);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		out->deferred.cookie = cursor_u64(in);
		out->deferred.count = cursor_u64(in);
		out->deferred.entries = cursor_array(in, out->deferred.count, 8);
		break;
	default:
		parse_thread_fields(in, out);
	}
}

bool sideband_parse(const struct recording *recording, const struct record *record,
		    struct sideband *sideband)
{
	struct record_header header = record_header_at(record->bytes, recording->big_endian);
	struct cursor in = record_body(record->bytes, recording->big_endian);
	memset(sideband, 0, sizeof(*sideband));
	sideband->type = header.type;
	sideband->misc = header.misc;
	sideband->pid = sideband->tid = sideband->cpu = -1;
	sideband->event = event_of(recording, in);
	parse_fields(&in, sideband);

	// Some records that perf makes up itself have no room for a trailer.
	const struct perf_event_attr *attr = &sideband->event->attr;
	size_t size = 8 * __builtin_popcountll(attr->sample_type & TRAILER_FIELDS);
	if (attr->sample_id_all && size <= cursor_left(&in)) {
		sideband->trailer_size = size;
		parse_trailer(cursor_over(in.end - size, size, in.big_endian), attr->sample_type,
			      sideband);
	}
	return !in.overrun;
}
