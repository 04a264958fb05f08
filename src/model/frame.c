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
				  "install the debug file, or build with "
				  "-fasynchronous-unwind-tables" },
	[DOUBT_LINK_REGISTER] = { "the caller comes from a link register that may be stale",
				  "supply the binary with its unwind tables" },
	[DOUBT_LBR_STITCH] = { "the outer callers come from the LBR of an earlier sample",
			       "record with --call-graph dwarf" },
};

const char *doubt_text(enum doubt cause)
{
	return doubts[cause].text;
}

const char *doubt_remedy(enum doubt cause)
{
	return doubts[cause].remedy;
}
