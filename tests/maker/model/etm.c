// An ETMv4 or ETE unit: decides which packets a run of A64 code needs.
#include "clock.h"
#include "etm_packets.h"
#include "support.h"
#include "unit.h"

#define SYNC_PERIOD 4096 // bytes, as Linux programs it
#define RETURN_STACK 8
#define TRBE_ALIGNMENT 64

enum {
	EXCEPTION_CALL = 2,
	EXCEPTION_IRQ = 14
};

struct etm {
	struct unit unit;
	struct etm_writer writer;
	unsigned cpu, exceptions, branches_since_timestamp;
	uint32_t context_id;
	bool synced, on, after_branch, owes_address, owes_context;
	uint64_t last_cycle_count;
	uint64_t returns[RETURN_STACK];
	unsigned return_top, return_depth;
};

static bool is_ete(const struct etm *etm)
{
	return etm->unit.settings->unit == UNIT_ETE;
}

static void put_timestamp(struct etm *etm)
{
	const struct settings *settings = etm->unit.settings;
	uint64_t now = etm->unit.now;
	etm->branches_since_timestamp = 0;
	if (!settings->per_thread)
		etm_put_timestamp(&etm->writer, settings->clock == TRACE_CLOCK_ZERO ? 0
						: settings->clock == TRACE_CLOCK_KERNEL
							? nanoseconds_at(now)
							: foreign_ticks_at(now));
}

static void put_context(struct etm *etm, uint64_t ip)
{
	etm_put_context(&etm->writer, ip, is_kernel_address(ip), etm->context_id);
	put_timestamp(etm);
}

static void put_sync(struct etm *etm)
{
	etm_put_sync(&etm->writer, etm->unit.settings->cycle_counts);
	etm->return_depth = 0;
	etm->synced = true;
}

static void etm_run(struct unit *unit, uint64_t ip)
{
	struct etm *etm = (struct etm *)unit;
	const struct settings *settings = unit->settings;
	// A periodic sync waits for a place that the packets before it lead to exactly. Real units
	// follow it with Trace On, and give the target of the branch before it only after that.
	bool sync_is_due = etm->after_branch && etm->writer.since_sync >= SYNC_PERIOD;
	if (!etm->synced || (sync_is_due && !settings->plain_sync)) {
		put_sync(etm);
		etm->on = sync_is_due = false;
	}
	if (!etm->on) {
		etm_put_byte(&etm->writer, ETM_TRACE_ON);
		etm->return_depth = 0;
		etm->last_cycle_count = unit->now;
	}
	if (!etm->on || etm->owes_context)
		put_context(etm, ip);
	else if (etm->owes_address)
		etm_put_address(&etm->writer, ip);
	if (sync_is_due) {
		put_sync(etm);
		put_context(etm, ip);
	}
	if (settings->timestamp_period &&
	    etm->branches_since_timestamp >= settings->timestamp_period)
		put_timestamp(etm);
	etm->on = true;
	etm->after_branch = etm->owes_address = etm->owes_context = false;
}

// Any indirect branch to the newest link address needs no address packet.
static bool pops_return_stack(struct etm *etm, uint64_t to)
{
	if (!etm->return_depth || etm->returns[etm->return_top % RETURN_STACK] != to)
		return false;
	etm->return_top--;
	etm->return_depth--;
	return true;
}

static void etm_branch(struct unit *unit, const struct block *block, uint64_t to)
{
	struct etm *etm = (struct etm *)unit;
	etm_put_atom(&etm->writer, block->kind != INSN_COND || to != block->end);
	etm->after_branch = true;
	etm->branches_since_timestamp++;
	if (unit->settings->cycle_counts &&
	    unit->now - etm->last_cycle_count >= ETM_CYCLE_THRESHOLD) {
		etm_put_cycle_count(&etm->writer, unit->now - etm->last_cycle_count);
		etm->last_cycle_count = unit->now;
	}

	if (block->kind == INSN_CALL || block->kind == INSN_INDIRECT_CALL) {
		etm->owes_address = block->kind == INSN_INDIRECT_CALL;
		etm->returns[++etm->return_top % RETURN_STACK] = block->end;
		etm->return_depth +=
			unit->settings->return_stack && etm->return_depth < RETURN_STACK;
	} else if (block->kind == INSN_RETURN || block->kind == INSN_INDIRECT_JUMP) {
		etm->owes_address = !pops_return_stack(etm, to);
	} else if (block->kind == INSN_EXCEPTION_RETURN) {
		if (!is_ete(etm))
			etm_put_byte(&etm->writer, ETM_EXCEPTION_RETURN);
		etm->owes_context = true;
	}
}

static void etm_trap(struct unit *unit, const struct trap *trap)
{
	struct etm *etm = (struct etm *)unit;
	// Straight after an indirect branch, its target may have a packet of its own or share
	// the exception's address. The two forms are used in turn, but OpenCSD cannot read the
	// second beside a return stack.
	bool shared = etm->on && etm->owes_address && !unit->settings->return_stack &&
		      etm->exceptions++ % 2;
	if (!shared)
		etm_run(unit, trap->return_to);
	etm_put_byte(&etm->writer, ETM_EXCEPTION);
	etm_put_byte(&etm->writer, (trap->is_syscall ? EXCEPTION_CALL : EXCEPTION_IRQ) << 1 |
					   (shared ? 0x40 : 0x01));
	etm_put_address(&etm->writer, trap->return_to);
	put_timestamp(etm);
	etm->after_branch = etm->owes_address = false;
	etm->owes_context = true;
	etm->on = trap->handler;
	if (!etm->on)
		etm_drain(&etm->writer);
}

static void etm_overflow(struct unit *unit, uint64_t ip)
{
	struct etm *etm = (struct etm *)unit;
	(void)ip;
	etm_put_overflow(&etm->writer);
	etm->synced = etm->on = false;
}

static void etm_enable(struct unit *unit, int tid, bool after_loss)
{
	struct etm *etm = (struct etm *)unit;
	(void)after_loss;
	etm->writer.aux = unit->aux;
	etm->writer.source = is_ete(etm) ? ETM_UNFORMATTED : 0x10 + 2 * (int)etm->cpu;
	etm->context_id = unit->settings->per_thread ? 0 : tid;
}

static void etm_disable(struct unit *unit)
{
	struct etm *etm = (struct etm *)unit;
	etm_drain(&etm->writer);
	etm->synced = etm->on = false;
	if (is_ete(etm))
		aux_pad(unit->aux, TRBE_ALIGNMENT, ETM_IGNORE);
	else if (!unit->aux->users)
		aux_end_frame(unit->aux);
}

struct unit *etm_create(unsigned cpu)
{
	static const struct unit_ops ops = {
		.enable = etm_enable,
		.disable = etm_disable,
		.run = etm_run,
		.branch = etm_branch,
		.trap = etm_trap,
		.overflow = etm_overflow,
	};
	struct etm *etm = zeroed(1, sizeof(*etm));
	etm->unit.ops = &ops;
	etm->cpu = cpu;
	return &etm->unit;
}
