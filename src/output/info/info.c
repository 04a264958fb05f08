#include "output/info/info.h"

#include "image/elf_file.h"
#include "output/escape.h"
#include "output/info/facts.h"
#include "output/text_table.h"

enum {
	LABEL_COLUMNS = 12,
	NUMBER_COLUMNS = 11,
};

static void add_label(struct buffer *out, const char *label)
{
	buffer_printf(out, "%-*s", LABEL_COLUMNS, label);
}

static void add_count(struct buffer *out, const char *before, uint64_t count, const char *noun)
{
	buffer_add_string(out, before);
	text_add_amount(out, count, noun);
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

static void add_trace(struct buffer *out, const struct recording *recording,
		      const struct info_facts *facts)
{
	if (!facts->trace)
		return;
	add_label(out, "Trace");
	buffer_add_string(out, facts->trace);
	add_count(out, ", ", facts->trace_bytes, "byte");
	add_count(out, " in ", recording->aux.buffers.count, "buffer");
	if (facts->trace_losses)
		add_count(out, "; a full buffer lost trace ", facts->trace_losses, "time");
	buffer_add_char(out, '\n');
}

static void add_activity(struct buffer *out, const struct info_facts *facts)
{
	struct range times = facts->times_ns;
	if (times.last) {
		add_label(out, "Time");
		buffer_printf(out, "%.6f s, from %.6f to %.6f\n", (times.last - times.first) / 1e9,
			      times.first / 1e9, times.last / 1e9);
	}
	add_label(out, "Threads");
	text_add_grouped(out, facts->threads);
	buffer_add_string(out, " in ");
	text_add_grouped(out, facts->processes);
	buffer_add_string(out, facts->processes == 1 ? " process\n" : " processes\n");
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

static void add_events(struct buffer *out, const struct recording *recording)
{
	add_label(out, "Samples");
	text_add_grouped(out, recording->samples.count);
	buffer_printf(out, "\n\n%*s  Event\n", NUMBER_COLUMNS - 1, "Samples");
	vec_for_each(event, &recording->events) {
		add_column(out, event->sample_count);
		escape_text(out, event->name);
		const char *stacks = info_stack_source(event);
		if (stacks)
			buffer_printf(out, " (%s)", stacks);
		buffer_add_char(out, '\n');
	}
}

static void add_binary(struct buffer *out, const struct info_binary *binary, bool has_samples)
{
	const struct image_status *status = &binary->status;
	const char *path = image_path(binary->image);
	const struct build_id *id = image_build_id(binary->image);
	size_t start = out->size;
	if (has_samples)
		add_column(out, binary->samples);
	int indent = out->size - start + LABEL_COLUMNS;
	add_label(out, info_binary_state(binary));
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

static void add_binaries(struct buffer *out, const struct session *session,
			 const struct info_facts *facts)
{
	size_t lacking = 0;
	bool has_samples = session->recording->samples.count;
	buffer_add_char(out, '\n');
	if (has_samples)
		buffer_printf(out, "%*s  ", NUMBER_COLUMNS - 1, "Samples");
	buffer_printf(out, "%-*sBinary and build ID\n", LABEL_COLUMNS, "State");
	vec_for_each(binary, &facts->binaries) {
		add_binary(out, binary, has_samples);
		lacking += binary->status.state >= IMAGE_MISSING;
	}
	if (lacking)
		buffer_printf(
			out,
			"\n%zu of %zu binaries cannot be used. On the recorded machine, unspool "
			"info\n--copy-binaries DIR gathers them; then pass --symfs DIR here.\n",
			lacking, facts->binaries.count);
}

void info_describe(const struct session *session, struct buffer *out)
{
	CLEANUP(info_facts_free) struct info_facts facts = { 0 };
	out->failed |= !info_facts_gather(&facts, session);
	add_file(out, session->recording);
	add_machine(out, session);
	add_activity(out, &facts);
	add_trace(out, session->recording, &facts);
	add_losses(out, session->recording);
	add_events(out, session->recording);
	add_binaries(out, session, &facts);
}
