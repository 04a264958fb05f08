#include "tracing.h"

#include <inttypes.h>
#include <stdarg.h>

#include "clock.h"

void tracing_event(struct cpu *cpu, const struct thread *thread, const char *format, ...)
{
	FILE *events = cpu->machine->events;
	va_list arguments;
	fprintf(events, "%" PRIu64 "\t%u\t%d\t%d\t", tsc_at(cpu->unit->now), cpu->number,
		thread ? thread->pid : 0, thread ? thread->tid : 0);
	va_start(arguments, format);
	vfprintf(events, format, arguments);
	va_end(arguments);
	fputc('\n', events);
}

static void start_unit(struct cpu *cpu, bool after_loss)
{
	cpu->unit->aux->users++;
	UNIT_CALL(cpu->unit, enable, cpu->thread->tid, after_loss);
}

// A buffer that CPUs share is published when its last user stops.
static void stop_unit(struct cpu *cpu, bool truncated)
{
	struct aux *aux = cpu->unit->aux;
	aux->users--;
	UNIT_CALL(cpu->unit, disable);
	if (aux->users || aux->size == aux->published)
		return;
	tracing_event(cpu, cpu->thread, "aux\t%u\t%" PRIu64 "\t%d", aux->number,
		      aux->size - aux->published, truncated);
	aux->published = aux->size;
}

void tracing_start(struct cpu *cpu)
{
	start_unit(cpu, false);
}

void tracing_stop(struct cpu *cpu)
{
	stop_unit(cpu, false);
}

bool tracing_wants_draining(const struct cpu *cpu)
{
	const struct settings *settings = &cpu->machine->settings;
	const struct aux *aux = cpu->unit->aux;
	return aux->size - aux->published >= settings->watermark && aux->users == 1 &&
	       !settings->kernel;
}

void tracing_drain(struct cpu *cpu)
{
	tracing_stop(cpu);
	tracing_event(cpu, cpu->thread, "round");
	spend(cpu, 600);
	tracing_start(cpu);
}

static void credit(struct cpu *cpu, uint32_t name, unsigned count)
{
	struct truth *truth = &cpu->machine->truth;
	uint32_t leaf = shadow_leaf(&cpu->thread->shadow, name);
	truth->tree.nodes[leaf].instructions += count;
	truth->instructions += count;
	cpu->thread->instructions += count;
}

void tracing_retire(struct cpu *cpu, const struct block *block, unsigned from, unsigned to)
{
	if (from == to)
		return;
	if (cpu->gap.open) {
		cpu->gap.instructions += to - from;
		return;
	}
	UNIT_CALL(cpu->unit, run, block_address(block, from));
	if (block->one_function)
		credit(cpu, block->name, to - from);
	else
		for (; from < to; from++)
			credit(cpu, block_name_at(block, block_address(block, from)), 1);
}

static void list_branch(struct cpu *cpu, const char *kind, uint64_t from, uint64_t to)
{
	struct truth *truth = &cpu->machine->truth;
	truth->branch_count++;
	if (truth->branches)
		fprintf(truth->branches, "%d\t%s\t%" PRIx64 "\t%" PRIx64 "\n", cpu->thread->tid,
			kind, from, to);
}

// A gap opens just after an address is sent, so what it hides is exactly known.
static void open_gap_if_due(struct cpu *cpu, uint64_t ip)
{
	struct settings *settings = &cpu->machine->settings;
	const struct truth *truth = &cpu->machine->truth;
	bool is_overflow = truth->instructions >= settings->overflow;
	if (!is_overflow && truth->instructions < settings->lose)
		return;
	UNIT_CALL(cpu->unit, run, ip);
	if (is_overflow) {
		settings->overflow = NEVER;
	} else {
		settings->lose = NEVER;
		cpu->unit->now += 50;
		stop_unit(cpu, true);
		tracing_event(cpu, cpu->thread, "round");
	}
	cpu->gap = (struct gap){ true, is_overflow, ip, truth->branch_count, 0 };
}

void tracing_close_gap(struct cpu *cpu, uint64_t ip)
{
	struct truth *truth = &cpu->machine->truth;
	struct gap *gap = &cpu->gap;
	fprintf(truth->gaps, "%s\t%u\t%d\t%" PRIu64 "\t%" PRIx64 "\t%" PRIu64 "\n",
		gap->is_overflow ? "overflow" : "lost", cpu->number, cpu->thread->tid,
		gap->branches_before, gap->from, gap->instructions);
	truth->instructions_lost += gap->instructions;
	gap->open = false;
	if (gap->is_overflow)
		UNIT_CALL(cpu->unit, overflow, ip);
	else
		start_unit(cpu, true);
	if (ip)
		list_branch(cpu, "begin", 0, ip);
}

void tracing_branch(struct cpu *cpu, const struct block *block, uint64_t to)
{
	static const char *const kinds[] = {
		[INSN_COND] = "jcc",
		[INSN_JUMP] = "jmp",
		[INSN_CALL] = "call",
		[INSN_INDIRECT_JUMP] = "ijmp",
		[INSN_INDIRECT_CALL] = "icall",
		[INSN_RETURN] = "ret",
		[INSN_SYSRET] = "sysret",
		[INSN_EXCEPTION_RETURN] = "iret",
	};
	if (cpu->gap.open)
		return;
	if (block->kind != INSN_BARRIER && (block->kind != INSN_COND || to != block->end))
		list_branch(cpu, kinds[block->kind], block->last, to);
	if (cpu->machine->settings.unit == UNIT_LBR)
		lbr_branch(&cpu->thread->lbr, block, to);
	UNIT_CALL(cpu->unit, branch, block, to);
	if (block->kind == INSN_INDIRECT_JUMP || block->kind == INSN_INDIRECT_CALL)
		open_gap_if_due(cpu, to);
}

void tracing_trap(struct cpu *cpu, uint64_t from, const struct trap *trap)
{
	if (cpu->gap.open) {
		tracing_close_gap(cpu, 0);
		return;
	}
	UNIT_CALL(cpu->unit, trap, trap);
	if (cpu->machine->settings.unit != UNIT_BTS)
		list_branch(cpu, trap->is_syscall ? "syscall" : "interrupt", from, trap->handler);
}

void tracing_begin(struct cpu *cpu, uint64_t ip)
{
	UNIT_CALL(cpu->unit, begin, ip);
	list_branch(cpu, "begin", 0, ip);
}

void tracing_sample_event(struct cpu *cpu, uint64_t ip, uint32_t name)
{
	const struct truth *truth = &cpu->machine->truth;
	struct shadow *shadow = &cpu->thread->shadow;
	fprintf(truth->samples, "%d\t%" PRIu64 "\t%" PRIx64 "\t", cpu->thread->tid,
		truth->branch_count, ip);
	for (const struct frame *frame = shadow->top; frame->parent; frame = frame->parent)
		fprintf(truth->samples, "%" PRIx64 "%s", frame->return_to,
			frame->depth > 1 ? "," : "");
	fputc('\t', truth->samples);
	tree_print_stack(&truth->tree, shadow_leaf(shadow, name), truth->samples);
	fputc('\n', truth->samples);
	cpu->sample_ip = ip;
}

void tracing_sample_record(struct cpu *cpu)
{
	const struct lbr *lbr = &cpu->thread->lbr;
	const struct lbr_entry *entry;
	char entries[LBR_DEPTH * 44] = "", *end = entries;
	for (unsigned age = 0; (entry = lbr_entry(lbr, age)); age++)
		end += sprintf(end, "\t%" PRIu64 "\t%" PRIu64, entry->from, entry->to);
	tracing_event(cpu, cpu->thread, "sample\t%" PRIu64 "\t%u%s", cpu->sample_ip, lbr->top,
		      entries);
}
