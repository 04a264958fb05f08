#include "code/landmarks.h"

#include <elf.h>

#include "base/cursor.h"

enum {
	// Bytes of code before a system call in which its number is looked for.
	NUMBER_REACH = 32,
};

enum syscall_kind {
	SYSCALL_OTHER,
	SYSCALL_FORKS,
	SYSCALL_CLONE3,
};

void landmark_watch_event(struct landmark_watch *watch, const struct machine *machine,
			  const struct branch *event)
{
	bool is_syscall = event->kind == BRANCH_SYSCALL || event->kind == BRANCH_SOFTWARE_INTERRUPT;
	if (is_syscall && !machine_is_kernel(machine, event->from))
		*watch = (struct landmark_watch){ WATCH_IN_SYSCALL, event->from, watch->attempt };
	else if (event->to && !machine_is_kernel(machine, event->to))
		watch->state = WATCH_IN_USER_CODE;
}

uint64_t landmark_next(const struct machine *machine, int32_t tid, uint64_t now_ns)
{
	return MIN(machine_next_fork(machine, tid, now_ns),
		   machine_next_exec(machine, tid, now_ns));
}

/** In the program that the thread runs at this time, with all that it maps until its next exec. */
static bool is_entry_point(const struct machine *machine, int32_t tid, uint64_t time_ns,
			   uint64_t vaddr)
{
	struct context context =
		machine_context(machine, tid, machine_next_exec(machine, tid, time_ns) - 1);
	const struct mapping *mapping = space_find(context.user, vaddr);
	return mapping && image_is_entry_point(mapping->image, mapping_offset(mapping, vaddr));
}

uint64_t landmark_exec_passed(const struct landmark_watch *watch, const struct machine *machine,
			      int32_t tid, uint64_t now_ns, uint64_t vaddr)
{
	if (watch->state == WATCH_IN_USER_CODE)
		return 0;
	uint64_t exec_ns = machine_next_exec(machine, tid, now_ns);
	if (exec_ns == UINT64_MAX || !is_entry_point(machine, tid, exec_ns, vaddr))
		return 0;
	// Without address randomisation, both programs start at the same place in ld.so.
	bool may_be_first =
		watch->state == WATCH_UNSURE && is_entry_point(machine, tid, now_ns, vaddr);
	return may_be_first ? 0 : exec_ns;
}

/** The number that `mov x8, #N` or `mov $N, %eax` last gave before the end of `code`, or -1. */
static int syscall_number(const uint8_t *code, size_t size, bool is_arm)
{
	for (size_t at = size; is_arm && at >= 4; at -= 4) {
		uint32_t word = load_u32(code + at - 4, false);
		if ((word & 0x7fe0001f) == 0x52800008)
			return word >> 5 & 0xffff;
	}
	for (size_t at = size; !is_arm && at >= 5; at--)
		if (code[at - 5] == 0xb8 && !load_u16(code + at - 2, false))
			return load_u16(code + at - 4, false);
	return -1;
}

static enum syscall_kind syscall_at(const struct machine *machine, int32_t tid, uint64_t time_ns,
				    uint64_t vaddr)
{
	struct context context = machine_context(machine, tid, time_ns);
	const struct mapping *mapping = space_find(context.user, vaddr);
	if (!mapping)
		return SYSCALL_OTHER;
	size_t reach = MIN(NUMBER_REACH, vaddr - mapping->start), size = 0;
	const uint8_t *code =
		image_code(mapping->image, mapping_offset(mapping, vaddr) - reach, &size);
	bool is_arm = machine_arch(machine)->elf_machine == EM_AARCH64;
	int number = code && size >= reach ? syscall_number(code, reach, is_arm) : -1;
	if (number == 435)
		return SYSCALL_CLONE3;
	// arm64 has only clone; x86-64 has clone, fork and vfork.
	return (is_arm ? number == 220 : number >= 56 && number <= 58) ? SYSCALL_FORKS
								       : SYSCALL_OTHER;
}

static void take_back(const struct clone_attempt *attempt, struct flow *flow)
{
	for (size_t i = attempt->first_slice; i < flow->slices.count; i++)
		flow->slices.items[i].time_ns = attempt->before_ns;
	for (size_t i = attempt->first_mark; i < flow->marks.count; i++)
		flow->marks.items[i].time_ns = attempt->before_ns;
}

uint64_t landmark_pass(struct landmark_watch *watch, const struct machine *machine, int32_t tid,
		       uint64_t now_ns, uint64_t until_ns, uint64_t vaddr, struct flow *flow)
{
	if (watch->state == WATCH_IN_USER_CODE || machine_is_kernel(machine, vaddr))
		return 0;
	struct clone_attempt attempt = watch->attempt;
	watch->attempt = (struct clone_attempt){ 0 };
	if (attempt.fork_ns &&
	    syscall_at(machine, tid, attempt.fork_ns, watch->syscall_vaddr) == SYSCALL_FORKS) {
		take_back(&attempt, flow);
		return attempt.fork_ns;
	}
	uint64_t next_ns = landmark_next(machine, tid, now_ns);
	if (next_ns >= until_ns)
		return 0;
	if (next_ns != machine_next_fork(machine, tid, now_ns))
		return landmark_exec_passed(watch, machine, tid, now_ns, vaddr);
	// A call that is about to be restarted comes back to its own address.
	if (watch->state != WATCH_IN_SYSCALL || vaddr == watch->syscall_vaddr)
		return 0;
	enum syscall_kind kind = syscall_at(machine, tid, next_ns, watch->syscall_vaddr);
	if (kind == SYSCALL_CLONE3)
		watch->attempt = (struct clone_attempt){ next_ns, now_ns, flow->slices.count,
							 flow->marks.count };
	return kind == SYSCALL_OTHER ? 0 : next_ns;
}
