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
};

/* Returns 1 if the rules ignore the path, tracked or not, 0 if not, or a negative errno. */
int ignored_check(struct ignore_checker *checker, const struct mirror *mirror, const char *path,
                  struct error *err);
void ignored_end(struct ignore_checker *checker);
