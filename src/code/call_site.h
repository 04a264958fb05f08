// Tells return addresses from other addresses in code.
#pragma once

#include "machine/space.h"

/** Whether the bytes before `vaddr` may be a call. So too if they cannot be read. */
bool call_precedes(const struct mapping *mapping, uint64_t vaddr);
