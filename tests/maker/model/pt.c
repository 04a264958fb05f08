// An Intel PT unit. Padding and the layout of PSB+ follow a Skylake; the rest, Intel's manual.
#include "clock.h"
#include "support.h"
#include "unit.h"

#define MTC_SHIFT 3
#define MTC_PERIOD (TSC_PER_CRYSTAL << MTC_SHIFT)
#define RETURN_STACK 64
#define TNT_BITS 6
#define CR3 0x1234000ULL

enum ip_packet {
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TIP_PGD = 0x01,
	FUP = 0x1d
};
enum {
	TSC = 0x19,
	MTC = 0x59,
	TMA = 0x7302,
	CBR = 0x0302,
	PIP = 0x4302,
	OVF = 0xf302
};
enum {
	MODE_64_BIT = 0x0199,
	MODE_NO_TSX = 0x2099,
	PSBEND = 0x2302
};
#define HALF_PSB 0x8202820282028202

struct pt {
	struct unit unit;
	bool flowing, owes_mode;
	uint64_t next_psb, next_mtc, last_cyc, last_ip;
	unsigned tnt, tnt_count;
	uint64_t tnt_time;
	uint64_t returns[RETURN_STACK];
	unsigned return_top, return_depth;
};

// Skylake pads rather than let a packet straddle a multiple of 8 bytes.
static void put_packet(struct pt *pt, uint64_t bytes, unsigned size)
{
	if (!pt->unit.settings->tight && pt->unit.aux->size % 8 + size > 8)
		aux_pad(pt->unit.aux, 8, 0);
	aux_put(pt->unit.aux, bytes, size);
}

static void put_cyc(struct pt *pt, uint64_t now)
{
	if (!pt->unit.settings->cycle_counts || now <= pt->last_cyc)
		return;
	uint64_t left = now - pt->last_cyc, bytes = 3 | (left > 31) << 2 | (left & 31) << 3;
	unsigned size = 1;
	for (left >>= 5; left; left >>= 7)
		bytes |= ((left & 127) << 1 | (left > 127)) << 8 * size++;
	put_packet(pt, bytes, size);
	pt->last_cyc = now;
}

static void flush_tnt(struct pt *pt)
{
	if (!pt->tnt_count)
		return;
	put_cyc(pt, pt->tnt_time);
	put_packet(pt, (1U << pt->tnt_count | pt->tnt) << 1, 1);
	pt->tnt = pt->tnt_count = 0;
}

static void put_tnt(struct pt *pt, bool taken)
{
	if (!pt->tnt_count)
		pt->tnt_time = pt->unit.now;
	pt->tnt = pt->tnt << 1 | taken;
	if (++pt->tnt_count == TNT_BITS)
		flush_tnt(pt);
}

// An ip of 0 is sent as suppressed.
static void put_ip(struct pt *pt, enum ip_packet type, uint64_t ip)
{
	bool compress = pt->last_ip && (pt->unit.settings->tight || type == TIP);
	uint64_t changed = compress ? ip ^ pt->last_ip : UINT64_MAX;
	unsigned halfwords = !ip ? 0 : changed >> 32 ? 3 : changed >> 16 ? 2 : 1;
	flush_tnt(pt);
	if (type != FUP)
		put_cyc(pt, pt->unit.now);
	put_packet(pt, type | halfwords << 5 | ip << 8, 1 + 2 * halfwords);
	if (ip)
		pt->last_ip = ip;
}

static void put_clocks(struct pt *pt, uint64_t now)
{
	uint64_t tsc = tsc_at(now);
	put_cyc(pt, now);
	put_packet(pt, TSC | tsc << 8, 8);
	if (!pt->unit.settings->no_mtc)
		put_packet(pt,
			   TMA | (tsc / TSC_PER_CRYSTAL & 0xffff) << 16 |
				   tsc % TSC_PER_CRYSTAL << 40,
			   7);
	put_packet(pt, CBR | CORE_RATIO << 16, 4);
}

// ip is 0 while nothing is being traced.
static void put_psb(struct pt *pt, uint64_t now, uint64_t ip)
{
	const struct settings *settings = pt->unit.settings;
	uint64_t period = 2048ULL << settings->psb_period;
	flush_tnt(pt);
	pt->unit.next_sync = pt->next_psb = (pt->unit.aux->size / period + 1) * period;
	put_packet(pt, HALF_PSB, 8);
	put_packet(pt, HALF_PSB, 8);
	pt->last_ip = pt->return_depth = 0;
	if (ip) {
		put_packet(pt, MODE_NO_TSX, 2);
		put_packet(pt, MODE_64_BIT, 2);
		put_ip(pt, FUP, ip);
		if (settings->kernel)
			put_packet(pt, PIP | CR3 >> 5 << 17, 8);
	}
	put_clocks(pt, now);
	put_packet(pt, PSBEND, 2);
	pt->owes_mode = !ip;
	if (!settings->tight)
		pt->last_ip = 0;
}

static void pt_sync(struct unit *unit, uint64_t ip)
{
	put_psb((struct pt *)unit, unit->now, ip);
}

static void pt_tick(struct unit *unit)
{
	struct pt *pt = (struct pt *)unit;
	while (unit->next_tick <= unit->now) {
		flush_tnt(pt);
		put_cyc(pt, unit->next_tick);
		put_packet(pt, MTC | (pt->next_mtc / MTC_PERIOD & 0xff) << 8, 2);
		if (!pt->flowing && unit->aux->size >= pt->next_psb)
			put_psb(pt, unit->next_tick, 0);
		unit->next_tick = cycles_at(pt->next_mtc += MTC_PERIOD);
	}
}

static void restart(struct pt *pt)
{
	pt->next_mtc = (tsc_at(pt->unit.now) / MTC_PERIOD + 1) * MTC_PERIOD;
	pt->unit.next_tick = pt->unit.settings->no_mtc ? NEVER : cycles_at(pt->next_mtc);
	pt->last_cyc = pt->unit.now;
	pt->last_ip = pt->return_depth = 0;
}

static void pt_enable(struct unit *unit, int tid, bool after_loss)
{
	struct pt *pt = (struct pt *)unit;
	(void)tid;
	restart(pt);
	pt->owes_mode = true;
	if (after_loss || unit->aux->size >= pt->next_psb)
		put_psb(pt, unit->now, 0);
	else
		put_clocks(pt, unit->now);
}

static void pt_disable(struct unit *unit)
{
	struct pt *pt = (struct pt *)unit;
	flush_tnt(pt);
	aux_pad(unit->aux, 16, 0);
	pt->flowing = false;
	unit->next_tick = NEVER;
}

static void pt_begin(struct unit *unit, uint64_t ip)
{
	struct pt *pt = (struct pt *)unit;
	if (pt->owes_mode) {
		put_cyc(pt, unit->now);
		put_packet(pt, MODE_64_BIT, 2);
	}
	put_ip(pt, TIP_PGE, ip);
	pt->owes_mode = false;
	pt->flowing = true;
}

static bool compresses_return(struct pt *pt, uint64_t to)
{
	if (!pt->return_depth)
		return false;
	pt->return_depth--;
	return pt->returns[pt->return_top-- % RETURN_STACK] == to;
}

static void pt_branch(struct unit *unit, const struct block *block, uint64_t to)
{
	struct pt *pt = (struct pt *)unit;
	if (block_calls(block, to)) {
		pt->returns[++pt->return_top % RETURN_STACK] = block->end;
		pt->return_depth += pt->return_depth < RETURN_STACK;
	}
	if (block->kind == INSN_COND)
		put_tnt(pt, to != block->end);
	else if (block->kind == INSN_RETURN && compresses_return(pt, to))
		put_tnt(pt, true);
	else if (block->kind != INSN_CALL && block->kind != INSN_JUMP)
		put_ip(pt, TIP, to);
}

static void pt_trap(struct unit *unit, const struct trap *trap)
{
	struct pt *pt = (struct pt *)unit;
	if (!trap->is_syscall)
		put_ip(pt, FUP, trap->return_to);
	put_ip(pt, trap->handler ? TIP : TIP_PGD, trap->handler);
	pt->flowing = trap->handler;
}

static void pt_overflow(struct unit *unit, uint64_t ip)
{
	struct pt *pt = (struct pt *)unit;
	restart(pt);
	put_packet(pt, OVF, 2);
	if (ip)
		put_ip(pt, FUP, ip);
	pt->flowing = ip;
}

struct unit *pt_create(void)
{
	static const struct unit_ops ops = {
		.enable = pt_enable,
		.disable = pt_disable,
		.tick = pt_tick,
		.begin = pt_begin,
		.branch = pt_branch,
		.trap = pt_trap,
		.sync = pt_sync,
		.overflow = pt_overflow,
	};
	struct pt *pt = zeroed(1, sizeof(*pt));
	pt->unit.ops = &ops;
	return &pt->unit;
}
