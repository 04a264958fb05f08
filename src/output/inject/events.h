// The events of the file that `inject` writes.
#pragma once

#include "perfdata/writer.h"
#include "session/session.h"

/** An index of 0, which is a recorded event's, means that the kind is not written. */
struct inject_events {
	struct written_file file;
	uint32_t by_sample_kind[SAMPLE_NOTE];
	uint32_t by_note_kind[NOTE_EVENT + 1];
	char names[2][32];
};

/** False when out of memory. Free file.events in any case. */
bool inject_events_init(struct inject_events *events, const struct session *session);

enum {
	NOTE_RAW_SIZE = 12
};

/** The raw data of perf's synthesised event for a note. */
void inject_note_raw(const struct trace_note *note, bool big_endian,
		     uint8_t raw[static NOTE_RAW_SIZE]);
