/* One pass over the paths that the host has changed. */
#pragma once

#include "session/git/ignored.h"

struct pass {
	struct mirror *mirror;
	bool is_sync; /* No repository holds, and what both sides have changed is merged. */
	struct error *err;
	bool has_additions; /* The agent has new files that the host lacks. */
	bool rules_changed; /* A live path may no longer be ignored. */
	bool asks_again;    /* Whether live paths are still ignored. */
	bool reads_lazy;    /* Lazy paths are examined like any other. */
	struct ignore_checker ignores;
	struct git_sandbox merger;
	struct strv marked;   /* Files that have been given conflict markers. */
	struct strv unmerged; /* Files that could not be merged, and are as they were. */
};

/* A directory that the pass is in. A descriptor is negative where that layer lacks it. */
struct pass_dir {
	struct pass_dir *parent;
	struct tree *tree;
	struct node *node;
	const char *path;
	int host_fd;
	int upper_fd;
	int view_fd;       /* Opened by pass_open_view(). */
	char *const *next; /* The names that are still to come, or NULL. */
	unsigned depth;
	bool is_git;
	bool is_small; /* All below it is copied. */
};

/* A name in that directory. */
struct pass_entry {
	struct pass_dir *dir;
	const char *path;
	const char *name;
	struct stat st;  /* The host's. Its mode is 0 if there is nothing to copy. */
	bool is_revoked; /* The copy has to go, even from a held repository. */
	bool is_small;
};

struct pass pass_begin(struct mirror *mirror, bool is_sync, struct error *err);
/* Follows the host at and below each path. Those that it cannot follow yet become deferred. */
int pass_follow(struct pass *pass, const struct strv *paths);
void pass_end(struct pass *pass);

#define auto_pass __attribute__((cleanup(pass_end)))

/* The directory that an entry names. It gets a node if it has none. */
struct pass_dir pass_enter(const struct pass *pass, const struct pass_entry *entry);
void pass_dir_close(struct pass_dir *dir);

#define auto_pass_dir __attribute__((cleanup(pass_dir_close)))

/* Makes the directory in the view if it is missing. -EBUSY if the agent has a file in the way. */
int pass_open_view(struct pass_dir *dir);

enum entry_kind {
	ENTRY_ABSENT,
	ENTRY_HIDDEN,
	ENTRY_COPIED,
	ENTRY_LIVE,
	ENTRY_IGNORED, /* These three are live, for that reason. */
	ENTRY_LAZY,
	ENTRY_SPARSE,
};

/* Fills in the entry, and returns its kind or a negative errno. */
int entry_examine(struct pass *pass, struct pass_entry *entry);
/* -EFBIG, before any of it is copied, if a working tree has too many tracked files. */
int pass_check_tracked_count(const struct pass *pass, const struct pass_dir *dir);
/* -EFBIG if the base has no room for the file. */
int entry_check_size(const struct pass *pass, const struct pass_entry *entry);

/*
 * For an entry that is a file, a symlink or nothing, as its base is. -EBUSY if it has to wait, and
 * -EACCES if the account cannot read it.
 */
int entry_follow_file(struct pass *pass, const struct pass_entry *entry);
