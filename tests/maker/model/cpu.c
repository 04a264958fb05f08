#include "cpu.h"

#include "tracing.h"

#define MAX_KERNEL_DEPTH 3
// How many instructions each kind of gap hides, unless the thread enters the kernel first.
#define OVERFLOW_LENGTH 3000
#define LOSS_LENGTH 50000

void cpu_leave_user(struct cpu *cpu, uint64_t from, const struct trap *trap)
{
	tracing_trap(cpu, from, trap);
	cpu->thread->in_user = false;
}

void cpu_enter_user(struct cpu *cpu, uint64_t ip)
{
	tracing_begin(cpu, ip);
	cpu->thread->in_user = true;
}

uint64_t cpu_kernel_address(const struct cpu *cpu, const char *name)
{
	return symbols_address(&cpu->machine->symbols, cpu->machine->code.kernel, name);
}

// The stand-in kernel is never run: a coin decides each of its conditional branches.
static uint64_t kernel_successor(struct cpu *cpu, const struct block *block, uint64_t service)
{
	struct shadow *shadow = &cpu->thread->shadow;
	switch (block->kind) {
	case INSN_CALL:
	case INSN_INDIRECT_CALL:
		shadow_push(shadow, block_name_at(block, block->last), block->end, 0);
		return block->kind == INSN_CALL ? block->target : service;
	case INSN_RETURN:
		return shadow_pop(shadow);
	case INSN_COND:
		return chance(cpu, 8) < (block->target < block->end ? 6 : 4) ? block->target
									     : block->end;
	default:
		return block->target;
	}
}

void cpu_walk_kernel(struct cpu *cpu, uint64_t ip, uint64_t service, uint64_t back)
{
	uint64_t sample_point = cpu_kernel_address(cpu, "perf_prepare_sample");
	cpu->kernel_depth++;
	while (ip) {
		const struct block *block = code_kernel_block(&cpu->machine->code, ip);
		if (ip == sample_point) {
			spend(cpu, 1500);
			tracing_sample_record(cpu);
			spend(cpu, 1500);
		}
		cpu_execute(cpu, block, block->count - (block->kind == INSN_HALT));
		spend(cpu, 4);
		ip = 0;
		if (block->kind == INSN_HALT)
			tracing_trap(cpu, block->last, &(struct trap){ .return_to = block->last });
		else if (block->kind == INSN_SYSRET || block->kind == INSN_EXCEPTION_RETURN)
			tracing_branch(cpu, block, back);
		else
			tracing_branch(cpu, block, ip = kernel_successor(cpu, block, service));
	}
	cpu->kernel_depth--;
}

static void traced_interrupt(struct cpu *cpu, uint64_t ip, uint32_t name, uint64_t back)
{
	const char *vector = "asm_exc_nmi";
	if (!cpu->sample_ip)
		vector = !is_kernel_address(ip) && chance(cpu, 8) ? "asm_exc_page_fault"
								  : "asm_timer_interrupt";
	struct trap trap = { .return_to = ip, .handler = cpu_kernel_address(cpu, vector) };
	tracing_trap(cpu, ip, &trap);
	shadow_push(&cpu->thread->shadow, name, ip, 0);
	cpu_walk_kernel(cpu, trap.handler, 0, back);
	shadow_pop(&cpu->thread->shadow);
}

void cpu_interrupt(struct cpu *cpu, uint64_t ip, uint32_t name, uint64_t back)
{
	if (cpu->machine->settings.kernel) {
		traced_interrupt(cpu, ip, name, back);
		return;
	}
	cpu_leave_user(cpu, ip, &(struct trap){ .return_to = ip });
	spend(cpu, 1500 + chance(cpu, 1000));
	if (cpu->sample_ip)
		tracing_sample_record(cpu);
	if (tracing_wants_draining(cpu))
		tracing_drain(cpu);
	spend(cpu, 1500 + chance(cpu, 1000));
	cpu_enter_user(cpu, back);
}

enum event {
	NOTHING,
	END_OF_OVERFLOW,
	SAMPLE,
	INTERRUPT,
	SYNC
};

static enum event event_due(const struct cpu *cpu)
{
	const struct unit *unit = cpu->unit;
	if (cpu->gap.open && cpu->gap.is_overflow)
		return cpu->gap.instructions >= OVERFLOW_LENGTH ? END_OF_OVERFLOW : NOTHING;
	if (cpu->gap.open)
		return cpu->gap.instructions >= LOSS_LENGTH ? INTERRUPT : NOTHING;
	if (!cpu->sample_ip) {
		if (unit->now >= cpu->next_sample)
			return SAMPLE;
		if (unit->now >= cpu->next_interrupt && cpu->kernel_depth < MAX_KERNEL_DEPTH)
			return INTERRUPT;
		if (tracing_wants_draining(cpu))
			return INTERRUPT;
	}
	return unit->aux->size >= unit->next_sync ? SYNC : NOTHING;
}

static void handle_event(struct cpu *cpu, enum event event, uint64_t ip, uint32_t name)
{
	const struct settings *settings = &cpu->machine->settings;
	if (event == END_OF_OVERFLOW) {
		tracing_close_gap(cpu, ip);
	} else if (event == SYNC) {
		cpu->unit->ops->sync(cpu->unit, ip);
	} else if (event == SAMPLE) {
		tracing_sample_event(cpu, ip, name);
		cpu_interrupt(cpu, ip, name, ip);
		cpu->sample_ip = 0;
		cpu->next_sample = cpu->unit->now + settings->period;
	} else {
		// A traced handler may itself be interrupted; time in one that is not does not
		// count.
		uint64_t interval = settings->interrupt / 8 + chance(cpu, 2 * settings->interrupt);
		cpu->next_interrupt = cpu->unit->now + interval;
		cpu_interrupt(cpu, ip, name, ip);
		if (!settings->kernel)
			cpu->next_interrupt = cpu->unit->now + interval;
	}
}

// Whatever is due happens before one of the instructions, picked at random.
void cpu_execute(struct cpu *cpu, const struct block *block, unsigned count)
{
	unsigned done = 0;
	enum event event = count ? event_due(cpu) : NOTHING;
	if (event) {
		done = chance(cpu, count);
		uint64_t ip = block_address(block, done);
		tracing_retire(cpu, block, 0, done);
		handle_event(cpu, event, ip, block_name_at(block, ip));
	}
	tracing_retire(cpu, block, done, count);
	spend(cpu, (count * 7 + chance(cpu, 24)) / 16 + (chance(cpu, 64) ? 0 : 30));
}
