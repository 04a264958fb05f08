#include "process.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "clock.h"
#include "tracing.h"

#define TRAMPOLINE_SIZE 8

// Where Linux might put a position-independent program, and the first of its libraries.
static const struct {
	uint64_t program, libraries;
} layouts[] = {
	[TARGET_X86_64] = { 0x55d4c8a3e000, 0x7f3b6e9f4000 },
	[TARGET_AARCH64] = { 0xaaaac5a40000, 0xffff9bf00000 },
};

static struct thread *new_thread(struct machine *machine, uint64_t host_tid)
{
	if (machine->thread_count == MAX_THREADS)
		die("too many threads");
	struct thread *thread = &machine->threads[machine->thread_count];
	char name[32];
	size_t size;
	snprintf(name, sizeof(name), "t%" PRIu64, host_tid);
	thread->log = map_file(name, &size);
	thread->log_end = thread->log + size / sizeof(uint64_t);
	thread->pid = thread->tid = FIRST_PID + machine->thread_count++;
	thread->shadow.pushed_by_call = machine->code.target == TARGET_X86_64 ? 8 : 0;
	machine->threads_alive++;
	return thread;
}

struct thread *process_create_first(struct machine *machine)
{
	FILE *file = open_file("first", "r");
	uint64_t host_tid;
	if (fscanf(file, "%" SCNu64, &host_tid) != 1)
		die("the log is empty");
	fclose(file);
	struct thread *thread = new_thread(machine, host_tid);
	thread->parent_pid = thread->parent_tid = FIRST_PID - 1;
	thread->space = zeroed(1, sizeof(*thread->space));
	return thread;
}

static void list_mapping(struct cpu *cpu, const char *path, uint64_t address, uint64_t size,
			 uint64_t offset)
{
	tracing_event(cpu, cpu->thread, "mmap\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64, path,
		      address, page_up(size), offset);
}

// `load_bias` is qemu's address less the file's.
static struct span *map_whole(struct cpu *cpu, const struct object *object, uint64_t load_bias,
			      uint64_t address)
{
	struct span *span = space_add(cpu->thread->space, object, load_bias + object->low, address);
	for (size_t i = 0; i < object->text_count; i++) {
		const struct segment *text = &object->texts[i];
		uint64_t slack = text->address % PAGE;
		list_mapping(cpu, object->recorded_path, span->bias + text->address - slack,
			     text->size + slack, text->offset - slack);
	}
	return span;
}

void process_exec(struct cpu *cpu)
{
	struct machine *machine = cpu->machine;
	struct thread *thread = cpu->thread;
	const struct log_exec *exec = thread_take_record(thread);
	const struct object *program = symbols_object(&machine->symbols, exec->path);
	const struct object *interpreter = symbols_object(&machine->symbols, program->interpreter);
	uint64_t entry = machine->code.blocks[*thread->log >> 32].logged->ip;

	*thread->space = (struct space){ .top = layouts[machine->code.target].libraries,
					 .has_generated_code = machine->symbols.dump_host_path };
	thread->lbr = (struct lbr){ 0 };
	thread->shadow.space = thread->space;
	thread->shadow.frames = zeroed(1, sizeof(struct frames));
	thread->shadow.frames->tree = &machine->truth.tree;
	shadow_reset(&thread->shadow, *thread->log);
	tracing_event(cpu, thread, "exec\t%s", program->recorded_path);
	spend(cpu, 9000);
	map_whole(cpu, program, exec->code_start - program->text,
		  program->low ? program->low : layouts[machine->code.target].program);
	spend(cpu, 9000);
	if (interpreter)
		map_whole(cpu, interpreter, entry - interpreter->entry, 0);
	spend(cpu, 9000);
}

void process_map_trampoline(struct cpu *cpu, uint64_t trampoline)
{
	if (!trampoline || space_find(cpu->thread->space, trampoline))
		return;
	const struct object *vdso = symbols_object(&cpu->machine->symbols, LOG_VDSO);
	struct span *span = map_whole(cpu, vdso, trampoline - vdso->entry, 0);
	span->low = trampoline;
	span->high = trampoline + TRAMPOLINE_SIZE;
}

// V8 maps its built-in functions again, near the code that it generates.
static struct span *add_second_view(struct space *space, const struct object *object,
				    uint64_t address, uint64_t size, uint64_t offset)
{
	uint64_t in_file = object->text + offset - object->text_offset;
	struct span *span = space_add(space, object, address - (in_file - object->low), 0);
	span->low = address;
	span->high = address + size;
	return span;
}

static void map_file_part(struct cpu *cpu, const struct log_return *outcome)
{
	const struct object *object = symbols_object(&cpu->machine->symbols, outcome->text);
	const uint64_t *argument = cpu->thread->syscall->argument;
	if (!object)
		return;
	const struct span *span = space_find(cpu->thread->space, outcome->result);
	if (!span && argument[5] && argument[2] & PROT_EXEC)
		span = add_second_view(cpu->thread->space, object, outcome->result, argument[1],
				       argument[5]);
	else if (!span)
		span = space_add(cpu->thread->space, object, outcome->result, 0);
	if (argument[2] & PROT_EXEC)
		list_mapping(cpu, object->recorded_path, outcome->result + span->shift, argument[1],
			     argument[5]);
}

// perf hears of executable memory with no file, and of the jitdump, which is mapped to that end.
static void list_generated_code(struct cpu *cpu, const struct log_return *outcome)
{
	const struct symbols *symbols = &cpu->machine->symbols;
	const struct log_syscall *syscall = cpu->thread->syscall;
	uint64_t address =
		syscall->call == CALL_MMAP ? (uint64_t)outcome->result : syscall->argument[0];
	if (!symbols->dump_host_path || outcome->result < 0 || !(syscall->argument[2] & PROT_EXEC))
		return;
	if (!strcmp(outcome->text, symbols->dump_host_path))
		list_mapping(cpu, symbols->dump_recorded_path, address, syscall->argument[1], 0);
	else if (!space_find(cpu->thread->space, address))
		list_mapping(cpu, "//anon", address, syscall->argument[1], address);
}

static void start_child(struct cpu *cpu, uint64_t host_tid)
{
	const struct thread *parent = cpu->thread;
	const struct log_syscall *syscall = parent->syscall;
	bool is_clone = syscall->call == CALL_CLONE;
	if (cpu->machine->settings.kernel)
		die("the kernel can be traced for one thread only: add --per-thread");

	struct thread *child = new_thread(cpu->machine, host_tid);
	child->parent_pid = parent->pid;
	child->parent_tid = parent->tid;
	child->ready_at = cpu->unit->now + 9000;
	if (is_clone && syscall->argument[0] & CLONE_THREAD) {
		child->pid = parent->pid;
		child->space = parent->space;
	} else {
		child->space = zeroed(1, sizeof(*child->space));
		*child->space = *parent->space;
	}
	child->shadow = parent->shadow;
	child->shadow.space = child->space;
	// arm64's vfork names the stack that it is already on.
	uint32_t sp = syscall->argument[1];
	if (is_clone && sp && sp != parent->shadow.top->entry_sp)
		shadow_reset(&child->shadow, sp);
	tracing_event(cpu, parent, "fork\t%d\t%d", child->pid, child->tid);
}

void process_apply_syscall(struct cpu *cpu, const struct log_return *outcome)
{
	struct thread *thread = cpu->thread;
	uint64_t call = thread->syscall->call;
	if (call == CALL_MMAP)
		map_file_part(cpu, outcome);
	if (call == CALL_MMAP || call == CALL_MPROTECT)
		list_generated_code(cpu, outcome);
	else if (call == CALL_CLOCK)
		fprintf(cpu->machine->clock_reads, "%" PRIu64 " %" PRIu64 "\n",
			thread->syscall->time, tsc_at(cpu->unit->now));
	else if (call == CALL_MUNMAP && !outcome->result)
		space_remove(thread->space, thread->syscall->argument[0]);
	else if (call == CALL_PRCTL && *outcome->text)
		tracing_event(cpu, thread, "comm\t%s", outcome->text);
	else if ((call == CALL_CLONE || call == CALL_FORK) && outcome->result > 0 &&
		 !cpu->machine->settings.per_thread)
		start_child(cpu, outcome->result);
}
