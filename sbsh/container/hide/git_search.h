/* Finds the git directories in a view, and those of their files that hold credentials. */
#pragma once

#include "base/error.h"
#include "base/pack.h"

/* Set the first three and zero the rest. Paths in the view are relative, and have no symlink. */
struct git_search {
	const char *source; /* The view's canonical path. */
	int fd;
	/* The caller may lack rights that the agent has, so what it cannot read is an error. */
	bool needs_rights;

	struct strv dirs;      /* The git directories. */
	struct strv worktrees; /* For each, the canonical path of its working tree, or "". */
	struct strv stripped;  /* The files that hold credentials. */
	struct buf contents;   /* For each, packed, what it is without them. */
	struct strv configs;   /* Those read so far. */
};

/* False if a search of the view fd would find nothing. It reads no file. */
bool git_search_is_needed(int fd, const struct strv *repositories);
/* repositories has each .git, bare repository and untracked .gitconfig* in the view. */
int git_search(struct git_search *search, const struct strv *repositories, struct error *err);
void git_search_free(struct git_search *search);

#define auto_git_search __attribute__((cleanup(git_search_free)))

/* git_strip_config() into an empty buffer, with any token of a well-known shape masked too. */
bool git_search_strip_config(struct bytes text, struct buf *out);
