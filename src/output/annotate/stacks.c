#include "output/annotate/stacks.h"

#include "pipeline/pipeline.h"
#include "replay/straight_code.h"

/** What a frame is to the annotation. Any other label is the index of an instruction. */
enum {
	LABEL_OTHER = NO_INSTRUCTION,
	LABEL_ANYWHERE = NO_INSTRUCTION - 1, // in the function, at no known instruction
	LABEL_INLINED = NO_INSTRUCTION - 2,  // in a copy that is left out
	LABEL_MARKER = NO_INSTRUCTION - 3,
};

struct unspool_error *stacks_tally(struct tallied_stacks *stacks, struct session *session,
				   struct places places)
{
	*stacks = (struct tallied_stacks){
		.session = session, .tallies = calloc(session->options.jobs, sizeof(struct tally))
	};
	places.straight = stacks->straight =
		calloc(session->options.jobs, sizeof(*stacks->straight));
	if (!stacks->tallies || !stacks->straight)
		return error_no_memory();
	struct unspool_error *err =
		pipeline_tallies(session, &places, stacks->tallies)
			?: event_choose_recorded(session->recording, session->options.event,
						 &stacks->events);
	for (unsigned i = 0; !err && i < session->options.jobs; i++)
		err = stacks->tallies[i].failed ? error_no_memory() : NULL;
	return err;
}

void stacks_free(struct tallied_stacks *stacks)
{
	for (unsigned i = 0; stacks->tallies && i < stacks->session->options.jobs; i++)
		tally_free(&stacks->tallies[i]);
	for (unsigned i = 0; stacks->straight && i < stacks->session->options.jobs; i++)
		straight_counts_free(&stacks->straight[i]);
	free(take(stacks->straight));
	free(take(stacks->tallies));
	event_choice_free(&stacks->events);
}

static bool look_up(const struct tally *tally, const struct tally_node *node, struct site *site)
{
	unsigned naming = tally->naming & ~NAME_LINES;
	if (node->kind == TALLY_FUNCTION) {
		*site = site_of_function((const struct function *)(uintptr_t)node->key, naming);
		return true;
	}
	const struct tally_place *place = &tally->places.items[node->key];
	if (!place->callee)
		return site_look_up(place->image, place->offset, naming, site);
	*site = site_in_callee(place->callee, place->offset, naming);
	return true;
}

typedef bool site_visitor(void *arg, const struct tally_node *node, const struct site *site);

static bool visit_site(const struct tally *tally, const struct tally_node *node,
		       site_visitor *visit, void *arg)
{
	struct site site;
	return look_up(tally, node, &site) && (!site.function || visit(arg, node, &site));
}

/** Visits each function and each address of a tally once, as a node with its kind and key. */
static bool visit_sites(const struct tally *tally, site_visitor *visit, void *arg)
{
	CLEANUP(table_free) struct table seen = { 0 };
	vec_for_each(node, &tally->nodes)
		if (node->kind == TALLY_FUNCTION && !table_get(&seen, node->key, 0) &&
		    !(table_set(&seen, node->key, 0, 1) && visit_site(tally, node, visit, arg)))
			return false;
	for (size_t i = 0; i < tally->places.count; i++)
		if (!visit_site(tally, &(struct tally_node){ i, .kind = TALLY_ADDRESS }, visit,
				arg))
			return false;
	return true;
}

static bool visit_all_sites(const struct tallied_stacks *stacks, site_visitor *visit, void *arg)
{
	for (unsigned i = 0; i < stacks->session->options.jobs; i++)
		if (!visit_sites(&stacks->tallies[i], visit, arg))
			return false;
	return true;
}

static bool offer_site(void *search, UNUSED const struct tally_node *node, const struct site *site)
{
	for (uint32_t depth = 0; depth < site->frame_count; depth++)
		if (!name_search_offer(search, site_frame(site, depth, 0).function))
			return false;
	return true;
}

bool stacks_offer_names(const struct tallied_stacks *stacks, struct name_search *search)
{
	return visit_all_sites(stacks, offer_site, search);
}

struct place_lister {
	const struct listing_rule *rule;
	known_places *places;
};

static bool list_site(void *arg, UNUSED const struct tally_node *node, const struct site *site)
{
	struct place_lister *lister = arg;
	return listing_depth(lister->rule, site) < 0 ||
	       vec_push(lister->places,
			(struct known_place){ site->function, site->offset, false });
}

bool stacks_list_places(const struct tallied_stacks *stacks, const struct listing_rule *rule,
			known_places *places)
{
	return visit_all_sites(stacks, list_site, &(struct place_lister){ rule, places });
}

struct weighing {
	const struct tallied_stacks *stacks;
	const struct listing_rule *rule;
	struct annotation *annotation;

	// Of the tally at hand.
	struct table labels; // by a node's key and kind, plus 1, which leaves LABEL_OTHER out
	uint32_t *place_labels;
	struct call_node *nodes; // the `count` of each is the number of its first straight code
	const struct straight_counts *straight;
	uint32_t *next_straight; // of the same node, by index

	// How often each is among the frames of the stack at hand.
	uint32_t frames, sure_frames, copies, markers;
	uint32_t *line_frames, *instruction_frames;
};

static bool label_site(void *arg, const struct tally_node *node, const struct site *site)
{
	struct weighing *self = arg;
	uint32_t label = LABEL_ANYWHERE;
	if (listing_depth(self->rule, site) < 0) {
		if (listing_depth(&(struct listing_rule){ self->rule->name, NAME_INLINED }, site) <
		    0)
			return true;
		label = LABEL_INLINED;
	} else if (node->kind == TALLY_ADDRESS) {
		label = MIN(listing_find(self->annotation, site->image, site->offset),
			    LABEL_ANYWHERE);
	}
	return table_set(&self->labels, node->key, node->kind, label + 1);
}

/** Adds 1 or -1 to the counts of what is on the stack. */
static inline void count_frame(struct weighing *self, uint32_t flags, uint32_t label, int step)
{
	if (label == LABEL_MARKER || label == LABEL_INLINED) {
		*(label == LABEL_MARKER ? &self->markers : &self->copies) += step;
		return;
	}
	self->frames += step;
	self->sure_frames += flags & FRAME_INFERRED ? 0 : step;
	if (label == LABEL_ANYWHERE)
		return;
	self->instruction_frames[label] += step;
	self->line_frames[self->annotation->instructions.items[label].line] += step;
}

static inline void add_stack(struct weighing *self, uint32_t label, uint64_t weight)
{
	struct annotation *annotation = self->annotation;
	annotation->whole += weight;
	annotation->self += label < LABEL_MARKER || label == LABEL_ANYWHERE ? weight : 0;
	annotation->total += self->frames ? weight : 0;
	annotation->inferred += self->frames && !self->sure_frames ? weight : 0;
	annotation->inlined += self->copies && !self->frames ? weight : 0;
	annotation->incomplete += self->markers && !self->frames ? weight : 0;
}

static void add_leaf(struct weighing *self, uint32_t label, uint64_t weight)
{
	if (label != LABEL_OTHER)
		count_frame(self, 0, label, 1);
	add_stack(self, label, weight);
	if (label != LABEL_OTHER)
		count_frame(self, 0, label, -1);
}

/** Once its frame is off the stack. `below` is the weight of the stacks that go on from it. */
static inline void add_instruction(struct weighing *self, uint32_t index, uint64_t own,
				   uint64_t below)
{
	struct annotated_instruction *item = &self->annotation->instructions.items[index];
	item->self += own;
	self->annotation->lines.items[item->line].self += own;
	item->callees += self->instruction_frames[index] ? 0 : below;
	self->annotation->lines.items[item->line].total +=
		self->line_frames[item->line] ? 0 : own + below;
}

/** Adds the straight code that ran right below a node, and gives its weight. */
static uint64_t add_straight_code(struct weighing *self, uint32_t node)
{
	const struct straight_counts *straight = self->straight;
	uint64_t sum = 0;
	for (uint32_t at = self->nodes[node].count; at; at = self->next_straight[at - 1]) {
		const struct straight_count *count = &straight->counts.items[at - 1];
		const struct straight_piece *piece = &straight->pieces.items[count->piece - 1];
		uint64_t listed = 0;
		for (uint32_t i = 0; i < piece->share_count; i++) {
			struct straight_share share =
				straight->shares.items[piece->first_share + i];
			uint32_t label = self->place_labels[share.place - 1];
			uint64_t weight = count->runs * share.instructions;
			sum += weight;
			if (label < LABEL_MARKER) {
				add_instruction(self, label, weight, 0);
				listed += weight;
			} else {
				add_leaf(self, label, weight);
			}
		}
		add_leaf(self, LABEL_ANYWHERE, listed);
	}
	return sum;
}

static void walk_below(struct weighing *self, const struct tally *tally, uint32_t root)
{
	struct call_node *nodes = self->nodes;
	self->annotation->whole += tally->nodes.items[root].weight;
	add_straight_code(self, root);
	for (struct tree_walk walk = { nodes, root, root, true }; tree_walk_next(&walk);) {
		struct call_node *node = &nodes[walk.at];
		const struct tally_node *tallied = &tally->nodes.items[walk.at];
		if (node->label != LABEL_OTHER)
			count_frame(self, tallied->flags, node->label, walk.entering ? 1 : -1);
		if (walk.entering) {
			add_stack(self, node->label, tallied->weight);
			node->weight = add_straight_code(self, walk.at);
			continue;
		}
		nodes[node->parent].weight += node->weight + tallied->weight;
		if (node->label < LABEL_MARKER)
			add_instruction(self, node->label, tallied->weight, node->weight);
	}
}

static struct profile_event event_of(const struct tallied_stacks *stacks,
				     const struct tally_owner *owner)
{
	return tally_describe_event(stacks->session, &stacks->events, owner);
}

/** A tally's nodes know only their parents, so a tree of the same numbers is made of them. */
static bool weigh_tally(struct weighing *self, const struct tally *tally)
{
	AUTO_FREE struct call_node *nodes = self->nodes =
		calloc(tally->nodes.count, sizeof(*nodes));
	table_free(&self->labels);
	AUTO_FREE uint32_t *labels = self->place_labels =
		calloc(tally->places.count + self->straight->counts.count + 1, sizeof(*labels));
	if (!nodes || !labels || !visit_sites(tally, label_site, self))
		return false;
	for (size_t i = 0; i < tally->places.count; i++)
		labels[i] = table_get(&self->labels, i, TALLY_ADDRESS) - 1;
	self->next_straight = labels + tally->places.count;
	for (size_t i = 0; i < self->straight->counts.count; i++) {
		struct call_node *parent = &nodes[self->straight->counts.items[i].parent];
		self->next_straight[i] = parent->count;
		parent->count = i + 1;
	}
	for (size_t i = tally->nodes.count; --i;) {
		const struct tally_node *node = &tally->nodes.items[i];
		nodes[i].label = node->kind == TALLY_MARKER
					 ? LABEL_MARKER
					 : table_get(&self->labels, node->key, node->kind) - 1;
		nodes[i].parent = node->parent;
		nodes[i].next_sibling = nodes[node->parent].first_child;
		nodes[node->parent].first_child = i;
	}
	for (uint32_t root = nodes->first_child; root; root = nodes[root].next_sibling) {
		const struct tally_node *node = &tally->nodes.items[root];
		if (node->kind == TALLY_ROOT &&
		    !strcmp(event_of(self->stacks, &tally->owners.items[node->key]).name,
			    self->annotation->event.name))
			walk_below(self, tally, root);
	}
	return true;
}

/** Takes the event that a report shows first. */
static bool choose_event(const struct tallied_stacks *stacks, struct annotation *annotation)
{
	struct profile_event first = { "", "count", .rank = UINT32_MAX };
	bool has_others = false;
	for (unsigned i = 0; i < stacks->session->options.jobs; i++) {
		vec_for_each(owner, &stacks->tallies[i].owners) {
			struct profile_event event = event_of(stacks, owner);
			has_others |= *first.name && strcmp(first.name, event.name) != 0;
			if (event.rank >= first.rank)
				continue;
			first = event;
			annotation->has_stacks =
				session_has_trace(stacks->session) ||
				owner->event->attr.sample_type & PERF_SAMPLE_CALLCHAIN;
		}
	}
	if (has_others)
		notices_add(&stacks->session->notices,
			    "these weights are of %s; for another event, use --event", first.name);
	first.name = arena_string(&annotation->arena, first.name, strlen(first.name));
	annotation->event = first;
	return first.name;
}

bool stacks_weigh(const struct tallied_stacks *stacks, const struct listing_rule *rule,
		  struct annotation *annotation)
{
	size_t lines = annotation->lines.count;
	AUTO_FREE uint32_t *frames =
		calloc(lines + annotation->instructions.count + 1, sizeof(*frames));
	if (!frames || !choose_event(stacks, annotation))
		return false;
	struct weighing self = { stacks, rule, annotation, .line_frames = frames,
				 .instruction_frames = frames + lines };
	bool fits = true;
	for (unsigned i = 0; fits && i < stacks->session->options.jobs; i++) {
		self.straight = &stacks->straight[i];
		fits = weigh_tally(&self, &stacks->tallies[i]);
	}
	table_free(&self.labels);
	return fits;
}
