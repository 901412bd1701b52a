/* Merges the agent's files with the person's by `git merge-tree`. It changes nothing. */
#pragma once

#include "work/apply/checkout.h"
#include "work/apply/repository.h"

struct merge {
	struct strv conflicts;
	struct strv marked; /* Those of them that have markers, */
	struct strv moved;  /* and the new files that git has put in a renamed directory. */
	struct strv notes;  /* On the conflicts over directories. */
	/* What takes the workspace to the result, which has markers where there are conflicts. */
	struct checkout_file *files;
	struct strv paths; /* Those of files, side by side with them, */
	struct strv blobs; /* and their new objects. */
	int content_fd;
};

/* The caller sets content_fd to -1, and calls merge_free() whatever the result. */
int merge_work(const struct host_repositories *repositories, const struct work *work,
               int workspace_fd, struct merge *merge, struct error *err);
/* Where a file meets a directory, git moves the file to a name that ends with its side. */
NEVER_NULL char *merge_without_side(const char *path);
void merge_free(struct merge *merge);

#define auto_merge __attribute__((cleanup(merge_free)))
