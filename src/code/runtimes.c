#include "code/runtimes.h"

static const struct {
	const char *symbol;
	enum routine_role role;
} routines[] = {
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

enum routine_role routine_role(const struct function *function)
{
	const char *symbol = function ? function->symbol : NULL;
	for (size_t i = 0; symbol && i < ARRAY_SIZE(routines); i++)
		if (symbol[0] == routines[i].symbol[0] && !strcmp(symbol, routines[i].symbol))
			return routines[i].role;
	return ROUTINE_ORDINARY;
}
