// The packets that are not plain TNT, TIP or timing: each ends a segment and is handled here.
#include "trace/pt/decoder.h"

#include "trace/pt/scan.h"
#include "trace/pt/walker.h"

/** What the next FUP, or the TIP after it, is for. */
enum pending {
	PENDING_NOTHING,
	PENDING_NOTE,	// the FUP only gives the address of `note`
	PENDING_MODE,	// a FUP only says where the interrupt flag changed
	PENDING_RESUME, // the FUP says where an overflow ended
	PENDING_TX_CHANGE,
	PENDING_TX_ABORT,
	PENDING_TARGET, // the FUP has come: `interrupted_by` needs its TIP or TIP.PGD
};

struct pt_decoder {
	struct pt_walker walker;
	struct pt_reader reader;
	struct pt_clock clock;
	const struct pt_chunk *chunk;
	enum pending pending;
	struct pt_packet note;
	enum branch_kind interrupted_by;
	uint64_t interrupted_ip;
	uint16_t next_tx_flag;
	uint64_t trace_size;
	uint32_t code_generation; // of the walker's tables, if it has any
};

// Processors write a PSB at least every 64 KiB. Trace this far from one counts as garbage.
#define UNSYNCHRONISED_LIMIT (16 << 20)

static const struct pt_tick no_more_ticks = { .position = UINT32_MAX };

/** What a PSB+ says. */
struct psb_header {
	bool is_whole;
	uint64_t ip; // 0 if tracing is disabled
	enum isa isa;
	uint16_t tx_flag;
	uint64_t cycles;
	struct pt_clock clock;
	struct pt_reader after;
};

struct pt_decoder *pt_decoder_create(const struct pt_clock_config *config, uint64_t trace_size)
{
	struct pt_decoder *decoder = calloc(1, sizeof(*decoder));
	if (!decoder)
		return NULL;
	decoder->walker.clock_config = config;
	decoder->trace_size = trace_size;
	if (!vec_push(&decoder->walker.calls, (struct pt_call){ 0 }))
		pt_decoder_destroy(take(decoder));
	return decoder;
}

void pt_decoder_destroy(struct pt_decoder *decoder)
{
	if (!decoder)
		return;
	pt_segment_free(&decoder->walker.segment);
	pt_run_counts_free(&decoder->walker.counts);
	vec_free(&decoder->walker.calls);
	free(decoder);
}

static enum isa isa_of(uint64_t mode)
{
	return mode & 1 ? ISA_X86_64 : mode & 2 ? ISA_X86_32 : ISA_X86_16;
}

/** Erratum BDM70: a PSB+ just before a TIP.PGE may hold a FUP, though tracing is not on yet. */
static bool enable_follows(struct pt_reader reader)
{
	struct pt_packet packet;
	do
		packet = pt_read_packet(&reader);
	while (packet.kind == PT_IGNORED || packet.kind == PT_MODE_EXEC ||
	       packet.kind == PT_MODE_TSX || pt_is_timing(packet.kind));
	return packet.kind == PT_TIP_PGE;
}

static struct psb_header read_psb_header(const struct pt_clock_config *config, const uint8_t *psb,
					 const uint8_t *end)
{
	struct psb_header header = { .isa = ISA_X86_64, .clock = { .config = config } };
	struct pt_reader reader = { .at = psb + PT_PSB_SIZE,
				    .end = psb + MIN(end - psb, PT_LOOKAHEAD) };
	for (;;) {
		header.after = reader;
		struct pt_packet packet = pt_read_packet(&reader);
		if (pt_is_timing(packet.kind)) {
			pt_clock_apply(&header.clock, &packet);
			header.cycles += packet.kind == PT_CYC ? packet.payload : 0;
		} else if (packet.kind == PT_FUP) {
			header.ip = packet.payload;
		} else if (packet.kind == PT_MODE_EXEC) {
			header.isa = isa_of(packet.payload);
		} else if (packet.kind == PT_MODE_TSX) {
			header.tx_flag = packet.payload & 1 ? BRANCH_IN_TX : 0;
		} else if (packet.kind != PT_IGNORED) {
			// An overflow may cut a PSB+ short; the packet is then read again as usual.
			header.is_whole = packet.kind == PT_PSBEND;
			break;
		}
	}
	if (header.is_whole)
		header.after = reader;
	if (!header.is_whole || enable_follows(reader))
		header.ip = 0;
	return header;
}

uint64_t pt_psb_time_ns(const struct pt_clock_config *config, const uint8_t *psb, size_t size)
{
	return pt_time_ns(config, read_psb_header(config, psb, psb + size).clock.tsc);
}

static void add_note(struct pt_decoder *decoder, enum note_kind kind, uint16_t code,
		     uint64_t payload, uint64_t ip)
{
	struct tracer *tracer = decoder->walker.tracer;
	uint64_t time_ns = pt_time_ns(decoder->clock.config, decoder->clock.tsc);
	tracer_note(tracer, (struct trace_note){ .kind = kind,
						 .code = code,
						 .time_ns = time_ns ? time_ns : tracer->time_ns,
						 .ip = ip,
						 .payload = payload });
}

static void note_packet(struct pt_decoder *decoder, const struct pt_packet *packet, uint64_t ip)
{
	static const uint8_t kinds[] = { [PT_PTW] = NOTE_PTWRITE,
					 [PT_EXSTOP] = NOTE_EXSTOP,
					 [PT_MWAIT] = NOTE_MWAIT,
					 [PT_PWRE] = NOTE_PWRE,
					 [PT_PWRX] = NOTE_PWRX };
	if (packet->kind == PT_CFE)
		add_note(decoder, NOTE_EVENT, packet->payload, 0, ip);
	else if (packet->kind != PT_BEP)
		add_note(decoder, kinds[packet->kind], packet->has_fup, packet->payload, ip);
}

static void note_ratio(struct pt_decoder *decoder, uint64_t ip)
{
	if (decoder->clock.core_ratio)
		add_note(decoder, NOTE_CBR, decoder->clock.core_ratio,
			 decoder->clock.config->max_nonturbo_ratio, ip);
}

/** Runs on to `ip` and marks the place with an event that is not a branch. */
static bool pause_at(struct pt_walker *walker, enum branch_kind kind, uint64_t ip)
{
	if (!pt_walk_to(walker, ip))
		return false;
	pt_transfer(walker, kind, ip, ip);
	return walker->state == PT_RUNNING;
}

/**
 * `int` leaves a FUP with its own address, as does an interrupt that comes just before it. The
 * stack rules allow for the second, which looks like a system call that restarts.
 */
static bool is_at_software_interrupt(const struct pt_walker *walker, uint64_t ip)
{
	return walker->block->kind == BRANCH_SOFTWARE_INTERRUPT &&
	       block_last_vaddr(walker->block) == ip;
}

static void on_fup(struct pt_decoder *decoder, uint64_t ip)
{
	struct pt_walker *walker = &decoder->walker;
	enum pending pending = decoder->pending;
	decoder->pending = PENDING_NOTHING;
	if (walker->state == PT_LOST && ip && tracer_block(walker->tracer, ip))
		pt_begin(walker, ip);
	if (pending == PENDING_NOTE) {
		pause_at(walker, BRANCH_FALL_THROUGH, ip);
		note_packet(decoder, &decoder->note, ip);
	} else if (pending == PENDING_MODE) {
		pause_at(walker, BRANCH_FALL_THROUGH, ip);
	} else if (pending == PENDING_TX_CHANGE) {
		bool changes = walker->tx_flag != decoder->next_tx_flag;
		walker->tx_flag |= decoder->next_tx_flag;
		pause_at(walker,
			 !changes		 ? BRANCH_FALL_THROUGH
			 : decoder->next_tx_flag ? BRANCH_TX_BEGIN
						 : BRANCH_TX_COMMIT,
			 ip);
		walker->tx_flag = decoder->next_tx_flag;
	} else if (pt_walk_to(walker, ip)) {
		decoder->pending = PENDING_TARGET;
		decoder->interrupted_by = pending == PENDING_TX_ABORT ? BRANCH_TX_ABORT
					  : is_at_software_interrupt(walker, ip)
						  ? BRANCH_SOFTWARE_INTERRUPT
						  : BRANCH_INTERRUPT;
		decoder->interrupted_ip = ip;
	}
	if (pending == PENDING_TX_ABORT)
		walker->tx_flag = 0;
}

static void on_overflow(struct pt_decoder *decoder)
{
	struct pt_walker *walker = &decoder->walker;
	pt_advance_time(walker);
	pt_fault(walker, FAULT_OVERFLOW, pt_current_ip(walker));
	walker->tx_flag = 0;
	decoder->pending = PENDING_RESUME;
}

static void on_mode_tsx(struct pt_decoder *decoder, uint64_t mode)
{
	decoder->next_tx_flag = mode & 1 ? BRANCH_IN_TX : 0;
	if (decoder->walker.state == PT_OFF || decoder->pending == PENDING_RESUME)
		decoder->walker.tx_flag = decoder->next_tx_flag;
	else
		decoder->pending = mode & 2 ? PENDING_TX_ABORT : PENDING_TX_CHANGE;
}

static void on_enable(struct pt_decoder *decoder, uint64_t ip)
{
	struct pt_walker *walker = &decoder->walker;
	decoder->pending = PENDING_NOTHING;
	if (walker->state == PT_RUNNING)
		pt_fault(walker, FAULT_MISMATCH, pt_current_ip(walker));
	if (ip)
		pt_begin(walker, ip);
}

static void on_disable(struct pt_decoder *decoder, uint64_t ip)
{
	if (decoder->pending == PENDING_TARGET)
		pt_transfer_out(&decoder->walker, decoder->interrupted_by, decoder->interrupted_ip,
				ip);
	else
		pt_walk_out(&decoder->walker, ip);
	decoder->pending = PENDING_NOTHING;
}

/** These kinds of event are interrupts and their like, whose FUP a TIP follows as usual. */
static bool event_transfers_control(const struct pt_packet *packet)
{
	const unsigned interrupt = 1, smi = 3, sipi = 5, init = 6, exit = 8, exit_by_interrupt = 9,
		       user_interrupt = 12;
	unsigned kinds = 1U << interrupt | 1U << smi | 1U << sipi | 1U << init | 1U << exit |
			 1U << exit_by_interrupt | 1U << user_interrupt;
	return packet->kind == PT_CFE && kinds >> (packet->payload & 0x1f) & 1;
}

/** False at the end of the bytes that can be read before the next PSB. */
static bool handle(struct pt_decoder *decoder, const struct pt_packet *packet)
{
	struct pt_walker *walker = &decoder->walker;
	switch (packet->kind) {
	case PT_FUP:
		if (decoder->pending != PENDING_RESUME)
			on_fup(decoder, packet->payload);
		else
			on_enable(decoder, packet->payload);
		return true;
	case PT_TIP_PGE:
		on_enable(decoder, packet->payload);
		return true;
	case PT_TIP_PGD:
		on_disable(decoder, packet->payload);
		return true;
	case PT_MODE_EXEC:
		walker->next_isa = isa_of(packet->payload);
		if (decoder->pending == PENDING_NOTHING)
			decoder->pending = PENDING_MODE;
		return true;
	case PT_MODE_TSX:
		on_mode_tsx(decoder, packet->payload);
		return true;
	case PT_OVF:
		on_overflow(decoder);
		return true;
	case PT_CBR:
		if (packet->payload != decoder->clock.core_ratio)
			pt_advance_time(walker); // the core stood still while its clock changed
		pt_clock_apply(&decoder->clock, packet);
		note_ratio(decoder, pt_current_ip(walker));
		return true;
	case PT_PTW:
	case PT_EXSTOP:
	case PT_MWAIT:
	case PT_PWRE:
	case PT_PWRX:
	case PT_BEP:
	case PT_CFE:
		decoder->note = *packet;
		if (packet->has_fup && !event_transfers_control(packet))
			decoder->pending = PENDING_NOTE;
		else
			note_packet(decoder, packet, 0);
		return true;
	case PT_TRACE_STOP:
	case PT_PSBEND:
		return true;
	case PT_END:
		return false;
	default:
		pt_fault(walker, FAULT_BAD_PACKET, pt_current_ip(walker));
		return false;
	}
}

/** Gives an interrupt its target, if the segment starts with it. */
static void finish_interrupt(struct pt_decoder *decoder)
{
	struct pt_walker *walker = &decoder->walker;
	if (!walker->segment.bit_count && !walker->segment.tips.count)
		return;
	if (decoder->pending == PENDING_TARGET && walker->tip->bits_before == 0) {
		pt_transfer(walker, decoder->interrupted_by, decoder->interrupted_ip,
			    walker->tip->ip);
		walker->tip++;
	} else if (decoder->pending == PENDING_TARGET) {
		pt_fault(walker, FAULT_MISMATCH, decoder->interrupted_ip);
	}
	decoder->pending = PENDING_NOTHING;
}

static void decode_packets(struct pt_decoder *decoder)
{
	struct pt_walker *walker = &decoder->walker;
	struct pt_segment *segment = &walker->segment;
	do {
		// Time moves on only with a branch that takes a packet, so some may be left over.
		struct pt_tick pending = { 0 };
		for (; walker->tick->position != UINT32_MAX; walker->tick++)
			pending =
				(struct pt_tick){ .tsc = walker->tick->tsc,
						  .cycles = pending.cycles + walker->tick->cycles };
		if (!pt_scan_segment(segment, &decoder->reader, &decoder->clock, pending)) {
			walker->tracer->flow->failed = true;
			walker->tick = &no_more_ticks;
			return;
		}
		walker->bit = 0;
		walker->tip = walker->looked_up = segment->tips.items;
		walker->tick = segment->ticks.items;
		walker->position = segment->last.at - decoder->chunk->bytes;
		finish_interrupt(decoder);
		pt_walk_segment(walker);
	} while (handle(decoder, &segment->last));
}

/** Finishes what the trace before a PSB owns: everything up to the address in its header. */
static void reach_psb(struct pt_decoder *decoder, const struct psb_header *header)
{
	struct pt_walker *walker = &decoder->walker;
	if (walker->state == PT_RUNNING && header->ip && decoder->pending != PENDING_TARGET)
		pause_at(walker, BRANCH_FALL_THROUGH, header->ip);
	else if (walker->state == PT_RUNNING)
		pt_fault(walker, header->is_whole ? FAULT_MISMATCH : FAULT_OVERFLOW,
			 pt_current_ip(walker));
	pt_advance_time(walker);
}

/** Nothing but whether it is running carries over a PSB, so that a chunk can start at any. */
static void enter_psb(struct pt_decoder *decoder, const struct psb_header *header,
		      const uint8_t *psb)
{
	struct pt_walker *walker = &decoder->walker;
	struct tracer *tracer = walker->tracer;
	decoder->clock = header->clock;
	decoder->pending = PENDING_NOTHING;
	walker->position = psb - decoder->chunk->bytes;
	walker->unreadable_ip = 0;
	pt_forget_calls(walker);
	if (!walker->clock_config->timeless) // for which each chunk is told
		tracer->program.watch = (struct landmark_watch){
			.state = header->ip && !machine_is_kernel(tracer->machine, header->ip)
					 ? WATCH_IN_USER_CODE
					 : WATCH_UNSURE
		};
	walker->defers_tips = false;
	walker->tx_flag = header->tx_flag;
	walker->next_isa = header->isa;
	uint64_t time_ns = pt_time_ns(decoder->clock.config, header->clock.tsc);
	tracer_mark(tracer, 0, time_ns ? time_ns : tracer->time_ns, header->cycles);
	if (machine_is_kernel(tracer->machine, header->ip))
		tracer_inherit(tracer, tracer->time_ns);
	else
		tracer_locate(tracer, -1, tracer->time_ns);
	tracer_set_isa(tracer, header->isa);
	add_note(decoder, NOTE_PSB, 0, decoder->chunk->aux_offset + walker->position, header->ip);
	note_ratio(decoder, header->ip);
	if (header->ip && walker->state != PT_RUNNING) {
		tracer->flow->starts_running |= psb == decoder->chunk->bytes;
		tracer_emit_to(tracer, (struct branch){ .to = header->ip,
							.kind = BRANCH_TRACE_BEGIN,
							.flags = header->tx_flag });
	}
	if (header->ip)
		pt_land(walker, header->ip);
	else
		walker->state = PT_OFF;
}

static void end_trace(struct pt_decoder *decoder)
{
	struct pt_walker *walker = &decoder->walker;
	const struct pt_chunk *chunk = decoder->chunk;
	walker->position = chunk->size;
	pt_advance_time(walker);
	if (chunk->ending == TRACE_ENDS_IN_LOSS)
		pt_fault(walker, FAULT_LOST_DATA, pt_current_ip(walker));
	else if (walker->state == PT_RUNNING || chunk->ending == TRACE_ENDS_SNAPSHOT)
		tracer_emit(walker->tracer, (struct branch){ .from = pt_current_ip(walker),
							     .instructions = walker->instructions,
							     .kind = BRANCH_GAP });
}

/** A processor may write timing packets before its first PSB. */
static bool is_idle_trace(const uint8_t *bytes, const uint8_t *end)
{
	struct pt_reader reader = { .at = bytes, .end = end };
	struct pt_packet packet;
	do
		packet = pt_read_packet(&reader);
	while (packet.kind == PT_IGNORED || pt_is_timing(packet.kind));
	return packet.kind == PT_END;
}

void pt_decode(struct pt_decoder *decoder, const struct pt_chunk *chunk, struct tracer *tracer)
{
	struct pt_walker *walker = &decoder->walker;
	const uint8_t *end = chunk->bytes + chunk->size, *visible_end = end + chunk->lookahead;
	if ((!walker->tables.used || decoder->code_generation != tracer->code->generation) &&
	    !pt_tables_attach(&walker->tables, tracer, decoder->trace_size)) {
		tracer->flow->failed = true;
		return;
	}
	if (tracer->counter)
		pt_run_counts_attach(&walker->counts, &walker->tables, tracer->counter);
	decoder->code_generation = tracer->code->generation;
	decoder->chunk = chunk;
	walker->tracer = tracer;
	walker->state = PT_OFF;
	walker->instructions = walker->position = 0;
	walker->tick = &no_more_ticks;

	const uint8_t *psb = pt_find_psb(chunk->bytes, end);
	if (!is_idle_trace(chunk->bytes, psb))
		pt_fault(walker, FAULT_BAD_PACKET, 0);
	while (psb < visible_end && !tracer->flow->failed) {
		struct psb_header header = read_psb_header(walker->clock_config, psb, visible_end);
		reach_psb(decoder, &header);
		if (psb == end) {
			tracer->flow->ends_running = walker->state == PT_RUNNING;
			return;
		}
		enter_psb(decoder, &header, psb);
		// Garbage cannot swallow a PSB that is found first.
		psb = pt_find_psb(psb + PT_PSB_SIZE, end);
		decoder->reader = header.after;
		decoder->reader.at = MIN(decoder->reader.at, psb);
		decoder->reader.end =
			decoder->reader.at + MIN(psb - decoder->reader.at, UNSYNCHRONISED_LIMIT);
		decode_packets(decoder);
		if (decoder->reader.end < psb && walker->segment.last.kind == PT_END)
			pt_fault(walker, FAULT_BAD_PACKET, pt_current_ip(walker));
	}
	end_trace(decoder);
}
