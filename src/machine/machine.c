// Answers questions about a built machine.
#include "machine/history.h"

/** Clocks differ by far less than this many changes, and a bound keeps every miss cheap. */
enum {
	LOOK_AHEAD_LIMIT = 1024
};

void machine_destroy(struct machine *machine)
{
	if (!machine)
		return;
	vec_for_each(process, &machine->processes) {
		vec_free(&(*process)->states);
		vec_free(&(*process)->execs.all);
	}
	vec_for_each(tid, &machine->tids) {
		vec_free(&tid->states);
		vec_free(&tid->forks.all);
	}
	vec_for_each(cpu, &machine->cpus)
		vec_free(&cpu->states);
	vec_free(&machine->threads);
	vec_free(&machine->processes);
	vec_free(&machine->tids);
	vec_free(&machine->cpus);
	vec_free(&machine->kernel.states);
	vec_free(&machine->poked_bytes);
	table_free(&machine->tid_numbers);
	table_free(&machine->cpu_numbers);
	space_store_free(&machine->spaces);
	arena_free(&machine->arena);
	free(machine);
}

const struct arch *machine_arch(const struct machine *machine)
{
	return machine->arch;
}

bool machine_is_kernel(const struct machine *machine, uint64_t vaddr)
{
	return vaddr >= machine->kernel_first && vaddr <= machine->kernel_last;
}

size_t machine_thread_count(const struct machine *machine)
{
	return machine->threads.count;
}

const struct thread *machine_thread(const struct machine *machine, size_t index)
{
	return machine->threads.items[index];
}

/** The state at a time. It narrows the context's validity to that of the state. */
static struct space_state space_at(const struct space_history *history, uint64_t time_ns,
				   struct context *context)
{
	const struct space_state *states = history->states.items;
	size_t count = history->states.count;
	if (count && time_ns < states[count - 1].time_ns) // most processes map all their code early
		count = count_up_to(states, count, time_ns, time_ns);
	if (count < history->states.count)
		context->valid_until_ns = MIN(context->valid_until_ns, states[count].time_ns);
	if (!count)
		return (struct space_state){ 0 };
	context->valid_from_ns = MAX(context->valid_from_ns, states[count - 1].time_ns);
	return states[count - 1];
}

static uint64_t first_after(const struct moments *moments, uint64_t after_ns)
{
	size_t count = count_up_to(moments->all.items, moments->all.count, time_ns, after_ns);
	return count < moments->all.count ? moments->all.items[count].time_ns : UINT64_MAX;
}

uint64_t machine_next_fork(const struct machine *machine, int32_t tid, uint64_t after_ns)
{
	return first_after(&tid_history_of(machine, tid)->forks, after_ns);
}

uint64_t machine_next_exec(const struct machine *machine, int32_t tid, uint64_t after_ns)
{
	const struct tid_history *history = tid_history_of(machine, tid);
	size_t count = count_up_to(history->states.items, history->states.count, time_ns, after_ns);
	return first_after(&history->states.items[count - 1].process->execs, after_ns);
}

struct context machine_context(const struct machine *machine, int32_t tid, uint64_t time_ns)
{
	const struct tid_history *history = tid_history_of(machine, tid);
	size_t count = count_up_to(history->states.items, history->states.count, time_ns, time_ns);
	const struct thread_state *state = &history->states.items[count - 1];
	struct context context = {
		.thread = state->thread,
		.comm = state->comm,
		.valid_from_ns = state->time_ns,
		.valid_until_ns = count < history->states.count ? state[1].time_ns : UINT64_MAX,
	};
	context.user = space_at(state->process, time_ns, &context).space;
	struct space_state kernel = space_at(&machine->kernel, time_ns, &context);
	context.kernel = kernel.space;
	context.text_pokes = kernel.text_pokes;
	return context;
}

struct context machine_guest_context(const struct machine *machine, const struct context *host,
				     bool in_kernel)
{
	struct context guest = *host;
	guest.kernel = in_kernel ? machine->guest_kernel : NULL;
	guest.user = in_kernel ? NULL : machine->guest_user;
	return guest;
}

size_t machine_cpu_count(const struct machine *machine)
{
	return machine->cpus.count;
}

int32_t machine_cpu(const struct machine *machine, size_t index)
{
	return machine->cpus.items[index].cpu;
}

/** A CPU's states, split at a time. */
struct cpu_states {
	const struct cpu_state *last; // that had begun by then, or NULL
	const struct cpu_state *next, *end;
};

static struct cpu_states cpu_states_at(const struct machine *machine, int32_t cpu, uint64_t time_ns)
{
	const struct cpu_history *history = cpu_history_of(machine, cpu);
	if (!history || !history->states.count)
		return (struct cpu_states){ 0 };
	const struct cpu_state *states = history->states.items;
	size_t count = count_up_to(states, history->states.count, time_ns, time_ns);
	return (struct cpu_states){ count ? states + count - 1 : NULL, states + count,
				    states + history->states.count };
}

int32_t machine_running(const struct machine *machine, int32_t cpu, uint64_t time_ns)
{
	struct cpu_states states = cpu_states_at(machine, cpu, time_ns);
	return states.last ? states.last->tid : -1;
}

int32_t machine_arriving(const struct machine *machine, int32_t cpu, uint64_t time_ns)
{
	struct cpu_states states = cpu_states_at(machine, cpu, time_ns);
	bool has_left = states.last && states.last->left_ns <= time_ns;
	return has_left && states.next != states.end ? states.next->tid : -1;
}

bool machine_turn(const struct machine *machine, int32_t cpu, uint64_t time_ns, struct turn *turn)
{
	struct cpu_states states = cpu_states_at(machine, cpu, time_ns);
	if (!states.last)
		return false;
	uint64_t next_ns = states.next != states.end ? states.next->time_ns : UINT64_MAX;
	*turn = (struct turn){ states.last->tid, states.last->time_ns,
			       MIN(states.last->left_ns, next_ns) };
	return true;
}

uint64_t machine_next_leave(const struct machine *machine, int32_t cpu, uint64_t after_ns)
{
	struct turn turn;
	if (machine_turn(machine, cpu, after_ns, &turn) && turn.until_ns > after_ns)
		return turn.until_ns;
	struct cpu_states states = cpu_states_at(machine, cpu, after_ns);
	return states.next != states.end && machine_turn(machine, cpu, states.next->time_ns, &turn)
		       ? turn.until_ns
		       : UINT64_MAX;
}

bool machine_switched_to(const struct machine *machine, int32_t cpu, int32_t tid, uint64_t after_ns,
			 uint64_t before_ns)
{
	struct cpu_states states = cpu_states_at(machine, cpu, after_ns);
	for (; states.next != states.end && states.next->time_ns < before_ns; states.next++)
		if (states.next->tid == tid)
			return true;
	return false;
}

static bool maps_anew(const struct context *context, uint64_t vaddr, const struct mapping *present)
{
	const struct mapping *mapping = context_find(context, vaddr);
	return mapping &&
	       (!present || (mapping->image != present->image && image_is_jit(mapping->image)));
}

bool machine_look_ahead(const struct machine *machine, struct context *context, uint64_t vaddr)
{
	const struct mapping *present = context_find(context, vaddr);
	if (present && !image_is_jit(present->image))
		return false;
	// Most generated code is never dumped, which the last state tells without a search.
	struct context later = machine_context(machine, context->thread->tid, UINT64_MAX);
	if (present && !maps_anew(&later, vaddr, present))
		return false;
	later = *context;
	for (unsigned i = 0; i < LOOK_AHEAD_LIMIT && later.valid_until_ns != UINT64_MAX; i++) {
		later = machine_context(machine, context->thread->tid, later.valid_until_ns);
		if (later.thread != context->thread)
			break;
		if (maps_anew(&later, vaddr, present)) {
			*context = later;
			return true;
		}
	}
	return false;
}

void machine_patch_text(const struct machine *machine, uint32_t text_pokes, uint64_t vaddr,
			uint8_t *code, size_t size)
{
	const struct poked_byte *bytes = machine->poked_bytes.items;
	size_t count = machine->poked_bytes.count;
	size_t i = vaddr ? count_up_to(bytes, count, vaddr, vaddr - 1) : 0;
	for (; i < count && bytes[i].vaddr - vaddr < size; i++)
		if (bytes[i].poke < text_pokes)
			code[bytes[i].vaddr - vaddr] = bytes[i].value;
}
