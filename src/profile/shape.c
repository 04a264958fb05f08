#include "profile/shape.h"

#include "base/words.h"
#include "model/wait.h"
#include "profile/function_name.h"
#include "profile/name_search.h"

struct unspool_error *shaping_add_pattern(name_patterns *patterns, const char *text)
{
	if (!*text)
		return error_usage("the value is empty");
	// A faulty regex is to be refused before a long recording is read.
	CLEANUP(name_search_free) struct name_search search = { 0 };
	struct unspool_error *err = name_search_start(&search, text, "");
	return err || vec_push(patterns, text) ? err : error_no_memory();
}

struct unspool_error *shaping_add_modules(struct shaping *shaping, const char *text,
					  struct arena *arena)
{
	if (name_pattern_is_regex(text) || !*text)
		return shaping_add_pattern(&shaping->modules, text);
	struct unspool_error *err = NULL;
	for (struct word word; !err && word_next(&text, ",", &word);) {
		const char *name = arena_string(arena, word.text, word.size);
		err = name ? shaping_add_pattern(&shaping->modules, name) : error_no_memory();
	}
	return err;
}

bool shaping_changes_stacks(const struct shaping *shaping)
{
	return shaping->focus.count || shaping->ignore.count || shaping->modules.count ||
	       shaping->hide.count || shaping->collapse;
}

void shaping_free(struct shaping *shaping)
{
	vec_free(&shaping->focus);
	vec_free(&shaping->ignore);
	vec_free(&shaping->modules);
	vec_free(&shaping->hide);
}

typedef const char *part_namer(const struct profile *profile, uint32_t number);

/** Sets `meant` for each of the numbers below `end` whose name the pattern means. */
static struct unspool_error *find_parts(const struct profile *profile, struct name_search *search,
					bool may_be_empty, part_namer *name_of, size_t end,
					bool *meant)
{
	for (size_t i = 1; i < end; i++)
		if (!name_search_offer(search, name_of(profile, i)))
			return error_no_memory();
	struct unspool_error *err = name_search_conclude(search, may_be_empty);
	for (size_t i = 1; !err && i < end; i++)
		meant[i] |= name_search_means(search, name_of(profile, i));
	return err;
}

static const char *function_name_of(const struct profile *profile, uint32_t function)
{
	return profile->functions.items[function].name;
}

static const char *module_path_of(const struct profile *profile, uint32_t module)
{
	return profile->modules.items[module].path;
}

struct unspool_error *profile_find_functions(const struct profile *profile,
					     const name_patterns *patterns, bool may_be_empty,
					     bool **meant)
{
	*meant = calloc(profile->functions.count + 1, sizeof(**meant));
	struct unspool_error *err = *meant ? NULL : error_no_memory();
	for (size_t i = 0; !err && i < patterns->count; i++) {
		const char *given = patterns->items[i];
		bool as_original = profile->has_matched_builds && !name_pattern_is_regex(given);
		AUTO_FREE char *pattern = strndup(
			given, as_original ? (size_t)name_of_original(given).size : SIZE_MAX);
		CLEANUP(name_search_free) struct name_search search = { 0 };
		if (!pattern)
			return error_no_memory();
		err = name_search_start(&search, pattern, "function");
		if (!err)
			err = find_parts(profile, &search, may_be_empty, function_name_of,
					 profile->functions.count, *meant);
	}
	return err;
}

static struct unspool_error *find_modules(const struct profile *profile,
					  const name_patterns *patterns, bool **meant)
{
	*meant = calloc(profile->modules.count + 1, sizeof(**meant));
	struct unspool_error *err = *meant ? NULL : error_no_memory();
	for (size_t i = 0; !err && i < patterns->count; i++) {
		const char *pattern = patterns->items[i];
		CLEANUP(name_search_free) struct name_search search = { 0 };
		err = name_search_start(&search, pattern, "module");
		bool is_path = !search.is_regex && strchr(pattern, '/');
		if (!err)
			err = find_parts(profile, &search, false,
					 is_path ? module_path_of : profile_module_name,
					 profile->modules.count, *meant);
	}
	return err;
}

struct shaper {
	struct profile *profile;
	const struct shaping *shaping;
	bool *focused, *ignored, *hidden; // by function
	bool *kept_modules;
};

static void shaper_free(struct shaper *shaper)
{
	free(shaper->focused);
	free(shaper->ignored);
	free(shaper->hidden);
	free(shaper->kept_modules);
}

/** What has become of an old stack, from its root down to one frame. */
struct shaped {
	uint32_t node;	 // in the new tree
	uint32_t doubt;	 // the marks of inferred frames that were dropped below `node`
	uint32_t module; // that the old stack ends in; a wait is in that of the function that waits
	bool is_focused, is_ignored;
	bool lost_its_frame; // so a function that was inlined there has no host
};

static uint32_t doubt_in(uint32_t flags)
{
	return flags & (FRAME_INFERRED | FRAME_DOUBT);
}

/** The node of the new stack whose place a recursive call takes, or 0. */
static uint32_t find_recursion(const struct shaper *shaper, const struct call_node *nodes,
			       struct shaped *stack, uint32_t function)
{
	enum recursion collapse = shaper->shaping->collapse;
	uint32_t doubt = stack->doubt;
	for (uint32_t i = stack->node; collapse && nodes[i].parent; i = nodes[i].parent) {
		const struct profile_frame *frame = &shaper->profile->frames.items[nodes[i].label];
		doubt = doubt ?: doubt_in(frame->flags);
		if (frame->flags & FRAME_MARKERS)
			break;
		if (frame->function == function) {
			stack->doubt = doubt;
			return i;
		}
		if (collapse == RECURSION_DIRECT)
			break;
	}
	return 0;
}

static uint32_t add_frame(struct shaper *shaper, struct call_tree *tree, uint32_t parent,
			  uint32_t label, uint32_t flags, uint32_t doubt)
{
	if (!(flags & (FRAME_INFERRED | FRAME_MARKERS)))
		flags |= doubt;
	label = profile_reflag_frame(shaper->profile, label, flags);
	return label ? call_tree_child(tree, parent, label) : 0;
}

/** Takes the stack one frame further. False when out of memory. */
static bool descend(struct shaper *shaper, struct call_tree *tree, struct shaped *stack,
		    uint32_t label)
{
	struct profile_frame frame = shaper->profile->frames.items[label];
	const struct profile_function *function = profile_function_of(shaper->profile, label);
	if (function->module || !is_wait_frame_name(function->name))
		stack->module = function->module;
	stack->is_focused |= shaper->focused[frame.function];
	stack->is_ignored |= shaper->ignored[frame.function];
	if (stack->is_ignored)
		return true;
	if (shaper->hidden[frame.function] && !(frame.flags & FRAME_MARKERS)) {
		stack->doubt = doubt_in(frame.flags) ?: stack->doubt;
		stack->lost_its_frame = true;
		return true;
	}
	uint32_t parent = stack->node;
	if (stack->lost_its_frame)
		frame.flags &= ~FRAME_INLINED;
	uint32_t replaced = find_recursion(shaper, tree->nodes.items, stack, frame.function);
	if (replaced) {
		const struct call_node *first = &tree->nodes.items[replaced];
		uint32_t inlined =
			shaper->profile->frames.items[first->label].flags & FRAME_INLINED;
		frame.flags = (frame.flags & ~FRAME_INLINED) | inlined;
		parent = first->parent;
	}
	stack->node = add_frame(shaper, tree, parent, label, frame.flags, stack->doubt);
	stack->doubt = 0;
	stack->lost_its_frame = false;
	return stack->node;
}

/** Adds what the old node weighs to its new stack, if that passes the filters. */
static bool weigh(struct shaper *shaper, struct call_tree *tree, struct shaped stack,
		  const struct call_node *old, bool counts_calls)
{
	const struct profile *profile = shaper->profile;
	uint64_t count = counts_calls && stack.lost_its_frame ? 0 : old->count;
	if (stack.is_ignored || !stack.is_focused || (!old->weight && !count) ||
	    (shaper->shaping->modules.count && !shaper->kept_modules[stack.module]))
		return true;
	struct call_node end = tree->nodes.items[stack.node];
	if (stack.doubt && end.parent)
		stack.node = add_frame(shaper, tree, end.parent, end.label,
				       profile->frames.items[end.label].flags, stack.doubt);
	if (!stack.node)
		return false;
	tree->nodes.items[stack.node].weight += old->weight;
	tree->nodes.items[stack.node].count += count;
	return true;
}

static bool shape_tree(struct shaper *shaper, const struct call_tree *old, struct call_tree *tree)
{
	const struct profile *profile = shaper->profile;
	AUTO_VEC(struct shaped) path = { 0 };
	bool counts_calls = false;
	for (struct tree_walk walk = tree_walk_below(old, 0); tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		if (!walk.entering) {
			path.count--;
			continue;
		}
		struct shaped stack = { .is_focused = !shaper->shaping->focus.count };
		if (path.count) {
			stack = *vec_last(&path);
		} else {
			uint32_t event = profile->roots.items[node->label].event;
			counts_calls = profile->events.items[event].counting == COUNTS_CALLS;
			stack.node = call_tree_child(tree, 0, node->label);
		}
		if (!stack.node || (path.count && !descend(shaper, tree, &stack, node->label)) ||
		    !vec_push(&path, stack) || !weigh(shaper, tree, stack, node, counts_calls))
			return false;
	}
	return true;
}

static bool shape_forest(struct shaper *shaper, call_forest *forest)
{
	vec_for_each(tree, forest) {
		struct call_tree shaped = { 0 };
		bool ok = shape_tree(shaper, tree, &shaped);
		table_free(&shaped.children);
		call_tree_free(tree);
		*tree = shaped;
		if (!ok)
			return false;
	}
	return true;
}

struct unspool_error *profile_shape(struct profile *profile, const struct shaping *shaping)
{
	if (!shaping_changes_stacks(shaping))
		return NULL;
	CLEANUP(shaper_free) struct shaper shaper = { .profile = profile, .shaping = shaping };
	struct unspool_error *err =
		error_wrap(profile_find_functions(profile, &shaping->focus, false, &shaper.focused),
			   "--focus");
	if (!err)
		err = error_wrap(
			profile_find_functions(profile, &shaping->ignore, true, &shaper.ignored),
			"--ignore");
	if (!err)
		err = error_wrap(
			profile_find_functions(profile, &shaping->hide, true, &shaper.hidden),
			"--hide");
	if (!err)
		err = error_wrap(find_modules(profile, &shaping->modules, &shaper.kept_modules),
				 "--dsos");
	if (err)
		return err;
	bool ok = shape_forest(&shaper, &profile->trees) &&
		  shape_forest(&shaper, &profile->base_trees);
	return ok ? NULL : error_no_memory();
}
