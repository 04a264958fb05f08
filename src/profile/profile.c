#include "profile/profile.h"

/** Appends to a list whose entry 0 is blank. Gives the number, or 0 when out of memory. */
#define append_numbered(vec, blank, entry)                                                         \
	(((vec)->count || vec_push(vec, blank)) && vec_push(vec, entry)                            \
		 ? (uint32_t)(vec)->count - 1                                                      \
		 : 0)

static void free_forest(call_forest *forest)
{
	vec_for_each(tree, forest)
		call_tree_free(tree);
	vec_free(forest);
}

void profile_free(struct profile *profile)
{
	free_forest(&profile->trees);
	free_forest(&profile->base_trees);
	vec_free(&profile->events);
	vec_free(&profile->modules);
	vec_free(&profile->functions);
	vec_free(&profile->frames);
	vec_free(&profile->roots);
	intern_free(&profile->strings);
	intern_free(&profile->frame_keys);
	intern_free(&profile->root_keys);
	table_free(&profile->event_numbers);
	table_free(&profile->module_numbers);
	table_free(&profile->function_numbers);
	table_free(&profile->source_sums);
}

/** Points `text` at the profile's copy. Gives the copy's number, or 0 when out of memory. */
static uint32_t own(struct profile *profile, const char **text)
{
	uint32_t number = intern_bytes(&profile->strings, *text, strlen(*text));
	if (number)
		*text = intern_get(&profile->strings, number)->bytes;
	return number;
}

uint32_t profile_add_event(struct profile *profile, struct profile_event event)
{
	uint64_t name = own(profile, &event.name), unit = own(profile, &event.unit);
	if (!name || !unit)
		return 0;
	uint64_t key = name << 32 | unit;
	uint32_t number = table_get(&profile->event_numbers, key, event.counting);
	if (number) {
		struct profile_event *known = &profile->events.items[number];
		known->rank = MIN(known->rank, event.rank);
		return number;
	}
	const struct profile_event blank = { .name = "", .unit = "" };
	number = append_numbered(&profile->events, blank, event);
	return number && table_set(&profile->event_numbers, key, event.counting, number) ? number
											 : 0;
}

uint32_t profile_add_module(struct profile *profile, struct profile_module module)
{
	uint32_t path = own(profile, &module.path), build_id = own(profile, &module.build_id);
	if (!path || !build_id)
		return 0;
	bool has_id = *module.build_id;
	uint32_t key = has_id ? build_id : path;
	uint32_t number = table_get(&profile->module_numbers, key, has_id);
	if (number) {
		struct profile_module *known = &profile->modules.items[number];
		if (strcmp(module.path, known->path) < 0)
			known->path = module.path;
		return number;
	}
	const struct profile_module blank = { .path = "", .build_id = "" };
	number = append_numbered(&profile->modules, blank, module);
	return number && table_set(&profile->module_numbers, key, has_id, number) ? number : 0;
}

void profile_note_code(struct profile *profile, uint32_t module, struct code_start code)
{
	struct code_start *known = &profile->modules.items[module].code;
	bool is_lower = (COMPARE(code.offset, known->offset)
				 ?: COMPARE(code.link_vaddr, known->link_vaddr)) < 0;
	if ((code.offset || code.link_vaddr) && (is_lower || !(known->offset || known->link_vaddr)))
		*known = code;
}

bool profile_note_period(struct profile *profile, struct sampling_period period)
{
	struct sampling_period *known = &profile->period;
	if (!own(profile, &period.type) || !own(profile, &period.unit))
		return false;
	if (!known->type || (strcmp(period.type, known->type) ?: strcmp(period.unit, known->unit) ?: COMPARE(known->length, period.length)) < 0)
		*known = period;
	return true;
}

uint32_t profile_add_function(struct profile *profile, struct profile_function function)
{
	uint32_t name = own(profile, &function.name);
	if (!name)
		return 0;
	struct table *numbers = &profile->function_numbers;
	uint32_t number = table_get(numbers, name, function.module);
	if (number)
		return number;
	const struct profile_function blank = { .name = "" };
	number = append_numbered(&profile->functions, blank, function);
	return number && table_set(numbers, name, function.module, number) ? number : 0;
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
	if (profile->drops_offsets)
		frame.offset = 0;
	const struct profile_frame blank = { .file = "" };
	if (!profile->keeps_lines)
		frame = (struct profile_frame){ frame.function, frame.flags, .file = "" };
	if (frame.flags & FRAME_KERNEL)
		frame.offset = 0;
	uint32_t file = *frame.file ? own(profile, &frame.file) : 0;
	if (!frame.function || (*frame.file && !file))
		return 0;
	frame.file = file ? frame.file : blank.file;
	uint32_t key[] = { frame.function, frame.flags, frame.offset >> 32,
			   frame.offset,   file,	frame.line };
	uint32_t number = intern_bytes(&profile->frame_keys, key, sizeof(key));
	if (!number || number < profile->frames.count)
		return number;
	return append_numbered(&profile->frames, blank, frame);
}

uint32_t profile_reflag_frame(struct profile *profile, uint32_t frame, uint32_t flags)
{
	struct profile_frame changed = profile->frames.items[frame];
	if (changed.flags == flags)
		return frame;
	changed.flags = flags;
	return profile_add_frame(profile, changed);
}

uint32_t profile_add_root(struct profile *profile, struct profile_root root)
{
	if (!profile->keeps_threads)
		root.pid = root.tid = -1;
	if (!profile->keeps_cpus)
		root.cpu = -1;
	uint32_t key[] = {
		own(profile, &root.command), root.event,	root.pid, root.tid, root.cpu,
		root.slot_start_ns >> 32,    root.slot_start_ns
	};
	if (!key[0] || !root.event)
		return 0;
	uint32_t number = intern_bytes(&profile->root_keys, key, sizeof(key));
	if (!number || number < profile->roots.count)
		return number;
	const struct profile_root blank = { .command = "" };
	return append_numbered(&profile->roots, blank, root);
}

bool profile_note_source(struct profile *profile, uint32_t frame, const char *found_at,
			 const uint8_t *md5)
{
	enum {
		MD5_SIZE = 16
	};
	uint32_t module = profile_function_of(profile, frame)->module;
	if (found_at && !own(profile, &found_at))
		return false;
	profile->modules.items[module].found_at = found_at;
	uint32_t sum = md5 ? intern_bytes(&profile->strings, md5, MD5_SIZE) : 0;
	return !md5 ||
	       (sum && table_set(&profile->source_sums,
				 (uintptr_t)profile->frames.items[frame].file, module, sum));
}

const uint8_t *profile_source_md5(const struct profile *profile, uint32_t frame)
{
	uint32_t sum =
		table_get(&profile->source_sums, (uintptr_t)profile->frames.items[frame].file,
			  profile_function_of(profile, frame)->module);
	return sum ? (const uint8_t *)intern_get(&profile->strings, sum)->bytes : NULL;
}

uint32_t profile_add_marker(struct profile *profile, uint32_t flag)
{
	struct profile_function function = { .name = marker_name(flag) };
	struct profile_frame frame = { profile_add_function(profile, function), flag, .file = "" };
	return profile_add_frame(profile, frame);
}

void profile_fit_slots(struct profile *profile, uint64_t duration_ns)
{
	if (profile->slot_ns || !profile->most_slots)
		return;
	uint64_t least = duration_ns / profile->most_slots, power = 1;
	while (power <= least / 10)
		power *= 10;
	profile->slot_ns = power * (least <= power	 ? 1
				    : least <= 2 * power ? 2
				    : least <= 5 * power ? 5
							 : 10);
}

uint64_t *profile_weigh_roots(const struct profile *profile)
{
	uint64_t *weights = calloc(profile->roots.count + 1, sizeof(*weights));
	for (size_t i = 0; weights && i < profile->trees.count; i++) {
		uint32_t root = 0;
		for (struct tree_walk walk = tree_walk_below(&profile->trees.items[i], 0);
		     tree_walk_next(&walk);) {
			const struct call_node *node = &walk.nodes[walk.at];
			root = node->parent ? root : node->label;
			weights[root] += walk.entering ? node->weight : 0;
		}
	}
	return weights;
}

/** How many slots lie from the first that has weight to the last. 0 without times. */
static uint64_t count_busy_slots(const struct profile *profile, const uint64_t *root_weights)
{
	uint64_t first_ns = UINT64_MAX, last_ns = 0;
	for (size_t i = 1; i < profile->roots.count; i++) {
		if (!root_weights[i])
			continue;
		first_ns = MIN(first_ns, profile->roots.items[i].slot_start_ns);
		last_ns = MAX(last_ns, profile->roots.items[i].slot_start_ns);
	}
	return last_ns ? (last_ns - first_ns) / profile->slot_ns + 1 : 0;
}

bool profile_refit_slots(struct profile *profile, bool *is_emptied)
{
	enum {
		SHORTEST_SLOT_NS = 1000, // a trace seldom tells the time more often
		LEAST_GAIN = 8,
	};
	*is_emptied = false;
	if (profile->slot_ns <= SHORTEST_SLOT_NS)
		return true;
	AUTO_FREE uint64_t *weights = profile_weigh_roots(profile);
	uint64_t slots = weights ? count_busy_slots(profile, weights) : 0;
	if (!slots || slots > profile->most_slots / LEAST_GAIN)
		return weights;
	uint64_t duration_ns = slots * profile->slot_ns;
	free_forest(&profile->trees);
	profile->slot_ns = 0;
	profile_fit_slots(profile,
			  MAX(duration_ns, (uint64_t)SHORTEST_SLOT_NS * profile->most_slots));
	*is_emptied = true;
	return true;
}

bool profile_add_tree(struct profile *profile, struct call_tree *tree)
{
	table_free(&tree->children);
	bool added = vec_push(&profile->trees, *tree);
	if (!added)
		call_tree_free(tree);
	*tree = (struct call_tree){ 0 };
	return added;
}

/** `path` holds the labels of a root and its frames. */
static uint32_t add_cut_stack(struct call_tree *cut, const uint32_t *path, size_t length,
			      uint32_t depth, uint32_t marker)
{
	uint32_t node = call_tree_child(cut, 0, path[0]);
	size_t first = 1;
	if (node && length - 1 > depth) {
		node = call_tree_child(cut, node, marker);
		first = length - depth;
	}
	for (size_t i = first; node && i < length; i++)
		node = call_tree_child(cut, node, path[i]);
	return node;
}

bool profile_limit_depth(struct profile *profile, struct call_tree *tree, uint32_t depth)
{
	uint32_t marker = profile_add_marker(profile, FRAME_TRUNCATED);
	struct call_tree cut = { 0 };
	AUTO_VEC(uint32_t) path = { 0 };
	bool ok = marker;
	for (struct tree_walk walk = tree_walk_below(tree, 0); ok && tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		if (!walk.entering) {
			path.count--;
			continue;
		}
		ok = vec_push(&path, node->label);
		if (!ok || (!node->weight && !node->count))
			continue;
		uint32_t end = add_cut_stack(&cut, path.items, path.count, depth, marker);
		ok = end;
		if (ok) {
			cut.nodes.items[end].weight += node->weight;
			cut.nodes.items[end].count += node->count;
		}
	}
	call_tree_free(tree);
	*tree = cut;
	return ok;
}

bool profile_compact(struct profile *profile)
{
	size_t nodes = 0;
	vec_for_each(tree, &profile->trees)
		nodes += tree->nodes.count;
	// Waiting until they have doubled keeps the work linear in the input.
	if (nodes <= 2 * profile->compacted_nodes)
		return true;
	struct call_tree merged = { 0 };
	if (!call_tree_merge(profile->trees.items, profile->trees.count, (struct relabelling){ 0 },
			     &merged)) {
		call_tree_free(&merged);
		return false;
	}
	free_forest(&profile->trees);
	profile->compacted_nodes = merged.nodes.count;
	return profile_add_tree(profile, &merged);
}

void profile_make_base(struct profile *profile)
{
	free_forest(&profile->base_trees);
	profile->base_trees = profile->trees;
	profile->trees = (call_forest){ 0 };
	profile->summary = (struct summary){ 0 };
	profile->compacted_nodes = 0;
}

bool profile_has_weight(const struct profile *profile)
{
	vec_for_each(tree, &profile->trees) {
		vec_for_each(node, &tree->nodes)
			if (node->weight)
				return true;
	}
	return false;
}

bool profile_has_event(const struct profile *profile, const call_forest *forest, uint32_t event)
{
	vec_for_each(tree, forest) {
		const struct call_node *nodes = tree->nodes.items;
		for (uint32_t i = call_tree_first_root(tree); i; i = nodes[i].next_sibling)
			if (profile->roots.items[nodes[i].label].event == event)
				return true;
	}
	return false;
}

static bool comes_before(const struct profile_event *a, const struct profile_event *b)
{
	return (COMPARE(a->rank, b->rank) ?: strcmp(a->name, b->name) ?: COMPARE(a, b)) < 0;
}

uint32_t profile_next_event(const struct profile *profile, uint32_t event)
{
	const struct profile_event *events = profile->events.items;
	uint32_t next = 0;
	for (uint32_t i = 1; i < profile->events.count; i++)
		if ((!event || comes_before(&events[event], &events[i])) &&
		    (!next || comes_before(&events[i], &events[next])) &&
		    profile_has_event(profile, &profile->trees, i))
			next = i;
	return next;
}

const char *profile_module_name(const struct profile *profile, uint32_t module)
{
	return module ? basename(profile->modules.items[module].path) : "";
}
