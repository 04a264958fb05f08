#include "order.h"

// A new thread's switches come after the call that starts it, so that call stands in for them.
static uint64_t next_switch(struct thread *thread)
{
	if (thread->syscall && thread->syscall->call == CALL_CLONE)
		return thread->syscall->switches_made;
	if (!thread->log_ahead || thread->log_ahead < thread->log)
		thread->log_ahead = thread->log;
	for (const uint64_t **at = &thread->log_ahead; *at < thread->log_end; ++*at) {
		enum log_tag tag = log_tag_of(**at);
		const struct log_syscall *syscall = (const void *)(*at + 1);
		if (tag == LOG_SWITCH)
			return ((const struct log_switch *)(*at + 1))->number;
		if (tag == LOG_SYSCALL && syscall->call == CALL_CLONE)
			return syscall->switches_made;
		if (tag)
			*at += (uint32_t)(**at);
	}
	return NEVER;
}

bool order_must_stall(struct machine *machine, struct thread *thread)
{
	if (thread->log + 1 == thread->log_end || log_tag_of(thread->log[1]) != LOG_SWITCH)
		return false;
	uint64_t number = next_switch(thread);
	for (unsigned i = 0; i < machine->thread_count; i++) {
		struct thread *other = &machine->threads[i];
		if (other->pid == thread->pid && other->state != DEAD &&
		    next_switch(other) < number)
			return true;
	}
	return false;
}
