// unspool record: runs `perf record` with the best source of stacks that this machine has.
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "cli/command.h"
#include "cli/record/plan.h"

#define PARANOID_PATH "/proc/sys/kernel/perf_event_paranoid"

static struct unspool_error *set_stacks(void *field, const char *text)
{
	static const char *const names[] = { "auto", "trace", "lbr", "dwarf", "fp", NULL };
	unsigned index = 0;
	struct unspool_error *err = option_choose(text, names, &index);
	*(enum stack_source *)field = index;
	return err;
}

static struct unspool_error *set_stack_bytes(void *field, const char *text)
{
	uint64_t bytes = 0;
	struct unspool_error *err = option_number(text, 8, 65528, &bytes);
	*(uint32_t *)field = bytes;
	return err;
}

/** perf's spelling of --stacks and --stack-size, which the remedies in a report use. */
static struct unspool_error *set_call_graph(void *settings, const char *text)
{
	struct record_request *request = settings;
	const char *comma = strchrnul(text, ',');
	AUTO_FREE char *source = strndup(text, comma - text);
	if (!source)
		return error_no_memory();
	struct unspool_error *err = set_stacks(&request->stacks, source);
	if (err || !*comma)
		return err;
	if (request->stacks != STACKS_DWARF)
		return error_usage("only dwarf takes a size");
	return set_stack_bytes(&request->stack_bytes, comma + 1);
}

static struct unspool_error *add_perf_option(void *settings, const char *text)
{
	struct record_request *request = settings;
	return vec_push(&request->perf_options, text) ? NULL : error_no_memory();
}

static void free_request(void *settings)
{
	vec_free(&((struct record_request *)settings)->perf_options);
}

static void add_shell_word(struct buffer *out, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-+=/.,:@%";
	if (*word && !word[strspn(word, plain)])
		return buffer_add_string(out, word);
	buffer_add_char(out, '\'');
	for (; *word; word++) {
		if (*word == '\'')
			buffer_add_string(out, "'\\'");
		buffer_add_char(out, *word);
	}
	buffer_add_char(out, '\'');
}

static struct unspool_error *print_plan(struct invocation *invocation,
					const struct record_plan *plan)
{
	CLEANUP(buffer_free) struct buffer line = { 0 };
	for (const char **word = plan->arguments.items; *word; word++) {
		add_shell_word(&line, *word);
		buffer_add_char(&line, word[1] ? ' ' : '\n');
	}
	if (line.failed)
		return error_no_memory();
	struct output_file *file;
	struct unspool_error *err = invocation_output(invocation, 0, &file);
	return err ?: output_file_write(file, line.bytes, line.size);
}

/** Waits for perf, and passes on the signals that were sent to this process alone. */
static int await_perf(pid_t perf, const sigset_t *signals)
{
	int status = 0;
	while (!waitpid(perf, &status, WNOHANG)) {
		siginfo_t info;
		if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD &&
		    info.si_code != SI_KERNEL)
			kill(perf, info.si_signo == SIGHUP ? SIGTERM : info.si_signo);
	}
	return status;
}

static struct unspool_error *run_perf(const struct record_plan *plan, int *status)
{
	// They stay blocked, so that a second Ctrl-C cannot hide how the recording ended.
	static const int awaited[] = { SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGUSR2 };
	sigset_t signals, none;
	sigemptyset(&signals);
	sigemptyset(&none);
	for (size_t i = 0; i < ARRAY_SIZE(awaited); i++)
		sigaddset(&signals, awaited[i]);
	signal(SIGCHLD, SIG_DFL);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);

	posix_spawnattr_t attributes;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawnattr_setsigmask(&attributes, &none);
	pid_t perf;
	int failure = posix_spawnp(&perf, "perf", NULL, &attributes,
				   (char *const *)plan->arguments.items, environ);
	posix_spawnattr_destroy(&attributes);
	errno = failure;
	if (failure)
		return error_errno("cannot run perf");
	*status = await_perf(perf, &signals);
	return NULL;
}

static bool has_changed(const char *path, const struct stat *before, struct stat *now)
{
	return !stat(path, now) &&
	       (now->st_ino != before->st_ino || now->st_mtim.tv_sec != before->st_mtim.tv_sec ||
		now->st_mtim.tv_nsec != before->st_mtim.tv_nsec);
}

/** perf fills in the size of the data last, so a header without one is from a failed run. */
static bool is_finished(const char *path)
{
	const off_t data_size_offset = 48;
	uint64_t data_size = 0;
	int file = open(path, O_RDONLY | O_CLOEXEC);
	if (file < 0)
		return false;
	bool is_read = pread(file, &data_size, sizeof(data_size), data_size_offset) > 0;
	close(file);
	return is_read && data_size;
}

static struct unspool_error *explain_failure(const struct record_request *request, int status)
{
	char level[32] = "unknown";
	read_setting(PARANOID_PATH, level, sizeof(level));
	bool is_wide = request->all_cpus || request->cpus || request->traces_kernel;
	return error_format(
		"perf record failed with status %d and recorded nothing. If its message above says "
		"that the kernel refused: kernel.perf_event_paranoid is %s, so run `sudo sysctl "
		"kernel.perf_event_paranoid=%d`; in a container, also grant CAP_PERFMON",
		WEXITSTATUS(status), level, is_wide ? -1 : 1);
}

/** perf exits as the command did, so only the file tells whose failure it was. */
static struct unspool_error *judge(const struct record_request *request, const struct stat *before,
				   int status)
{
	const char *path = request->output;
	if (!status)
		return NULL;
	struct stat now;
	bool is_new = strcmp(path, "-") != 0 && has_changed(path, before, &now);
	if (is_new && (S_ISDIR(now.st_mode) || is_finished(path))) {
		if (WIFEXITED(status))
			print_message("the command exited with status %d; %s holds its run",
				      WEXITSTATUS(status), path);
		return NULL;
	}
	if (WIFSIGNALED(status) && is_new)
		return error_format("perf was ended by signal %d; what it wrote to %s is readable",
				    WTERMSIG(status), path);
	if (WIFSIGNALED(status))
		return WTERMSIG(status) == SIGINT && !strcmp(path, "-")
			       ? NULL
			       : error_format("perf was ended by signal %d", WTERMSIG(status));
	if (is_new && S_ISREG(now.st_mode))
		unlink(path);
	return explain_failure(request, status);
}

static struct unspool_error *check_request(const struct record_request *request, bool has_command)
{
	if (!has_command && !request->pids && !request->all_cpus && !request->cpus)
		return error_usage("nothing to record: give `-- COMMAND`, -p PID or -a");
	if (request->frequency && request->period)
		return error_usage("-F and -c both set the rate of samples; give one of them");
	if (request->traces_kernel && request->stacks != STACKS_TRACE)
		return error_usage("--trace-kernel needs --stacks trace");
	return NULL;
}

static bool can_run(const char *program)
{
	if (strchr(program, '/'))
		return !access(program, X_OK);
	char path[PATH_MAX];
	for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
		int length = strcspn(folder, ":");
		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "",
			 program);
		if (!access(path, X_OK))
			return true;
		folder += length;
		if (!*folder)
			return false;
	}
}

/** Finds what perf would fail on in a way that cannot be told from a refusal by the kernel. */
static struct unspool_error *check_targets(const struct record_request *request)
{
	AUTO_FREE char *output = strdup(request->output);
	if (!output)
		return error_no_memory();
	if (strcmp(output, "-") != 0 && access(output, W_OK) && access(dirname(output), W_OK))
		return error_errno("cannot write to %s", request->output);
	for (const char *item = request->pids; item; item = strchr(item, ',')) {
		item += *item == ',';
		long pid = strtol(item, NULL, 10);
		if (pid > 0 && pid <= INT_MAX && getpgid(pid) < 0 && errno == ESRCH)
			return error_errno("cannot record process %ld", pid);
	}
	return NULL;
}

static void free_plan(struct record_plan *plan)
{
	vec_free(&plan->arguments);
}

static struct unspool_error *run_record(struct invocation *invocation, void *settings)
{
	const struct record_request *request = settings;
	CLEANUP(free_plan) struct record_plan plan = { 0 };
	struct unspool_error *err = check_request(request, invocation->operand_count);
	// perf reads the same variable.
	const char *sysfs = getenv("SYSFS_PATH") ?: "/sys";
	if (err || (err = record_plan_make(request, sysfs, invocation->operands, &plan)))
		return err;
	print_message("chose %s: %s", plan.source, plan.reason);
	if (plan.lacks_counters)
		print_message("chose the cpu-clock event: there are no hardware counters");
	if (request->dry_run)
		return print_plan(invocation, &plan);

	if (!can_run("perf"))
		return error_format("perf is not on the PATH; install linux-perf on Debian, "
				    "linux-tools-generic on Ubuntu or perf on Fedora");
	if (invocation->operand_count && !can_run(invocation->operands[0]))
		return error_errno("cannot run %s", invocation->operands[0]);
	err = check_targets(request);
	if (err)
		return err;
	struct stat before = { 0 };
	stat(request->output, &before);
	int status = 0;
	return run_perf(&plan, &status) ?: judge(request, &before, status);
}

#define FIELD(name) offsetof(struct record_request, name)

static const struct command_option options[] = {
	{ "stacks", 0, "SOURCE", "auto (default), trace, lbr, dwarf or fp", set_stacks,
	  FIELD(stacks) },
	{ "call-graph", 0, "SOURCE[,BYTES]", "--stacks and --stack-size, as perf spells them",
	  set_call_graph, 0 },
	{ "dry-run", 0, NULL, "print the perf command and run nothing", option_true,
	  FIELD(dry_run) },
	{ "output", 'o', "FILE", "write to FILE (default: perf.data)", option_string,
	  FIELD(output) },
	{ "pid", 'p', "PID,...", "record running processes, until Ctrl-C or COMMAND ends",
	  option_string, FIELD(pids) },
	{ "all-cpus", 'a', NULL, "record the whole machine", option_true, FIELD(all_cpus) },
	{ "cpu", 'C', "CPU,...", "record these CPUs", option_string, FIELD(cpus) },
	{ "event", 'e', "EVENT", "sample on EVENT (default: cycles, or else cpu-clock)",
	  option_string, FIELD(event) },
	{ "freq", 'F', "HZ", "take HZ samples a second", option_string, FIELD(frequency) },
	{ "count", 'c', "N", "take a sample every N events", option_string, FIELD(period) },
	{ "branch-any", 'b', NULL, "sample taken branches too", option_true, FIELD(any_branches) },
	{ "branch-filter", 'j', "FILTER", "sample these branches too, as in perf", option_string,
	  FIELD(branch_filter) },
	{ "kernel-callchains", 0, NULL, "keep only the kernel's part of each stack", option_true,
	  FIELD(kernel_chains_only) },
	{ "stack-size", 0, "BYTES", "how much stack a DWARF sample copies (default: 16384)",
	  set_stack_bytes, FIELD(stack_bytes) },
	{ "trace-kernel", 0, NULL, "trace the kernel too, and keep a copy of its code", option_true,
	  FIELD(traces_kernel) },
	{ "perf-option", 0, "WORD", "pass WORD on to perf record; may be repeated", add_perf_option,
	  0 },
	{ 0 },
};

static const struct record_request defaults = { .output = "perf.data", .stack_bytes = 16384 };

const struct command record_command = {
	.name = "record",
	.summary = "run perf record with the best source of stacks for this machine",
	.operands = "-- COMMAND...",
	.description =
		"`auto` picks the LBR call stack where the CPU has one and the event\n"
		"follows a task, and DWARF otherwise. `trace` picks Intel PT, CoreSight or BTS.",
	.example = "unspool record -- make -j8\n"
		   "unspool record --stacks trace -- ./server --once\n"
		   "unspool record -p 1234 -- sleep 10",
	.options = options,
	.settings_size = sizeof(defaults),
	.default_settings = &defaults,
	.options_end_at_word = true,
	.run = run_record,
	.free_settings = free_request,
};
