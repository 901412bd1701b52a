/* Takes the agent's commits through a quarantine, and into the person's repository. */
#pragma once

#include "work/apply/repository.h"

struct commits {
	const struct git_sandbox *sandbox;
	const struct host_repository *repository;
	char *quarantine;     /* A repository in GIT_SCRATCH, whose objects git has hashed anew. */
	struct strv boundary; /* Commits that the person has. */
	struct strv new;      /* The agent's, parents first. */
	struct strv left_out; /* Hidden and denied paths that they touched, from the top. */
};

/*
 * Checks all that leads to tips, and refuses what touches paths outside the workspace or a .git.
 * Commits that touch left-out paths are made anew without those changes, and tips follow them.
 * git_dir is as in struct work_ref. commits needs its sandbox and repository set.
 */
int commits_check(struct commits *commits, const struct work *work, const char *git_dir,
                  struct strv *tips, struct error *err);
/* Adds the objects to the person's repository. No ref leads to them yet. */
int commits_import(const struct commits *commits, const struct strv *tips, struct error *err);
void commits_free(struct commits *commits);

/* Runs the command in the quarantine. ret_line, unless NULL, gets the first line of its output. */
int commits_git(const struct commits *commits, struct git_command command, char **ret_line,
                struct error *err);
