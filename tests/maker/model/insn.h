// What an instruction does to control flow. This is the maker's own: it shares nothing with src/.
#ifndef MAKER_INSN_H
#define MAKER_INSN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum target {
	TARGET_X86_64,
	TARGET_AARCH64
};

enum insn_kind {
	INSN_PLAIN,
	INSN_REP,     // x86: a repeated string instruction
	INSN_BARRIER, // Arm: ISB, which is traced like a branch to the next instruction
	INSN_COND,
	INSN_JUMP,
	INSN_CALL,
	INSN_INDIRECT_JUMP,
	INSN_INDIRECT_CALL,
	INSN_RETURN,
	INSN_SYSCALL,
	INSN_SYSRET,
	INSN_EXCEPTION_RETURN,
	INSN_HALT,
};

struct insn {
	enum insn_kind kind;
	unsigned size;	      // 0 if the bytes hold no whole instruction
	int64_t displacement; // of a direct branch, from the instruction's end
	bool loads_sp;	      // with a value that need not be near the old one
};

struct insn insn_classify(enum target target, const void *code, size_t size);

#endif
