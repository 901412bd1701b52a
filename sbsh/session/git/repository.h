/* The host's repositories in and around the workspace, and which of them the agent holds. */
#pragma once

#include "git/index.h"
#include "session/view/mirror.h"
#include "session/view/node.h"

/* An index that is read when it is first needed. */
struct cached_index {
	bool is_read;
	struct git_index index;
};

struct repository {
	struct mirror_repository paths;
	bool is_told;   /* That it is behind. */
	bool is_locked; /* A git of the agent's is at work. */
	bool has_new_index;
	bool is_pinned; /* Since it became held, or was synced: pin.h. */
	char *pinned;   /* The commit that was pinned last, or NULL. */
	struct cached_index host_index;
	struct cached_index view_index;

	/* Each holds as long as the view's index has the stamp above it. */
	struct file_stamp index_stamp;
	bool is_staged;
	bool skips_more; /* Only that is new in it. */
	struct file_stamp unstaged_stamp;
	struct strv unstaged; /* Tracked files that came from the host with uncommitted edits. */
};

struct repositories {
	struct repository **items; /* Outer ones come before those within them. */
	size_t len;
};

/* Adds the repository whose .git lies in work_tree on the host, or looks at it anew. */
void repository_add(struct mirror *mirror, const char *work_tree);
void repository_remove(struct mirror *mirror, const char *work_tree);
/* The repository of the innermost working tree that holds path, or NULL. */
struct repository *repository_of(const struct mirror *mirror, const char *path);
/* The repository with the innermost git directory that holds path, or NULL. */
struct repository *repository_of_git_file(const struct mirror *mirror, const char *path);
bool repository_is_shown(const struct mirror *mirror, const struct repository *repository);

/* Whether it is a .git, or lies in a git directory. */
bool path_is_git(const struct mirror *mirror, const char *path);
/* Whether a file of git's is one of its locks. */
bool path_is_lock(const char *path);
bool repository_is_index(const struct repository *repository, const char *path);
/* Whether the file says what is checked out, staged or committed. */
bool repository_is_state(const struct repository *repository, const char *path);
/* Whether the file is HEAD or one of the person's branches. */
bool repository_is_head(const struct repository *repository, const char *path);
/* Adds the paths at and below which repository_is_state() holds. */
void repository_list_state(const struct repository *repository, struct strv *paths);
/* upper_stat() for a name in its git directory. */
struct stat repository_view_stat(const struct mirror *mirror, const struct repository *repository,
                                 const char *name);

/* An index that cannot be read is empty. Both last until repositories_forget_indexes(). */
const struct git_index *repository_host_index(const struct mirror *mirror,
                                              struct repository *repository);
const struct git_index *repository_view_index(const struct mirror *mirror,
                                              struct repository *repository);
void repositories_forget_indexes(struct mirror *mirror);
bool repository_host_tracks(const struct mirror *mirror, const char *path);
/* Whether the host's file, which st describes, is staged or committed in a repository that is
 * shown. */
bool repository_host_has_staged(const struct mirror *mirror, const char *path,
                                const struct stat *st);
