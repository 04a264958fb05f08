#include "tree.h"

#include <inttypes.h>
#include <stdlib.h>

#include "support.h"

#define MAX_FOLDED_MIB 512

static uint32_t *find_slot(const struct tree *tree, uint32_t parent, uint32_t name)
{
	for (size_t i = ((uint64_t)parent << 32 | name) * 0x9e3779b97f4a7c15 >> 32;; i++) {
		uint32_t *slot = &tree->index[i & (2 * tree->room - 1)];
		if (!*slot ||
		    (tree->nodes[*slot].parent == parent && tree->nodes[*slot].name == name))
			return slot;
	}
}

static void grow(struct tree *tree)
{
	tree->room = tree->room ? 2 * tree->room : 4096;
	tree->nodes = resized(tree->nodes, tree->room, sizeof(*tree->nodes));
	free(tree->index);
	tree->index = zeroed(2 * tree->room, sizeof(*tree->index));
	for (uint32_t node = 1; node <= tree->count; node++)
		*find_slot(tree, tree->nodes[node].parent, tree->nodes[node].name) = node;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t name)
{
	if (tree->count + 1 >= tree->room)
		grow(tree);
	uint32_t *slot = find_slot(tree, parent, name);
	if (!*slot) {
		*slot = ++tree->count;
		tree->nodes[*slot] = (struct node){ parent, name, 0 };
	}
	return *slot;
}

void tree_print_stack(const struct tree *tree, uint32_t node, FILE *file)
{
	if (tree->nodes[node].parent != TREE_ROOT) {
		tree_print_stack(tree, tree->nodes[node].parent, file);
		putc_unlocked(';', file);
	}
	fputs_unlocked(tree->names[tree->nodes[node].name], file);
}

void tree_print_folded(const struct tree *tree, FILE *file)
{
	for (uint32_t node = 1; node <= tree->count; node++) {
		if (!tree->nodes[node].instructions)
			continue;
		tree_print_stack(tree, node, file);
		fprintf(file, " %" PRIu64 "\n", tree->nodes[node].instructions);
		if (ftell(file) >> 20 >= MAX_FOLDED_MIB)
			die("the true stacks take over %d MiB: trace a smaller run",
			    MAX_FOLDED_MIB);
	}
}
