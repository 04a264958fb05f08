// Decodes CoreSight instruction trace into branch events.
#pragma once

#include "code/tracer.h"
#include "trace/etm/frames.h"
#include "trace/etm/range.h"

/** One worker's scratch space. It is good for one tracer's code cache only. */
struct etm_decoder;

/** NULL when out of memory. */
struct etm_decoder *etm_decoder_create(void);
void etm_decoder_destroy(struct etm_decoder *decoder);

/** Adds to the tracer's flow. */
void etm_decode(struct etm_decoder *decoder, const struct etm_range *range, struct tracer *tracer);
