#include "cli/command.h"
#include "output/inject/inject.h"

static const struct command_option options[] = {
	{ "strip", 0, NULL, "with --itrace, keep only the samples made from the trace", option_true,
	  offsetof(struct inject_options, strip) },
	{ 0 },
};

/** Without --itrace a trace is dropped, which has to leave something. */
static struct unspool_error *
check_recording(struct session *session, const struct inject_options *settings, bool drops_trace)
{
	const struct recording *recording = session->recording;
	if (recording->aux.buffers.count && drops_trace) {
		if (!recording->samples.count)
			return error_usage(
				"%s holds a trace and no samples: say what to make of it, "
				"as with --itrace=i100usle",
				recording->path);
		notices_add(&session->notices,
			    "the trace in %s is left out; --itrace makes samples of it",
			    recording->path);
	} else if (!session_has_trace(session) && session->options.has_itrace) {
		if (settings->strip)
			return error_format("%s holds no trace, so --strip would leave no samples",
					    recording->path);
		notices_add(&session->notices, "%s holds no trace, so --itrace does nothing",
			    recording->path);
	}
	return NULL;
}

static struct unspool_error *run(struct invocation *invocation, void *untyped)
{
	struct inject_options *settings = untyped;
	if (!invocation->output_path)
		return error_usage("name the output with -o FILE, or -o - for a pipe");
	if (settings->strip && !invocation->options.has_itrace)
		return error_usage("--strip needs --itrace");
	if (weight_counts_waits(invocation->options.weight))
		return error_usage("a perf.data cannot hold weighed waits: leave out --weight, or "
				   "use export --format pprof");
	settings->is_pipe = !strcmp(invocation->output_path, "-");
	unsigned flags = OUTPUT_BINARY | (settings->is_pipe ? 0 : OUTPUT_SEEKABLE);
	bool drops_trace = !invocation->options.has_itrace && !invocation->options.no_itrace;
	invocation->options.no_itrace |= drops_trace;
	struct output_file *file;
	struct session *session;
	struct unspool_error *err = invocation_output(invocation, flags, &file);
	if (!err)
		err = invocation_open(invocation, invocation->inputs.items[0], &session);
	if (!err)
		err = check_recording(session, settings, drops_trace);
	return err ? err : inject_write(session, settings, file);
}

const struct command inject_command = {
	.name = "inject",
	.summary = "write a perf.data with samples from a trace, or with repaired stacks",
	.description =
		"With --itrace, samples take the place of the trace, as AutoFDO and BOLT need.\n"
		"Without it, each sample gets its unwound or repaired stack as a plain call\n"
		"chain and loses its stack dump, so that perf shows the right stacks.",
	.example = "unspool inject -o small.data\n"
		   "unspool inject --itrace=i100usle --strip -o branches.data",
	.options = options,
	.settings_size = sizeof(struct inject_options),
	.input = READS_ONE,
	.takes_output = true,
	.run = run,
};
