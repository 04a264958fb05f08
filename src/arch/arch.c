#include "arch/arch.h"

#include <elf.h>
#include <fnmatch.h>

static const struct arch arch_x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.address_bits = 64,
	.abi = &abi_x86_64,
};

static const struct arch arch_i386 = {
	.name = "i386",
	.elf_machine = EM_386,
	.address_bits = 32,
	.abi = &abi_i386,
};

static const struct arch arch_arm64 = {
	.name = "arm64",
	.elf_machine = EM_AARCH64,
	.address_bits = 64,
	.abi = &abi_arm64,
};

static const struct arch arch_arm = {
	.name = "arm",
	.elf_machine = EM_ARM,
	.address_bits = 32,
};

// Both byte orders: the recording and each binary say which is theirs.
static const struct arch arch_ppc64 = {
	.name = "ppc64",
	.elf_machine = EM_PPC64,
	.address_bits = 64,
	.abi = &abi_ppc64,
};

static const struct arch arch_s390x = {
	.name = "s390x",
	.elf_machine = EM_S390,
	.address_bits = 64,
	.abi = &abi_s390x,
};

static const struct arch arch_unknown = {
	.name = "unknown",
	.elf_machine = EM_NONE,
	.address_bits = 64,
};

// The first pattern that matches a machine name counts.
static const struct {
	const char *pattern;
	const struct arch *arch;
} known[] = {
	{ "x86_64", &arch_x86_64 },  { "amd64", &arch_x86_64 }, { "i[3-6]86", &arch_i386 },
	{ "aarch64*", &arch_arm64 }, { "arm64*", &arch_arm64 }, { "arm*", &arch_arm },
	{ "ppc64*", &arch_ppc64 },   { "s390x", &arch_s390x },
};

const struct arch *arch_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (!fnmatch(known[i].pattern, name, 0))
			return known[i].arch;
	return &arch_unknown;
}

const struct arch *arch_by_elf(uint16_t elf_machine, bool is_64_bit)
{
	// An x32 binary is a 32-bit file of 64-bit code, but 31-bit s390 is not s390x.
	if (elf_machine == EM_S390 && !is_64_bit)
		return &arch_unknown;
	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (known[i].arch->elf_machine == elf_machine)
			return known[i].arch;
	return &arch_unknown;
}
