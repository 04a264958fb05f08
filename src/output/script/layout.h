// What `script` prints for each event of a recording, and for each that is made from its trace.
#pragma once

#include "model/sample.h"
#include "output/script/places.h"
#include "output/script/script.h"

struct layout {
	uint32_t fields; // enum script_field; 0 leaves the event out
	enum script_type type;
	bool names_addr;   // `addr` is an address of code or data that has a symbol
	const char *label; // the event column
};

enum {
	LAYOUT_BRANCHES,
	LAYOUT_INSTRUCTIONS,
	LAYOUT_TRANSACTIONS,
	LAYOUT_NOTES,					 // one for each enum note_kind
	LAYOUT_RECORDED = LAYOUT_NOTES + NOTE_EVENT + 1, // one for each of the recording's events
};

struct layouts {
	struct layout *items;
	uint32_t all_fields; // of the events that can occur
	struct place_style styles[SCRIPT_TYPE_COUNT];
	struct arena arena;
};

/** Adds a notice for each field that was asked for and was not recorded. Free them in any case. */
struct unspool_error *layouts_init(struct layouts *layouts, struct session *session,
				   const struct script_options *options);
void layouts_free(struct layouts *layouts);

static inline const struct layout *layout_of(const struct layouts *layouts,
					     const struct sample *sample)
{
	switch (sample->kind) {
	case SAMPLE_BRANCH:
		return &layouts->items[LAYOUT_BRANCHES];
	case SAMPLE_INSTRUCTIONS:
		return &layouts->items[LAYOUT_INSTRUCTIONS];
	case SAMPLE_TRANSACTION:
		return &layouts->items[LAYOUT_TRANSACTIONS];
	case SAMPLE_NOTE:
		return &layouts->items[LAYOUT_NOTES + sample->note->kind];
	default:
		return &layouts->items[LAYOUT_RECORDED + sample->event->index];
	}
}
