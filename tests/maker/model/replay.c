// Replays the log in the current folder on a model machine. Writes the raw trace and a list of
// sideband events beside it, and the truth into truth/.
// Usage: replay SETTING=VALUE...
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler.h"

#define SETTING(name)                                                                              \
	{                                                                                          \
#name "=", offsetof(struct settings, name)                                         \
	}

static void read_setting(struct settings *settings, const char *word)
{
	static const struct {
		const char *prefix;
		size_t offset;
	} known[] = {
		SETTING(unit),	       SETTING(cpus),
		SETTING(per_thread),   SETTING(kernel),
		SETTING(cycle_counts), SETTING(return_stack),
		SETTING(tight),	       SETTING(psb_period),
		SETTING(watermark),    SETTING(interrupt),
		SETTING(quantum),      SETTING(period),
		SETTING(overflow),     SETTING(lose),
		SETTING(branches),     SETTING(no_folded),
		SETTING(seed),	       SETTING(no_mtc),
		SETTING(clock),	       SETTING(timestamp_period),
		SETTING(plain_sync),
	};
	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++) {
		size_t length = strlen(known[i].prefix);
		if (!strncmp(word, known[i].prefix, length)) {
			*(uint64_t *)((char *)settings + known[i].offset) =
				strtoull(word + length, NULL, 0);
			return;
		}
	}
	die("unknown setting %s", word);
}

static FILE *open_table(const char *name, const char *columns)
{
	FILE *file = open_file(name, "w");
	fprintf(file, "#%s\n", columns);
	return file;
}

static void open_truth(struct truth *truth, const struct settings *settings)
{
	if (settings->branches)
		truth->branches = open_table("truth/branches.tsv", "tid\tkind\tfrom\tto");
	if (settings->period)
		truth->samples = open_table("truth/samples.tsv",
					    "tid\tbranches_before\tip\treturn_addresses\tstack");
	if (settings->overflow || settings->lose)
		truth->gaps =
			open_table("truth/gaps.tsv",
				   "kind\tcpu\ttid\tbranches_before\tfrom\tinstructions_lost");
}

static void write_truth(const struct machine *machine)
{
	const struct truth *truth = &machine->truth;
	if (!machine->settings.no_folded)
		tree_print_folded(&truth->tree, open_file("truth/folded.txt", "w"));
	FILE *summary = open_file("truth/summary.tsv", "w");
	fprintf(summary, "instructions\t%" PRIu64 "\n", truth->instructions);
	fprintf(summary, "instructions_lost\t%" PRIu64 "\n", truth->instructions_lost);
	fprintf(summary, "branches\t%" PRIu64 "\n", truth->branch_count);
	for (unsigned i = 0; i < machine->thread_count; i++)
		fprintf(summary, "instructions_in_%d/%d\t%" PRIu64 "\n", machine->threads[i].pid,
			machine->threads[i].tid, machine->threads[i].instructions);
}

// Each of the kernel's entry points makes one call and then returns to user code.
static uint64_t kernel_exit(struct machine *machine, const char *entry)
{
	struct code *code = &machine->code;
	uint64_t ip = symbols_address(&machine->symbols, code->kernel, entry);
	return code_kernel_block(code, code_kernel_block(code, ip)->end)->last;
}

static struct unit *create_unit(struct machine *machine, unsigned cpu)
{
	static const struct unit_ops no_trace;
	switch (machine->settings.unit) {
	case UNIT_PT:
		return pt_create();
	case UNIT_BTS:
		return bts_create(kernel_exit(machine, "syscall_entry"),
				  kernel_exit(machine, "asm_exc_page_fault"));
	case UNIT_LBR: {
		struct unit *unit = zeroed(1, sizeof(*unit));
		unit->ops = &no_trace;
		return unit;
	}
	default:
		return etm_create(cpu);
	}
}

static void create_cpus(struct machine *machine)
{
	const struct settings *settings = &machine->settings;
	if (settings->cpus < 1 || settings->cpus > MAX_CPUS)
		die("from 1 to %d CPUs can be modelled", MAX_CPUS);
	for (unsigned i = 0; i < settings->cpus; i++) {
		struct unit *unit = create_unit(machine, i);
		aux_open(&machine->buffers[i], i);
		unit->settings = settings;
		unit->aux = &machine->buffers[settings->unit == UNIT_ETM ? 0 : i];
		unit->next_tick = unit->next_sync = NEVER;
		machine->cpus[i] = (struct cpu){
			.machine = machine,
			.number = i,
			.unit = unit,
			.next_interrupt = settings->interrupt,
			.next_sample = settings->period ? 40000 + settings->period : NEVER,
		};
	}
}

int main(int argc, char **argv)
{
	static struct machine machine;
	struct settings *settings = &machine.settings;
	for (int i = 1; i < argc; i++)
		read_setting(settings, argv[i]);

	symbols_load(&machine.symbols);
	code_load(&machine.code, &machine.symbols,
		  settings->unit >= UNIT_ETM ? TARGET_AARCH64 : TARGET_X86_64);
	machine.truth.tree.names = machine.symbols.names;
	open_truth(&machine.truth, settings);
	machine.events = open_file("events", "w");
	machine.clock_reads = open_file("clock-reads", "w");
	machine.random_state = settings->seed;
	settings->overflow = settings->overflow ? settings->overflow : NEVER;
	settings->lose = settings->lose ? settings->lose : NEVER;
	create_cpus(&machine);

	scheduler_run(&machine);
	write_truth(&machine);
	if (fflush(NULL))
		die("cannot write the output");
	return 0;
}
