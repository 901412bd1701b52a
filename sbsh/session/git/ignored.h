/* Asks the host's git, confined, which paths it ignores. */
#pragma once

#include "session/view/state.h"
#include "work/git_sandbox.h"

/* One git serves the questions about one working tree. A zeroed one has none running. */
struct ignore_checker {
	const char *top; /* These two are only compared. */
	const struct repository *repository;
	char *work_tree;
	struct git_sandbox sandbox;
	struct git_process git;
	struct strv asked;   /* The last batch of paths, below work_tree, */
	struct strv ignored; /* and those of them that git ignores. Both are sorted. */
};

/*
 * Returns 1 if the rules ignore the path, tracked or not, 0 if not, or a negative errno. next has
 * the names in the same directory that may be asked about next, sorted, and ends in NULL.
 */
int ignored_check(struct ignore_checker *checker, const struct mirror *mirror, const char *path,
                  char *const *next, struct error *err);
void ignored_end(struct ignore_checker *checker);
