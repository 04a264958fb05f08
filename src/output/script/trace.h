// perf's words for what a trace holds: kinds of branch, packets shown as events, and errors.
#pragma once

#include "base/buffer.h"
#include "model/sample.h"

/** The flags column. `branch` is NULL for a sample that is none. */
void script_add_flags(struct buffer *out, const struct branch *branch, bool is_coresight);

/** The name of the event that stands for a kind of note; NULL for a fault. */
const char *script_note_event(enum note_kind kind);

/** The synth column. */
void script_add_note(struct buffer *out, const struct trace_note *note);

/** The whole line for a sample whose note is a fault. */
void script_add_fault(struct buffer *out, const struct sample *sample);
