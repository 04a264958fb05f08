// A branch to a lower address need not close a loop: compilers put rare code after the rest, and
// jump back from it. So this walks the flow depth first, and a loop is a way back to an instruction
// that is still on the path.
#include "output/annotate/loops.h"

#include "output/annotate/listing.h"

struct vertex {
	enum {
		UNSEEN,
		ON_PATH,
		DONE
	} state;
	size_t next_edge; // to follow
	bool has_fallen;  // it has followed the way to the next instruction
	// Of the ways to here.
	uint64_t entries, returns;
	uint32_t latch; // the source of the most frequent way back
	uint64_t latch_times;
	bool has_plain_latch; // one that is no conditional branch
};

struct walk {
	struct annotation *annotation;
	struct vertex *vertices;
	VEC(uint32_t) path;
};

static uint64_t times_fallen(const struct annotation *annotation, uint32_t index)
{
	const struct annotated_instruction *item = &annotation->instructions.items[index];
	if (item->kind == BRANCH_JUMP || item->kind == BRANCH_RETURN ||
	    !listing_has_next(annotation, index))
		return 0;
	uint64_t left = item->kind == BRANCH_CALL ? 0 : MIN(item->taken, item->runs);
	return MIN(item->runs - left, item[1].runs);
}

/** The next way on from an instruction. False after the last. */
static bool next_way(struct walk *walk, uint32_t from, uint32_t *to, uint64_t *times)
{
	const struct annotation *annotation = walk->annotation;
	struct vertex *vertex = &walk->vertices[from];
	if (!vertex->has_fallen) {
		vertex->has_fallen = true;
		*to = from + 1;
		if ((*times = times_fallen(annotation, from)))
			return true;
	}
	while (annotation->instructions.items[from].kind != BRANCH_CALL &&
	       vertex->next_edge < annotation->edges.count &&
	       annotation->edges.items[vertex->next_edge].from == from) {
		const struct annotated_edge *edge = &annotation->edges.items[vertex->next_edge++];
		*to = listing_find(annotation, edge->image, edge->offset);
		*times = edge->times;
		if (*to != NO_INSTRUCTION)
			return true;
	}
	return false;
}

static bool walk_from(struct walk *walk, uint32_t start)
{
	if (walk->vertices[start].state != UNSEEN ||
	    !walk->annotation->instructions.items[start].runs)
		return true;
	walk->vertices[start].state = ON_PATH;
	bool fits = vec_push(&walk->path, start);
	while (fits && walk->path.count) {
		uint32_t from = *vec_last(&walk->path), to;
		uint64_t times;
		if (!next_way(walk, from, &to, &times)) {
			walk->vertices[from].state = DONE;
			walk->path.count--;
			continue;
		}
		struct vertex *target = &walk->vertices[to];
		if (target->state == ON_PATH) {
			target->returns += times;
			target->has_plain_latch |= !annotated_is_conditional(
				&walk->annotation->instructions.items[from]);
			target->latch = times > target->latch_times ? from : target->latch;
			target->latch_times = MAX(target->latch_times, times);
			continue;
		}
		target->entries += times;
		if (target->state == UNSEEN) {
			target->state = ON_PATH;
			fits = vec_push(&walk->path, to);
		}
	}
	return fits;
}

/** A loop that tests before its body comes to its head once more than it makes rounds. */
static struct annotated_loop describe(const struct walk *walk, uint32_t head)
{
	const struct annotation *annotation = walk->annotation;
	const struct annotated_instruction *items = annotation->instructions.items;
	const struct vertex *vertex = &walk->vertices[head];
	uint64_t entries = vertex->entries;
	if (items[head].offset == items[head].function->start)
		entries = items[head].runs - MIN(items[head].runs, vertex->returns);
	uint32_t test = head;
	while (!annotated_is_conditional(&items[test]) && times_fallen(annotation, test))
		test++;
	uint64_t rarer = MIN(items[test].taken, items[test].runs - items[test].taken);
	// What branch stacks saw of the ways in and out does not add up exactly.
	uint64_t most_exits = annotation->counts == COUNTS_EXACT ? entries : 2 * entries;
	if (vertex->has_plain_latch && annotated_is_conditional(&items[test]) && rarer &&
	    rarer <= most_exits)
		return (struct annotated_loop){ head, test, entries, vertex->returns };
	return (struct annotated_loop){ head, vertex->latch, entries, vertex->returns + entries };
}

static int by_test(const void *left, const void *right)
{
	const struct annotated_loop *a = left, *b = right;
	return COMPARE(a->test, b->test) ?: COMPARE(a->head, b->head);
}

bool loops_find(struct annotation *annotation)
{
	uint32_t count = annotation->instructions.count;
	AUTO_FREE struct vertex *vertices = calloc(count + 1, sizeof(*vertices));
	struct walk walk = { .annotation = annotation, .vertices = vertices };
	bool fits = vertices;
	for (size_t i = annotation->edges.count; fits && i--;)
		vertices[annotation->edges.items[i].from].next_edge = i;
	for (uint32_t i = 0; fits && i < count; i++) {
		const struct annotated_instruction *item = &annotation->instructions.items[i];
		fits = item->offset != item->function->parent->start || walk_from(&walk, i);
	}
	// Exceptions, and the start of the recording, lead to code that no known branch does.
	for (uint32_t i = 0; fits && i < count; i++)
		fits = walk_from(&walk, i);
	for (uint32_t i = 0; fits && i < count; i++)
		fits = !vertices[i].returns || vec_push(&annotation->loops, describe(&walk, i));
	vec_sort(&annotation->loops, by_test);
	vec_free(&walk.path);
	return fits;
}
