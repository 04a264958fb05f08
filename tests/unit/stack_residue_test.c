// Splitting a trace anywhere changes no stack: the residues of its parts leave the engine in just
// the state that its events do.
#include "stack/residue.h"
#include "stack_events.h"
#include "unit.h"

enum {
	SEQUENCES = 4000,
	LENGTH = 200,
};

/** Few places, so that addresses often coincide. */
static uint64_t random_place(uint64_t *seed)
{
	return place("abcdKL"[random_below(seed, 6)], 2 * random_below(seed, 3));
}

/** Up to two of all that there are, so that a new flag is covered without a word here. */
static uint16_t odd_flags(uint64_t *seed)
{
	uint16_t flags = random_below(seed, 3) ? 0 : BRANCH_INDIRECT;
	for (unsigned count = random_below(seed, 3); count--;)
		flags |= 1 << random_below(seed, 8 * sizeof(flags));
	return flags & ~BRANCH_TO_KERNEL; // which has to agree with the address
}

/** Mostly what a sound program does next, and otherwise anything at all. */
static struct branch random_event(struct machine_model *model, uint64_t *seed, unsigned odd_percent)
{
	static const uint8_t usual_kinds[] = { BRANCH_CALL,	BRANCH_CALL,	    BRANCH_CALL,
					       BRANCH_JUMP,	BRANCH_CONDITIONAL, BRANCH_SYSCALL,
					       BRANCH_INTERRUPT };
	uint64_t from = random_place(seed), to = random_place(seed);
	if (random_below(seed, 100) < odd_percent) {
		enum branch_kind kind = random_below(seed, BRANCH_GAP + 1);
		if (kind == BRANCH_GAP)
			return model_event(model, kind, from, 0, 0);
		const struct callers *callers = &model->stack.callers;
		if (callers->frames.count && !random_below(seed, 3))
			to = vec_last(&callers->frames)->vaddr;
		return model_event(model, kind, from, random_below(seed, 8) ? to : 0,
				   odd_flags(seed));
	}
	if (!model->stack.callers.frames.count || random_below(seed, 100) < 55)
		return model_event(model, usual_kinds[random_below(seed, ARRAY_SIZE(usual_kinds))],
				   from, to, 0);
	const struct caller *top = vec_last(&model->stack.callers.frames);
	enum branch_kind kind = !caller_is_suspended(top) ? BRANCH_RETURN
				: random_below(seed, 2)	  ? BRANCH_TRACE_BEGIN
							  : BRANCH_INTERRUPT_RETURN;
	return model_event(model, kind, from, top->vaddr, 0);
}

static void assert_same_callers(const struct callers *a, const struct callers *b)
{
	assert_int_equal(a->base.origin, b->base.origin);
	assert_int_equal(a->base.revealed, b->base.revealed);
	assert_int_equal(a->frames.count, b->frames.count);
	for (size_t i = 0; i < a->frames.count; i++) {
		const struct caller *x = &a->frames.items[i], *y = &b->frames.items[i];
		assert_true(x->vaddr == y->vaddr && x->function == y->function &&
			    x->role == y->role && x->marks == y->marks);
	}
	assert_int_equal(a->jump_points.count, b->jump_points.count);
}

static void assert_same_stack(const struct stack *a, const struct stack *b)
{
	assert_same_callers(&a->callers, &b->callers);
	assert_ptr_equal(a->leaf, b->leaf);
	assert_ptr_equal(a->left, b->left);
	assert_ptr_equal(a->tx_leaf, b->tx_leaf);
	assert_int_equal(a->last_origin, b->last_origin);
}

static void residues_leave_the_same_stack(UNUSED void **state)
{
	size_t event_count = 0, residue_count = 0;
	for (uint64_t sequence = 0; sequence < SEQUENCES; sequence++) {
		uint64_t seed = sequence;
		unsigned odd_percent = 1 + random_below(&seed, 40);
		struct machine_model model;
		model_init(&model);
		model.functions['d'].symbol = sequence % 2 ? "prctl" : "";
		CLEANUP(stack_free) struct stack stitched = { 0 };
		assert_true(stack_copy(&stitched, &model.stack));
		for (size_t done = 0, count; done < LENGTH; done += count) {
			struct branch events[LENGTH];
			count = 1 + random_below(&seed, LENGTH - done);
			for (size_t i = 0; i < count; i++) {
				events[i] = random_event(&model, &seed, odd_percent);
				model_apply(&model, &events[i]);
			}
			CLEANUP(residue_free) struct residue residue = { 0 };
			assert_true(residue_add(&residue, events, count));
			vec_for_each(event, &residue.events)
				stack_apply(
					&stitched, event,
					&(struct stack_surroundings){ .context = &model.context });
			assert_same_stack(&stitched, &model.stack);
			event_count += count;
			residue_count += residue.events.count;
		}
		assert_true(hindsight_judge(&model.journal)); // however senseless the events
		model_free(&model);
	}
	assert_true(residue_count < event_count * 3 / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(residues_leave_the_same_stack) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
