// Time from TSC, TMA, MTC, CYC and CBR packets.
#pragma once

#include "trace/pt/packet.h"

/** What the recording says about its clocks. */
struct pt_clock_config {
	bool timeless;
	bool has_mtc;
	uint8_t mtc_shift;
	uint32_t tsc_per_crystal_numerator, tsc_per_crystal_denominator; // 0 if unknown
	uint32_t max_nonturbo_ratio;					 // 0 if unknown
	uint8_t time_shift;
	uint32_t time_mult;
	uint64_t time_zero;
	uint64_t reference_tsc; // the latest in the recording, for the byte that packets leave out
};

/**
 * A PSB+ sets all of it, so a new one starts at every PSB and no chunk depends on another.
 * Between two PSBs it never runs backwards.
 */
struct pt_clock {
	const struct pt_clock_config *config;
	uint64_t tsc;
	uint64_t cycle_base_tsc, cycles_since_base;
	uint64_t cycle_limit_tsc; // that of the next MTC, which cycles cannot pass; 0 until needed
	uint64_t crystal_base_tsc, crystal_ticks;
	uint8_t last_mtc, mtc_known_bits; // no bits are known before a TMA
	uint8_t core_ratio;
};

static inline bool pt_is_timing(enum pt_packet_kind kind)
{
	return kind >= PT_TSC && kind <= PT_CBR;
}

void pt_clock_apply(struct pt_clock *clock, const struct pt_packet *packet);
void pt_clock_apply_mtc(struct pt_clock *clock, uint8_t mtc);
void pt_clock_find_cycle_limit(struct pt_clock *clock);

/** For a CYC, which in a cycle-accurate trace is every other packet. */
static inline void pt_clock_add_cycles(struct pt_clock *clock, uint64_t cycles)
{
	if (unlikely(!clock->core_ratio || !clock->tsc))
		return;
	if (unlikely(!clock->cycle_limit_tsc))
		pt_clock_find_cycle_limit(clock);
	clock->cycles_since_base += cycles;
	uint64_t scaled = clock->cycles_since_base * clock->config->max_nonturbo_ratio;
	// Many processors take several times as long to divide 64 bits.
	uint64_t ticks = unlikely(scaled >> 32) ? scaled / clock->core_ratio
						: (uint32_t)scaled / clock->core_ratio;
	clock->tsc = MAX(clock->tsc, MIN(clock->cycle_base_tsc + ticks, clock->cycle_limit_tsc));
}

/** On the sideband's clock; 0 in a timeless trace. */
static inline uint64_t pt_time_ns(const struct pt_clock_config *config, uint64_t tsc)
{
	if (config->timeless || !tsc)
		return 0;
	uint64_t whole = tsc >> config->time_shift;
	uint64_t part = tsc - (whole << config->time_shift);
	return config->time_zero + whole * config->time_mult +
	       (part * config->time_mult >> config->time_shift);
}
