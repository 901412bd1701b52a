/*
 * The steps of a checkout, written to disk before the first is taken. Each can be undone without
 * free space and without knowing whether it was taken, so any later process can roll them all back,
 * or take the rest.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/pack.h"

/* Tells whether a file has been replaced or written to. A rename leaves it as it is. */
struct journal_stamp {
	uint64_t inode;
	uint64_t size;
	uint64_t mtime_ns;
};

enum journal_action {
	JOURNAL_REMOVE, /* Moves a file, or a tree of empty directories, into the staging one. */
	JOURNAL_MKDIR,
	JOURNAL_CREATE, /* Moves a file out of the staging directory. */
	JOURNAL_ACTION_COUNT,
};

/* Both paths are relative to the tree's top. */
struct journal_step {
	enum journal_action action;
	char *path;
	char *staged;
	struct journal_stamp stamp;
};

struct journal {
	struct journal_step *steps;
	size_t len;
};

#define STAGING_NAME ".sbsh-apply"

struct journal_stamp journal_stamp_of(const struct stat *st);
/* Whether a path stays within a tree, and out of .git and STAGING_NAME in any case and depth. */
bool journal_may_change(const char *path);
/* An O_PATH descriptor of the directory that holds path, reached through no symlink. */
int journal_open_parent(int top_fd, const char *path);

/* 0 if the directory has only directories in it, at any depth, or a negative errno. */
int journal_check_holds_no_file(int dir_fd, const char *name);

/* Takes over staged. */
void journal_add(struct journal *journal, enum journal_action action, const char *path,
                 char *staged, struct journal_stamp stamp);
void journal_pack(const struct journal *journal, struct buf *out);
/* Adds to journal, which the caller frees whatever happens. False if anything is malformed. */
bool journal_unpack(struct reader *in, struct journal *journal);
void journal_free(struct journal *journal);

#define auto_journal __attribute__((cleanup(journal_free)))

/* Stops at the first step that fails, as on a file that no longer has its stamp. */
int journal_run(const struct journal *journal, int top_fd, struct error *err);
/* The same for the steps that have not been taken. */
int journal_finish(const struct journal *journal, int top_fd);
/* A file that someone has edited since it was created stays. */
int journal_undo(const struct journal *journal, int top_fd, struct error *err);
