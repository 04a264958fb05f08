#include "output/script/script.h"

#include "output/script/graph.h"
#include "output/script/layout.h"
#include "output/script/origin.h"
#include "output/script/records.h"
#include "output/script/registers.h"
#include "output/script/trace.h"
#include "output/script/tracepoint.h"
#include "pipeline/pipeline.h"

#define WRITE_BYTES (1 << 16)
#define INDENT_COLUMNS 4
#define CALL_COLUMNS 32 // an indented call is padded to a multiple
#define PATH_COLUMNS 50
#define FIELDS_AFTER_PLACE                                                                         \
	(FIELD_UREGS | FIELDS_OF_BRANCH_STACK | FIELDS_OF_INSTRUCTION | FIELD_IPC)

/** The last line's columns up to the event's name: the next line mostly has the same. */
struct line_head {
	const struct layout *layout;
	const struct thread *thread;
	struct origin origin;
	uint16_t misc;
	uint64_t time_ns, period;
	size_t origin_size;
	struct buffer text;
};

struct script_worker {
	_Alignas(128) struct line_head head; // no two workers share a cache line
	struct place_cache *places[SCRIPT_TYPE_COUNT];
	struct table graph_functions;
	bool hid_inferred;
};

struct script {
	struct sink sink;
	const struct script_options *options;
	struct session *session;
	struct layouts layouts;
	struct script_worker *workers;
	struct tracepoint_printer *tracepoints; // NULL unless their data is shown
	struct script_graph graph;
	struct relative_times times;
	struct output_file *file;
	struct buffer pending;
};

/** What the parts of a line need. */
struct line {
	const struct script *script;
	struct script_worker *worker;
	const struct sample *sample;
	const struct layout *layout;
	struct place_cache *places;
	struct buffer *out;
};

static void add_time(const struct script *script, struct buffer *out, uint64_t time_ns)
{
	if (script->times.origin == TIME_ABSOLUTE)
		script_add_time(out, time_ns, script->times.nanoseconds);
	else
		relative_time_reserve(out, time_ns);
}

static uint16_t misc_of(const struct sample *sample)
{
	if (sample->kind == SAMPLE_RECORDED)
		return sample->recorded->misc;
	return sample->kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

static ALWAYS_INLINE bool has_origin(const struct line_head *head, const struct line *line,
				     bool starts_stack)
{
	const struct sample *sample = line->sample;
	return head->layout == line->layout && head->thread == sample->context->thread &&
	       head->origin.comm == sample->context->comm && head->origin.cpu == sample->cpu &&
	       head->origin.starts_stack == starts_stack &&
	       (!(line->layout->fields & FIELD_MISC) || head->misc == misc_of(sample));
}

static NOINLINE void update_head(struct line_head *head, const struct line *line, bool starts_stack)
{
	const struct sample *sample = line->sample;
	uint32_t fields = line->layout->fields;
	if (!has_origin(head, line, starts_stack)) {
		const struct thread *thread = sample->context->thread;
		head->layout = line->layout;
		head->thread = thread;
		head->origin = (struct origin){ sample->context->comm, thread->pid, thread->tid,
						sample->cpu, starts_stack };
		head->misc = misc_of(sample);
		head->text.size = 0;
		script_add_origin(&head->text, fields, &head->origin);
		if (fields & FIELD_MISC)
			script_add_misc(&head->text, PERF_RECORD_SAMPLE, head->misc);
		head->origin_size = head->text.size;
	}
	head->time_ns = sample->time_ns;
	head->period = sample->period;
	head->text.size = head->origin_size;
	if (fields & FIELD_TIME && (sample->time_ns || sample->kind == SAMPLE_RECORDED))
		add_time(line->script, &head->text, sample->time_ns);
	if (fields & FIELD_PERIOD) {
		buffer_add_decimal(&head->text, sample->period, 10, ' ');
		buffer_add_char(&head->text, ' ');
	}
	if (fields & FIELD_EVENT)
		buffer_add_string(&head->text, line->layout->label);
	line->out->failed |= head->text.failed;
}

static ALWAYS_INLINE void add_head(struct line_head *head, const struct line *line,
				   bool starts_stack)
{
	if (unlikely(head->time_ns != line->sample->time_ns ||
		     head->period != line->sample->period || !has_origin(head, line, starts_stack)))
		update_head(head, line, starts_stack);
	buffer_add(line->out, head->text.bytes, head->text.size);
}

static ALWAYS_INLINE void add_piece(const struct line *line, uint64_t vaddr, enum piece_role role)
{
	place_add(line->out, line->places, line->sample->context, vaddr, role);
}

static void add_call_path(const struct line *line)
{
	struct buffer *out = line->out;
	struct place_text path =
		place_piece(line->places, line->sample->context, line->sample->ip, PIECE_PATH);
	buffer_add_char(out, '(');
	buffer_add(out, path.text, path.size);
	if (!path.size)
		buffer_add_string(out, UNKNOWN_NAME);
	else if (line->script->options->pad_paths && path.size < PATH_COLUMNS)
		buffer_add_repeated(out, ' ', PATH_COLUMNS - path.size);
	buffer_add_string(out, ")\t");
}

/** The function that a branch enters or leaves, indented by its depth. */
static void add_call_indent(const struct line *line)
{
	const struct sample *sample = line->sample;
	struct buffer *out = line->out;
	if ((line->layout->fields & (FIELD_DSO | FIELD_IP | FIELD_ADDR)) == FIELD_DSO)
		add_call_path(line);

	unsigned kind = sample->branch->kind;
	bool ends_trace = sample->branch->flags & BRANCH_ENDS_TRACE;
	bool enters = kind == BRANCH_CALL || kind == BRANCH_SYSCALL ||
		      kind == BRANCH_SOFTWARE_INTERRUPT ||
		      (kind == BRANCH_INTERRUPT && !ends_trace);
	bool leaves =
		kind == BRANCH_RETURN || kind == BRANCH_SYSRET || kind == BRANCH_INTERRUPT_RETURN;
	uint64_t vaddr = 0;
	if (enters || kind == BRANCH_TRACE_BEGIN)
		vaddr = sample->addr;
	else if (leaves || ends_trace)
		vaddr = sample->ip;

	size_t start = out->size;
	if (vaddr) {
		struct place_text name =
			place_piece(line->places, sample->context, vaddr, PIECE_NAME);
		buffer_add_repeated(out, ' ',
				    (size_t)(sample->call_depth + enters) * INDENT_COLUMNS);
		buffer_add(out, name.text, name.size);
		if (!name.size)
			buffer_add_hex(out, vaddr, 16, ' ');
	}
	size_t size = out->size - start;
	buffer_add_repeated(out, ' ', roundup(MAX(size, 1), CALL_COLUMNS) - size);
}

static void add_ipc(const struct line *line)
{
	uint64_t instructions = line->sample->ipc_instructions, cycles = line->sample->ipc_cycles;
	if (!instructions || !cycles)
		return;
	struct buffer *out = line->out;
	uint64_t hundredths = instructions * 100 / cycles;
	buffer_add_string(out, " \t IPC: ");
	buffer_add_decimal(out, hundredths / 100, 0, ' ');
	buffer_add_char(out, '.');
	buffer_add_decimal(out, hundredths % 100, 2, '0');
	buffer_add_string(out, " (");
	buffer_add_decimal(out, instructions, 0, ' ');
	buffer_add_char(out, '/');
	buffer_add_decimal(out, cycles, 0, ' ');
	buffer_add_string(out, ") ");
}

static void add_code(const struct line *line)
{
	const struct sample *sample = line->sample;
	enum piece_role role = PIECE_CODE;
	if (sample->code_bits == 32 || sample->code_bits == 16)
		role = sample->code_bits == 32 ? PIECE_CODE_32 : PIECE_CODE_16;
	// The kernel patches its code as it runs, so that cannot be kept.
	if (sample->kernel && sample->context->text_pokes)
		place_format(line->out, line->places->style, sample->context, sample->ip, role);
	else
		add_piece(line, sample->ip, role);
}

static ALWAYS_INLINE void add_branch(const struct line *line)
{
	const struct sample *sample = line->sample;
	uint32_t fields = line->layout->fields;
	if (fields & FIELD_CALLINDENT)
		add_call_indent(line);
	if (fields & FIELD_IP) {
		buffer_add_char(line->out, ' ');
		add_piece(line, sample->ip, PIECE_PLACE);
	}
	if (fields & FIELD_ADDR) {
		buffer_add_string(line->out, " => ");
		add_piece(line, sample->addr, PIECE_PLACE);
	}
	if (fields & FIELD_IPC)
		add_ipc(line);
	if (fields & FIELD_SRCLINE && fields & FIELD_IP)
		add_piece(line, sample->ip, PIECE_SOURCE_LINE);
	if (fields & FIELDS_OF_INSTRUCTION)
		add_code(line);
}

static void add_stack(const struct line *line)
{
	const struct sample *sample = line->sample;
	bool marks_inferred = line->script->options->marks_inferred;
	uint32_t shown = marks_inferred ? ~0U : ~(uint32_t)FRAME_INFERRED, seen = 0;
	buffer_add_char(line->out, '\n');
	for (uint32_t i = 0; i < sample->frame_count; i++) {
		const struct frame *frame = &sample->frames[i];
		if (unlikely(frame_is_marker(frame))) {
			place_format_marker(line->out, line->places->style, frame);
			continue;
		}
		seen |= frame->flags;
		enum piece_role role = piece_of_frame(frame->flags & shown);
		struct place_text piece =
			place_piece(line->places, sample->context, frame->vaddr, role);
		if (likely(piece.size))
			buffer_add(line->out, piece.text, piece.size);
		else if (!place_format_folded(line->out, line->places->style, sample->context,
					      frame, i + 1 < sample->frame_count ? frame + 1 : NULL,
					      marks_inferred))
			seen |= FRAME_INFERRED;
	}
	line->worker->hid_inferred |= seen & ~shown;
}

static void add_last_branch(const struct line *line, const struct last_branch *branch)
{
	// By PERF_BR_*.
	static const char *const types[] = { "",	 "COND", "UNCOND",  "IND",    "CALL",
					     "IND_CALL", "RET",	 "SYSCALL", "SYSRET", "COND_CALL",
					     "COND_RET", "ERET", "IRQ",	    "SERROR", "NO_TX" };
	struct buffer *out = line->out;
	if ((line->layout->fields & (FIELD_BRSTACK | FIELD_BRSTACKSYM)) != FIELD_BRSTACKSYM)
		buffer_add_char(out, ' ');
	add_piece(line, branch->from, PIECE_BRANCH_END);
	buffer_add_char(out, '/');
	add_piece(line, branch->to, PIECE_BRANCH_END);
	char verdict = branch->mispredicted ? 'M' : '-';
	const char flags[] = { '/', branch->predicted ? 'P' : verdict,
			       '/', branch->in_tx ? 'X' : '-',
			       '/', branch->tx_abort ? 'A' : '-',
			       '/' };
	buffer_add(out, flags, sizeof(flags));
	buffer_add_decimal(out, branch->cycles, 0, ' ');
	buffer_add_char(out, '/');
	if (branch->type && branch->type < ARRAY_SIZE(types))
		buffer_add_string(out, types[branch->type]);
	buffer_add_string(out, "/- ");
}

static void add_fields_after_place(const struct line *line)
{
	const struct sample *sample = line->sample;
	uint32_t fields = line->layout->fields;
	if (fields & FIELD_UREGS && sample->kind == SAMPLE_RECORDED)
		script_add_user_registers(line->out, machine_arch(line->script->session->machine),
					  sample->recorded);
	for (uint32_t i = 0; fields & FIELDS_OF_BRANCH_STACK && i < sample->branch_count; i++)
		add_last_branch(line, &sample->branches[i]);
	if (fields & FIELDS_OF_INSTRUCTION)
		add_code(line);
	if (fields & FIELD_IPC)
		add_ipc(line);
}

static void add_other_sample(const struct line *line, bool with_stack)
{
	const struct sample *sample = line->sample;
	uint32_t fields = line->layout->fields;
	if (fields & FIELD_TRACE)
		script_add_tracepoint(line->out, line->script->tracepoints, sample->context,
				      sample->recorded);
	if (fields & FIELD_SYNTH && sample->kind == SAMPLE_NOTE)
		script_add_note(line->out, sample->note);
	if (fields & FIELD_ADDR && line->layout->names_addr)
		add_piece(line, sample->addr, PIECE_PLACE);
	else if (fields & FIELD_ADDR)
		buffer_add_hex(line->out, sample->addr, 16, ' ');
	if (with_stack) {
		add_stack(line);
	} else if (fields & FIELD_IP) {
		buffer_add_char(line->out, ' ');
		add_piece(line, sample->ip, PIECE_PLACE);
		if (fields & FIELD_SRCLINE)
			add_piece(line, sample->ip, PIECE_SOURCE_LINE);
	}
	if (fields & FIELDS_AFTER_PLACE)
		add_fields_after_place(line);
}

static void encode_sample(struct sink *sink, unsigned worker_index, const struct sample *sample,
			  struct buffer *out)
{
	const struct script *script = container_of(sink, struct script, sink);
	struct script_worker *worker = &script->workers[worker_index];
	const struct layout *layout = layout_of(&script->layouts, sample);
	if (unlikely(!layout->fields)) {
		if (sample->kind == SAMPLE_NOTE && sample->note->kind == NOTE_FAULT)
			script_add_fault(out, sample);
		return;
	}
	struct place_cache **places = &worker->places[layout->type];
	if (unlikely(!*places))
		*places = place_cache_create(&script->layouts.styles[layout->type]);
	if (unlikely(!*places)) {
		out->failed = true;
		return;
	}

	const struct line line = { script, worker, sample, layout, *places, out };
	bool is_branch = sample->kind == SAMPLE_BRANCH;
	bool with_stack = !is_branch && sample->has_stack && layout->fields & FIELD_IP &&
			  !script->options->hide_stacks;
	add_head(&worker->head, &line, with_stack);
	if (layout->fields & FIELD_FLAGS)
		script_add_flags(out, sample->branch,
				 script->session->recording->aux.type == AUX_TYPE_CORESIGHT);
	if (is_branch)
		add_branch(&line);
	else
		add_other_sample(&line, with_stack);
	buffer_add_char(out, '\n');
	if (unlikely((*places)->text.failed))
		out->failed = true;
}

static void encode_record(struct sink *sink, UNUSED unsigned worker, const struct record *record,
			  struct buffer *out)
{
	const struct script *script = container_of(sink, struct script, sink);
	struct sideband parsed;
	if (!sideband_parse(script->session->recording, record, &parsed) || parsed.type >= 32 ||
	    !(script->options->record_types >> parsed.type & 1))
		return;
	struct context context = machine_context(script->session->machine,
						 script_record_tid(&parsed), record->time_ns);
	struct origin origin = { context.comm, parsed.pid, parsed.tid, parsed.cpu, false };
	if (!parsed.trailer_size) {
		origin.pid = context.thread->pid;
		origin.tid = context.thread->tid;
	}
	uint32_t fields = script->layouts.items[LAYOUT_RECORDED + parsed.event->index].fields;
	script_add_origin(out, fields, &origin);
	if (fields & FIELD_MISC)
		script_add_misc(out, parsed.type, parsed.misc);
	if (fields & FIELD_TIME)
		add_time(script, out, parsed.time_ns);
	script_add_record(out, &parsed);
}

static bool is_graph_function(struct sink *sink, unsigned worker, const struct function *function,
			      bool *failed)
{
	struct script *script = container_of(sink, struct script, sink);
	return script_graph_has(&script->graph, &script->workers[worker].graph_functions, function,
				failed);
}

static struct unspool_error *write_text(struct sink *sink, const char *bytes, size_t size)
{
	struct script *script = container_of(sink, struct script, sink);
	if (size < WRITE_BYTES || script->times.origin != TIME_ABSOLUTE) {
		if (script->times.origin == TIME_ABSOLUTE)
			buffer_add(&script->pending, bytes, size);
		else
			relative_times_fill(&script->times, bytes, size, &script->pending);
		return script->pending.size < WRITE_BYTES
			       ? NULL
			       : output_file_drain(script->file, &script->pending);
	}
	struct unspool_error *err = output_file_drain(script->file, &script->pending);
	return err ? err : output_file_write(script->file, bytes, size);
}

static void script_free(struct script *script)
{
	for (unsigned i = 0; script->workers && i < script->session->options.jobs; i++) {
		buffer_free(&script->workers[i].head.text);
		table_free(&script->workers[i].graph_functions);
		for (size_t type = 0; type < SCRIPT_TYPE_COUNT; type++)
			place_cache_destroy(script->workers[i].places[type]);
	}
	tracepoint_printer_destroy(script->tracepoints);
	script_graph_free(&script->graph);
	buffer_free(&script->pending);
	layouts_free(&script->layouts);
}

struct unspool_error *script_write(struct session *session, const struct script_options *options,
				   struct output_file *file)
{
	CLEANUP(script_free)
	struct script script = { .options = options,
				 .session = session,
				 .file = file,
				 .times = { options->time_origin, options->nanoseconds, 0 } };
	struct unspool_error *err = layouts_init(&script.layouts, session, options);
	if (!err && options->graph_functions)
		err = script_graph_init(&script.graph, session, options->graph_functions);
	if (err)
		return err;
	script.workers =
		arena_array(&script.layouts.arena, struct script_worker, session->options.jobs);
	if (!script.workers)
		return error_no_memory();

	if (options->header || options->header_only)
		script_add_header(&script.pending, session->recording);

	uint32_t fields = script.layouts.all_fields;
	if (fields & FIELD_TRACE) {
		script.tracepoints =
			tracepoint_printer_create(session->recording, &session->notices);
		if (!script.tracepoints)
			return error_no_memory();
	}
	script.sink =
		(struct sink){ .sample = encode_sample,
			       .sideband = options->record_types ? encode_record : NULL,
			       .shows_calls_of =
				       options->graph_functions ? is_graph_function : NULL,
			       .write = write_text,
			       .wants_stacks = fields & FIELD_IP && !options->hide_stacks,
			       .wants_times = fields & FIELD_TIME || session->options.itrace.errors,
			       .wants_depth = fields & FIELD_CALLINDENT,
			       .wants_ipc = fields & FIELD_IPC };
	struct request request = request_as_given(session);
	err = options->header_only ? NULL : pipeline_samples(&request, &script.sink);
	for (unsigned i = 0; !err && i < session->options.jobs; i++)
		if (script.workers[i].hid_inferred)
			notices_add(&session->notices, HIDDEN_MARKS_WARNING);
	return err ? err : output_file_drain(file, &script.pending);
}
