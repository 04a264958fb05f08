// unspool record: runs `perf record` with the best source of stacks that this machine has.
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/words.h"
#include "cli/command.h"
#include "cli/record/perf_run.h"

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

static struct unspool_error *add_event(void *settings, const char *text)
{
	struct record_request *request = settings;
	if (!*text)
		return error_usage("the value is empty");
	return vec_push(&request->events, text) ? NULL : error_no_memory();
}

/** perf keeps only the last -p, -t or -C, so they are joined into one list. */
static struct unspool_error *add_to_list(void *field, const char *text)
{
	char **list = field;
	for (struct word word; word_next(&text, ",", &word);) {
		if (!word.size)
			continue;
		char *longer = text_format("%s%s%.*s", *list ?: "", *list ? "," : "", word.size,
					   word.text);
		if (!longer)
			return error_no_memory();
		free(*list);
		*list = longer;
	}
	return *list ? NULL : error_usage("the value is empty");
}

static struct unspool_error *set_compression(void *field, const char *text)
{
	uint64_t level = 1;
	struct unspool_error *err = text ? option_number(text, 1, 22, &level) : NULL;
	*(unsigned *)field = level;
	return err;
}

static void free_request(void *settings)
{
	struct record_request *request = settings;
	vec_free(&request->perf_options);
	vec_free(&request->events);
	free(request->pids);
	free(request->tids);
	free(request->cpus);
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

static struct unspool_error *check_request(const struct record_request *request, bool has_command)
{
	if (!has_command && !request->pids && !request->tids && !request->all_cpus &&
	    !request->cpus)
		return error_usage("nothing to record: give `-- COMMAND`, -p PID or -a");
	if (request->pids && request->tids)
		return error_usage("perf takes processes or threads, not both: give -p or -t");
	if (request->frequency && request->period)
		return error_usage("-F and -c both set the rate of samples; give one of them");
	if (request->records_waits && request->cpus)
		return error_usage("--off-cpu has to follow threads onto every CPU; leave out -C");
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
	for (const char *item = request->pids ?: request->tids; item; item = strchr(item, ',')) {
		item += *item == ',';
		long pid = strtol(item, NULL, 10);
		if (pid > 0 && pid <= INT_MAX && getpgid(pid) < 0 && errno == ESRCH)
			return error_errno("cannot record %s %ld",
					   request->pids ? "process" : "thread", pid);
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
	if (plan.caveat)
		print_message("warning: %s", plan.caveat);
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
	int command_status = 0;
	err = perf_run(request, &plan, &command_status);
	if (!err && request->records_waits)
		print_message("to see the waits, add --weight wall or --weight off-cpu to report "
			      "or flame");
	if (request->passes_status)
		invocation->status = command_status;
	return err;
}

#define FIELD(name) offsetof(struct record_request, name)

static const struct command_option options[] = {
	{ "stacks", 0, "SOURCE", "auto (default), trace, lbr, dwarf or fp", set_stacks,
	  FIELD(stacks) },
	{ "call-graph", 0, "SOURCE[,BYTES]", "--stacks and --stack-size, as perf spells them",
	  set_call_graph, 0 },
	{ "frame-pointers", 'g', NULL, "--stacks fp, unless another source is named", option_true,
	  FIELD(prefers_frame_pointers) },
	{ "off-cpu", 0, NULL, "also record where and how long threads wait, for --weight wall",
	  option_true, FIELD(records_waits) },
	{ "dry-run", 0, NULL, "print the perf command and run nothing", option_true,
	  FIELD(dry_run) },
	{ "output", 'o', "FILE", "write to FILE (default: perf.data)", option_string,
	  FIELD(output) },
	{ "pid", 'p', "PID,...", "record running processes, until Ctrl-C or COMMAND ends",
	  add_to_list, FIELD(pids) },
	{ "tid", 't', "TID,...", "record running threads, likewise", add_to_list, FIELD(tids) },
	{ "all-cpus", 'a', NULL, "record the whole machine", option_true, FIELD(all_cpus) },
	{ "cpu", 'C', "CPU,...", "record these CPUs", add_to_list, FIELD(cpus) },
	{ "event", 'e', "EVENT", "sample on each EVENT (default: cycles, or cpu-clock)", add_event,
	  0 },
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
	{ "compression-level", 'z', "[=N]", "compress with zstd, at level 1 (default) to 22",
	  set_compression, FIELD(compression_level) },
	{ "exit-status", 0, NULL, "exit with the status of COMMAND", option_true,
	  FIELD(passes_status) },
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
		   "unspool record --off-cpu -- ./client\n"
		   "unspool record -p 1234 -- sleep 10",
	.options = options,
	.settings_size = sizeof(defaults),
	.default_settings = &defaults,
	.options_end_at_word = true,
	.run = run_record,
	.free_settings = free_request,
};
