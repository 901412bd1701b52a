/*
 * Changes the files of a tree, all or none, and follows no symlink in it.
 *
 *     checkout_lock(), checkout_stage(), checkout_swap(), checkout_commit(), checkout_close()
 *
 * Up to checkout_commit(), checkout_close() puts everything back. Meanwhile a directory
 * STAGING_NAME holds the files and the journal. If the process dies, the next checkout_lock()
 * finishes its work: by then a session may have taken the new files for applied, and a person may
 * have committed them. Only if an edit is in the way of that is everything put back.
 */
#pragma once

#include "work/apply/journal.h"

/* One path that differs. Modes are git's, with 0 for absence. */
struct checkout_file {
	const char *path;
	unsigned old_mode;
	struct journal_stamp old_stamp; /* From when the old content was read. */
	unsigned new_mode;
	off_t offset; /* Of the new content, in content_fd. */
	size_t size;
};

struct checkout {
	int top_fd;
	struct journal journal;
	struct strv staging_dirs; /* The top's first, then one for each other mount. */
	struct strv finished; /* The files of a dead checkout that checkout_lock() has finished. */
};

/*
 * Waits for other checkouts of the tree. The lock is top_fd's, and lasts until that is closed. Call
 * checkout_close() whatever the result.
 */
int checkout_lock(int top_fd, struct checkout *ret_checkout, struct error *err);
/* In its place, for a checkout whose process died after checkout_swap(): to commit, or close. */
int checkout_resume(int top_fd, struct checkout *ret_checkout, struct error *err);
/* Whether a checkout, live or dead, has begun to change the tree at this path. */
bool checkout_has_begun(const char *top);
/* Whether a live one has, and may yet put it back. */
bool checkout_is_under_way(const char *top);
/* Does all that needs free space. The files are in git's order. */
int checkout_stage(struct checkout *checkout, const struct checkout_file *files, size_t count,
                   int content_fd, struct error *err);
int checkout_swap(struct checkout *checkout, struct error *err);
int checkout_commit(struct checkout *checkout, struct error *err);
/* Fails only if something cannot be put back. */
int checkout_close(struct checkout *checkout, struct error *err);
