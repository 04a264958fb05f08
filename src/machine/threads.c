// Builds the histories of threads, processes and CPUs.
#include <stdio.h>

#include "machine/history.h"

void builder_set_space(struct builder *builder, struct space_history *history,
		       const struct space *space)
{
	struct space_state state = space_history_last(history);
	if (state.space == space)
		return;
	if (history->states.count && state.time_ns == builder->time_ns)
		history->states.count--;
	state.time_ns = builder->time_ns;
	state.space = space;
	builder->out_of_memory |= !vec_push(&history->states, state);
}

void builder_map(struct builder *builder, struct space_history *history, struct mapping mapping)
{
	if (!mapping.image)
		return;
	builder->mapping_count++;
	mapping.is_kernel = history == &builder->machine->kernel;
	builder_set_space(
		builder, history,
		space_map(&builder->machine->spaces, space_history_last(history).space, &mapping));
}

static struct space_history *new_process(struct builder *builder, int32_t pid)
{
	struct machine *machine = builder->machine;
	struct space_history *process = arena_new(&machine->arena, struct space_history);
	if (process && vec_push(&machine->processes, process) &&
	    table_set(&builder->process_numbers, (uint32_t)pid, 0, machine->processes.count))
		return process;
	return NULL;
}

static struct space_history *process_of(struct builder *builder, int32_t pid)
{
	uint32_t number = table_get(&builder->process_numbers, (uint32_t)pid, 0);
	return number ? builder->machine->processes.items[number - 1] : new_process(builder, pid);
}

static struct tid_history *history_of(struct machine *machine, int32_t tid)
{
	uint32_t number = table_get(&machine->tid_numbers, (uint32_t)tid, 0);
	if (number)
		return &machine->tids.items[number - 1];
	if (!vec_push(&machine->tids, (struct tid_history){ 0 }) ||
	    !table_set(&machine->tid_numbers, (uint32_t)tid, 0, machine->tids.count))
		return NULL;
	return vec_last(&machine->tids);
}

static const struct thread_state *add_state(struct builder *builder, struct thread_state state)
{
	struct tid_history *history =
		state.thread ? history_of(builder->machine, state.thread->tid) : NULL;
	if (history && state.process && state.comm) {
		state.time_ns = history->states.count ? builder->time_ns : 0;
		if (vec_push(&history->states, state))
			return vec_last(&history->states);
	}
	builder->out_of_memory = true;
	return NULL;
}

/** The first state of a new thread. A part of it is NULL when out of memory. */
static struct thread_state new_thread(struct builder *builder, int32_t pid, int32_t tid)
{
	struct machine *machine = builder->machine;
	struct thread *thread = arena_new(&machine->arena, struct thread);
	if (!thread || !vec_push(&machine->threads, thread))
		return (struct thread_state){ 0 };
	*thread = (struct thread){ .pid = pid, .tid = tid, .index = machine->threads.count - 1 };
	char name[16];
	int size = snprintf(name, sizeof(name), ":%d", tid);
	return (struct thread_state){
		.thread = thread,
		.comm = tid ? arena_string(&machine->arena, name, size) : "swapper",
		.has_comm = !tid,
		.process = process_of(builder, pid),
	};
}

const struct thread_state *builder_thread(struct builder *builder, int32_t pid, int32_t tid)
{
	struct machine *machine = builder->machine;
	uint32_t number = table_get(&machine->tid_numbers, (uint32_t)tid, 0);
	const struct tid_history *history = number ? &machine->tids.items[number - 1] : NULL;
	if (history && history->states.count) {
		const struct thread_state *state = vec_last(&history->states);
		if (pid == -1 || tid <= 0 || state->thread->pid == pid)
			return state;
	}
	return add_state(builder, new_thread(builder, tid == 0 || tid == -1 ? tid : pid, tid));
}

void builder_add_comm(struct builder *builder, const struct sideband *record)
{
	const struct thread_state *old =
		builder_thread(builder, record->comm.pid, record->comm.tid);
	if (!old || record->comm.tid == -1)
		return;
	struct thread_state state = *old;
	state.comm = record->comm.name;
	state.comm = arena_string(&builder->machine->arena, state.comm, strlen(state.comm));
	state.has_comm = true;
	if (record->comm.is_exec && space_history_last(state.process).space)
		builder->out_of_memory |=
			!vec_push(&state.process->execs.all, (struct moment){ builder->time_ns });
	if (record->comm.is_exec)
		builder_set_space(builder, state.process, NULL);
	add_state(builder, state);
}

void builder_add_fork(struct builder *builder, const struct sideband *record)
{
	int32_t pid = record->task.pid, tid = record->task.tid;
	// perf makes up a fork for each thread that was running before the recording.
	if (!builder->time_ns || record->misc & PERF_RECORD_MISC_FORK_EXEC || tid <= 0 ||
	    tid == record->task.parent_tid) {
		builder_thread(builder, pid, tid);
		return;
	}
	const struct thread_state *forker =
		builder_thread(builder, record->task.parent_pid, record->task.parent_tid);
	if (!forker)
		return;
	struct thread_state parent = *forker;
	struct tid_history *history = history_of(builder->machine, parent.thread->tid);
	builder->out_of_memory |=
		!history || !vec_push(&history->forks.all, (struct moment){ builder->time_ns });
	add_state(builder, parent);

	if (pid == tid) {
		struct space_history *process = new_process(builder, pid);
		if (!process) {
			builder->out_of_memory = true;
			return;
		}
		// From time 0, for trace that is stamped a little before the fork.
		struct space_state first = { .space = space_history_last(parent.process).space };
		builder->out_of_memory |= !vec_push(&process->states, first);
	}
	struct thread_state child = new_thread(builder, pid, tid);
	if (child.thread) {
		child.thread->parent = parent.thread;
		child.thread->fork_time_ns = builder->time_ns;
	}
	if (parent.has_comm) {
		child.comm = parent.comm;
		child.has_comm = true;
	}
	add_state(builder, child);
}

void builder_set_running(struct builder *builder, int32_t cpu, int32_t tid)
{
	struct machine *machine = builder->machine;
	// A thread that has exited switches out, and at times in, as -1.
	if (cpu < 0 || tid < 0)
		return;
	if (!cpu_history_of(machine, cpu) &&
	    (!vec_push(&machine->cpus, (struct cpu_history){ .cpu = cpu }) ||
	     !table_set(&machine->cpu_numbers, cpu, 0, machine->cpus.count))) {
		builder->out_of_memory = true;
		return;
	}
	struct cpu_history *history = cpu_history_of(machine, cpu);
	const struct cpu_state *last = history->states.count ? vec_last(&history->states) : NULL;
	if (!last || last->tid != tid || last->left_ns != UINT64_MAX)
		builder->out_of_memory |= !vec_push(
			&history->states, (struct cpu_state){ builder->time_ns, UINT64_MAX, tid });
}

void builder_set_left(struct builder *builder, int32_t cpu)
{
	struct cpu_history *history = cpu_history_of(builder->machine, cpu);
	if (history && history->states.count)
		vec_last(&history->states)->left_ns = builder->time_ns;
}

/** A thread's own events end when it exits, so its last switch out may not be recorded. */
void builder_leave_at_exit(struct builder *builder, const struct sideband *record)
{
	if (machine_running(builder->machine, record->cpu, UINT64_MAX) == record->task.tid)
		builder_set_left(builder, record->cpu);
}
