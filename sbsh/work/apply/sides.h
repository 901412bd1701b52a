/*
 * The three sides of a merge, as commits in a scratch repository: the branches "agent" and "host",
 * and their parent. They hold only the files that bear on the agent's changes. So that git
 * takes no directory for renamed that has other files, an empty SIDES_MARKER stands for those.
 */
#pragma once

#include "base/aside.h"
#include "work/apply/journal.h"
#include "work/apply/repository.h"

#define SIDES_MARKER ASIDE_PREFIX "0000000000000000"

struct sides {
	const struct git_sandbox *sandbox;
	const struct host_repository *repository;
	const struct work *work;
	int workspace_fd;

	struct strv host_paths;       /* Sorted, and relative to the workspace. */
	struct journal_stamp *stamps; /* For each, as it was read. */
	struct strv emptied;          /* The directories that the agent has left without a file. */
	struct strv strays;           /* As in struct host_renames. */
};

/* The trees' paths are from the repository's top, so that all of its attributes count. */
int sides_write(struct sides *sides, struct error *err);
/* Runs the command in that repository, with the person's files as its working tree. */
int sides_git(const struct sides *sides, struct git_command command, struct error *err);
/* False if the host has nothing at that path, or a directory without any file. */
bool sides_host_has_dir(const struct sides *sides, const char *dir);
/* Zero for a path that was not read. */
struct journal_stamp sides_stamp(const struct sides *sides, const char *path);
void sides_free(struct sides *sides);
