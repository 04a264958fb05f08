#include "output/script/registers.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/words.h"

#define NAME_COLUMNS 5
#define X86_NAMES "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS R8 R9 R10 R11 R12 R13 R14 R15"
#define POWER_NAMES "nip msr orig_r3 ctr link xer ccr softe trap dar dsisr sier mmcra"

/** The kernel numbers some registers, all with one prefix, and then those that have names. */
static const struct register_names {
	uint16_t elf_machine;
	unsigned numbered;
	const char *prefix, *names;
} register_names[] = {
	{ EM_X86_64, 0, "R", X86_NAMES },
	{ EM_386, 0, "R", X86_NAMES },
	{ EM_AARCH64, 30, "x", "lr sp pc" },
	{ EM_ARM, 11, "r", "fp ip sp lr pc" },
	{ EM_PPC64, 32, "r", POWER_NAMES },
	{ EM_PPC, 32, "r", POWER_NAMES },
	{ EM_S390, 16, "R",
	  "FP0 FP1 FP2 FP3 FP4 FP5 FP6 FP7 FP8 FP9 FP10 FP11 FP12 FP13 FP14 FP15 MASK PC" },
	{ EM_NONE, 0, "r", NULL },
};

void script_add_user_registers(struct buffer *out, const struct arch *arch,
			       const struct perf_sample *sample)
{
	if (!sample->user_regs_abi || !sample->user_regs)
		return;
	const struct register_names *known = register_names;
	while (known->names && known->elf_machine != arch->elf_machine)
		known++;

	buffer_add_string(out, " ABI:");
	buffer_add_decimal(out, sample->user_regs_abi, 0, ' ');
	buffer_add_char(out, ' ');
	const char *names = known->names;
	const uint8_t *value = sample->user_regs;
	uint64_t mask = sample->event->attr.sample_regs_user;
	for (unsigned i = 0; mask; i++, mask >>= 1) {
		struct word name;
		bool is_named = i >= known->numbered && word_next(&names, " ", &name);
		if (!(mask & 1))
			continue;
		char numbered[16];
		if (!is_named)
			name = (struct word){ numbered, snprintf(numbered, sizeof(numbered), "%s%u",
								 known->prefix, i) };
		buffer_add_repeated(out, ' ', MAX(NAME_COLUMNS - name.size, 0));
		buffer_add(out, name.text, name.size);
		buffer_add_string(out, ":0x");
		buffer_add_hex(out, load_u64(value, sample->big_endian), 0, ' ');
		buffer_add_char(out, ' ');
		value += sizeof(uint64_t);
	}
}
