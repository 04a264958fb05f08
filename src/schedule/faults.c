#include "schedule/faults.h"

#include <elf.h>
#include <inttypes.h>

static const struct {
	const char *cause, *remedy;
} explanations[FAULT_LIMIT] = {
	[FAULT_BAD_PACKET] = { "bytes that are not trace packets",
			       "the file is corrupt there, and decoding resumed at the next sync "
			       "point" },
	[FAULT_MISMATCH] = { "trace that does not fit the code",
			     "check that the binaries are those that ran; code that changes "
			     "itself, "
			     "as the kernel's does, needs perf record --kcore" },
	[FAULT_OVERFLOW] = { "overflow in the processor's trace buffer",
			     "record less, with an address filter, user space only or fewer timing "
			     "packets" },
	[FAULT_LOST_DATA] = { "trace that the kernel dropped",
			      "record with a larger AUX buffer, such as perf record -m,256M" },
	[FAULT_UNSUPPORTED] = { "trace of a kind that cannot be decoded",
				"record with the default trace options" },
	[FAULT_ENDLESS_LOOP] = { "code that loops for ever without a packet",
				 "check that the binaries are those that ran" },
};

/** Any four bytes are an instruction on arm64. */
static bool has_x86_code(const struct mapping *mapping, uint64_t vaddr)
{
	const struct arch *arch = image_arch(mapping->image);
	size_t size;
	return arch && (arch->elf_machine == EM_X86_64 || arch->elf_machine == EM_386) &&
	       image_code(mapping->image, mapping_offset(mapping, vaddr), &size);
}

void fault_log_add(struct fault_log *log, const struct trace_note *note,
		   const struct context *context)
{
	// The first in the file: the order in which CPUs take turns depends on the chunks.
	if (!log->counts[note->code]++ || note->payload < log->first[note->code].payload)
		log->first[note->code] = *note;
	if (note->code != FAULT_NO_CODE)
		return;
	const struct mapping *mapping = context_find(context, note->ip);
	if (mapping && has_x86_code(mapping, note->ip)) {
		if (!log->undecodable++ || note->payload < log->first_undecodable.payload)
			log->first_undecodable = *note;
		return;
	}
	if (mapping)
		image_count_miss(mapping->image);
	// A binary that is missing gets a notice of its own.
	if ((!mapping || image_arch(mapping->image)) &&
	    (!log->unmapped++ || note->payload < log->first_unmapped.payload))
		log->first_unmapped = *note;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

void fault_log_report(const struct fault_log *log, struct session *session)
{
	const char *path = session->recording->path;
	for (size_t fault = 0; fault < FAULT_LIMIT; fault++) {
		uint64_t count = log->counts[fault];
		session->summary.faults[fault] += count;
		if (count && explanations[fault].cause)
			notices_add(&session->notices,
				    "%s: %" PRIu64 " gap%s from %s, the first near offset %#" PRIx64
				    "; %s",
				    path, count, plural(count), explanations[fault].cause,
				    log->first[fault].payload, explanations[fault].remedy);
	}
	if (log->undecodable)
		notices_add(&session->notices,
			    "%s: %" PRIu64 " gap%s at bytes that are no instruction that "
			    "unspool knows, the first at %#" PRIx64 "; either the binary is not "
			    "the one that ran, or its instruction set is newer than this version",
			    path, log->undecodable, plural(log->undecodable),
			    log->first_undecodable.ip);
	if (log->unmapped)
		notices_add(
			&session->notices,
			"%s: %" PRIu64 " gap%s where the trace runs through addresses with no "
			"code, the first at %#" PRIx64
			"; generated code needs a jitdump file, and the kernel perf record --kcore",
			path, log->unmapped, plural(log->unmapped), log->first_unmapped.ip);
}
