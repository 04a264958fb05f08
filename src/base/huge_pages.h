// Large tables are probed at random and filled once, so page faults and TLB misses are much of
// their cost.
#pragma once

#include "base/util.h"

#define HUGE_PAGE_SIZE (2 << 20)

/** Asks the kernel for huge pages under a block from malloc, if it is large. Returns the block. */
void *prefer_huge_pages(void *block, size_t size);
