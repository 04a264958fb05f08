// The model machine on which a log is replayed.
#ifndef MAKER_MACHINE_H
#define MAKER_MACHINE_H

#include "lbr.h"
#include "shadow.h"
#include "support.h"
#include "unit.h"

#define MAX_CPUS 64
#define MAX_THREADS 1024
#define FIRST_PID 4100

enum thread_state {
	READY,
	RUNNING,
	WAITING,
	DEAD
};

struct thread {
	int pid, tid, parent_pid, parent_tid;
	enum thread_state state;
	const uint64_t *log, *log_end;
	const uint64_t *log_ahead;	   // how far order.c has looked
	const struct log_syscall *syscall; // entered and not yet left
	struct space *space;
	struct shadow shadow;
	struct lbr lbr;
	uint64_t ready_at, cpus_seen, instructions;
	bool in_user;
};

// A stretch of execution that is missing from the trace, and so from the truth.
struct gap {
	bool open, is_overflow;
	uint64_t from, branches_before, instructions;
};

struct cpu {
	struct machine *machine;
	unsigned number;
	struct thread *thread;
	struct unit *unit; // it holds the CPU's clock
	uint64_t running_since, next_interrupt, next_sample;
	uint64_t sample_ip; // not 0 while a sample is being taken
	unsigned kernel_depth;
	struct gap gap;
};

struct truth {
	struct tree tree;
	uint64_t instructions, instructions_lost, branch_count;
	FILE *branches, *samples, *gaps; // NULL if not wanted
};

struct machine {
	struct settings settings;
	struct symbols symbols;
	struct code code;
	struct truth truth;
	FILE *events, *clock_reads;
	uint64_t random_state;
	struct cpu cpus[MAX_CPUS];
	struct aux buffers[MAX_CPUS];
	struct thread threads[MAX_THREADS];
	unsigned thread_count, threads_alive;
	bool *tickets_done;
	size_t ticket_count, first_open_ticket;
};

static inline uint32_t chance(struct cpu *cpu, uint32_t limit)
{
	return random_below(&cpu->machine->random_state, limit);
}

static inline void spend(struct cpu *cpu, uint64_t cycles)
{
	struct unit *unit = cpu->unit;
	unit->now += cycles;
	if (unit->now >= unit->next_tick && !cpu->gap.open)
		unit->ops->tick(unit);
}

#endif
