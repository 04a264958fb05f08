#include "cli/record/plan.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/descriptor.h"

/** What the machine's performance monitoring units offer. */
struct units {
	bool has_counters, has_lbr_stacks;
	bool has_pt, has_coresight, has_bts;
};

bool read_setting(const char *path, char *text, size_t size)
{
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	bool has_line = fgets(text, size, file);
	fclose(file);
	if (has_line)
		text[strcspn(text, "\r\n")] = '\0';
	return has_line;
}

static bool read_unit(const char *devices, const char *unit, const char *file, char text[64])
{
	char path[PATH_MAX];
	return snprintf(path, sizeof(path), "%s/%s/%s", devices, unit, file) < PATH_MAX &&
	       read_setting(path, text, 64);
}

static bool is_among(const char *text, size_t size, const char *const *words)
{
	for (; *words; words++)
		if (strlen(*words) == size && !strncmp(text, *words, size))
			return true;
	return false;
}

/** Call-stack mode came with Haswell and Goldmont. AMD's units have none, and give no name. */
static bool has_lbr_stacks(const char *devices, const char *unit)
{
	static const char *const older[] = { "core2",	    "nehalem",	       "westmere",
					     "sandybridge", "ivybridge",       "bonnell",
					     "silvermont",  "knights-landing", NULL };
	char text[64];
	return read_unit(devices, unit, "caps/branches", text) && strtol(text, NULL, 10) > 0 &&
	       read_unit(devices, unit, "caps/pmu_name", text) &&
	       !is_among(text, strlen(text), older);
}

static struct units find_units(const char *sysfs)
{
	struct units units = { 0 };
	char devices[PATH_MAX], text[64];
	snprintf(devices, sizeof(devices), "%s/bus/event_source/devices", sysfs);
	DIR *folder = opendir(devices);
	if (!folder)
		return units;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *unit = entry->d_name;
		// Hybrid x86 and Arm name a core's unit after its kind, and list its CPUs.
		if (!strcmp(unit, "cpu") || !strcmp(unit, "cpum_sf") ||
		    read_unit(devices, unit, "cpus", text)) {
			units.has_counters = true;
			units.has_lbr_stacks |= has_lbr_stacks(devices, unit);
		}
		units.has_pt |= !strcmp(unit, "intel_pt");
		units.has_coresight |= !strcmp(unit, "cs_etm");
		units.has_bts |= !strcmp(unit, "intel_bts");
	}
	closedir(folder);
	return units;
}

static void add(struct record_plan *plan, const char *argument)
{
	plan->failed |= !vec_push(&plan->arguments, argument);
}

static void add_if_given(struct record_plan *plan, const char *option, const char *value)
{
	if (value) {
		add(plan, option);
		add(plan, value);
	}
}

/** Such as "sched:sched_switch". What follows the colon of any other event is modifiers. */
static bool is_tracepoint(const char *event)
{
	const char *rest = event + strcspn(event, ":/,");
	return *rest == ':' && strspn(rest + 1, "ukhpPGHSDIWe") < strcspn(rest + 1, ",");
}

static bool is_software_event(const char *event)
{
	static const char *const software[] = { "cpu-clock",
						"task-clock",
						"page-faults",
						"faults",
						"minor-faults",
						"major-faults",
						"context-switches",
						"cs",
						"cpu-migrations",
						"migrations",
						NULL };
	return is_among(event, strcspn(event, ":/,"), software) || is_tracepoint(event);
}

static bool has_event(const struct record_request *request, bool (*is_of_kind)(const char *event))
{
	vec_for_each(event, &request->events)
		if (is_of_kind(*event))
			return true;
	return false;
}

static void add_events(const struct record_request *request, struct record_plan *plan)
{
	vec_for_each(event, &request->events)
		add_if_given(plan, "-e", *event);
}

/** Before Linux 6.15, the LBR was saved at a switch only for an event that follows a task. */
static bool saves_lbr_for_cpus(void)
{
	struct utsname host;
	return !uname(&host) && strverscmp(host.release, "6.15") >= 0;
}

/** Whether the kernel lets this user open an event with the given flags. */
static bool may_record(struct perf_event_attr attr)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = sizeof(attr);
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.disabled = 1;
	AUTO_CLOSE int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd >= 0;
}

static bool may_sample_kernel(void)
{
	return may_record((struct perf_event_attr){ .exclude_kernel = 0 });
}

/** Why LBR call stacks will not do; NULL if they will. */
static const char *lbr_obstacle(const struct record_request *request, const struct units *units)
{
	if (!units->has_counters)
		return "this machine has no hardware counters, and so no LBR";
	if (!units->has_lbr_stacks)
		return "this CPU has no LBR call stack";
	if (request->records_waits)
		return "the LBR cannot give the stack at which a thread waits";
	if (request->kernel_chains_only)
		return "the LBR holds user-space calls only, and those are not wanted";
	if (request->any_branches || request->branch_filter)
		return "branch sampling needs the LBR for itself";
	if (request->stacks == STACKS_AUTO && (request->all_cpus || request->cpus))
		return "the LBR call stack works best with an event that follows a task, not a CPU";
	if (has_event(request, is_software_event))
		return "the LBR call stack needs a hardware event";
	return NULL;
}

/** Being root is not enough in a container, so the kernel is asked. No page is touched. */
static bool may_lock(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		return false;
	bool is_locked = !mlock2(memory, size, MLOCK_ONFAULT);
	munmap(memory, size);
	return is_locked;
}

/**
 * Every switch copies a stack, and threads that contend for a lock switch in bursts. So the buffers
 * are as large as the limit on locked memory allows, within reason.
 */
static void enlarge_buffers(struct record_plan *plan)
{
	const uint64_t most_in_all = 256 << 20, smallest = 1 << 20;
	const uint64_t for_perf = 1 << 20; // the buffer's header, and perf's other buffer
	uint64_t cpus = sysconf(_SC_NPROCESSORS_CONF), size = 128 << 20;
	while (size >= smallest &&
	       (size * cpus > most_in_all || !may_lock((size + for_perf) * cpus)))
		size /= 2;
	snprintf(plan->buffer_size, sizeof(plan->buffer_size), "%" PRIu64 "M", size >> 20);
	add_if_given(plan, "-m", size >= smallest ? plan->buffer_size : NULL);
}

/** A switch is counted in the kernel, so a user who may not sample there gets no stack at it. */
static void plan_stacks_of_waits(struct record_plan *plan)
{
	if (!may_sample_kernel()) {
		plan->caveat =
			"this user may not sample the kernel, so waits will have their lengths "
			"but no stacks; run `sudo sysctl kernel.perf_event_paranoid=1`, or "
			"grant CAP_PERFMON";
		return;
	}
	add_if_given(plan, "-e", "context-switches/period=1/");
	enlarge_buffers(plan);
}

static struct unspool_error *plan_trace(const struct record_request *request,
					const struct units *units, struct record_plan *plan)
{
	bool kernel = request->traces_kernel;
	if (units->has_pt) {
		plan->source = "an Intel PT trace";
		plan->reason = "this CPU has Processor Trace";
		add_if_given(plan, "-e", kernel ? "intel_pt//" : "intel_pt//u");
	} else if (units->has_coresight) {
		plan->source = "a CoreSight trace";
		plan->reason = "this machine has an ETM or an ETE";
		add_if_given(plan, "-e", kernel ? "cs_etm//" : "cs_etm//u");
	} else if (units->has_bts) {
		if (request->records_waits)
			return error_format("this CPU has only BTS, whose trace has no times to "
					    "place waits by; use --off-cpu with --stacks auto");
		plan->source = "an Intel BTS trace";
		plan->reason = "this CPU has no Processor Trace; expect a far slower run";
		add(plan, "--per-thread");
		add_if_given(plan, "-e", kernel ? "intel_bts//" : "intel_bts//u");
	} else {
		return error_format("this machine has no Intel PT, CoreSight or BTS, as is usual "
				    "in a virtual machine; use --stacks auto to take samples");
	}
	if (kernel)
		add(plan, "--kcore");
	add_events(request, plan);
	return NULL;
}

static struct unspool_error *plan_samples(const struct record_request *request,
					  const struct units *units, struct record_plan *plan)
{
	const char *obstacle = lbr_obstacle(request, units);
	enum stack_source stacks = request->stacks;
	plan->reason = "--stacks asks for that";
	if (stacks == STACKS_LBR && obstacle)
		return error_format("cannot record LBR call stacks: %s; use --stacks dwarf",
				    obstacle);
	if (stacks == STACKS_LBR && (request->all_cpus || request->cpus) && !saves_lbr_for_cpus())
		plan->caveat =
			"with -a or -C, a kernel before 6.15 empties the LBR at each switch of "
			"threads, so stacks will be short";
	if (stacks == STACKS_AUTO && request->prefers_frame_pointers) {
		stacks = STACKS_FP;
		plan->reason = "-g asks for that";
	} else if (stacks == STACKS_AUTO) {
		stacks = obstacle ? STACKS_DWARF : STACKS_LBR;
		plan->reason = obstacle ?: "this CPU has them, and they cost least";
	}
	// New kernels refuse such a user an event that asks for the kernel's part of call chains.
	if (!request->kernel_chains_only && !may_sample_kernel())
		add(plan, "--user-callchains");
	plan->lacks_counters = !request->events.count && !units->has_counters;
	if (!request->events.count)
		add_if_given(plan, "-e",
			     units->has_counters && !request->records_waits ? "cycles"
									    : "cpu-clock");
	add_events(request, plan);
	if (request->records_waits)
		plan_stacks_of_waits(plan);
	add(plan, "--call-graph");
	if (stacks == STACKS_DWARF) {
		plan->source = "DWARF stacks";
		snprintf(plan->call_graph, sizeof(plan->call_graph), "dwarf,%u",
			 request->stack_bytes);
		add(plan, plan->call_graph);
		// At perf's own rate, copies of the stack overrun its buffers.
		if (!request->frequency && !request->period && !has_event(request, is_tracepoint))
			add_if_given(plan, "-F", "999");
	} else {
		plan->source = stacks == STACKS_LBR ? "LBR call stacks" : "frame-pointer stacks";
		add(plan, stacks == STACKS_LBR ? "lbr" : "fp");
	}
	return NULL;
}

struct unspool_error *record_plan_make(const struct record_request *request, const char *sysfs,
				       char *const *command, struct record_plan *plan)
{
	struct units units = find_units(sysfs);
	add(plan, "perf");
	add(plan, "record");
	add(plan, "--buildid-all"); // also of binaries that only callers are in
	// It takes a privilege, without which perf would record nothing.
	if (may_record((struct perf_event_attr){ .exclude_kernel = 1, .namespaces = 1 }))
		add(plan, "--namespaces");
	struct unspool_error *err = request->stacks == STACKS_TRACE
					    ? plan_trace(request, &units, plan)
					    : plan_samples(request, &units, plan);
	if (err)
		return err;
	if (request->records_waits) {
		add(plan, "--switch-events");
		add(plan, "--sample-cpu");
	}
	add_if_given(plan, "-F", request->frequency);
	add_if_given(plan, "-c", request->period);
	add_if_given(plan, "-j", request->branch_filter ?: request->any_branches ? "any" : NULL);
	add_if_given(plan, "-p", request->pids);
	add_if_given(plan, "-t", request->tids);
	add_if_given(plan, "-C", request->cpus);
	if (request->all_cpus)
		add(plan, "-a");
	if (request->kernel_chains_only)
		add(plan, "--kernel-callchains");
	if (request->compression_level) {
		snprintf(plan->compression, sizeof(plan->compression), "-z%u",
			 request->compression_level);
		add(plan, request->compression_level == 1 ? "-z" : plan->compression);
	}
	vec_for_each(option, &request->perf_options)
		add(plan, *option);
	add_if_given(plan, "-o", request->output);
	if (*command)
		add(plan, "--");
	for (; *command; command++)
		add(plan, *command);
	add(plan, NULL);
	return plan->failed ? error_no_memory() : NULL;
}
