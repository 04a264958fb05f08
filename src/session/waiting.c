#include "session/waiting.h"

struct unspool_error *session_find_waits(struct session *session, struct waits *waits)
{
	const struct recording *recording = session->recording;
	if (recording_has_waits(recording))
		return waits_find(recording, session->machine, &session->notices, waits);
	const char *remedy =
		session_has_trace(session)
			? "record with unspool record --stacks trace --off-cpu, or add "
			  "--switch-events to perf record"
			: "record with unspool record --off-cpu";
	vec_for_each(event, &recording->events)
		if (starts_with(event->name, "offcpu-time"))
			remedy = "perf has added up its waits already, so use --event offcpu-time";
	return error_format(
		"%s does not say when its threads left the CPU, which --weight %s needs; %s",
		recording->path, waiting_weight_name(session->options.weight), remedy);
}
