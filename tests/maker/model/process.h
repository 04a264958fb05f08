// Threads and their logs, and what system calls do to processes.
#ifndef MAKER_PROCESS_H
#define MAKER_PROCESS_H

#include "machine.h"

static inline enum log_tag thread_next_tag(const struct thread *thread)
{
	return thread->log < thread->log_end ? log_tag_of(*thread->log) : LOG_NO_TAG;
}

static inline const void *thread_peek_record(const struct thread *thread)
{
	return thread->log + 1;
}

static inline const void *thread_take_record(struct thread *thread)
{
	const void *record = thread_peek_record(thread);
	thread->log += 1 + (uint32_t)*thread->log;
	return record;
}

// A thread with no parent, and a log that starts with its exec.
struct thread *process_create_first(struct machine *machine);
// The CPU's thread takes the exec record that is next in its log.
void process_exec(struct cpu *cpu);
// The system call of the CPU's thread has this outcome.
void process_apply_syscall(struct cpu *cpu, const struct log_return *outcome);
// qemu's signal trampoline is in no file, so a stand-in vDSO is mapped in its place.
void process_map_trampoline(struct cpu *cpu, uint64_t trampoline);

#endif
