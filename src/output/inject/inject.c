#include "output/inject/inject.h"

#include <elf.h>
#include <unistd.h>

#include "output/inject/events.h"
#include "perfdata/encode.h"
#include "pipeline/pipeline.h"

enum {
	ROUND_SIZE = 1 << 20, // perf holds two rounds in memory
	CACHED_CALLERS = 4096,
};

struct cached_caller {
	uint64_t vaddr;
	uint32_t placement;
	bool ends_function; // the call before `vaddr` does
};

struct inject_worker {
	struct buffer chain;
	struct cached_caller callers[CACHED_CALLERS];
};

struct inject {
	struct sink sink;
	struct session *session;
	const struct inject_options *options;
	struct inject_events events;
	struct inject_worker *workers;
	uint64_t last_sideband_ns;

	struct output_file *file;
	uint64_t data_size, round_size;
	struct buffer scratch;
};

/** perf names a caller by its entry. After a call that ends a function, that is the next one. */
static uint64_t entry_for(struct inject_worker *worker, const struct context *context,
			  const struct frame *frame)
{
	uint64_t vaddr = frame->vaddr;
	const struct mapping *mapping =
		frame->flags & FRAME_RETURN_ADDRESS ? context_find(context, vaddr - 1) : NULL;
	if (!mapping)
		return vaddr;
	struct cached_caller *caller = &worker->callers[(vaddr ^ vaddr >> 12) % CACHED_CALLERS];
	if (caller->vaddr != vaddr || caller->placement != mapping->placement) {
		uint64_t offset = mapping_offset(mapping, vaddr);
		const struct function *function = image_function(mapping->image, offset - 1);
		*caller = (struct cached_caller){ vaddr, mapping->placement,
						  function && function->end == offset };
	}
	return vaddr - caller->ends_function;
}

/**
 * A context marker comes before each change of mode and each address that is no return address.
 * An unknown caller is 0. Before an inferred frame the context changes to the hypervisor's and
 * straight back, which means nothing to other readers.
 */
static void encode_chain(const struct inject *self, struct inject_worker *worker,
			 const struct sample *sample)
{
	struct buffer *chain = &worker->chain;
	bool big_endian = self->session->recording->big_endian;
	chain->size = 0;
	uint64_t mode = sample->kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
	// On PowerPC perf drops an entry that it takes for the link register, unless the second
	// entry is no address of code.
	if (machine_arch(self->session->machine)->elf_machine == EM_PPC64)
		encode_u64(chain, mode, big_endian);
	for (uint32_t i = 0; i < sample->frame_count; i++) {
		const struct frame *frame = &sample->frames[i];
		uint64_t own_mode =
			frame->flags & FRAME_KERNEL ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
		if (!frame_is_marker(frame) &&
		    (own_mode != mode || !(frame->flags & FRAME_RETURN_ADDRESS))) {
			mode = own_mode;
			encode_u64(chain, mode, big_endian);
		}
		if (frame->flags & FRAME_INFERRED && !frame_is_marker(frame)) {
			encode_u64(chain, PERF_CONTEXT_HV, big_endian);
			encode_u64(chain, mode, big_endian);
		}
		encode_u64(chain, entry_for(worker, sample->context, frame), big_endian);
	}
}

static struct perf_sample synthesised(const struct inject *self, const struct sample *sample)
{
	// A trace's beginning has no address of its own, and takes the mode of its target.
	bool is_kernel = machine_is_kernel(self->session->machine, sample->ip ?: sample->addr);
	return (struct perf_sample){
		.misc = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.pid = sample->context->thread->pid,
		.tid = sample->context->thread->tid,
		.cpu = sample->cpu,
		.ip = sample->ip,
		.addr = sample->addr,
		.time_ns = sample->time_ns ?: self->last_sideband_ns,
		.period = sample->period,
	};
}

static void encode_note(const struct inject *self, const struct sample *sample, struct buffer *out)
{
	const struct written_file *file = &self->events.file;
	const struct trace_note *note = sample->note;
	struct perf_sample fields = synthesised(self, sample);
	if (note->kind == NOTE_FAULT) {
		fields.ip = note->ip;
		fields.time_ns = sample->time_ns;
		writer_encode_fault(file, &fields, note->code, trace_fault_text(note->code), out);
	} else if (self->events.by_note_kind[note->kind]) {
		uint8_t raw[NOTE_RAW_SIZE];
		inject_note_raw(note, file->source->big_endian, raw);
		fields.raw = raw;
		fields.raw_size =
			note->kind == NOTE_EXSTOP || note->kind == NOTE_EVENT ? 4 : sizeof(raw);
		writer_encode_sample(file, self->events.by_note_kind[note->kind], &fields, NULL,
				     out);
	}
}

static void encode_sample(struct sink *sink, unsigned worker_index, const struct sample *sample,
			  struct buffer *out)
{
	const struct inject *self = container_of(sink, struct inject, sink);
	if (sample->kind == SAMPLE_NOTE) {
		encode_note(self, sample, out);
		return;
	}
	bool is_recorded = sample->kind == SAMPLE_RECORDED;
	size_t event =
		is_recorded ? sample->event->index : self->events.by_sample_kind[sample->kind];
	if (is_recorded ? self->options->strip : !event)
		return;
	struct perf_sample fields = is_recorded ? *sample->recorded : synthesised(self, sample);
	const struct last_branch *branches = fields.branch_count ? NULL : sample->branches;
	if (branches)
		fields.branch_count = sample->branch_count;
	if (sample->has_stack) {
		struct inject_worker *worker = &self->workers[worker_index];
		encode_chain(self, worker, sample);
		out->failed |= worker->chain.failed;
		fields.callchain = (const uint8_t *)worker->chain.bytes;
		fields.callchain_count = worker->chain.size / 8;
	}
	writer_encode_sample(&self->events.file, event, &fields, branches, out);
}

static void encode_sideband(struct sink *sink, UNUSED unsigned worker, const struct record *record,
			    struct buffer *out)
{
	const struct inject *self = container_of(sink, struct inject, sink);
	switch (record_header_at(record->bytes, self->session->recording->big_endian).type) {
	case PERF_RECORD_AUX: // these two describe the trace, which is gone
	case PERF_RECORD_AUX_OUTPUT_HW_ID:
	case PERF_RECORD_READ: // and these name events by their old IDs
	case PERF_RECORD_THROTTLE:
	case PERF_RECORD_UNTHROTTLE:
		break;
	case PERF_RECORD_EXIT:
		// Samples without times come last, and newer perf forgets a thread that has ended.
		if (recording_trace_attr(self->session->recording).sample_type & PERF_SAMPLE_TIME)
			writer_encode_sideband(&self->events.file, record, out);
		break;
	default:
		writer_encode_sideband(&self->events.file, record, out);
	}
}

static struct unspool_error *end_round(struct inject *self)
{
	writer_encode_round(&self->events.file, &self->scratch);
	self->data_size += self->round_size + self->scratch.size;
	self->round_size = 0;
	return output_file_drain(self->file, &self->scratch);
}

// Rounds end after the same records however the workers divided them.
static struct unspool_error *write_records(struct sink *sink, const char *bytes, size_t size)
{
	struct inject *self = container_of(sink, struct inject, sink);
	bool big_endian = self->session->recording->big_endian;
	while (self->round_size + size >= ROUND_SIZE) {
		size_t part = 0;
		while (self->round_size + part < ROUND_SIZE)
			part += record_header_at((const uint8_t *)bytes + part, big_endian).size;
		self->round_size += part;
		struct unspool_error *err =
			output_file_write(self->file, bytes, part) ?: end_round(self);
		if (err)
			return err;
		bytes += part;
		size -= part;
	}
	self->round_size += size;
	return output_file_write(self->file, bytes, size);
}

static struct unspool_error *write_file(struct inject *self)
{
	const struct written_file *file = &self->events.file;
	struct buffer *scratch = &self->scratch;
	writer_encode_start(file, 0, scratch);
	size_t data_offset = scratch->size;
	struct unspool_error *err = output_file_drain(self->file, scratch);
	struct request request = request_as_given(self->session);
	if (!err)
		err = pipeline_samples(&request, &self->sink) ?: end_round(self);
	if (err || file->is_pipe)
		return err;
	writer_encode_end(file, data_offset + self->data_size, scratch);
	err = output_file_drain(self->file, scratch);
	if (err)
		return err;
	if (lseek(self->file->fd, 0, SEEK_SET))
		return error_errno("cannot write %s", self->file->name);
	writer_encode_start(file, self->data_size, scratch);
	return output_file_drain(self->file, scratch);
}

struct unspool_error *inject_write(struct session *session, const struct inject_options *options,
				   struct output_file *file)
{
	const struct recording *recording = session->recording;
	struct inject self = {
		.sink = { .sample = encode_sample,
			  .sideband = encode_sideband,
			  .write = write_records,
			  .wants_stacks = !options->strip,
			  .wants_times = true },
		.session = session,
		.options = options,
		.workers = calloc(session->options.jobs, sizeof(*self.workers)),
		.last_sideband_ns =
			recording->sideband.count ? vec_last(&recording->sideband)->time_ns : 0,
		.file = file,
	};
	bool is_ready = inject_events_init(&self.events, session) && self.workers;
	self.events.file.is_pipe = options->is_pipe;
	struct unspool_error *err = is_ready ? write_file(&self) : error_no_memory();
	for (unsigned i = 0; self.workers && i < session->options.jobs; i++)
		buffer_free(&self.workers[i].chain);
	free(self.workers);
	vec_free(&self.events.file.events);
	buffer_free(&self.scratch);
	return err;
}
