/*
 * The skip-worktree bits of the indexes that the agent has written in a layer. Such an index covers
 * the replacement from git_view_plan(), loses the bits at `git read-tree`, and would keep them for
 * a file that is no longer hidden.
 *
 * For new overlays call git_marks_retire() and then git_marks_add() for each view. Call
 * git_marks_apply() before each command.
 */
#pragma once

#include "base/error.h"
#include "base/pack.h"

/* A zeroed one is empty. It lasts as long as the process. */
struct git_marks {
	struct marked_index *items;
	size_t len;
};

/* The hidden and replaced paths of one working tree. */
struct git_hidden {
	struct strv tracked; /* By the host's index. */
	struct strv untracked;
	struct strv unmarked; /* Those of both kinds that the host has not skipped itself. */
};

void git_hidden_free(struct git_hidden *hidden);

#define auto_git_hidden __attribute__((cleanup(git_hidden_free)))

/* For git_marks_add(). git_dir is relative to the view, and so is worktree if it lies there. */
void git_marks_pack(struct buf *out, const char *git_dir, const char *worktree,
                    const struct git_hidden *hidden);
/* Nothing is hidden any more, until it is added again. */
void git_marks_retire(struct git_marks *marks);
void git_marks_add(struct git_marks *marks, const char *view_name, struct bytes packed);

/*
 * The two directories have each view's overlay and upper layer under its name. is_idle says that no
 * git is running there. Failure is silent, and the next call tries again: a full layer or a damaged
 * index must not keep the agent from the command that mends it.
 */
void git_marks_apply(struct git_marks *marks, const char *overlays, const char *uppers,
                     bool is_idle);

/* Whether path is one of the sorted paths, or lies below one. */
bool git_marks_cover(const struct strv *paths, const char *path);
/* Opens a directory of a view, and follows no symlink: the agent's could lead to the host's files.
 */
int git_marks_open_dir(int top_fd, const char *dir);
