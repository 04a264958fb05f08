// Replays a recording's sideband to make the machine.
#include <elf.h>

#include "machine/history.h"
#include "perfdata/sample_record.h"
#include "perfdata/tracepoint.h"

enum {
	RECORDS_PER_RELEASE = 256, // each can bring in 64 KB of the file
};

static void add_switch(struct builder *builder, const struct sideband *record)
{
	int32_t other = record->context_switch.other_tid;
	builder_thread(builder, record->context_switch.other_pid, other);
	if (record->context_switch.is_out && record->type == PERF_RECORD_SWITCH)
		builder_set_left(builder, record->cpu);
	else
		builder_set_running(builder, record->cpu,
				    record->context_switch.is_out ? other : record->tid);
}

static void add_comm(struct builder *builder, const struct sideband *record)
{
	builder_add_comm(builder, record);
	struct space_history *process =
		builder_process(builder, record->comm.pid, record->comm.tid);
	if (process && record->comm.is_exec)
		builder_forget_code(process);
}

static void add_sideband(struct builder *builder, const struct record *source)
{
	struct sideband record;
	if (!sideband_parse(builder->recording, source, &record))
		return;
	builder->time_ns = source->time_ns;
	switch (record.type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		builder_add_mmap(builder, &record);
		break;
	case PERF_RECORD_COMM:
		add_comm(builder, &record);
		break;
	case PERF_RECORD_FORK:
		builder_add_fork(builder, &record);
		builder_start_process(builder, &record);
		break;
	case PERF_RECORD_EXIT:
		builder_end_thread(builder, &record);
		builder_leave_at_exit(builder, &record);
		break;
	case PERF_RECORD_NAMESPACES:
		builder_add_namespaces(builder, &record);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		add_switch(builder, &record);
		break;
	case PERF_RECORD_ITRACE_START:
		builder_thread(builder, record.itrace_start.pid, record.itrace_start.tid);
		builder_set_running(builder, record.cpu, record.itrace_start.tid);
		break;
	case PERF_RECORD_KSYMBOL:
		builder_add_ksymbol(builder, &record);
		break;
	case PERF_RECORD_TEXT_POKE:
		builder_add_text_poke(builder, &record);
		break;
	}
	if (record.tid > 0 && !table_get(&builder->machine->tid_numbers, record.tid, 0))
		builder_thread(builder, record.pid, record.tid);
}

/** The samples of sched:sched_switch, which older kernels give in place of switch records. */
struct switch_samples {
	const struct perf_event *event; // NULL if there are none
	struct sched_switch_layout layout;
	size_t next; // in recording.samples
};

static struct switch_samples find_switch_samples(const struct recording *recording)
{
	struct switch_samples found = { 0 };
	vec_for_each(event, &recording->events) {
		found.layout = sched_switch_layout(event);
		if (event->sample_count && found.layout.is_known) {
			found.event = event;
			break;
		}
	}
	return found;
}

static void add_switch_samples(struct builder *builder, struct switch_samples *switches,
			       uint64_t until_ns)
{
	const struct recording *recording = builder->recording;
	while (switches->event && switches->next < recording->samples.count &&
	       recording->samples.items[switches->next].time_ns < until_ns) {
		struct perf_sample sample;
		perf_sample_parse(recording, &recording->samples.items[switches->next++], &sample);
		if (switches->next % (16 * RECORDS_PER_RELEASE) == 0)
			recording_release(recording, NULL, SIZE_MAX);
		struct sched_switch fields;
		if (sample.event != switches->event ||
		    !sched_switch_read(&switches->layout, &sample, &fields))
			continue;
		builder->time_ns = sample.record->time_ns;
		builder_set_running(builder, sample.cpu, fields.next_tid);
	}
}

// What the recording has counted refuses most excesses before anything is built.
static struct unspool_error *check(const struct builder *builder)
{
	const struct recording *recording = builder->recording;
	const char *path = recording->path;
	size_t named_threads = MAX(recording->fork_count, recording->sampled_threads.count);
	if (builder->out_of_memory || builder->machine->spaces.out_of_memory)
		return error_no_memory();
	if (MAX(builder->machine->threads.count, named_threads) > THREAD_LIMIT)
		return error_format("%s: it has more than %d threads, the limit", path,
				    THREAD_LIMIT);
	if (MAX(builder->mapping_count, recording->code_mmap_count) > MAPPING_LIMIT)
		return error_format("%s: it has more than %d mappings of code, the limit", path,
				    MAPPING_LIMIT);
	return NULL;
}

static struct unspool_error *replay(struct builder *builder)
{
	const struct recording *recording = builder->recording;
	struct switch_samples switches = find_switch_samples(recording);
	size_t scattered = 0;
	const uint8_t *previous = NULL;
	vec_for_each(record, &recording->sideband) {
		add_switch_samples(builder, &switches, record->time_ns);
		builder_replay_jitdumps(builder, record->time_ns);
		add_sideband(builder, record);
		struct unspool_error *err = check(builder);
		if (err)
			return err;
		scattered += (uintptr_t)record->bytes >> 16 != (uintptr_t)previous >> 16;
		previous = record->bytes;
		if (scattered > RECORDS_PER_RELEASE && recording->file_size > 64 << 20) {
			recording_release(recording, NULL, SIZE_MAX);
			scattered = 0;
		}
	}
	add_switch_samples(builder, &switches, UINT64_MAX);
	builder_replay_jitdumps(builder, UINT64_MAX);
	return NULL;
}

static void ensure_thread(struct builder *builder, int32_t pid, int32_t tid)
{
	if (!table_get(&builder->machine->tid_numbers, (uint32_t)tid, 0) &&
	    builder->machine->threads.count <= THREAD_LIMIT)
		builder_thread(builder, pid, tid);
}

static void add_other_threads(struct builder *builder)
{
	vec_for_each(id, &builder->recording->sampled_threads)
		ensure_thread(builder, id->pid, id->tid);
	vec_for_each(buffer, &builder->recording->aux.buffers)
		ensure_thread(builder, -1, buffer->tid);
	vec_for_each(cpu, &builder->machine->cpus)
		vec_for_each(state, &cpu->states)
			ensure_thread(builder, -1, state->tid);
}

/** A recording that lost its features does not name the architecture. */
static const struct arch *find_arch(const struct recording *recording, struct image_set *images)
{
	if (*recording->arch_name)
		return arch_by_name(recording->arch_name);
	if (recording->aux.type && recording->aux.type <= AUX_TYPE_ARM_SPE)
		return arch_by_name(recording->aux.type < AUX_TYPE_CORESIGHT ? "x86_64"
									     : "aarch64");
	for (size_t i = 0; i < MIN(image_set_count(images), 32); i++) {
		struct image *image = image_set_get(images, i);
		const struct arch *arch = *image_path(image) == '/' ? image_arch(image) : NULL;
		if (arch && arch->elf_machine != EM_NONE)
			return arch;
	}
	return arch_by_name("");
}

// The kernel has the upper half of a 64-bit space, or the top of a 32-bit one. On s390 it has a
// space of its own, at low addresses, and only its mappings tell.
static void widen_kernel_range(struct machine *machine)
{
	bool is_mapped = machine->kernel_first <= machine->kernel_last;
	if (machine->arch->address_bits == 32 &&
	    (!is_mapped || machine->kernel_first <= UINT32_MAX)) {
		machine->kernel_first = MIN(machine->kernel_first, 0xc0000000);
		machine->kernel_last = UINT32_MAX;
	} else if (!is_mapped || machine->kernel_last > INT64_MAX) {
		machine->kernel_first = (uint64_t)1 << 63;
		machine->kernel_last = UINT64_MAX;
	}
}

static int compare_poked_bytes(const void *left, const void *right)
{
	const struct poked_byte *a = left, *b = right;
	return a->vaddr != b->vaddr ? COMPARE(a->vaddr, b->vaddr) : COMPARE(a->poke, b->poke);
}

static struct unspool_error *build(struct builder *builder)
{
	struct machine *machine = builder->machine;
	const struct recording *recording = builder->recording;
	machine->kernel_first = UINT64_MAX;
	builder_thread(builder, -1, -1);
	builder_thread(builder, 0, 0);
	builder_list_binaries(builder);
	builder_map_kcore(builder);
	builder->out_of_memory |= !bpf_read_functions(recording, &builder->bpf);
	struct unspool_error *err = check(builder);
	if (!err)
		err = replay(builder);
	if (err)
		return err;
	add_other_threads(builder);
	machine->arch = find_arch(recording, builder->images);
	if (!*recording->arch_name && machine->arch->elf_machine == EM_NONE &&
	    recording->samples.count)
		notices_add(builder->notices,
			    "%s does not name its architecture and none of its binaries was found, "
			    "so stacks are shown as recorded; give the binaries with --symfs",
			    recording->path);
	widen_kernel_range(machine);
	builder_assume_kernel(builder);
	builder_map_guests(builder);
	vec_sort(&machine->poked_bytes, compare_poked_bytes);
	return check(builder);
}

static void builder_free(struct builder *builder)
{
	table_free(&builder->process_numbers);
	intern_free(&builder->listed_paths);
	vec_free(&builder->listed_ids);
	vec_free(&builder->bpf.all);
	vec_free(&builder->jit_replays);
	vec_free(&builder->namespaces);
	vec_free(&builder->jit_writers);
	table_free(&builder->namespace_numbers);
	table_free(&builder->jit_writer_numbers);
	vec_for_each(archive, &builder->archives)
		archive_free(archive);
	vec_free(&builder->archives);
	intern_free(&builder->archive_paths);
}

struct unspool_error *machine_create(const struct recording *recording, struct image_set *images,
				     struct notices *notices, struct machine **machine)
{
	struct builder builder = { .machine = calloc(1, sizeof(struct machine)),
				   .recording = recording,
				   .images = images,
				   .notices = notices };
	if (!builder.machine)
		return error_no_memory();
	struct unspool_error *err = build(&builder);
	builder_free(&builder);
	if (err)
		machine_destroy(builder.machine);
	else
		*machine = builder.machine;
	return err;
}
