// A CPU's trace unit: turns control flow and time into bytes in a buffer.
#ifndef MAKER_UNIT_H
#define MAKER_UNIT_H

#include "aux.h"
#include "code.h"
#include "settings.h"

struct unit;

// A system call or an interrupt.
struct trap {
	bool is_syscall;
	uint64_t return_to;
	uint64_t handler; // 0 if the kernel is not traced
};

// A unit leaves out what it has no use for. None but overflow is called while trace is being lost.
struct unit_ops {
	// The driver switches the unit on and off.
	void (*enable)(struct unit *unit, int tid, bool after_loss);
	void (*disable)(struct unit *unit);
	// The time has reached next_tick.
	void (*tick)(struct unit *unit);
	// Control comes to ip from code that is not traced.
	void (*begin)(struct unit *unit, uint64_t ip);
	// Instructions are about to run, from ip on.
	void (*run)(struct unit *unit, uint64_t ip);
	// The block's last instruction, a branch taken or not, leads to `to`.
	void (*branch)(struct unit *unit, const struct block *block, uint64_t to);
	void (*trap)(struct unit *unit, const struct trap *trap);
	// The buffer has grown to next_sync, and ip is about to run.
	void (*sync)(struct unit *unit, uint64_t ip);
	// An overflow ends, with ip about to run, or with 0 in code that is not traced.
	void (*overflow)(struct unit *unit, uint64_t ip);
};

struct unit {
	const struct unit_ops *ops;
	const struct settings *settings;
	struct aux *aux;
	uint64_t now, next_tick, next_sync;
};

#define UNIT_CALL(unit, operation, ...)                                                            \
	((unit)->ops->operation ? (unit)->ops->operation(unit, ##__VA_ARGS__) : (void)0)

// Each returns a unit with only its ops and its own state set.
struct unit *pt_create(void);
struct unit *etm_create(unsigned cpu);
// BTS records the kernel's last instruction as the source of each return to user code.
struct unit *bts_create(uint64_t sysret_address, uint64_t iret_address);

#endif
