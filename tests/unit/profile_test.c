// Call trees and profiles, against sums over plain lists of stacks.
#include "profile/profile.h"
#include "unit.h"

enum {
	LABELS = 3,
	DEPTH = 5,
	PATHS = 1024, // (LABELS + 1) to the power of DEPTH
};

/** A path is a number whose digits are its labels. */
static void add_random_stacks(struct call_tree *tree, uint64_t *seed, size_t count,
			      uint64_t weights[PATHS])
{
	while (count--) {
		uint32_t node = 0, path = 0;
		for (uint64_t depth = 1 + random_below(seed, DEPTH); depth--;) {
			uint32_t label = 1 + random_below(seed, LABELS);
			node = call_tree_child(tree, node, label);
			path = path * (LABELS + 1) + label;
		}
		uint64_t weight = random_below(seed, 3);
		tree->nodes.items[node].weight += weight;
		weights[path] += weight;
	}
}

static void assert_canonical(const struct call_tree *tree, const uint64_t expected[PATHS])
{
	uint64_t weights[PATHS] = { 0 };
	uint32_t path = 0, visited = 0;
	for (struct tree_walk walk = tree_walk_below(tree, 0); tree_walk_next(&walk);) {
		const struct call_node *node = &walk.nodes[walk.at];
		if (!walk.entering) {
			path /= LABELS + 1;
			continue;
		}
		path = path * (LABELS + 1) + node->label;
		weights[path] = node->weight;
		assert_int_equal(walk.at, ++visited);
		assert_true(node->weight || node->first_child);
		assert_true(!node->next_sibling ||
			    walk.nodes[node->next_sibling].label > node->label);
	}
	assert_int_equal(visited + 1, tree->nodes.count);
	assert_memory_equal(weights, expected, sizeof(weights));
}

static void merging_sums_sorts_and_prunes(UNUSED void **state)
{
	for (uint64_t seed = 1, round = 0; round < 200; round++) {
		struct call_tree trees[30] = { 0 }, merged = { 0 };
		uint64_t weights[PATHS] = { 0 };
		size_t count = random_below(&seed, ARRAY_SIZE(trees));
		for (size_t i = 0; i < count; i++)
			add_random_stacks(&trees[i], &seed, random_below(&seed, 20), weights);
		assert_true(call_tree_merge(trees, count, (struct relabelling){ 0 }, &merged));
		assert_canonical(&merged, weights);
		for (size_t i = 0; i < count; i++)
			call_tree_free(&trees[i]);
		call_tree_free(&merged);
	}
}

static void memory_follows_the_distinct_stacks(UNUSED void **state)
{
	CLEANUP(profile_free) struct profile profile = { 0 };
	uint64_t seed = 1, weights[PATHS] = { 0 };
	for (int input = 0; input < 1000; input++) {
		struct call_tree tree = { 0 };
		add_random_stacks(&tree, &seed, 50, weights);
		assert_true(profile_add_tree(&profile, &tree) && profile_compact(&profile));
		size_t nodes = 0;
		vec_for_each(kept, &profile.trees)
			nodes += kept->nodes.count;
		assert_in_range(nodes, 1, PATHS);
	}
	CLEANUP(call_tree_free) struct call_tree merged = { 0 };
	assert_true(call_tree_merge(profile.trees.items, profile.trees.count,
				    (struct relabelling){ 0 }, &merged));
	assert_canonical(&merged, weights);
}

static void a_kernel_frame_is_the_same_wherever_the_kernel_lay(UNUSED void **state)
{
	CLEANUP(profile_free) struct profile profile = { .keeps_lines = true };
	uint32_t function =
		profile_add_function(&profile, (struct profile_function){ .name = "f" });
	struct profile_frame one = { function, 0, 0x1000, "f.c", 7 }, other = one;
	other.offset = 0x2000;
	assert_int_not_equal(profile_add_frame(&profile, one), profile_add_frame(&profile, other));
	one.flags = other.flags = FRAME_KERNEL;
	assert_int_equal(profile_add_frame(&profile, one), profile_add_frame(&profile, other));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(merging_sums_sorts_and_prunes),
		cmocka_unit_test(memory_follows_the_distinct_stacks),
		cmocka_unit_test(a_kernel_frame_is_the_same_wherever_the_kernel_lay),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
