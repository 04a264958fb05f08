#include "trace/formats.h"

struct unspool_error *trace_source_open_any(struct session *session, struct trace_request request,
					    struct trace_source **source)
{
	static trace_source_open *const openers[] = {
#define TRACE_FORMAT(name, type) [type] = name##_source_open,
#include "trace/formats.def"
#undef TRACE_FORMAT
	};
	const struct recording *recording = session->recording;
	uint32_t type = recording->aux.type;
	if (type >= ARRAY_SIZE(openers) || !openers[type])
		return error_format(
			"%s: its trace is of AUX type %u, which is not Intel PT, BTS or "
			"CoreSight; --no-itrace reads the rest",
			recording->path, type);
	return openers[type](session, request, source);
}
