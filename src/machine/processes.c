// Follows who each process is: its IDs inside and outside its container, and when it lived.
// A JIT compiler names its files after the inner ID, which no record holds.
#include "machine/history.h"

/** The kernel gives the host's own namespace of process IDs this inode. */
#define HOST_PID_NAMESPACE 0xeffffffcU

enum {
	NESTING_LIMIT = 32 // the kernel's
};

/** A namespace that was made during the recording. It hands out IDs from 1, in order. */
struct pid_namespace {
	struct pid_namespace *outer; // NULL if that is older than the recording
	int32_t last_pid;
	unsigned depth;
	bool has_ended; // so its inode is free for another
};

/** A new thread takes an ID in its namespace, and one in each around it. */
static int32_t take_pid(struct pid_namespace *namespace)
{
	for (struct pid_namespace *at = namespace; at; at = at->outer)
		at->last_pid += at->last_pid < INT32_MAX;
	return namespace ? namespace->last_pid : 0;
}

struct space_history *builder_process(struct builder *builder, int32_t pid, int32_t tid)
{
	const struct thread_state *state = builder_thread(builder, pid, tid > 0 ? tid : pid);
	if (!state)
		return NULL;
	state->process->facts.pid = pid;
	return state->process;
}

void builder_start_process(struct builder *builder, const struct sideband *fork)
{
	uint32_t number = table_get(&builder->process_numbers, (uint32_t)fork->task.parent_pid, 0);
	const struct thread_state *child = builder_thread(builder, fork->task.pid, fork->task.tid);
	if (!number || !child || !child->thread->parent ||
	    child->thread->fork_time_ns != builder->time_ns)
		return;
	struct space_history *parent = builder->machine->processes.items[number - 1];
	struct space_history *process = child->process;
	int32_t own_pid = take_pid(parent->namespace);
	if (process == parent)
		return;
	process->namespace = parent->namespace;
	process->facts = (struct image_process){ .pid = fork->task.pid,
						 .own_pid = own_pid,
						 .pid_namespace = parent->facts.pid_namespace,
						 .is_contained = parent->facts.is_contained,
						 .has_started = true };
	builder_inherit_jit_code(builder, process, parent);
}

void builder_end_thread(struct builder *builder, const struct sideband *exit)
{
	struct space_history *process = builder_process(builder, exit->task.pid, exit->task.tid);
	if (!process || exit->task.pid != exit->task.tid)
		return;
	process->facts.has_ended = true;
	if (process->namespace && process->facts.own_pid == 1)
		process->namespace->has_ended = true;
}

/** The process has just been forked into another namespace than its parent's. */
static void enter_namespace(struct builder *builder, struct space_history *process, uint64_t inode)
{
	struct pid_namespace *outer = process->namespace;
	uint32_t number = table_get(&builder->namespace_numbers, inode, 0);
	struct pid_namespace *namespace = number ? builder->namespaces.items[number - 1] : NULL;
	if (!namespace || namespace->has_ended) {
		namespace = arena_new(&builder->machine->arena, struct pid_namespace);
		if (!namespace || !vec_push(&builder->namespaces, namespace) ||
		    !table_set(&builder->namespace_numbers, inode, 0, builder->namespaces.count)) {
			builder->out_of_memory = true;
			return;
		}
		if (outer && outer->depth < NESTING_LIMIT)
			*namespace =
				(struct pid_namespace){ .outer = outer, .depth = outer->depth + 1 };
	}
	// The fork has taken its IDs in those around it.
	namespace->last_pid += namespace->last_pid < INT32_MAX;
	process->namespace = namespace;
	process->facts.own_pid = namespace->last_pid;
}

void builder_add_namespaces(struct builder *builder, const struct sideband *record)
{
	uint64_t inode = record->namespaces.pid_inode;
	struct space_history *process =
		builder_process(builder, record->namespaces.pid, record->namespaces.tid);
	if (!process || !inode || inode == process->facts.pid_namespace)
		return;
	if (process->facts.has_started && process->facts.pid_namespace)
		enter_namespace(builder, process, inode);
	process->facts.pid_namespace = inode;
	process->facts.is_contained = inode != HOST_PID_NAMESPACE;
}
