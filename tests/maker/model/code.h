// Blocks of instructions at their recorded addresses: the logged ones and the stand-in kernel's.
#ifndef MAKER_CODE_H
#define MAKER_CODE_H

#include "insn.h"
#include "log.h"
#include "space.h"

struct block {
	uint64_t ip, last, end;
	uint64_t target; // of a direct branch
	uint64_t bias;	 // ip less the address in the file
	const struct object *object;
	const struct log_block *logged;
	const uint8_t *lengths;
	uint32_t name; // of the first instruction's function
	uint16_t count;
	uint8_t kind;
	bool one_function;
	bool is_entry; // to a function, and not to a cold part of one
	bool is_generated;
};

struct code {
	enum target target;
	const struct symbols *symbols;
	struct block *blocks; // by ID
	uint64_t host_time;   // when the newest block that has run was translated
	const struct object *kernel;
	const uint8_t *kernel_file;
	struct block *kernel_blocks; // by offset in the text
};

void code_load(struct code *code, const struct symbols *symbols, enum target target);
void code_place(struct code *code, struct block *block, const struct space *space);
const struct block *code_kernel_block(struct code *code, uint64_t ip);
uint64_t block_address(const struct block *block, unsigned index);

// The block that a word of a thread's log stands for.
static inline const struct block *code_block(struct code *code, const struct space *space,
					     uint64_t word)
{
	struct block *block = &code->blocks[word >> 32];
	if (!block->ip)
		code_place(code, block, space);
	return block;
}

static inline uint32_t block_name_at(const struct block *block, uint64_t ip)
{
	return block->one_function ? block->name
				   : function_at(block->object, ip - block->bias)->name;
}

static inline bool block_calls(const struct block *block, uint64_t to)
{
	// A call to the next instruction only reads its own address.
	return block->kind == INSN_INDIRECT_CALL || (block->kind == INSN_CALL && to != block->end);
}

static inline bool is_kernel_address(uint64_t ip)
{
	return ip >> 63;
}

#endif
