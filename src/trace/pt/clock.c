#include "trace/pt/clock.h"

static uint64_t crystal_to_tsc(const struct pt_clock_config *config, uint64_t ticks)
{
	return ticks * config->tsc_per_crystal_numerator / config->tsc_per_crystal_denominator;
}

static void set_exact(struct pt_clock *clock, uint64_t tsc)
{
	clock->tsc = MAX(clock->tsc, tsc);
	clock->cycle_base_tsc = tsc;
	clock->cycles_since_base = clock->cycle_limit_tsc = 0;
}

static void apply_tsc(struct pt_clock *clock, uint64_t low_bits)
{
	uint64_t reference = clock->config->reference_tsc;
	int64_t distance = (int64_t)((low_bits - reference) << 8) >> 8;
	// No packet is much later than the last read of a buffer, so such a one is garbage.
	if (reference && distance > (int64_t)1 << 40)
		return;
	set_exact(clock, reference ? reference + distance : low_bits);
	clock->mtc_known_bits = 0;
}

static void apply_tma(struct pt_clock *clock, uint64_t crystal, unsigned fast_counter)
{
	const struct pt_clock_config *config = clock->config;
	if (!config->has_mtc || !config->tsc_per_crystal_denominator)
		return;
	uint64_t into_period = crystal & ((1U << config->mtc_shift) - 1);
	clock->crystal_base_tsc =
		clock->cycle_base_tsc - fast_counter - crystal_to_tsc(config, into_period);
	clock->crystal_ticks = clock->cycle_limit_tsc = 0;
	clock->last_mtc = crystal >> config->mtc_shift;
	// A TMA holds 16 bits of the crystal clock, which long MTC periods reach beyond.
	clock->mtc_known_bits = MIN(16 - config->mtc_shift, 8);
}

void pt_clock_apply_mtc(struct pt_clock *clock, uint8_t mtc)
{
	if (!clock->mtc_known_bits)
		return;
	unsigned periods = ((mtc - clock->last_mtc - 1) & ((1U << clock->mtc_known_bits) - 1)) + 1;
	clock->crystal_ticks += (uint64_t)periods << clock->config->mtc_shift;
	clock->last_mtc = mtc;
	clock->mtc_known_bits = 8;
	set_exact(clock,
		  clock->crystal_base_tsc + crystal_to_tsc(clock->config, clock->crystal_ticks));
}

void pt_clock_find_cycle_limit(struct pt_clock *clock)
{
	const struct pt_clock_config *config = clock->config;
	uint64_t next_tick = clock->crystal_ticks + (1U << config->mtc_shift);
	clock->cycle_limit_tsc =
		clock->mtc_known_bits ? clock->crystal_base_tsc + crystal_to_tsc(config, next_tick)
				      : UINT64_MAX;
}

void pt_clock_apply(struct pt_clock *clock, const struct pt_packet *packet)
{
	switch (packet->kind) {
	case PT_TSC:
		apply_tsc(clock, packet->payload);
		break;
	case PT_TMA:
		apply_tma(clock, packet->payload, packet->count);
		break;
	case PT_MTC:
		pt_clock_apply_mtc(clock, packet->payload);
		break;
	case PT_CYC:
		pt_clock_add_cycles(clock, packet->payload);
		break;
	case PT_CBR:
		if (clock->core_ratio && clock->core_ratio != packet->payload)
			set_exact(clock, clock->tsc);
		clock->core_ratio = packet->payload;
		break;
	default:
		break;
	}
}
