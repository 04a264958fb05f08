#include "code.h"

#include <string.h>

#include "support.h"

void code_load(struct code *code, const struct symbols *symbols, enum target target)
{
	size_t size;
	const uint8_t *next = map_file("blocks", &size), *end = next + size;
	*code = (struct code){ .target = target, .symbols = symbols };
	code->blocks = zeroed(size / sizeof(struct log_block) + 1, sizeof(struct block));
	while (next < end) {
		const struct log_block *logged = (const void *)next;
		code->blocks[logged->id] = (struct block){ .logged = logged,
							   .lengths = next + sizeof(*logged),
							   .count = logged->count,
							   .kind = logged->kind };
		next += sizeof(*logged) + (logged->count + 7) / 8 * 8;
	}
	code->kernel = symbols_object(symbols, "kernel");
	if (code->kernel) {
		code->kernel_file = map_file("kernel", &size);
		code->kernel_blocks = zeroed(code->kernel->text_size, sizeof(struct block));
	}
}

uint64_t block_address(const struct block *block, unsigned index)
{
	uint64_t ip = block->ip;
	while (index)
		ip += block->lengths[--index];
	return ip;
}

static void place(const struct code *code, struct block *block, uint64_t ip, int64_t displacement)
{
	block->ip = ip;
	block->last = block_address(block, block->count - 1);
	block->end = block_address(block, block->count);
	block->target = block->end + displacement;

	const struct function *function = function_at(block->object, ip - block->bias);
	block->name = function->name;
	block->one_function = function == function_at(block->object, block->last - block->bias);
	block->is_entry = function->start == ip - block->bias &&
			  !strstr(code->symbols->names[function->name], ".cold");
}

void code_place(struct code *code, struct block *block, const struct space *space)
{
	const struct span *span = space_code(space, block->logged->ip);
	block->object = span->object;
	block->bias = span->bias;
	place(code, block, block->logged->ip + span->shift, block->logged->displacement);

	// qemu translates code anew when it has been written over, so a block has one function.
	if (block->logged->time > code->host_time)
		code->host_time = block->logged->time;
	const struct function *generated =
		generated_at(code->symbols, block->ip, block->logged->time);
	block->is_generated = generated;
	if (generated) {
		block->name = generated->name;
		block->one_function = true;
		block->is_entry = generated->start == block->ip;
	}
}

const struct block *code_kernel_block(struct code *code, uint64_t ip)
{
	const struct object *kernel = code->kernel;
	size_t offset = ip - kernel->text;
	struct block *block = &code->kernel_blocks[offset];
	if (block->ip)
		return block;

	uint8_t *lengths = zeroed(LOG_MAX_BLOCK, 1);
	struct insn insn;
	do {
		insn = insn_classify(code->target, code->kernel_file + kernel->text_offset + offset,
				     kernel->text_size - offset);
		if (!insn.size)
			die("cannot decode the stand-in kernel");
		offset += lengths[block->count++] = insn.size;
	} while (insn.kind == INSN_PLAIN);
	block->lengths = lengths;
	block->kind = insn.kind;
	block->object = kernel;
	place(code, block, ip, insn.displacement);
	return block;
}
