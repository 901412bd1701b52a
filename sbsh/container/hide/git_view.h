/*
 * The files of git's that a view has in place of the host's: settings and logs without their
 * credentials, and indexes in which hidden and replaced files have the skip-worktree bit, so that
 * git takes none of them for deleted or changed.
 *
 * Call git_view_plan(), put the files in the hide layer, mount the overlay, and if it takes writes
 * pass the marks to git_marks_add().
 */
#pragma once

#include "container/hide/hide.h"

struct git_view_spec {
	const struct hide_spec *hide;
	const char *source; /* Canonical. */
	int fd;
	const struct strv *hidden; /* These two are from hide_find_with_repositories(). */
	const struct strv *repositories;
};

/* A zeroed one is empty. */
struct git_view {
	struct strv paths;      /* Of the files that are replaced; relative, and below the view. */
	struct bytes *contents; /* Of each. */
	struct bytes marks;     /* From git_marks_pack(). */
	struct buf packed;      /* What the bytes point into. */
};

/* Call git_view_free() whatever the result. */
int git_view_plan(const struct git_view_spec *spec, struct git_view *view, struct error *err);
void git_view_free(struct git_view *view);

#define auto_git_view __attribute__((cleanup(git_view_free)))

/*
 * For a view that is the single file fd, which has these two names. If it is git's settings and has
 * credentials, writes it without them to the free path copy. Returns 1 if so, 0 or a negative
 * errno.
 */
int git_view_copy_file(const char *path, const char *alias, int fd, const char *copy,
                       struct error *err);

/*
 * Adds the absolute paths of the files that a plan would be made from. It reads no index. It fails
 * if the caller cannot see what the account might.
 */
int git_view_list_sources(const struct git_view_spec *spec, struct strv *paths);
