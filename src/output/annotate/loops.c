// A branch to a lower address need not close a loop: compilers put rare code after the rest, and
// jump back from it. A loop is a way back to an instruction that every path to its source goes
// through, which is said to dominate that.
#include "output/annotate/loops.h"

#include "output/annotate/listing.h"

struct vertex {
	bool is_seen;
	uint32_t rank;	    // when the depth-first walk left it, from 1
	uint32_t dominator; // the nearest
	size_t next_edge;   // to follow
	bool has_fallen;    // it has followed the way to the next instruction
	// Of the ways to here.
	uint64_t entries, returns;
	uint32_t latch; // the source of the most frequent way back
	uint64_t latch_times;
	bool has_plain_latch; // one that is no conditional branch
};

struct way {
	uint32_t from, to, rank; // of its source
	uint64_t times;
};

struct walk {
	struct annotation *annotation;
	struct vertex *vertices; // by instruction, and then one from which all walks start
	VEC(uint32_t) path;
	VEC(struct way) ways;
	uint32_t ranks;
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
	if (walk->vertices[start].is_seen || !walk->annotation->instructions.items[start].runs)
		return true;
	walk->vertices[start].is_seen = true;
	walk->vertices[start].dominator = walk->annotation->instructions.count;
	bool fits = vec_push(&walk->path, start);
	while (fits && walk->path.count) {
		struct way way = { .from = *vec_last(&walk->path) };
		if (!next_way(walk, way.from, &way.to, &way.times)) {
			walk->vertices[way.from].rank = ++walk->ranks;
			walk->path.count--;
			continue;
		}
		struct vertex *target = &walk->vertices[way.to];
		fits = vec_push(&walk->ways, way) &&
		       (target->is_seen || vec_push(&walk->path, way.to));
		target->dominator = target->is_seen ? target->dominator : way.from;
		target->is_seen = true;
	}
	return fits;
}

static uint32_t common_dominator(const struct vertex *vertices, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (vertices[a].rank < vertices[b].rank)
			a = vertices[a].dominator;
		else
			b = vertices[b].dominator;
	}
	return a;
}

static int from_the_start(const void *left, const void *right)
{
	const struct way *a = left, *b = right;
	return COMPARE(b->rank, a->rank) ?: COMPARE(a->to, b->to);
}

/** Each starts as the instruction that the walk came from, and moves up until all ways agree. */
static void find_dominators(struct walk *walk)
{
	struct vertex *vertices = walk->vertices;
	vertices[walk->annotation->instructions.count].rank = UINT32_MAX;
	vec_for_each(way, &walk->ways)
		way->rank = vertices[way->from].rank;
	vec_sort(&walk->ways, from_the_start);
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		vec_for_each(way, &walk->ways) {
			uint32_t *dominator = &vertices[way->to].dominator, before = *dominator;
			*dominator = common_dominator(vertices, before, way->from);
			has_changed |= *dominator != before;
		}
	}
}

static void sum_up_ways(struct walk *walk)
{
	vec_for_each(way, &walk->ways) {
		struct vertex *target = &walk->vertices[way->to];
		// An interpreter's instruction that is dispatched twice in a row is no loop.
		if (walk->annotation->instructions.items[way->from].is_indirect ||
		    common_dominator(walk->vertices, way->from, way->to) != way->to) {
			target->entries += way->times;
			continue;
		}
		target->returns += way->times;
		target->has_plain_latch |=
			!annotated_is_conditional(&walk->annotation->instructions.items[way->from]);
		target->latch = way->times > target->latch_times ? way->from : target->latch;
		target->latch_times = MAX(target->latch_times, way->times);
	}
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
	if (fits) {
		find_dominators(&walk);
		sum_up_ways(&walk);
	}
	for (uint32_t i = 0; fits && i < count; i++)
		fits = !vertices[i].returns || vec_push(&annotation->loops, describe(&walk, i));
	vec_sort(&annotation->loops, by_test);
	vec_free(&walk.path);
	vec_free(&walk.ways);
	return fits;
}
