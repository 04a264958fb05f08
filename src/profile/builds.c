#include "profile/builds.h"

#include "profile/function_name.h"
#include "profile/ranking.h"

enum side {
	IN_BASE = 1 << 0,
	IN_CURRENT = 1 << 1,
};

enum {
	COMMAND_SIZE = 15 // the kernel cuts a command's name to this
};

struct matcher {
	struct profile *profile;
	uint8_t *function_sides, *module_sides, *root_sides; // enum side, by number
	const char **originals;	  // by function: its name without the marks of a clone
	uint32_t *successors;	  // by module: the one that took its place, or 0
	uint32_t *frames, *roots; // new labels by old ones
	struct intern_set names;
	struct arena arena;
};

static void matcher_free(struct matcher *matcher)
{
	intern_free(&matcher->names);
	arena_free(&matcher->arena);
}

static void note_side(struct matcher *matcher, const call_forest *forest, enum side side)
{
	const struct profile *profile = matcher->profile;
	vec_for_each(tree, forest) {
		vec_for_each(node, &tree->nodes) {
			if (!node->parent) {
				matcher->root_sides[node->label] |= side;
				continue;
			}
			uint32_t function = profile->frames.items[node->label].function;
			matcher->function_sides[function] |= side;
			matcher->module_sides[profile->functions.items[function].module] |= side;
		}
	}
}

static bool find_originals(struct matcher *matcher)
{
	for (size_t i = 1; i < matcher->profile->functions.count; i++) {
		struct word name = name_of_original(matcher->profile->functions.items[i].name);
		uint32_t number = intern_bytes(&matcher->names, name.text, name.size);
		if (!number)
			return false;
		matcher->originals[i] = intern_get(&matcher->names, number)->bytes;
	}
	return true;
}

struct named_function {
	const char *name;
	uint32_t module;
};

static int by_name_and_module(const void *left, const void *right)
{
	const struct named_function *a = left, *b = right;
	return COMPARE((uintptr_t)a->name, (uintptr_t)b->name) ?: COMPARE(a->module, b->module);
}

/** Counts, by old module and new, the names that they share, and by module and 0 all its names. */
static bool count_shared_names(const struct matcher *matcher, struct table *shared)
{
	const struct profile *profile = matcher->profile;
	AUTO_VEC(struct named_function) functions = { 0 };
	for (size_t i = 1; i < profile->functions.count; i++) {
		struct named_function entry = { matcher->originals[i],
						profile->functions.items[i].module };
		if (entry.module && matcher->function_sides[i] && !vec_push(&functions, entry))
			return false;
	}
	vec_sort(&functions, by_name_and_module);
	size_t count = 0;
	vec_for_each(entry, &functions)
		if (!count || by_name_and_module(entry, &functions.items[count - 1]))
			functions.items[count++] = *entry;
	for (size_t i = 0, first = 0; i < count; i++) {
		const struct named_function *old = &functions.items[i];
		first = functions.items[first].name == old->name ? first : i;
		if (!table_set(shared, old->module, 0, table_get(shared, old->module, 0) + 1))
			return false;
		for (size_t j = first; matcher->module_sides[old->module] == IN_BASE && j < count &&
				       functions.items[j].name == old->name;
		     j++) {
			uint32_t new = functions.items[j].module;
			if (j != i && !table_set(shared, old->module, new,
						 table_get(shared, old->module, new) + 1))
				return false;
		}
	}
	return true;
}

/** How likely `new` took the place of `old`: by its path, its name or its functions. 0 if not. */
static uint64_t likeness(const struct profile *profile, const struct table *shared, uint32_t old,
			 uint32_t new)
{
	uint64_t names = table_get(shared, old, new);
	if (!strcmp(profile->modules.items[old].path, profile->modules.items[new].path))
		return (uint64_t)2 << 32 | names;
	if (!strcmp(profile_module_name(profile, old), profile_module_name(profile, new)))
		return (uint64_t)1 << 32 | names;
	return 2 * names > MIN(table_get(shared, old, 0), table_get(shared, new, 0)) ? names : 0;
}

static bool match_modules(struct matcher *matcher)
{
	const struct profile *profile = matcher->profile;
	CLEANUP(table_free) struct table shared = { 0 };
	if (!count_shared_names(matcher, &shared))
		return false;
	for (uint32_t old = 1; old < profile->modules.count; old++) {
		uint32_t *successor = &matcher->successors[old];
		uint64_t best = 0;
		for (uint32_t new = 1;
		     matcher->module_sides[old] == IN_BASE &&new < profile->modules.count; new ++) {
			uint64_t score = matcher->module_sides[new] == IN_CURRENT
						 ? likeness(profile, &shared, old, new)
						 : 0;
			if (score > best || (score && score == best &&
					     order_modules(profile, new, *successor) < 0)) {
				best = score;
				*successor = new;
			}
		}
	}
	return true;
}

static bool rename_frames(struct matcher *matcher)
{
	struct profile *profile = matcher->profile;
	for (size_t i = 1, end = profile->frames.count; i < end; i++) {
		struct profile_frame frame = profile->frames.items[i];
		uint32_t module = profile->functions.items[frame.function].module;
		struct profile_function function = { matcher->originals[frame.function],
						     matcher->successors[module] ?: module };
		frame.function = profile_add_function(profile, function);
		matcher->frames[i] = profile_add_frame(profile, frame);
		if (!matcher->frames[i])
			return false;
	}
	return true;
}

/** A command is named after its binary, so it follows that one's change of name. */
static const char *find_new_command(const struct matcher *matcher, const char *old,
				    size_t root_count)
{
	const struct profile *profile = matcher->profile;
	const char *found = NULL;
	for (uint32_t module = 1; module < profile->modules.count; module++) {
		if (!matcher->successors[module] ||
		    strncmp(profile_module_name(profile, module), old, COMMAND_SIZE) != 0)
			continue;
		const char *name = profile_module_name(profile, matcher->successors[module]);
		for (size_t i = 1; i < root_count; i++) {
			const char *command = profile->roots.items[i].command;
			if (!(matcher->root_sides[i] & IN_CURRENT))
				continue;
			if (!strcmp(command, old))
				return old;
			if (!strncmp(name, command, COMMAND_SIZE) &&
			    (!found || strcmp(command, found) < 0))
				found = command;
		}
	}
	return found ?: old;
}

static bool rename_roots(struct matcher *matcher)
{
	struct profile *profile = matcher->profile;
	for (size_t i = 1, end = profile->roots.count; i < end; i++) {
		struct profile_root root = profile->roots.items[i];
		if (matcher->root_sides[i] == IN_BASE)
			root.command = find_new_command(matcher, root.command, end);
		matcher->roots[i] = profile_add_root(profile, root);
		if (!matcher->roots[i])
			return false;
	}
	return true;
}

static void relabel(const struct matcher *matcher, call_forest *forest)
{
	vec_for_each(tree, forest) {
		vec_for_each(node, &tree->nodes)
			node->label =
				(node->parent ? matcher->frames : matcher->roots)[node->label];
	}
}

bool profile_match_builds(struct profile *profile)
{
	CLEANUP(matcher_free) struct matcher matcher = { .profile = profile };
	struct arena *arena = &matcher.arena;
	matcher.function_sides = arena_array(arena, uint8_t, profile->functions.count + 1);
	matcher.module_sides = arena_array(arena, uint8_t, profile->modules.count + 1);
	matcher.root_sides = arena_array(arena, uint8_t, profile->roots.count + 1);
	matcher.originals = arena_array(arena, const char *, profile->functions.count + 1);
	matcher.successors = arena_array(arena, uint32_t, profile->modules.count + 1);
	matcher.frames = arena_array(arena, uint32_t, profile->frames.count + 1);
	matcher.roots = arena_array(arena, uint32_t, profile->roots.count + 1);
	if (!matcher.function_sides || !matcher.module_sides || !matcher.root_sides ||
	    !matcher.originals || !matcher.successors || !matcher.frames || !matcher.roots)
		return false;
	note_side(&matcher, &profile->base_trees, IN_BASE);
	note_side(&matcher, &profile->trees, IN_CURRENT);
	if (!find_originals(&matcher) || !match_modules(&matcher) || !rename_frames(&matcher) ||
	    !rename_roots(&matcher))
		return false;
	relabel(&matcher, &profile->base_trees);
	relabel(&matcher, &profile->trees);
	profile->has_matched_builds = true;
	return true;
}
