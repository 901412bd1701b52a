/* Git's index, as plain data: versions 2 to 4, split or sparse, with SHA-1 or SHA-256. */
#pragma once

#include "base/arena.h"
#include "base/pack.h"
#include "git/entry.h"

#define GIT_INDEX_BYTES_MAX (256UL * 1024 * 1024)

/* A zeroed one is empty. */
struct git_index {
	struct git_entry *entries; /* Sorted by path and stage. */
	size_t len;
	size_t id_bytes;
	struct bytes extensions;
	struct buf files[2]; /* The index, and the shared part of a split one. */
	struct arena paths;
};

/*
 * Reads the file called "index" in the directory git_fd. Returns 0, -EBADMSG, -EFBIG or the error
 * of a file that cannot be read, and then leaves the index empty.
 */
int git_index_read(int git_fd, struct git_index *index);
/* The same for that file's content, which it takes over. */
int git_index_parse(int git_fd, struct buf *content, struct git_index *index);
void git_index_free(struct git_index *index);

#define auto_git_index __attribute__((cleanup(git_index_free)))

/* Whether the index has this path, or one below it. */
bool git_index_has(const struct git_index *index, const char *path);

/* Whether the two have the same paths, modes and objects. */
bool git_index_stages_same(const struct git_index *one, const struct git_index *other);
/* For two such: whether one has git pass over a file that other does not. */
bool git_index_skips_more(const struct git_index *one, const struct git_index *other);
/* The first entry of this path, or NULL. */
const struct git_entry *git_index_find(const struct git_index *index, const char *path);

/*
 * Tells git not to look at the working tree for this path or any below it: each gets the
 * skip-worktree bit, or goes if it was only meant to be added. A conflict stays as it is. This and
 * the next two return whether anything changed.
 */
bool git_index_skip(struct git_index *index, const char *path);

typedef bool git_path_test(const char *path, const void *context);

bool git_index_unskip(struct git_index *index, git_path_test *applies, const void *context);
/* Resolves conflicts with HEAD's version of the file. */
bool git_index_take_ours(struct git_index *index, git_path_test *applies, const void *context);

/* Appends the index as one file, without the caches that git can do without. */
void git_index_write(const struct git_index *index, struct buf *out);
