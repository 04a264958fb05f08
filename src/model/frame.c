#include "model/frame.h"

static const struct {
	const char *text, *remedy;
} doubts[DOUBT_COUNT] = {
	[DOUBT_UNSPECIFIED] = { "the input marks the frame without saying why",
				"read the original recording for the cause" },
	[DOUBT_NONLOCAL_JUMP] = { "a longjmp or an exception could have landed in several frames",
				  "trace on until those frames return" },
	[DOUBT_STACK_SWITCH] = { "the program switched to a stack that could be one of several",
				 "trace from before those stacks are made, or until they return" },
	[DOUBT_PAUSE] = { "the stack may have changed while tracing was paused",
			  "record without address filters, or trace on until those frames return" },
	[DOUBT_STRAY_RETURN] = { "a return went to no caller on the stack",
				 "check that the binaries are those that ran" },
	[DOUBT_LATE_SAMPLE] = { "the sample could not be placed exactly in the trace",
				"record with finer timing packets, or use --itrace=i" },
	[DOUBT_FRAME_POINTER] = { "a frame pointer was followed through code without unwind tables",
				  "compiled code needs its debug file or "
				  "-fasynchronous-unwind-tables, and assembly .cfi directives" },
	[DOUBT_LINK_REGISTER] = { "the caller comes from a link register that may be stale",
				  "supply the binary with its unwind tables, or a jitdump of JIT "
				  "code" },
	[DOUBT_LBR_STITCH] = { "the outer callers come from the LBR of an earlier sample",
			       "record with --call-graph dwarf" },
	[DOUBT_LBR_TARGET] = { "a sample in the kernel has only the LBR to name the user's "
			       "function",
			       "record with --call-graph dwarf" },
	[DOUBT_SKIPPED_CALLER] = { "the call chain skips the caller of a function without a frame",
				   "record with --call-graph dwarf" },
	[DOUBT_MISSING_BINARY] = { "a frame pointer was followed through a binary that is missing",
				   "supply it with --symfs or --buildid-dir" },
	[DOUBT_JIT_CHAIN] = { "a call chain cannot be checked in JIT code that no jitdump holds",
			      "record with --call-graph dwarf" },
	[DOUBT_STACK_SEARCH] = { "the caller of JIT code was told from the words on the stack",
				 "record a jitdump, if the runtime can write one" },
	[DOUBT_LOST_SWITCH] = { "records were lost during the wait, so the thread may have run in "
				"it",
				"record with a larger buffer (-m), or with --call-graph fp" },
	[DOUBT_FOLDED_CODE] = { "several functions share this code, and no call site says which "
				"was called",
				"only the name is in doubt; such code comes of the linker's --icf, "
				"GCC's -fipa-icf and Rust's merging of functions" },
};

const char *doubt_text(enum doubt cause)
{
	return doubts[cause].text;
}

const char *doubt_remedy(enum doubt cause)
{
	return doubts[cause].remedy;
}
