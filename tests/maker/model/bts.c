// Intel's Branch Trace Store: 24 bytes for each taken branch.
#include "support.h"
#include "unit.h"

#define PREDICTED 0x10

struct bts {
	struct unit unit;
	uint64_t sysret_address, iret_address;
	bool interrupted;
};

static void put_record(struct aux *aux, uint64_t from, uint64_t to)
{
	aux_put(aux, from, 8);
	aux_put(aux, to, 8);
	aux_put(aux, aux->size % 17 ? PREDICTED : 0, 8);
}

static void bts_begin(struct unit *unit, uint64_t ip)
{
	const struct bts *bts = (struct bts *)unit;
	put_record(unit->aux, bts->interrupted ? bts->iret_address : bts->sysret_address, ip);
}

static void bts_branch(struct unit *unit, const struct block *block, uint64_t to)
{
	if (block->kind != INSN_COND || to != block->end)
		put_record(unit->aux, block->last, to);
}

static void bts_trap(struct unit *unit, const struct trap *trap)
{
	((struct bts *)unit)->interrupted = !trap->is_syscall;
}

struct unit *bts_create(uint64_t sysret_address, uint64_t iret_address)
{
	static const struct unit_ops ops = { .begin = bts_begin,
					     .branch = bts_branch,
					     .trap = bts_trap };
	struct bts *bts = zeroed(1, sizeof(*bts));
	*bts = (struct bts){ { .ops = &ops }, sysret_address, iret_address, false };
	return &bts->unit;
}
