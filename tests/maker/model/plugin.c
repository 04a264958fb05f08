// The qemu-user plugin: logs every block run, with its stack pointer, and system calls and signals.
// It expects to be run as: qemu OPTIONS -plugin plugin.so,dir=FOLDER -0 NAME PROGRAM ARGUMENTS
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "qemu.h"
#include "registers.h"
#include "support.h"
#include "switches.h"

#define BUFFER_WORDS (1 << 17)
#define MAX_ARGUMENTS 4096
#define SIGNALS 65

struct block {
	uint64_t ip;
	uint64_t rep_ip; // of a REP instruction that ends the block, or 0
	uint32_t id;
	enum insn_kind kind;
	bool loads_sp, is_handler;
	unsigned handlers_seen; // is_handler holds for this many changes of a handler
};

struct thread_log {
	struct thread_log *next;
	int tid;
	size_t used;
	const struct block *previous;
	struct loads loads;
	struct log_syscall syscall;
	uint64_t words[BUFFER_WORDS];
};

// Shared by every process of the run.
struct counters {
	uint32_t blocks;
	uint64_t tickets, switches;
};

// qemu's callbacks carry no context, so the plugin's state is the process's.
static const struct guest *guest;
static char folder[PATH_MAX], program[PATH_MAX];
static const char *command[MAX_ARGUMENTS]; // qemu's own arguments, up to and including -0
static size_t command_size;
static struct counters *counters;
static struct thread_log *logs;
static pthread_mutex_t logs_lock = PTHREAD_MUTEX_INITIALIZER;
static __thread struct thread_log *my_log;
static char *memory; // guest address 0
static bool started;
static uint64_t handlers[SIGNALS], restorer;
static unsigned handler_changes;

// No descriptor stays open: the guest shares our table and may close it.
static int open_log(const char *name, int flags)
{
	char path[PATH_MAX + 32];
	snprintf(path, sizeof(path), "%s/%s", folder, name);
	int descriptor = open(path, flags | O_CREAT | O_CLOEXEC, 0644);
	if (descriptor < 0)
		die("cannot open the log");
	return descriptor;
}

static void append(const char *name, const void *data, size_t size)
{
	int descriptor = open_log(name, O_WRONLY | O_APPEND);
	if (write(descriptor, data, size) != (ssize_t)size)
		die("cannot write the log");
	close(descriptor);
}

static void list_object(const char *path)
{
	char line[PATH_MAX + 2];
	append("objects", line, sprintf(line, "%.*s\n", PATH_MAX, path));
}

static void flush(struct thread_log *log)
{
	char name[16];
	snprintf(name, sizeof(name), "t%d", log->tid);
	append(name, log->words, log->used * sizeof(uint64_t));
	log->used = 0;
}

static struct thread_log *current_log(void)
{
	if (my_log)
		return my_log;
	my_log = calloc(1, sizeof(*my_log));
	if (!my_log)
		die("out of memory");
	my_log->tid = gettid();
	pthread_mutex_lock(&logs_lock);
	my_log->next = logs;
	logs = my_log;
	pthread_mutex_unlock(&logs_lock);
	return my_log;
}

static void put_record(struct thread_log *log, enum log_tag tag, const void *fixed, size_t size,
		       const char *text)
{
	size_t words = (size + strlen(text)) / 8 + 1;
	if (log->used + words + 2 > BUFFER_WORDS)
		flush(log);
	log->words[log->used++] = (uint64_t)(LOG_FIRST_TAG + tag) << 32 | words;
	char *body = memcpy(&log->words[log->used], fixed, size);
	memcpy(body + size, text, strlen(text) + 1);
	log->used += words;
}

static uint64_t host_time(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

// qemu has a vDSO from version 8.2 on, which is in no file. Programs do without if not told of it.
static void hide_vdso(uint64_t *environment)
{
	while (*environment++)
		continue;
	for (uint64_t *entry = environment; *entry != AT_NULL; entry += 2)
		if (*entry == AT_SYSINFO_EHDR)
			*entry = AT_IGNORE;
}

static void start(struct thread_log *log, uint64_t *stack)
{
	uint64_t argument_count = stack[0];
	if (argument_count - 1 > MAX_ARGUMENTS || stack[argument_count + 1])
		die("cannot find the guest's stack pointer in this qemu");
	hide_vdso(stack + argument_count + 2);
	char tid[16];
	append("first", tid, sprintf(tid, "%d\n", log->tid));
	list_object(program);
	struct log_exec exec = { qemu_plugin_start_code() };
	put_record(log, LOG_EXEC, &exec, sizeof(exec), program);
	started = true;
}

static bool starts_handler(struct block *block)
{
	if (block->handlers_seen != handler_changes) {
		bool found = false;
		for (int i = 1; i < SIGNALS; i++)
			found |= handlers[i] == block->ip;
		block->is_handler = found;
		block->handlers_seen = handler_changes;
	}
	return block->is_handler;
}

// `at` is where the previous block led.
static void log_switch(struct thread_log *log, struct registers at)
{
	static __thread union {
		struct log_switch head;
		char room[sizeof(struct log_switch) + SWITCH_MAX_SLOTS * sizeof(struct log_slot)];
	} record;
	const struct block *block = log->previous;
	bool is_landing = switches_follow(&log->loads, block->kind, block->loads_sp);
	if (!is_landing && (!block->loads_sp || block->kind == INSN_SYSCALL))
		return;
	struct log_switch *head = &record.head;
	*head = (struct log_switch){
		.number = __atomic_fetch_add(&counters->switches, 1, __ATOMIC_SEQ_CST),
		.link = at.lr,
		.is_landing = is_landing,
	};
	head->count = is_landing ? switches_read_stack(memory + at.sp, head->slots) : 0;
	if (guest->target == TARGET_X86_64)
		head->link = head->count && !head->slots->offset ? head->slots->address : 0;
	put_record(log, LOG_SWITCH, head, sizeof(*head) + head->count * sizeof(*head->slots), "");
}

static void on_block(unsigned vcpu, void *data)
{
	struct registers now = registers_read(guest, *(uint64_t **)__builtin_frame_address(0));
	struct block *block = data;
	struct thread_log *log = current_log();
	(void)vcpu;

	if (!started)
		start(log, (void *)(memory + now.sp));
	if (log->previous && block->ip == log->previous->rep_ip)
		return; // qemu enters a REP instruction anew for each iteration

	struct log_signal signal;
	bool is_signal =
		starts_handler(block) && guest->read_signal_frame(now, memory, restorer, &signal);
	if (log->previous)
		log_switch(log, is_signal ? (struct registers){ signal.sp, signal.link } : now);
	log->previous = block;
	if (is_signal) {
		switches_follow(&log->loads, INSN_CALL, false);
		put_record(log, LOG_SIGNAL, &signal, sizeof(signal), "");
		if (signal.trampoline)
			list_object(LOG_VDSO);
	}
	log->words[log->used++] = (uint64_t)block->id << 32 | (uint32_t)now.sp;
	if (log->used == BUFFER_WORDS)
		flush(log);
}

static void on_translate(uint64_t id, struct qemu_tb *tb)
{
	struct {
		struct log_block head;
		uint8_t lengths[LOG_MAX_BLOCK];
	} entry = { .head.ip = qemu_plugin_tb_vaddr(tb), .head.time = host_time() };
	struct block *block = calloc(1, sizeof(*block));
	size_t count = qemu_plugin_tb_n_insns(tb);
	uint64_t ip = entry.head.ip;
	(void)id;

	if (!block)
		die("out of memory");
	if (!started)
		memory = (char *)qemu_plugin_insn_haddr(qemu_plugin_tb_get_insn(tb, 0)) - ip;
	for (size_t i = 0; i < count; i++) {
		const struct qemu_insn *listed = qemu_plugin_tb_get_insn(tb, i);
		struct insn insn =
			insn_classify(guest->target, memory + ip, qemu_plugin_insn_size(listed));
		// qemu lists, cut short, a last instruction that it leaves for the next page's
		// block.
		if (!insn.size && i && i == count - 1)
			break;
		if (!insn.size)
			die("cannot decode an instruction");
		block->rep_ip = insn.kind == INSN_REP ? ip : 0;
		block->kind = entry.head.kind = insn.kind;
		block->loads_sp = entry.head.loads_sp |= insn.loads_sp;
		entry.head.displacement = insn.displacement;
		entry.lengths[entry.head.count++] = insn.size;
		ip += insn.size;
	}
	if (block->kind == INSN_CALL || block->kind == INSN_INDIRECT_CALL)
		switches_note_return_address(ip);
	block->ip = entry.head.ip;
	block->id = entry.head.id = __atomic_fetch_add(&counters->blocks, 1, __ATOMIC_SEQ_CST);
	append("blocks", &entry, sizeof(entry.head) + (entry.head.count + 7) / 8 * 8);
	qemu_plugin_register_vcpu_tb_exec_cb(
		tb, on_block, qemu_plugin_read_register ? QEMU_READS_REGISTERS : 0, block);
}

static bool is_executable_elf(const char *path)
{
	char magic[SELFMAG];
	int descriptor = access(path, X_OK) ? -1 : open(path, O_RDONLY | O_CLOEXEC);
	if (descriptor < 0)
		return false;
	bool found = read(descriptor, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
	close(descriptor);
	return found;
}

static void copy_guest_strings(const char **to, size_t room, const uint64_t *from)
{
	for (; *from; room--) {
		if (room == 1)
			die("exec has too many arguments");
		*to++ = memory + *from++;
	}
	*to = NULL;
}

// qemu would run the new program natively, so start another qemu on it in this one's place.
static void follow_exec(const uint64_t *argument)
{
	static const char *environment[MAX_ARGUMENTS];
	const char *path = memory + argument[0];
	const uint64_t *words = (const void *)(memory + argument[1]);
	if (!is_executable_elf(path))
		return;
	command[command_size] = memory + words[0];
	command[command_size + 1] = path;
	copy_guest_strings(command + command_size + 2, MAX_ARGUMENTS - command_size - 2, words + 1);
	if (argument[2])
		copy_guest_strings(environment, MAX_ARGUMENTS,
				   (const void *)(memory + argument[2]));
	execve("/proc/self/exe", (char **)command, (char **)environment);
	die("cannot follow exec");
}

static void on_syscall(uint64_t id, unsigned vcpu, int64_t number, uint64_t a0, uint64_t a1,
		       uint64_t a2, uint64_t a3, uint64_t a4, uint64_t a5, uint64_t a6, uint64_t a7)
{
	struct thread_log *log = current_log();
	(void)id, (void)vcpu, (void)a6, (void)a7;
	log->syscall = (struct log_syscall){
		.ticket = __atomic_fetch_add(&counters->tickets, 1, __ATOMIC_SEQ_CST),
		.call = (uint64_t)number < GUEST_SYSCALLS ? guest->calls[number] : CALL_OTHER,
		.argument = { a0, a1, a2, a3, a4, a5 },
		.time = host_time(),
		.switches_made = __atomic_load_n(&counters->switches, __ATOMIC_SEQ_CST),
	};
	put_record(log, LOG_SYSCALL, &log->syscall, sizeof(log->syscall), "");
	flush(log); // the call may never return
	if (log->syscall.call == CALL_EXEC)
		follow_exec(log->syscall.argument);
}

static void on_return(uint64_t id, unsigned vcpu, int64_t number, int64_t result)
{
	struct thread_log *log = current_log();
	const uint64_t *argument = log->syscall.argument;
	uint64_t call = log->syscall.call;
	char text[PATH_MAX + 1] = "";
	(void)id, (void)vcpu, (void)number;

	if (log->tid != gettid()) { // the child of a fork
		logs = my_log = NULL;
		pthread_mutex_init(&logs_lock, NULL);
		return;
	}
	if (call == CALL_MMAP && result > 0 && !(argument[3] & MAP_ANONYMOUS)) {
		char link[40];
		snprintf(link, sizeof(link), "/proc/self/fd/%d", (int)argument[4]);
		if (readlink(link, text, PATH_MAX) > 0 && argument[2] & PROT_EXEC)
			list_object(text);
	} else if (call == CALL_PRCTL && !result && argument[0] == PR_SET_NAME) {
		snprintf(text, sizeof(text), "%.15s", memory + argument[1]);
	} else if (call == CALL_SIGACTION && !result && argument[1] && argument[0] < SIGNALS) {
		const uint64_t *action = (const void *)(memory + argument[1]);
		handlers[argument[0]] = action[0];
		restorer = action[2];
		handler_changes++;
	}
	struct log_return record = { __atomic_load_n(&counters->tickets, __ATOMIC_SEQ_CST),
				     result };
	put_record(log, LOG_RETURN, &record, sizeof(record), text);
}

static void on_finish(uint64_t id, void *data)
{
	(void)id, (void)data;
	for (struct thread_log *log = logs; log; log = log->next)
		flush(log);
}

static const char *next_word(FILE *words)
{
	char *word = NULL;
	size_t room;
	if (!words || getdelim(&word, &room, 0, words) < 0)
		die("expected -0 NAME PROGRAM on qemu's command line");
	return word;
}

static void read_command_line(void)
{
	FILE *words = fopen("/proc/self/cmdline", "re");
	do
		command[command_size] = next_word(words);
	while (strcmp(command[command_size++], "-0") != 0);
	next_word(words);
	if (!realpath(next_word(words), program))
		die("cannot find the program");
	fclose(words);
}

QEMU_EXPORT int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int count,
				    char **options)
{
	if (count != 1 || strncmp(options[0], "dir=", 4) != 0 || !realpath(options[0] + 4, folder))
		die("expected dir=FOLDER");
	guest = guest_named(info->target_name);
	if (!guest)
		die("only x86_64 and aarch64 programs can be traced");
	read_command_line();

	int descriptor = open_log("counters", O_RDWR);
	counters = mmap(NULL, sizeof(*counters), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
	if (counters == MAP_FAILED || ftruncate(descriptor, sizeof(*counters)))
		die("cannot map the counters");
	close(descriptor);

	qemu_plugin_register_vcpu_tb_trans_cb(id, on_translate);
	qemu_plugin_register_vcpu_syscall_cb(id, on_syscall);
	qemu_plugin_register_vcpu_syscall_ret_cb(id, on_return);
	qemu_plugin_register_atexit_cb(id, on_finish, NULL);
	return 0;
}
