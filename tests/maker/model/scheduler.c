#include "scheduler.h"

#include "cpu.h"
#include "process.h"
#include "step.h"
#include "tracing.h"

#define SLICE 2000 // cycles that a CPU may run ahead of the others

// Linux writes the switch out before it stops the trace. A thread that exits loses its events
// first, so only a CPU's own event records its last switch.
static void switch_out(struct cpu *cpu, const struct thread *next, enum thread_state old_state)
{
	struct thread *old = cpu->thread;
	uint64_t *now = &cpu->unit->now;
	bool exits = old && old_state == DEAD;
	if (exits) {
		tracing_event(cpu, old, "exit\t%d\t%d", old->parent_pid, old->parent_tid);
		*now += 400;
		tracing_stop(cpu);
		cpu->machine->threads_alive--;
	}
	*now += 300;
	tracing_event(cpu, old, "%s\t%d\t%d\t%d", exits ? "last_out" : "out", next ? next->pid : 0,
		      next ? next->tid : 0, old && old_state == READY);
	*now += 300;
	if (old && !exits)
		tracing_stop(cpu);
	if (old) {
		old->state = old_state;
		old->ready_at = *now + 4000;
	}
}

// Linux starts the trace before it writes the switch in.
static void switch_to(struct cpu *cpu, struct thread *next, enum thread_state old_state)
{
	struct thread *old = cpu->thread;
	switch_out(cpu, next, old_state);
	cpu->unit->now += 1200;
	cpu->thread = next;
	if (next) {
		next->state = RUNNING;
		if (!(next->cpus_seen >> cpu->number & 1))
			tracing_event(cpu, next, "itrace_start");
		next->cpus_seen |= 1ULL << cpu->number;
		cpu->running_since = cpu->unit->now += 200;
		tracing_start(cpu);
		spend(cpu, 600);
	}
	tracing_event(cpu, next, "in\t%d\t%d", old ? old->pid : 0, old ? old->tid : 0);
	if (next)
		spend(cpu, 2500);
}

static struct thread *longest_ready(const struct cpu *cpu)
{
	struct thread *best = NULL;
	for (unsigned i = 0; i < cpu->machine->thread_count; i++) {
		struct thread *thread = &cpu->machine->threads[i];
		if (thread->state == READY && thread->ready_at <= cpu->unit->now &&
		    (!best || thread->ready_at < best->ready_at))
			best = thread;
	}
	return best;
}

// A call that can block returns only after every call that had begun by the time it returned
// under qemu. That keeps wake-ups after their causes.
static bool must_wait(const struct machine *machine, const struct thread *thread)
{
	if (machine->settings.per_thread || !thread->syscall)
		return false;
	uint64_t call = thread->syscall->call;
	if (call == CALL_EXIT_GROUP)
		return machine->first_open_ticket < thread->syscall->ticket;
	if (thread_next_tag(thread) != LOG_RETURN)
		return false;
	const struct log_return *outcome = thread_peek_record(thread);
	return (call == CALL_READ || call == CALL_MUNMAP || call == CALL_WAIT) &&
	       machine->first_open_ticket < outcome->tickets_issued;
}

static void punch_ticket(struct cpu *cpu, uint64_t ticket)
{
	struct machine *machine = cpu->machine;
	while (machine->ticket_count < ticket + 2)
		*APPEND(machine->tickets_done, machine->ticket_count) = false;
	machine->tickets_done[ticket] = true;
	while (machine->tickets_done[machine->first_open_ticket])
		machine->first_open_ticket++;
	for (unsigned i = 0; i < machine->thread_count; i++) {
		struct thread *thread = &machine->threads[i];
		if (thread->state == WAITING && !must_wait(machine, thread)) {
			thread->state = READY;
			thread->ready_at = cpu->unit->now + 6000;
		}
	}
}

static void run_slice(struct cpu *cpu)
{
	struct thread *thread = cpu->thread;
	for (uint64_t until = cpu->unit->now + SLICE; thread->in_user && cpu->unit->now < until;)
		step_block(cpu);
	if (thread->syscall)
		punch_ticket(cpu, thread->syscall->ticket);
}

static void preempt(struct cpu *cpu, struct thread *next)
{
	uint64_t ip = step_next_address(cpu);
	cpu_leave_user(cpu, ip, &(struct trap){ .return_to = ip });
	spend(cpu, 3000);
	switch_to(cpu, next, READY);
}

static void advance(struct cpu *cpu)
{
	struct thread *thread = cpu->thread, *next = longest_ready(cpu);
	if (!thread && !next)
		cpu->unit->now += SLICE;
	else if (!thread)
		switch_to(cpu, next, READY);
	else if (must_wait(cpu->machine, thread))
		switch_to(cpu, next, WAITING);
	else if (!thread->in_user && !step_resume(cpu))
		switch_to(cpu, next, DEAD);
	else if (next && !cpu->gap.open &&
		 cpu->unit->now - cpu->running_since > cpu->machine->settings.quantum)
		preempt(cpu, next);
	else
		run_slice(cpu);
}

static bool all_waiting(const struct machine *machine)
{
	for (unsigned i = 0; i < machine->thread_count; i++)
		if (machine->threads[i].state < WAITING)
			return false;
	return true;
}

void scheduler_run(struct machine *machine)
{
	struct cpu *cpu = &machine->cpus[machine->settings.cpus / 2];
	switch_to(cpu, process_create_first(machine), READY);
	step_start(cpu);
	while (machine->threads_alive) {
		if (all_waiting(machine))
			die("every thread is waiting");
		cpu = machine->cpus;
		for (unsigned i = 1; i < machine->settings.cpus; i++)
			if (machine->cpus[i].unit->now < cpu->unit->now)
				cpu = &machine->cpus[i];
		advance(cpu);
	}
}
