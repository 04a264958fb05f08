#include "switches.h"

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#include "support.h"

#define ADDRESS_BITS 20

// Of every call that qemu has translated. It translates on one thread at a time.
static uint64_t return_addresses[1 << ADDRESS_BITS];
static size_t address_count;

static uint64_t *place_of(uint64_t address)
{
	size_t i = address * 0x9e3779b97f4a7c15 >> (64 - ADDRESS_BITS);
	while (return_addresses[i] && return_addresses[i] != address)
		i = (i + 1) % (1 << ADDRESS_BITS);
	return &return_addresses[i];
}

void switches_note_return_address(uint64_t address)
{
	uint64_t *place = place_of(address);
	if (!*place && ++address_count > 1 << (ADDRESS_BITS - 1))
		die("the program has too many calls");
	*place = address;
}

bool switches_follow(struct loads *loads, enum insn_kind kind, bool loads_sp)
{
	loads->by_depth |= loads_sp;
	bool loaded = loads->by_depth & 1;
	if (kind == INSN_CALL || kind == INSN_INDIRECT_CALL)
		loads->by_depth <<= 1;
	else if (kind == INSN_RETURN)
		loads->by_depth >>= 1;
	else if (kind == INSN_INDIRECT_JUMP)
		loads->by_depth &= ~1ULL;
	return loaded && (kind == INSN_RETURN || kind == INSN_INDIRECT_JUMP);
}

uint32_t switches_read_stack(const void *stack, struct log_slot *slots)
{
	// The kernel does the reading, because the stack may end in a guard page.
	static __thread uint64_t words[SWITCH_MAX_SLOTS];
	ssize_t size = process_vm_readv(gettid(), &(struct iovec){ words, sizeof(words) }, 1,
					&(struct iovec){ (void *)stack, sizeof(words) }, 1, 0);
	if (size < 0 && errno != EFAULT)
		die("cannot read the stack: process_vm_readv is refused");
	uint32_t count = 0;
	for (ssize_t i = 0; i < size / 8; i++)
		if (words[i] && *place_of(words[i]))
			slots[count++] = (struct log_slot){ 8 * i, words[i] };
	return count;
}
