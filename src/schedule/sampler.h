// Where the instruction samples of one queue fall. Its instructions are numbered from 1.
#pragma once

#include "base/util.h"

struct sample_period {
	uint64_t length; // in instructions or ticks; 0 if there are no samples
	/**
	 * 0 for a period of instructions. With one of time, the first instruction of each period is
	 * sampled, and as in perf each instruction since the last time mark counts as a tick.
	 */
	double ticks_per_ns;
	uint64_t zero_ns; // the time of tick 0
};

struct sampler {
	uint64_t next, last;		   // the numbers of the instructions
	uint64_t next_period, last_period; // of time, that they are for
};

static inline struct sampler sampler_start(const struct sample_period *period)
{
	return (struct sampler){ .next = period->length && !period->ticks_per_ns ? period->length
										 : UINT64_MAX };
}

/** Moves past all samples up to this instruction. */
static inline void sampler_pass(struct sampler *sampler, const struct sample_period *period,
				uint64_t instruction)
{
	if (sampler->next > instruction)
		return;
	uint64_t more = (instruction - sampler->next) / period->length;
	sampler->last = sampler->next + more * period->length;
	sampler->last_period = sampler->next_period + more;
	sampler->next_period = sampler->last_period + 1;
	if (__builtin_add_overflow(sampler->last, period->length, &sampler->next))
		sampler->next = UINT64_MAX;
}

/**
 * For a period of time: the time is known again, after this many instructions. A period that starts
 * while tracing is off has no sample.
 */
static inline void sampler_pass_mark(struct sampler *sampler, const struct sample_period *period,
				     uint64_t time_ns, uint64_t instructions, bool is_tracing)
{
	uint64_t ticks = MIN((double)(time_ns - period->zero_ns) * period->ticks_per_ns, 0x1p62);
	if (!is_tracing)
		sampler->last_period = MAX(sampler->last_period, ticks / period->length);
	sampler->next_period = MAX(ticks / period->length, sampler->last_period + 1);
	uint64_t due = sampler->next_period * period->length;
	sampler->next = instructions + (due > ticks ? due - ticks : 1);
}
