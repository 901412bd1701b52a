/* The programs of one command, each below the one that started it. */
#pragma once

#include <stdio.h>

#include "audit/read/entry.h"

/* Starts zeroed. */
struct tree {
	struct tree_node *nodes; /* The first is the root, which stands for no program. */
	size_t len;
	size_t capacity;
	size_t bytes;
	json_t *latest; /* The node of each living pid. */
	uint64_t left_out;
};

void tree_add_exec(struct tree *tree, const json_t *record);
void tree_add_exit(struct tree *tree, const json_t *record);
/* Prints it, if it has anything, and leaves it empty. */
void tree_flush(struct tree *tree, FILE *out);
