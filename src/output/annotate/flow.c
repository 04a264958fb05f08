#include "output/annotate/flow.h"

#include "output/annotate/listing.h"
#include "output/annotate/loops.h"
#include "pipeline/pipeline.h"
#include "session/event_choice.h"

static int64_t target_image(const struct annotated_edge *edge)
{
	return edge->image ? (int64_t)image_index(edge->image) : -1;
}

static int by_source_and_times(const void *left, const void *right)
{
	const struct annotated_edge *a = left, *b = right;
	return COMPARE(a->from, b->from) ?: COMPARE(b->times, a->times) ?: COMPARE(target_image(a), target_image(b)) ?: COMPARE(a->offset, b->offset);
}

/** A line's runs are those of its most frequent instruction in each copy of the function. */
static bool count_lines(struct annotation *annotation)
{
	CLEANUP(table_free) struct table busiest = { 0 }; // instructions, by copy and line
	const struct annotated_instruction *items = annotation->instructions.items;
	vec_for_each(item, &annotation->instructions) {
		uintptr_t copy = (uintptr_t)item->function->parent;
		uint32_t number = table_get(&busiest, copy, item->line);
		uint64_t most = number ? items[number - 1].runs : 0;
		if (item->runs <= most)
			continue;
		annotation->lines.items[item->line].runs += item->runs - most;
		if (!table_set(&busiest, copy, item->line, item - items + 1))
			return false;
	}
	return true;
}

static bool finish(struct annotation *annotation, enum count_source source)
{
	annotation->counts = source;
	vec_sort(&annotation->edges, by_source_and_times);
	vec_for_each(edge, &annotation->edges)
		annotation->instructions.items[edge->from].taken += edge->times;
	return count_lines(annotation) && loops_find(annotation);
}

bool flow_take_counts(struct annotation *annotation, const struct code_counts *counts)
{
	for (uint32_t i = 0; i < annotation->instructions.count; i++) {
		struct annotated_instruction *item = &annotation->instructions.items[i];
		const struct image_counts *ran = code_counts_of(counts, item->function->image);
		size_t at = ran ? image_counts_instruction_from(ran, item->offset) : 0;
		if (!ran || at == ran->instructions.count ||
		    ran->instructions.items[at].offset != item->offset)
			continue;
		const struct instruction_count *counted = &ran->instructions.items[at];
		item->runs = counted->runs;
		if (counted->kind != item->kind && counted->kind <= BRANCH_RETURN) { // patched code
			item->kind = counted->kind;
			item->is_indirect = counted->is_indirect;
		}
		for (at = image_counts_branch_from(ran, item->offset);
		     at < ran->branches.count && ran->branches.items[at].from == item->offset;
		     at++) {
			const struct branch_count *branch = &ran->branches.items[at];
			if (!vec_push(&annotation->edges,
				      (struct annotated_edge){ i, branch->to_image, branch->to,
							       branch->times }))
				return false;
		}
	}
	return finish(annotation, COUNTS_EXACT);
}

/** Code that ran straight from the target of one recorded branch to the next branch. */
struct seen_leg {
	struct image *to_image;
	uint64_t to;
	uint32_t first, last; // instructions
};

struct estimator {
	struct sink sink;
	struct annotation *annotation;
	struct event_choice events;
	struct intern_set edge_keys;
};

/** Only a ring of every taken branch tells what ran between its entries. */
static bool has_whole_rings(const struct estimator *self, const struct perf_event *event)
{
	const char *name = self->events.names[event->index];
	return event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_ANY &&
	       !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK) && name &&
	       !strcmp(name, self->annotation->event.name);
}

static uint32_t find_vaddr(const struct annotation *annotation, const struct context *context,
			   uint64_t vaddr)
{
	const struct mapping *mapping = context_find(context, vaddr);
	return mapping ? listing_find(annotation, mapping->image, mapping_offset(mapping, vaddr))
		       : NO_INSTRUCTION;
}

/** An interrupt, or a branch that the ring left out, joins entries that do not belong together. */
static bool is_straight(const struct annotation *annotation, uint32_t first, uint32_t last)
{
	for (uint32_t i = first; i < last; i++)
		if (annotation->instructions.items[i].kind > BRANCH_CONDITIONAL ||
		    !listing_has_next(annotation, i))
			return false;
	return first <= last && last != NO_INSTRUCTION;
}

static void encode_legs(struct sink *sink, UNUSED unsigned worker, const struct sample *sample,
			struct buffer *out)
{
	const struct estimator *self = container_of(sink, struct estimator, sink);
	if (sample->kind != SAMPLE_RECORDED || !has_whole_rings(self, sample->event))
		return;
	for (uint32_t i = 0; i + 1 < sample->branch_count; i++) {
		const struct last_branch *branch = &sample->branches[i];
		struct seen_leg leg = { .last = find_vaddr(self->annotation, sample->context,
							   branch->from) };
		if (leg.last == NO_INSTRUCTION || branch->tx_abort)
			continue;
		leg.first = find_vaddr(self->annotation, sample->context, branch[1].to);
		const struct mapping *target = context_find(sample->context, branch->to);
		leg.to_image = target ? target->image : NULL;
		leg.to = target ? mapping_offset(target, branch->to) : 0;
		if (is_straight(self->annotation, leg.first, leg.last))
			buffer_add(out, &leg, sizeof(leg));
	}
}

static struct unspool_error *count_legs(struct sink *sink, const char *bytes, size_t size)
{
	struct estimator *self = container_of(sink, struct estimator, sink);
	struct annotation *annotation = self->annotation;
	for (struct seen_leg leg; size; bytes += sizeof(leg), size -= sizeof(leg)) {
		memcpy(&leg, bytes, sizeof(leg));
		for (uint32_t i = leg.first; i <= leg.last; i++)
			annotation->instructions.items[i].runs++;
		if (annotation->instructions.items[leg.last].kind == BRANCH_RETURN)
			continue;
		leg.first = 0;
		uint32_t number = intern_bytes(&self->edge_keys, &leg, sizeof(leg));
		if (!number ||
		    (number > annotation->edges.count &&
		     !vec_push(&annotation->edges,
			       (struct annotated_edge){ leg.last, leg.to_image, leg.to, 0 })))
			return error_no_memory();
		annotation->edges.items[number - 1].times++;
	}
	return NULL;
}

struct unspool_error *flow_estimate(struct annotation *annotation, struct session *session)
{
	struct estimator self = { .sink = { .sample = encode_legs, .write = count_legs },
				  .annotation = annotation };
	struct unspool_error *err =
		event_choose_recorded(session->recording, session->options.event, &self.events);
	bool has_rings = false;
	vec_for_each(event, &session->recording->events)
		has_rings |= !err && has_whole_rings(&self, event);
	struct request request = request_as_given(session);
	if (has_rings)
		err = pipeline_samples(&request, &self.sink);
	if (has_rings && !err && !finish(annotation, COUNTS_ESTIMATED))
		err = error_no_memory();
	event_choice_free(&self.events);
	intern_free(&self.edge_keys);
	return err;
}
