#include "unwind/traits.h"

#include <fnmatch.h>

struct named_trait {
	const char *pattern;
	enum function_trait trait;
};

static const struct named_trait of_binaries[] = {
	{ "_start", TRAIT_STARTS_THREAD },
	{ "_dl_start_user", TRAIT_STARTS_THREAD },
	{ "thread_start", TRAIT_STARTS_THREAD },
	{ "__start_thread", TRAIT_STARTS_THREAD },
	{ "clone", TRAIT_STARTS_THREAD },
	{ "clone3", TRAIT_STARTS_THREAD },
	{ "__clone", TRAIT_STARTS_THREAD },
	{ "__clone3", TRAIT_STARTS_THREAD },
	{ "__start_context", TRAIT_STARTS_THREAD },
	{ "__startcontext", TRAIT_STARTS_THREAD },
	{ "runtime.goexit*", TRAIT_STARTS_THREAD },
	{ "runtime.mstart*", TRAIT_STARTS_THREAD },
	{ "runtime.rt0_go*", TRAIT_STARTS_THREAD },
	{ "__libc_start_*main*", TRAIT_STARTS_PROGRAM },
	{ "start_thread", TRAIT_STARTS_PROGRAM },
	{ "main", TRAIT_MAIN },
	{ "*@plt", TRAIT_STUB },
	{ ".plt", TRAIT_STUB },
	{ "time.now", TRAIT_SWITCHES_STACK },
	{ "runtime.nanotime1*", TRAIT_SWITCHES_STACK },
	{ "runtime.walltime*", TRAIT_SWITCHES_STACK },
	{ "runtime.systemstack*", TRAIT_SWITCHES_STACK },
	{ "runtime.asmcgocall*", TRAIT_SWITCHES_STACK },
	{ "runtime.mcall*", TRAIT_SWITCHES_STACK },
	{ "runtime.morestack*", TRAIT_SWITCHES_STACK },
	{ "runtime.asyncPreempt", TRAIT_PREEMPTS },
	{ "runtime.asyncPreempt.abi0", TRAIT_PREEMPTS },
	{ "runtime.sigreturn*", TRAIT_SIGNAL_TRAMPOLINE },
	{ 0 },
};

static const struct named_trait of_the_kernel[] = {
	{ "asm_*", TRAIT_ENTERS_KERNEL },    { "el1h_64_*[qc]", TRAIT_ENTERS_KERNEL },
	{ "el1_irq", TRAIT_ENTERS_KERNEL }, // before Linux 5.14
	{ "el1_sync", TRAIT_ENTERS_KERNEL }, { 0 },
};

static const struct named_trait of_jit_code[] = {
	{ "[vi]table chunks", TRAIT_STUB },
	{ "[vi]table stub", TRAIT_STUB },
	{ "InlineCacheBuffer", TRAIT_STUB },
	{ "Interpreter", TRAIT_HOTSPOT_INTERPRETER },
	{ "StubRoutines*", TRAIT_HOTSPOT_INTERPRETER },
	{ "call_stub", TRAIT_HOTSPOT_INTERPRETER },
	{ "* *.*(*)", TRAIT_HOTSPOT_METHOD }, // as the JVM writes them
	{ "L*;*", TRAIT_HOTSPOT_METHOD },     // as agents do
	{ "JS:^*", TRAIT_V8_BASELINE },
	{ "LazyCompile:^*", TRAIT_V8_BASELINE },
	{ "Function:^*", TRAIT_V8_BASELINE },
	{ "Script:^*", TRAIT_V8_BASELINE },
	{ "Eval:^*", TRAIT_V8_BASELINE },
	{ "py::*", TRAIT_PYTHON_TRAMPOLINE },
	{ 0 },
};

static bool matches(const char *pattern, const char *name)
{
	// fnmatch() is slow to start, and most names differ at once.
	size_t plain = 0;
	while (pattern[plain] && pattern[plain] == name[plain] && pattern[plain] != '[')
		plain++;
	char next = pattern[plain];
	return (next == '*' || next == '[' || next == name[plain]) && !fnmatch(pattern, name, 0);
}

unsigned function_traits(const struct function *function)
{
	unsigned traits = 0;
	if (!function->is_kernel && image_is_entry_point(function->image, function->start))
		traits = TRAIT_STARTS_THREAD;
	const struct named_trait *named = function->is_kernel		  ? of_the_kernel
					  : image_is_jit(function->image) ? of_jit_code
									  : of_binaries;
	for (; function->symbol && named->pattern; named++)
		if (matches(named->pattern, function->symbol))
			traits |= named->trait;
	return traits;
}
