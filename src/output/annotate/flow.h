// How often the instructions of a listed annotation ran, and where its branches went.
#pragma once

#include "code/counts.h"
#include "output/annotate/annotation.h"

/** From a trace. False when out of memory. */
bool flow_take_counts(struct annotation *annotation, const struct code_counts *counts);

/** From the branch stacks of the annotation's event. It does nothing if there are none. */
struct unspool_error *flow_estimate(struct annotation *annotation, struct session *session);
