/* Merges the agent's files with the person's by `git merge-tree`. It changes nothing. */
#pragma once

#include "work/apply/checkout.h"
#include "work/apply/sides.h"

struct merge {
	struct strv conflicts;
	/* What takes the workspace to the result, which has markers where there are conflicts. */
	struct checkout_file *files;
	struct strv paths; /* Those of files, side by side with them, */
	struct strv blobs; /* and their new objects. */
	int content_fd;
};

/* The caller sets content_fd to -1, and calls merge_free() whatever the result. */
int merge_sides(const struct sides *sides, struct merge *merge, struct error *err);
void merge_free(struct merge *merge);

#define auto_merge __attribute__((cleanup(merge_free)))
