#include "step.h"

#include <inttypes.h>

#include "cpu.h"
#include "order.h"
#include "process.h"
#include "tracing.h"

static const struct block *block_of(struct cpu *cpu, uint64_t word)
{
	return code_block(&cpu->machine->code, cpu->thread->space, word);
}

uint64_t step_next_address(struct cpu *cpu)
{
	return block_of(cpu, *cpu->thread->log)->ip;
}

// Where the thread was when a signal came. The ip is 0 if none did.
static struct landing take_signal(struct cpu *cpu)
{
	struct thread *thread = cpu->thread;
	if (thread_next_tag(thread) != LOG_SIGNAL)
		return (struct landing){ 0 };
	const struct log_signal *signal = thread_take_record(thread);
	process_map_trampoline(cpu, signal->trampoline);
	const struct span *span = space_code(thread->space, signal->ip);
	uint64_t ip = signal->ip + span->shift;
	const struct code *code = &cpu->machine->code;
	const struct function *function = generated_at(code->symbols, ip, code->host_time);
	if (!function)
		function = function_at(span->object, ip - span->bias);
	return (struct landing){ .ip = ip,
				 .sp = signal->sp,
				 .name = function->name,
				 .is_entry = function->start == ip - span->bias };
}

// Applies the outcome of the thread's system call, up to the signal that may follow it.
static struct landing finish_syscall(struct cpu *cpu)
{
	struct thread *thread = cpu->thread;
	if (thread_next_tag(thread) == LOG_RETURN) {
		process_apply_syscall(cpu, thread_take_record(thread));
	} else if (thread_next_tag(thread) == LOG_EXEC) {
		if (cpu->machine->settings.kernel)
			die("exec cannot be followed while the kernel is traced");
		process_exec(cpu);
	}
	return take_signal(cpu);
}

static struct landing next_landing(struct cpu *cpu)
{
	const struct block *next = block_of(cpu, *cpu->thread->log);
	return (struct landing){ .ip = next->ip,
				 .sp = *cpu->thread->log,
				 .name = next->name,
				 .is_entry = next->is_entry,
				 .is_generated = next->is_generated };
}

// The stack changes only as the kernel returns.
static void leave_kernel(struct cpu *cpu, const struct landing *signal)
{
	struct thread *thread = cpu->thread;
	if (thread->syscall && thread->syscall->call == CALL_SIGRETURN) {
		struct landing resumed = signal->ip ? *signal : next_landing(cpu);
		shadow_leave_signal(&thread->shadow, &resumed);
	}
	if (signal->ip)
		shadow_enter_signal(&thread->shadow, signal, *thread->log);
	thread->syscall = NULL;
}

static const char *kernel_service(const struct thread *thread)
{
	if (thread->log == thread->log_end)
		return "sys_exit";
	uint64_t call = thread->syscall->call;
	return call == CALL_READ    ? "sys_read"
	       : call == CALL_WRITE ? "sys_write"
	       : call == CALL_MMAP  ? "sys_mmap"
				    : "sys_other";
}

static void traced_syscall(struct cpu *cpu, const struct block *block)
{
	struct thread *thread = cpu->thread;
	struct trap trap = { true, block->end, cpu_kernel_address(cpu, "syscall_entry") };
	tracing_trap(cpu, block->last, &trap);
	spend(cpu, 100);

	struct landing signal = finish_syscall(cpu);
	bool goes_on = thread->log < thread->log_end;
	shadow_push(&thread->shadow, block_name_at(block, block->last), block->end, 0);
	cpu_walk_kernel(cpu, trap.handler, cpu_kernel_address(cpu, kernel_service(thread)),
			goes_on ? step_next_address(cpu) : 0);
	shadow_pop(&thread->shadow);
	leave_kernel(cpu, &signal);
	thread->in_user = goes_on;
}

static void make_syscall(struct cpu *cpu, const struct block *block)
{
	cpu_execute(cpu, block, block->count);
	cpu->thread->syscall = thread_take_record(cpu->thread);
	if (cpu->machine->settings.kernel) {
		traced_syscall(cpu, block);
	} else {
		cpu_leave_user(cpu, block->last, &(struct trap){ true, block->end, 0 });
		spend(cpu, 600 + chance(cpu, 3000));
	}
}

bool step_resume(struct cpu *cpu)
{
	struct thread *thread = cpu->thread;
	struct landing signal = finish_syscall(cpu);
	spend(cpu, 1200 + chance(cpu, 1200));
	if (thread->log == thread->log_end)
		return false;
	leave_kernel(cpu, &signal);
	cpu_enter_user(cpu, step_next_address(cpu));
	return true;
}

void step_start(struct cpu *cpu)
{
	process_exec(cpu);
	if (!cpu->machine->settings.kernel)
		return;
	uint64_t ip = cpu_kernel_address(cpu, "ret_from_exec");
	cpu_enter_user(cpu, ip);
	cpu_walk_kernel(cpu, ip, 0, step_next_address(cpu));
}

static bool is_direct(const struct block *block)
{
	return block->kind < INSN_INDIRECT_JUMP;
}

static bool can_reach(const struct block *block, uint64_t to)
{
	if (!is_direct(block))
		return to <= block->ip || to >= block->end;
	bool falls_through = block->kind <= INSN_COND, jumps = block->kind >= INSN_COND;
	return (falls_through && to == block->end) || (jumps && to == block->target);
}

static void run_whole(struct cpu *cpu, const struct block *block, const struct landing *next)
{
	struct shadow *shadow = &cpu->thread->shadow;
	if (is_direct(block) && !can_reach(block, next->ip))
		die("the block at %#" PRIx64 " cannot lead to %#" PRIx64, block->ip, next->ip);
	cpu_execute(cpu, block, block->count);
	if (block->kind > INSN_REP)
		tracing_branch(cpu, block, next->ip);
	shadow->loaded_sp |= block->logged->loads_sp;
	if (block_calls(block, next->ip))
		shadow_push(shadow, block_name_at(block, block->last), block->end, next->sp);
	else if (!is_direct(block))
		shadow_land(shadow, block_name_at(block, block->last), block->kind == INSN_RETURN,
			    next);
	shadow->loaded_sp &= block->kind < INSN_CALL;
}

static void run_until_signal(struct cpu *cpu, const struct block *block,
			     const struct log_switch *memory)
{
	struct landing signal = take_signal(cpu);
	signal.memory = memory;
	if (can_reach(block, signal.ip)) {
		run_whole(cpu, block, &signal);
	} else { // a fault part of the way through
		unsigned count = 0;
		while (count < block->count && block_address(block, count) != signal.ip)
			count++;
		cpu_execute(cpu, block, count);
	}
	cpu_interrupt(cpu, signal.ip, signal.name, step_next_address(cpu));
	leave_kernel(cpu, &signal);
}

static const struct log_switch *take_stack_memory(struct thread *thread)
{
	if (thread_next_tag(thread) != LOG_SWITCH)
		return NULL;
	const struct log_switch *record = thread_take_record(thread);
	return record->is_landing ? record : NULL;
}

void step_block(struct cpu *cpu)
{
	struct thread *thread = cpu->thread;
	// A thread is not preempted in a gap, so there a stall might never end.
	if (!cpu->gap.open && order_must_stall(cpu->machine, thread)) {
		spend(cpu, 200);
		return;
	}
	const struct block *block = block_of(cpu, *thread->log++);
	const struct log_switch *memory = take_stack_memory(thread);
	enum log_tag tag = thread_next_tag(thread);

	if (thread->log == thread->log_end) { // killed; how far the block got is not known
		cpu_leave_user(cpu, block->ip, &(struct trap){ .return_to = block->ip });
	} else if (tag == LOG_SYSCALL) {
		make_syscall(cpu, block);
	} else if (tag == LOG_SIGNAL) {
		run_until_signal(cpu, block, memory);
	} else {
		struct landing next = next_landing(cpu);
		next.memory = memory;
		run_whole(cpu, block, &next);
	}
}
