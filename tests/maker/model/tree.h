// The true call tree, with the instructions run on each stack.
#ifndef MAKER_TREE_H
#define MAKER_TREE_H

#include <stdint.h>
#include <stdio.h>

#define TREE_ROOT 0

struct node {
	uint32_t parent, name;
	uint64_t instructions;
};

struct tree {
	char **names;
	struct node *nodes; // the first is not used
	uint32_t *index;    // twice as long
	size_t count, room;
};

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t name);
void tree_print_stack(const struct tree *tree, uint32_t node, FILE *file);
void tree_print_folded(const struct tree *tree, FILE *file);

#endif
