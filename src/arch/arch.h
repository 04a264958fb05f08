// One descriptor for each architecture that a recording can come from.
#pragma once

#include "arch/abi.h"

struct arch {
	const char *name;
	uint16_t elf_machine; // EM_*; EM_NONE for one that we know nothing about
	uint8_t address_bits;
	const struct abi *abi; // NULL if its stacks cannot be unwound
};

/** From the machine name that uname gives, such as "ppc64le". Never NULL. */
const struct arch *arch_by_name(const char *name);

/** For a binary, which may be a 32-bit one under a 64-bit kernel. Never NULL. */
const struct arch *arch_by_elf(uint16_t elf_machine, bool is_64_bit);
