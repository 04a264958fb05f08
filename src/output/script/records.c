#include "output/script/records.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <time.h>

#include "base/intern.h"
#include "output/escape.h"

static void add_build_id(struct buffer *out, const struct build_id *id)
{
	for (size_t i = 0; i < id->size; i++)
		buffer_add_hex(out, id->bytes[i], 2, '0');
}

static void add_mmap(struct buffer *out, const struct sideband *record)
{
	const struct sideband_mmap *map = &record->mmap;
	bool is_old = record->type == PERF_RECORD_MMAP;
	buffer_printf(out, "PERF_RECORD_MMAP%s %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64,
		      is_old ? "" : "2", map->pid, map->tid, map->start, map->size, map->offset);
	if (map->build_id.size) {
		buffer_add_string(out, " <");
		add_build_id(out, &map->build_id);
		buffer_add_char(out, '>');
	} else if (!is_old) {
		buffer_printf(out, " %02x:%02x %" PRIu64 " %" PRIu64, map->device_major,
			      map->device_minor, map->inode, map->inode_generation);
	}
	if (is_old)
		buffer_printf(out, "]: %c ", map->is_code ? 'x' : 'r');
	else
		buffer_printf(out, "]: %c%c%c%c ", map->protection & PROT_READ ? 'r' : '-',
			      map->protection & PROT_WRITE ? 'w' : '-',
			      map->protection & PROT_EXEC ? 'x' : '-',
			      map->flags & MAP_SHARED ? 's' : 'p');
	escape_text(out, map->path);
}

static void add_switch(struct buffer *out, const struct sideband *record)
{
	bool is_out = record->context_switch.is_out;
	const char *way = "IN";
	if (is_out)
		way = record->context_switch.is_preempted ? "OUT preempt" : "OUT";
	if (record->type == PERF_RECORD_SWITCH)
		buffer_printf(out, "PERF_RECORD_SWITCH %-11s", way);
	else
		buffer_printf(out, "PERF_RECORD_SWITCH_CPU_WIDE %-11s  %s pid/tid: %5d/%-5d", way,
			      is_out ? "next" : "prev", record->context_switch.other_pid,
			      record->context_switch.other_tid);
}

void script_add_record(struct buffer *out, const struct sideband *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		add_mmap(out, record);
		break;
	case PERF_RECORD_COMM:
		buffer_printf(out, "PERF_RECORD_COMM%s: ", record->comm.is_exec ? " exec" : "");
		escape_text(out, record->comm.name);
		buffer_printf(out, ":%d/%d", record->comm.pid, record->comm.tid);
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		buffer_printf(out, "PERF_RECORD_%s(%d:%d):(%d:%d)",
			      record->type == PERF_RECORD_FORK ? "FORK" : "EXIT", record->task.pid,
			      record->task.tid, record->task.parent_pid, record->task.parent_tid);
		break;
	case PERF_RECORD_LOST:
		buffer_printf(out, "PERF_RECORD_LOST lost %" PRIu64, record->lost.count);
		break;
	default:
		add_switch(out, record);
	}
	buffer_add_char(out, '\n');
}

int32_t script_record_tid(const struct sideband *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return record->mmap.tid;
	case PERF_RECORD_COMM:
		return record->comm.tid;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return record->task.tid;
	default:
		return record->tid;
	}
}

static void add_header_text(struct buffer *out, const char *name, const char *text)
{
	if (!*text)
		return;
	buffer_printf(out, "# %s : ", name);
	escape_text(out, text);
	buffer_add_char(out, '\n');
}

static void add_header_event(struct buffer *out, const struct perf_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	buffer_add_string(out, "# event : name = ");
	escape_text(out, event->name);
	buffer_add_string(out, ", ");
	for (size_t i = 0; i < event->ids.count; i++)
		buffer_printf(out, "%s %" PRIu64, i ? "," : ", id = {", event->ids.items[i]);
	buffer_printf(out,
		      "%s, type = %u, size = %u, config = %#llx, { sample_period, sample_freq } = "
		      "%llu, sample_type = %#llx%s\n",
		      event->ids.count ? " }" : "", attr->type, attr->size, attr->config,
		      attr->sample_period, attr->sample_type, attr->freq ? ", freq = 1" : "");
}

static void add_header_times(struct buffer *out, const struct recording *recording)
{
	if (!recording->samples.count ||
	    !(recording->events.items[0].attr.sample_type & PERF_SAMPLE_TIME))
		return;
	uint64_t first = recording->samples.items[0].time_ns;
	uint64_t last = vec_last(&recording->samples)->time_ns;
	buffer_printf(out,
		      "# time of first sample : %" PRIu64 ".%06" PRIu64 "\n"
		      "# time of last sample : %" PRIu64 ".%06" PRIu64 "\n"
		      "# sample duration : %10.3f ms\n",
		      first / NS_PER_SECOND, first / 1000 % 1000000, last / NS_PER_SECOND,
		      last / 1000 % 1000000, (last - first) / 1e6);
}

void script_add_header(struct buffer *out, const struct recording *recording)
{
	buffer_add_string(out, "# ========\n");
	time_t finished_at = recording->finished_at;
	char date[26];
	if (finished_at && ctime_r(&finished_at, date))
		buffer_printf(out, "# captured on    : %s", date);
	if (!recording->is_pipe)
		buffer_printf(out,
			      "# data offset    : %" PRIu64 "\n# data size      : %" PRIu64 "\n",
			      recording->data_offset, recording->data_size);
	add_header_text(out, "hostname", recording->hostname);
	add_header_text(out, "os release", recording->kernel_release);
	add_header_text(out, "perf version", recording->perf_version);
	add_header_text(out, "arch", recording->arch_name);
	if (recording->cpus_available)
		buffer_printf(out, "# nrcpus online : %u\n# nrcpus avail : %u\n",
			      recording->cpus_online, recording->cpus_available);
	add_header_text(out, "cpudesc", recording->cpu_description);
	add_header_text(out, "cpuid", recording->cpu_id);
	if (recording->total_memory_kb)
		buffer_printf(out, "# total memory : %" PRIu64 " kB\n", recording->total_memory_kb);
	if (recording->command_line.count) {
		buffer_add_string(out, "# cmdline : ");
		vec_for_each(word, &recording->command_line) {
			escape_text(out, *word);
			buffer_add_char(out, ' ');
		}
		buffer_add_char(out, '\n');
	}
	vec_for_each(event, &recording->events)
		add_header_event(out, event);
	add_header_times(out, recording);
	buffer_add_string(out, "# ========\n#\n");
}

/** Adds its line, unless `seen` has that already. */
static void list_binary(struct buffer *out, struct intern_set *seen, const struct build_id *id,
			const char *path)
{
	size_t start = out->size, known = seen->entries.count;
	add_build_id(out, id);
	buffer_add_repeated(out, ' ', 2 * (sizeof(id->bytes) - id->size) + 1);
	escape_text(out, path);
	buffer_add_char(out, '\n');
	out->failed = out->failed || !intern_bytes(seen, out->bytes + start, out->size - start);
	if (seen->entries.count == known)
		out->size = start;
}

void script_add_build_ids(struct buffer *out, const struct recording *recording)
{
	CLEANUP(intern_free) struct intern_set seen = { 0 };
	vec_for_each(binary, &recording->binaries)
		list_binary(out, &seen, &binary->build_id, binary->path);
	vec_for_each(record, &recording->sideband) {
		struct sideband parsed;
		if (sideband_parse(recording, record, &parsed) &&
		    parsed.type == PERF_RECORD_MMAP2 && parsed.mmap.build_id.size)
			list_binary(out, &seen, &parsed.mmap.build_id, parsed.mmap.path);
	}
}
