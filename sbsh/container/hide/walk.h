/* One pass over a directory tree, which applies the patterns of `hide` and its default together. */
#pragma once

#include "base/error.h"
#include "container/hide/homes.h"
#include "container/hide/stamps.h"
#include "git/tracked.h"

/* What the default hides in a directory. */
enum default_scope {
	SCOPE_NOTHING,
	SCOPE_NAMES,     /* Files that are named as credentials, and nothing further down. */
	SCOPE_PROJECT,   /* Untracked credentials. */
	SCOPE_HOME,      /* Those, and dot-files. */
	SCOPE_UNTRACKED, /* All that is untracked: this is a directory of credentials. */
	SCOPE_ALL,       /* All but the way to what is shown. */
};

struct hide_walk {
	const struct strv *hidden; /* Absolute globs. */
	const struct strv *shown;  /* Those of `show`. */
	const struct strv *kept;   /* Those again, and the views, which have walks of their own. */
	bool is_final; /* Otherwise what the caller may not read makes the result -EACCES. */
	bool was_denied;
	bool knows_owners;   /* A view's maker does not: it is in a user namespace. */
	bool crosses_mounts; /* Otherwise each mount point is hidden. */
	size_t names_left;

	struct strv *found;        /* Gains absolute paths. */
	struct strv *repositories; /* Likewise. */
	struct strv *linked;       /* Gains the globs for where a symlink leads those of hidden. */

	struct hide_stamps *stamps;
	struct homes homes;
	struct git_tracked tracked;
};

/* Walks the directory fd, whose path is canonical. -E2BIG once names_left is spent. */
int hide_walk(struct hide_walk *walk, const char *path, int fd, enum default_scope scope,
              struct error *err);
void hide_walk_free(struct hide_walk *walk);

/* Whether name is a Python environment, which some people call .env. */
bool hide_is_virtualenv(int dir_fd, const char *name);
