#include "output/script/trace.h"

#include <inttypes.h>

#include "machine/machine.h"

#define FLAGS_COLUMNS 24
#define NOTE_COLUMNS 34
#define BUS_MHZ 100

// Whole columns, so that a line takes one copy: as a branch is, and where it ends the trace.
static const char flag_columns[BRANCH_GAP + 1][2][FLAGS_COLUMNS + 1] = {
	[BRANCH_FALL_THROUGH] = { "                        ", "  tr end                " },
	[BRANCH_CONDITIONAL] = { "  jcc                   ", "  tr end  jcc           " },
	[BRANCH_JUMP] = { "  jmp                   ", "  tr end                " },
	[BRANCH_CALL] = { "  call                  ", "  tr end  call          " },
	[BRANCH_RETURN] = { "  return                ", "  tr end  return        " },
	[BRANCH_SYSCALL] = { "  syscall               ", "  tr end  syscall       " },
	[BRANCH_SYSRET] = { "  sysret                ", "  tr end  sysret        " },
	[BRANCH_SOFTWARE_INTERRUPT] = { "  int                   ", "  tr end  int           " },
	[BRANCH_INTERRUPT] = { "  hw int                ", "  tr end  async         " },
	[BRANCH_INTERRUPT_RETURN] = { "  iret                  ", "  tr end  iret          " },
	[BRANCH_TX_BEGIN] = { "                        ", "  tr end                " },
	[BRANCH_TX_COMMIT] = { "                        ", "  tr end                " },
	[BRANCH_TX_ABORT] = { "  tx abrt               ", "  tr end  tx abrt       " },
	[BRANCH_TRACE_BEGIN] = { "  tr strt               ", "  tr strt tr end        " },
	[BRANCH_GAP] = { "                        ", "  tr end                " },
};

void script_add_flags(struct buffer *out, const struct branch *branch, bool is_coresight)
{
	static const char in_transaction[] = { '(', 'x', ')', ' ' };
	unsigned kind = branch ? branch->kind : BRANCH_FALL_THROUGH;
	unsigned flags = branch ? branch->flags : 0;
	bool ends = flags & BRANCH_ENDS_TRACE;
	// CoreSight says that it was an exception that stopped the trace, where PT does not.
	buffer_add(out,
		   is_coresight && ends && kind == BRANCH_INTERRUPT ? "  tr end  hw int        "
								    : flag_columns[kind][ends],
		   FLAGS_COLUMNS);
	if (unlikely(flags & BRANCH_IN_TX) && !out->failed)
		memcpy(out->bytes + out->size - sizeof(in_transaction), in_transaction,
		       sizeof(in_transaction));
}

const char *script_note_event(enum note_kind kind)
{
	static const char *const names[] = {
		[NOTE_PSB] = "psb",	  [NOTE_CBR] = "cbr",	[NOTE_PTWRITE] = "ptwrite",
		[NOTE_MWAIT] = "mwait",	  [NOTE_PWRE] = "pwre", [NOTE_PWRX] = "pwrx",
		[NOTE_EXSTOP] = "exstop", [NOTE_EVENT] = "evt",
	};
	return names[kind];
}

static unsigned bit_field(uint64_t value, unsigned lowest, unsigned count)
{
	return value >> lowest & ((1U << count) - 1);
}

/** A program may write up to eight characters of text. */
static void add_ptwrite(struct buffer *out, const struct trace_note *note)
{
	char text[sizeof(note->payload) + 1] = "";
	size_t size = 0;
	uint64_t rest = note->payload;
	for (; (rest & 0xff) >= ' ' && (rest & 0xff) <= '~'; rest >>= 8)
		text[size++] = (char)rest;
	buffer_printf(out, " IP: %u payload: %#" PRIx64 " %s ", note->code, note->payload,
		      rest ? "" : text);
}

static void add_control_flow_event(struct buffer *out, const struct trace_note *note)
{
	// By the type in a CFE packet, as Intel's manual lists them.
	static const char *const names[] = { NULL,	 "INTR", "IRET",    "SMI",    "RSM",
					     "SIPI",	 "INIT", "VMENTRY", "VMEXIT", "VMEXIT_INTR",
					     "SHUTDOWN", NULL,	 "UINTR",   "UIRET" };
	unsigned type = bit_field(note->code, 0, 5);
	if (type < ARRAY_SIZE(names) && names[type])
		buffer_printf(out, " cfe: %s", names[type]);
	else
		buffer_printf(out, " cfe: %u", type);
	buffer_printf(out, " IP: %d vector: %u", note->ip != 0, bit_field(note->code, 8, 8));
}

void script_add_note(struct buffer *out, const struct trace_note *note)
{
	size_t start = out->size;
	uint64_t payload = note->payload;
	switch (note->kind) {
	case NOTE_PSB:
		buffer_printf(out, " psb offs: %#" PRIx64, payload);
		break;
	case NOTE_CBR:
		buffer_printf(out, " cbr: %2u freq: %4u MHz ", note->code, note->code * BUS_MHZ);
		if (payload)
			buffer_printf(out, "(%3" PRIu64 "%%) ",
				      (1000 * note->code / payload + 5) / 10);
		break;
	case NOTE_PTWRITE:
		add_ptwrite(out, note);
		break;
	case NOTE_MWAIT:
		buffer_printf(out, " hints: %#x extensions: %#x ", bit_field(payload, 0, 8),
			      bit_field(payload, 32, 2));
		break;
	case NOTE_PWRE:
		buffer_printf(out, " hw: %u cstate: %u sub-cstate: %u ", bit_field(payload, 7, 1),
			      bit_field(payload, 12, 4), bit_field(payload, 8, 4));
		break;
	case NOTE_PWRX:
		buffer_printf(out, " deepest cstate: %u last cstate: %u wake reason: %#x ",
			      bit_field(payload, 0, 4), bit_field(payload, 4, 4),
			      bit_field(payload, 8, 4));
		break;
	case NOTE_EXSTOP:
		buffer_printf(out, " IP: %u ", note->code);
		break;
	default:
		add_control_flow_event(out, note);
	}
	if (out->size - start < NOTE_COLUMNS)
		buffer_add_repeated(out, ' ', NOTE_COLUMNS - (out->size - start));
}

void script_add_fault(struct buffer *out, const struct sample *sample)
{
	// Other tools match some of these texts.
	static const char *const texts[FAULT_LIMIT] = {
		[FAULT_BAD_PACKET] = "Bad packet",
		[FAULT_NO_CODE] = "Failed to get instruction",
		[FAULT_MISMATCH] = "Trace doesn't match instruction",
		[FAULT_OVERFLOW] = "Overflow packet",
		[FAULT_LOST_DATA] = "Lost trace data",
		[FAULT_UNSUPPORTED] = "Unsupported trace",
		[FAULT_ENDLESS_LOOP] = "Never-ending loop",
	};
	const struct thread *thread = sample->context->thread;
	buffer_add_string(out, " instruction trace error type 1");
	if (sample->time_ns)
		buffer_printf(out, " time %" PRIu64 ".%09" PRIu64, sample->time_ns / NS_PER_SECOND,
			      sample->time_ns % NS_PER_SECOND);
	else
		buffer_add_string(out, " time 0");
	buffer_printf(out, " cpu %d pid %d tid %d ip %#" PRIx64 " code %u: %s\n", sample->cpu,
		      thread->pid, thread->tid, sample->note->ip, sample->note->code,
		      texts[sample->note->code]);
}
