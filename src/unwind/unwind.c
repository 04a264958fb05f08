#include "unwind/unwind.h"

#include "base/cursor.h"

struct unwinder {
	const struct machine *machine;
	struct frame frames[STACK_DEPTH_LIMIT];
};

struct unwinder *unwinder_create(const struct machine *machine)
{
	struct unwinder *unwinder = calloc(1, sizeof(*unwinder));
	if (unwinder)
		unwinder->machine = machine;
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	free(unwinder);
}

bool event_has_stacks(const struct perf_event *event)
{
	return event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
}

struct unwound unwind_sample(struct unwinder *unwinder, const struct context *context UNUSED,
			     const struct perf_sample *sample)
{
	struct unwound stack = { .frames = unwinder->frames };
	uint32_t flags = 0;
	for (size_t i = 0; i < MIN(sample->callchain_count, STACK_DEPTH_LIMIT - 1); i++) {
		uint64_t entry = load_u64(sample->callchain + 8 * i, sample->big_endian);
		if (entry >= PERF_CONTEXT_MAX) {
			flags = entry == PERF_CONTEXT_KERNEL ? FRAME_KERNEL : 0;
		} else if (entry) {
			stack.frames[stack.count++] = (struct frame){ entry, flags };
			flags |= FRAME_RETURN_ADDRESS;
		}
	}
	if (!stack.count) {
		flags = machine_is_kernel(unwinder->machine, sample->ip) ? FRAME_KERNEL : 0;
		stack.frames[stack.count++] = (struct frame){ sample->ip, flags };
		stack.stop = UNWIND_NO_USER_PART;
	}
	return stack;
}
