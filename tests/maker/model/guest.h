// What the plugin must know about Linux, and about qemu's state, on each target.
#ifndef MAKER_GUEST_H
#define MAKER_GUEST_H

#include "insn.h"
#include "log.h"

#define GUEST_SYSCALLS 512

struct registers {
	uint64_t sp;
	uint64_t lr; // arm64 only
};

struct guest {
	const char *name;
	enum target target;
	const char *sp_name, *lr_name;
	unsigned sp_index, lr_index;   // in qemu's CPU state, in 64-bit words
	uint8_t calls[GUEST_SYSCALLS]; // an enum log_call for each system call number
	// At a handler's first instruction: whether a signal led here, and from where.
	bool (*read_signal_frame)(struct registers registers, const char *memory, uint64_t restorer,
				  struct log_signal *signal);
};

// NULL if qemu's target is not modelled.
const struct guest *guest_named(const char *name);

#endif
