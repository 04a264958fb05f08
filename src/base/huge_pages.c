#include "base/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

void *prefer_huge_pages(void *block, size_t size)
{
	if (!block || size < HUGE_PAGE_SIZE)
		return block;
	// From the start of the page: a mapping that was split could no longer grow in place.
	size_t lead = (uintptr_t)block % sysconf(_SC_PAGESIZE);
	madvise((char *)block - lead, lead + size, MADV_HUGEPAGE);
	return block;
}
