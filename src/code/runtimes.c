#include "code/runtimes.h"

struct named_routine {
	const char *symbol;
	enum routine_role role;
};

static const struct named_routine routines[] = {
	// OCaml 5's effects
	{ "caml_runstack", ROUTINE_STARTS_FIBER },
	{ "caml_perform", ROUTINE_SUSPENDS_FIBER },
	{ "caml_resume", ROUTINE_RESUMES_FIBER },
	// Boost.Context
	{ "ontop_fcontext", ROUTINE_RUNS_ON_TOP },
	// Go, whose assembly has the suffix only in the ELF symbols
	{ "runtime.newstack", ROUTINE_RESUMES_ITS_OWN },
	{ "runtime.asyncPreempt", ROUTINE_ENDS_PREEMPTION },
	{ "runtime.asyncPreempt.abi0", ROUTINE_ENDS_PREEMPTION },
	// C
	{ "main", ROUTINE_IS_THREAD_START },
	{ "start_thread", ROUTINE_IS_THREAD_START },
};

// Their names start with "Builtins_" in the binary, and with "Builtin:" in a jitdump.
static const struct named_routine v8_builtins[] = {
	{ "BaselineOutOfLinePrologue", ROUTINE_REPLACES_CALLER },
	{ "BaselineOnStackReplacement", ROUTINE_REPLACES_CALLER },
	{ "DeoptimizationEntry_Eager", ROUTINE_REBUILDS_FRAMES },
	{ "DeoptimizationEntry_Lazy", ROUTINE_REBUILDS_FRAMES },
	{ "InterpreterOnStackReplacement", ROUTINE_REPLACES_INTERPRETER },
	{ "InterpreterOnStackReplacement_ToBaseline", ROUTINE_REPLACES_CALLER },
};

static enum routine_role role_among(const struct named_routine *list, size_t count,
				    const char *symbol)
{
	for (size_t i = 0; i < count; i++)
		if (symbol[0] == list[i].symbol[0] && !strcmp(symbol, list[i].symbol))
			return list[i].role;
	return ROUTINE_ORDINARY;
}

enum routine_role routine_role(const struct function *function)
{
	const char *symbol = function ? function->symbol : NULL;
	if (!symbol)
		return ROUTINE_ORDINARY;
	if (!starts_with(symbol, "Builtins_") && !starts_with(symbol, "Builtin:"))
		return role_among(routines, ARRAY_SIZE(routines), symbol);
	symbol = strpbrk(symbol, "_:") + 1;
	// These throw to a function that runs as if the catching frame had called it.
	if (starts_with(symbol, "CEntry_"))
		return ROUTINE_RUNS_ON_TOP;
	return role_among(v8_builtins, ARRAY_SIZE(v8_builtins), symbol);
}
