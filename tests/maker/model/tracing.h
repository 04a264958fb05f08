// What the trace unit, its driver and the truth each record of what a CPU does.
#ifndef MAKER_TRACING_H
#define MAKER_TRACING_H

#include "machine.h"

// Lists a sideband event for perfdata.py. A NULL thread is the idle task.
void tracing_event(struct cpu *cpu, const struct thread *thread, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
// The driver switches the unit on and off for the CPU's thread.
void tracing_start(struct cpu *cpu);
void tracing_stop(struct cpu *cpu);
bool tracing_wants_draining(const struct cpu *cpu);
void tracing_drain(struct cpu *cpu);

// Instructions `from` up to `to` of the block run.
void tracing_retire(struct cpu *cpu, const struct block *block, unsigned from, unsigned to);
void tracing_branch(struct cpu *cpu, const struct block *block, uint64_t to);
// `from` is the system call, or the first instruction that did not run.
void tracing_trap(struct cpu *cpu, uint64_t from, const struct trap *trap);
void tracing_begin(struct cpu *cpu, uint64_t ip);
// ip is about to run, or is 0 in code that is not traced.
void tracing_close_gap(struct cpu *cpu, uint64_t ip);

// The event for a sample happens at ip; its record is written some time later.
void tracing_sample_event(struct cpu *cpu, uint64_t ip, uint32_t name);
void tracing_sample_record(struct cpu *cpu);

#endif
