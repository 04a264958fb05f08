// x86 instructions, through Zydis.
#pragma once

#include "code/instruction.h"

/** Any number of threads may use one. */
struct x86_decoder;

/** NULL when out of memory. */
struct x86_decoder *x86_decoder_create(void);
/** Gives the same one, which then lasts until one more x86_decoder_destroy(). */
struct x86_decoder *x86_decoder_share(struct x86_decoder *decoder);
void x86_decoder_destroy(struct x86_decoder *decoder);

/** False if the bytes are not a whole instruction. */
bool x86_decode(struct x86_decoder *decoder, enum isa isa, const uint8_t *code, size_t size,
		struct instruction *instruction);

/** BRANCH_TO_SETJMP, BRANCH_TO_SIGRETURN and BRANCH_TO_THUNK, from the code at a target. */
uint16_t x86_recognise(const uint8_t *code, size_t size);

/** A quick look at bytes whose instruction boundaries are not known. It may say yes wrongly. */
bool x86_may_load_sp(const uint8_t *code, size_t size);

/** Whether a call to `distance` past the code `after` it never returns, and is no retpoline. */
bool x86_is_decoy(const uint8_t *after, size_t size, int64_t distance);
