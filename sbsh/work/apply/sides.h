/*
 * The three sides of a merge, as commits in a scratch repository: the branches "agent" and "host",
 * and their parent. They hold only the files that bear on the agent's changes.
 */
#pragma once

#include "work/apply/journal.h"
#include "work/apply/repository.h"

struct sides {
	const struct git_sandbox *sandbox;
	const struct host_repository *repository;
	const struct work *work;
	int workspace_fd;

	struct strv host_paths;       /* Sorted, and relative to the workspace. */
	struct journal_stamp *stamps; /* For each, as it was read. */
};

/* The trees' paths are from the repository's top, so that all of its attributes count. */
int sides_write(struct sides *sides, struct error *err);
/* Runs the command in that repository, with the person's files as its working tree. */
int sides_git(const struct sides *sides, struct git_command command, struct error *err);
/* Zero for a path that was not read. */
struct journal_stamp sides_stamp(const struct sides *sides, const char *path);
void sides_free(struct sides *sides);
