#include "output/info.h"

#include "image/elf_file.h"
#include "output/escape.h"
#include "output/text_table.h"
#include "perfdata/sample_record.h"

enum {
	LABEL_COLUMNS = 12,
	NUMBER_COLUMNS = 11,
	BYTES_PER_RELEASE = 16 << 20,
};

static void add_label(struct buffer *out, const char *label)
{
	buffer_printf(out, "%-*s", LABEL_COLUMNS, label);
}

static void add_count(struct buffer *out, const char *before, uint64_t count, const char *noun)
{
	buffer_add_string(out, before);
	text_add_grouped(out, count);
	buffer_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}

static void add_text(struct buffer *out, const char *before, const char *text)
{
	if (*text) {
		buffer_add_string(out, before);
		escape_text(out, text);
	}
}

static void add_line(struct buffer *out, const char *label, const char *text)
{
	if (!text || !*text)
		return;
	add_label(out, label);
	escape_text(out, text);
	buffer_add_char(out, '\n');
}

static void add_file(struct buffer *out, const struct recording *recording)
{
	add_label(out, "Recording");
	escape_text(out, recording->path);
	add_count(out, ", ", recording->file_size, "byte");
	if (recording->thread_files)
		add_count(out, ", ", recording->thread_files, "thread file");
	buffer_printf(out, "%s%s%s%s\n", recording->is_pipe ? ", pipe form" : "",
		      recording->is_compressed ? ", compressed" : "",
		      recording->big_endian ? ", big-endian" : "",
		      recording->kcore_dir ? ", with kcore" : "");
	add_line(out, "Damage", recording->damage);
	if (*recording->perf_version || recording->is_simpleperf) {
		add_label(out, "Written by");
		if (!recording->has_final_stacks)
			buffer_add_string(out, recording->is_simpleperf ? "simpleperf" : "perf");
		add_text(out, recording->has_final_stacks ? "" : " ", recording->perf_version);
		buffer_add_char(out, '\n');
	}
	vec_for_each(word, &recording->command_line) {
		if (word == recording->command_line.items)
			add_label(out, "Command");
		escape_text(out, *word);
		buffer_add_char(out, word == vec_last(&recording->command_line) ? '\n' : ' ');
	}
}

static void add_machine(struct buffer *out, const struct session *session)
{
	const struct recording *recording = session->recording;
	add_label(out, "Machine");
	escape_text(out, *recording->arch_name ? recording->arch_name
					       : machine_arch(session->machine)->name);
	add_text(out, ", Linux ", recording->kernel_release);
	add_text(out, ", host ", recording->hostname);
	if (recording->cpus_online)
		add_count(out, ", ", recording->cpus_online, "CPU");
	buffer_add_char(out, '\n');
	add_line(out, "CPU",
		 *recording->cpu_description ? recording->cpu_description : recording->cpu_id);
}

static void add_trace(struct buffer *out, const struct recording *recording)
{
	static const char *const names[] = { [AUX_TYPE_PT] = "Intel PT",
					     [AUX_TYPE_BTS] = "Intel BTS",
					     [AUX_TYPE_CORESIGHT] = "Arm CoreSight",
					     [AUX_TYPE_ARM_SPE] = "Arm SPE (not decoded)" };
	uint32_t type = recording->aux.type;
	if (!type)
		return;
	uint64_t size = 0, losses = 0;
	vec_for_each(buffer, &recording->aux.buffers)
		size += buffer->size;
	vec_for_each(span, &recording->aux.spans)
		losses += !!(span->flags & PERF_AUX_FLAG_TRUNCATED);
	add_label(out, "Trace");
	buffer_add_string(out, type < ARRAY_SIZE(names) ? names[type] : "unknown (not decoded)");
	add_count(out, ", ", size, "byte");
	add_count(out, " in ", recording->aux.buffers.count, "buffer");
	if (losses)
		add_count(out, "; a full buffer lost trace ", losses, "time");
	buffer_add_char(out, '\n');
}

/** The records that perf made up have a time of 0. */
static void widen_times(const struct record *records, size_t count, uint64_t times[2])
{
	size_t first = count_up_to(records, count, time_ns, 0);
	if (first < count) {
		times[0] = MIN(times[0], records[first].time_ns);
		times[1] = MAX(times[1], records[count - 1].time_ns);
	}
}

static void add_activity(struct buffer *out, const struct session *session)
{
	const struct recording *recording = session->recording;
	uint64_t times[2] = { UINT64_MAX, 0 };
	widen_times(recording->samples.items, recording->samples.count, times);
	if (recording->aux.type)
		widen_times(recording->sideband.items, recording->sideband.count, times);
	bool has_times = false;
	vec_for_each(event, &recording->events)
		has_times |= !!(event->attr.sample_type & PERF_SAMPLE_TIME);
	if (has_times && times[1]) {
		add_label(out, "Time");
		buffer_printf(out, "%.6f s, from %.6f to %.6f\n", (times[1] - times[0]) / 1e9,
			      times[0] / 1e9, times[1] / 1e9);
	}
	size_t threads = 0, leaders = 0;
	for (size_t i = 0; i < machine_thread_count(session->machine); i++) {
		const struct thread *thread = machine_thread(session->machine, i);
		threads += thread->tid > 0;
		leaders += thread->tid > 0 && thread->tid == thread->pid;
	}
	add_label(out, "Threads");
	text_add_grouped(out, threads);
	buffer_add_string(out, " in ");
	text_add_grouped(out, leaders);
	buffer_add_string(out, leaders == 1 ? " process\n" : " processes\n");
}

static void add_losses(struct buffer *out, const struct recording *recording)
{
	if (recording->lost_records || recording->lost_samples) {
		add_label(out, "Lost");
		add_count(out, "", recording->lost_records, "record");
		add_count(out, " to full buffers; the events count ", recording->lost_samples,
			  "lost sample");
		buffer_add_char(out, '\n');
	}
	if (recording->unknown.records || recording->unknown.features ||
	    recording->unknown.attribute_tails) {
		add_label(out, "Skipped");
		add_count(out, "", recording->unknown.records, "unknown record");
		add_count(out, ", ", recording->unknown.features, "unknown feature");
		add_count(out, ", ", recording->unknown.attribute_tails, "unknown attribute tail");
		buffer_add_char(out, '\n');
	}
}

static void add_column(struct buffer *out, uint64_t number)
{
	CLEANUP(buffer_free) struct buffer text = { 0 };
	text_add_grouped(&text, number);
	buffer_printf(out, "%*s  ", NUMBER_COLUMNS - 1, buffer_string(&text));
	out->failed |= text.failed;
}

static const char *stack_source(const struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		return " (stack dumps)";
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK
			       ? " (LBR call stacks)"
		       : attr->sample_type & PERF_SAMPLE_CALLCHAIN ? " (call chains, branch stacks)"
								   : " (branch stacks)";
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN ? " (call chains)" : "";
}

static void add_events(struct buffer *out, const struct recording *recording)
{
	add_label(out, "Samples");
	text_add_grouped(out, recording->samples.count);
	buffer_printf(out, "\n\n%*s  Event\n", NUMBER_COLUMNS - 1, "Samples");
	vec_for_each(event, &recording->events) {
		add_column(out, event->sample_count);
		escape_text(out, event->name);
		buffer_printf(out, "%s\n", event->sample_count ? stack_source(&event->attr) : "");
	}
}

struct binary {
	struct image *image;
	struct image_status status;
	uint64_t samples; // that were taken in it
};

static void count_samples(const struct session *session, struct binary *binaries)
{
	const struct recording *recording = session->recording;
	size_t touched = 0;
	vec_for_each(record, &recording->samples) {
		struct perf_sample sample;
		perf_sample_parse(recording, record, &sample);
		struct context context =
			machine_context(session->machine, sample.tid, record->time_ns);
		const struct mapping *mapping = context_find(&context, sample.ip);
		if (mapping)
			binaries[image_index(mapping->image)].samples++;
		touched += record_header_at(record->bytes, recording->big_endian).size;
		if (touched > BYTES_PER_RELEASE) {
			recording_release(recording, NULL, SIZE_MAX);
			touched = 0;
		}
	}
}

static int compare_binaries(const void *left, const void *right)
{
	const struct binary *a = left, *b = right;
	if (a->samples != b->samples)
		return COMPARE(b->samples, a->samples);
	return strcmp(image_path(a->image), image_path(b->image))
		       ?: COMPARE(image_index(a->image), image_index(b->image));
}

static void add_binary(struct buffer *out, const struct binary *binary, bool has_samples)
{
	static const char *const states[] = { [IMAGE_FOUND] = "found",
					      [IMAGE_NAMES_ONLY] = "names only",
					      [IMAGE_MISSING] = "missing",
					      [IMAGE_WRONG] = "wrong" };
	const struct image_status *status = &binary->status;
	const char *path = image_path(binary->image);
	const struct build_id *id = image_build_id(binary->image);
	size_t start = out->size;
	if (has_samples)
		add_column(out, binary->samples);
	int indent = out->size - start + LABEL_COLUMNS;
	bool is_cut_short = status->state == IMAGE_FOUND && status->problem;
	add_label(out, is_cut_short ? "cut short" : states[status->state]);
	escape_text(out, path);
	if (id->size)
		buffer_printf(out, "  %s", build_id_text(id).hex);
	if (status->file && (status->problem || strcmp(status->file, path) != 0)) {
		buffer_printf(out, "\n%*s  %s", indent, "", status->problem ? "" : "at ");
		escape_text(out, status->file);
		add_text(out, " ", status->problem ? status->problem : "");
	}
	const char *debug_problem = image_debug_problem(binary->image);
	if (debug_problem) {
		buffer_printf(out, "\n%*s  ", indent, "");
		escape_text(out, debug_problem);
	}
	buffer_add_char(out, '\n');
}

static void add_binaries(struct buffer *out, const struct session *session)
{
	size_t count = image_set_count(session->images), lacking = 0;
	AUTO_FREE struct binary *binaries = calloc(count + 1, sizeof(*binaries));
	if (!binaries) {
		out->failed = true;
		return;
	}
	count_samples(session, binaries);
	for (size_t i = 0; i < count; i++) {
		binaries[i].image = image_set_get(session->images, i);
		binaries[i].status = image_status(binaries[i].image);
		lacking += binaries[i].status.state >= IMAGE_MISSING;
	}
	qsort(binaries, count, sizeof(*binaries), compare_binaries);
	bool has_samples = session->recording->samples.count;
	buffer_add_char(out, '\n');
	if (has_samples)
		buffer_printf(out, "%*s  ", NUMBER_COLUMNS - 1, "Samples");
	buffer_printf(out, "%-*sBinary and build ID\n", LABEL_COLUMNS, "State");
	for (size_t i = 0; i < count; i++)
		add_binary(out, &binaries[i], has_samples);
	if (lacking)
		buffer_printf(
			out,
			"\n%zu of %zu binaries cannot be used. On the recorded machine, unspool "
			"info\n--copy-binaries DIR gathers them; then pass --symfs DIR here.\n",
			lacking, count);
}

void info_describe(const struct session *session, struct buffer *out)
{
	add_file(out, session->recording);
	add_machine(out, session);
	add_activity(out, session);
	add_trace(out, session->recording);
	add_losses(out, session->recording);
	add_events(out, session->recording);
	add_binaries(out, session);
}
