/* The person's own repositories in and around a workspace, and git's container that shows them. */
#pragma once

#include "work/git_sandbox.h"
#include "work/work.h"

/* Paths are the same on the host and for git. */
struct host_repository {
	char *name;       /* As work_ref.repository. */
	char *top;        /* The working tree. */
	char *prefix;     /* From top to the workspace: "" or "apps/web/". */
	char *git_dir;    /* NULL if the host has no repository there. */
	char *common_dir; /* Has the objects and branches. */
	bool sha256;
	struct strv env; /* Lets a repository in GIT_SCRATCH read this one's objects. */
};

struct host_repositories {
	struct git_sandbox sandbox;
	struct host_repository *items; /* The workspace's first, then each other that has refs. */
	size_t len;
};

/* Of the host's files, git can write only the common_dir of those with refs. */
int host_repositories_open(const struct work *work, struct host_repositories *repositories,
                           struct error *err);
void host_repositories_close(struct host_repositories *repositories);

/* Sets env from common_dir, for a repository that the caller has found by itself. */
void host_repository_fill_env(struct host_repository *repository);

/* Runs git in the person's repository, and adds each line of its output to lines, unless NULL. */
int host_repository_git(const struct git_sandbox *sandbox, const struct host_repository *repository,
                        const char *const *args, const char *input, struct strv *lines,
                        struct error *err);
