#include "model/summary.h"

static const struct {
	const char *text, *remedy;
} stops[UNWIND_STOP_COUNT] = {
	[UNWIND_COMPLETE] = { "the stack is whole", "nothing is needed" },
	[UNWIND_DUMP_ENDED] = { "the callers lie outside the recorded copy of the stack",
				"record with --call-graph dwarf,65528" },
	[UNWIND_NO_BINARY] = { "a binary on the stack is missing",
			       "supply it with --symfs or --buildid-dir" },
	[UNWIND_NO_CFI] = { "code has neither unwind tables nor a frame pointer",
			    "install its debug file, or build with -fasynchronous-unwind-tables" },
	[UNWIND_BAD_CFI] = { "the unwind tables do not fit the stack",
			     "check the .cfi directives of assembly code" },
	[UNWIND_NO_REGISTERS] = { "a register that unwinding needs was not recorded",
				  "record without --user-regs" },
	[UNWIND_UNMAPPED] = { "a return address points outside all code",
			      "build with -fno-omit-frame-pointer, or record with --call-graph "
			      "dwarf" },
	[UNWIND_NO_FRAME_POINTER] = { "the chain reaches code that keeps no frame pointer",
				      "build with -fno-omit-frame-pointer, or record with "
				      "--call-graph dwarf" },
	[UNWIND_KERNEL_LIMIT] = { "the kernel cut the chain at its depth limit",
				  "raise the sysctl kernel.perf_event_max_stack" },
	[UNWIND_RING_OVERFLOWED] = { "the LBR ring no longer held the outer callers",
				     "pass --stitch-lbr, or record with --call-graph dwarf" },
	[UNWIND_BEYOND_STITCHING] = { "the LBR ring lost the outer callers, beyond stitching",
				      "record with --call-graph dwarf" },
	[UNWIND_NO_USER_PART] = { "the sample holds nothing of the user stack",
				  "it is normal in exec and exit, and with --kernel-callchains" },
	[UNWIND_UNKNOWN_ARCH] = { "DWARF unwinding does not know this architecture",
				  "record with --call-graph fp" },
	[UNWIND_INJECTED] = { "the stack was already cut short when inject wrote it",
			      "read the original recording for the cause" },
	[UNWIND_IN_GUEST] = { "the sample is in a virtual machine, whose stacks the host cannot "
			      "see",
			      "record inside the guest" },
	[UNWIND_MAX_STACK] = { "the stack is deeper than --max-stack", "raise it" },
	[UNWIND_BEYOND_ANY_COPY] = { "the callers lie beyond what the kernel can copy of the stack",
				     "build with -fno-omit-frame-pointer, and record with "
				     "--call-graph fp" },
	[UNWIND_OTHER_STACK] = { "the callers are on another stack, as under sigaltstack or Go's "
				 "system stack",
				 "record with --call-graph fp; C needs -fno-omit-frame-pointer" },
	[UNWIND_JIT_NO_FRAME_POINTER] = { "JIT code keeps no frame pointer",
					  "run Java with -XX:+PreserveFramePointer; for other "
					  "runtimes, record a jitdump with --call-graph dwarf" },
	[UNWIND_JIT_PROLOGUE] = { "JIT code was sampled with its frame half made",
				  "record with --call-graph dwarf" },
	[UNWIND_UNSAMPLED_WAIT] = { "no stack was recorded as the thread left the CPU",
				    "use unspool record --off-cpu, as root, with CAP_PERFMON or "
				    "with "
				    "kernel.perf_event_paranoid at 1 or less" },
	[UNWIND_EARLIER_WAIT] = { "the thread was already waiting when the recording began",
				  "record from its start, or for longer" },
	[UNWIND_UNSAMPLED_RUN] = { "a thread ran for a time in which no sample fell",
				   "a little is normal; else sample more often, and in the kernel "
				   "too" },
};

const char *unwind_stop_text(enum unwind_stop stop)
{
	return stops[stop].text;
}

const char *unwind_stop_remedy(enum unwind_stop stop)
{
	return stops[stop].remedy;
}

const char *trace_fault_text(enum trace_fault fault)
{
	static const char *const texts[FAULT_LIMIT] = {
		[FAULT_BAD_PACKET] = "a packet is not valid",
		[FAULT_NO_CODE] = "the code that ran is missing",
		[FAULT_MISMATCH] = "the trace does not fit the code",
		[FAULT_OVERFLOW] = "the trace unit overflowed",
		[FAULT_LOST_DATA] = "the recorder fell behind",
		[FAULT_UNSUPPORTED] = "a feature is not supported",
		[FAULT_ENDLESS_LOOP] = "the code loops without end",
	};
	return texts[fault] ? texts[fault] : "the cause is unknown";
}
