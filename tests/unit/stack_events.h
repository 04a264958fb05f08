// A made-up program for the stack engine's tests. Function 'a' starts at 0x6100, 'b' at 0x6200 and
// so on; capitals are in the kernel.
#pragma once

#include "stack/hindsight/hindsight.h"
#include "stack/stack.h"

struct machine_model {
	struct function functions[128];
	struct thread thread;
	struct context context;
	struct journal journal;
	struct stack stack;
};

void model_init(struct machine_model *model);
void model_free(struct machine_model *model);

static inline uint64_t place(char function, unsigned offset)
{
	return (uint64_t)function << 8 | offset;
}

/** An event with the flags that a decoder would add. Branch instructions take 2 bytes. */
struct branch model_event(struct machine_model *model, enum branch_kind kind, uint64_t from,
			  uint64_t to, uint16_t flags);

void model_apply(struct machine_model *model, const struct branch *event);

#define MODEL_TEXT_SIZE 512

/**
 * A stack of a journal that has been judged, outermost first: "?" for unknown callers, "_" for a
 * lost one, "~" after an inferred one.
 */
void model_describe(const struct journal *journal, const struct stack *stack,
		    char text[MODEL_TEXT_SIZE]);
