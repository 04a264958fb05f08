// info for scripts, as JSON or CSV. docs/scripting.md has the layout.
#include "image/elf_file.h"
#include "output/info/facts.h"
#include "output/info/info.h"

enum {
	DATA_VERSION = 1
};

static const char *if_known(const char *text)
{
	return text && *text ? text : NULL;
}

static void add_origin(struct data_writer *data, const struct session *session)
{
	const struct recording *recording = session->recording;
	data_text(data, "path", recording->path);
	data_integer(data, "bytes", recording->file_size);
	data_text(data, "damage", recording->damage);
	data_text(data, "perf_version", if_known(recording->perf_version));
	data_open_list(data, "command");
	vec_for_each(word, &recording->command_line)
		data_text(data, NULL, *word);
	data_close_list(data);
	data_text(data, "arch",
		  if_known(recording->arch_name) ?: machine_arch(session->machine)->name);
	data_text(data, "kernel", if_known(recording->kernel_release));
	data_text(data, "host", if_known(recording->hostname));
	data_text(data, "cpu", if_known(recording->cpu_description) ?: if_known(recording->cpu_id));
	data_integer(data, "cpus", recording->cpus_online);
}

static void add_activity(struct data_writer *data, const struct recording *recording,
			 const struct info_facts *facts)
{
	data_text(data, "unit", "nanoseconds");
	data_integer(data, "start", facts->times_ns.first);
	data_integer(data, "duration", facts->times_ns.last - facts->times_ns.first);
	data_integer(data, "threads", facts->threads);
	data_integer(data, "processes", facts->processes);
	data_text(data, "trace", facts->trace);
	data_integer(data, "trace_bytes", facts->trace_bytes);
	data_integer(data, "trace_losses", facts->trace_losses);
	data_integer(data, "samples", recording->samples.count);
	data_integer(data, "lost_samples", recording->lost_samples);
	data_integer(data, "lost_records", recording->lost_records);
	data_open_table(data, "events", "name,samples,stacks", false);
	vec_for_each(event, &recording->events) {
		data_text(data, NULL, event->name);
		data_integer(data, NULL, event->sample_count);
		data_text(data, NULL, info_stack_source(event));
	}
	data_close_table(data);
}

static void add_binaries(struct data_writer *data, const struct info_facts *facts)
{
	data_open_table(data, "binaries", "path,build_id,state,samples,file,problem,debug_problem",
			true);
	vec_for_each(binary, &facts->binaries) {
		const struct build_id *id = image_build_id(binary->image);
		data_text(data, NULL, image_path(binary->image));
		data_text(data, NULL, id->size ? build_id_text(id).hex : NULL);
		data_text(data, NULL, info_binary_state(binary));
		data_integer(data, NULL, binary->samples);
		data_text(data, NULL, binary->status.file);
		data_text(data, NULL, binary->status.problem);
		data_text(data, NULL, image_debug_problem(binary->image));
	}
	data_close_table(data);
}

void info_describe_as_data(const struct session *session, enum data_format format,
			   struct buffer *out)
{
	CLEANUP(info_facts_free) struct info_facts facts = { 0 };
	out->failed |= !info_facts_gather(&facts, session);
	struct data_writer data;
	data_open(&data, out, format, DATA_VERSION);
	add_origin(&data, session);
	add_activity(&data, session->recording, &facts);
	add_binaries(&data, &facts);
	data_close(&data);
}
