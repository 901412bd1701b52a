/*
 * Runs the host's git on a repository of the view. Git sees nothing that the agent cannot, obeys
 * none of the agent's settings, and writes only to its own scratch directory.
 */
#pragma once

#include "session/view/state.h"
#include "work/git_sandbox.h"

#define HISTORY_WORK_TREE "checkout" /* Within GIT_SCRATCH. */

struct history {
	struct mirror *mirror;
	struct repository *repository;
	struct git_sandbox sandbox;
	bool sha256;
	struct error *err;
};

/* Call history_close() whatever the result. Git's index starts as a copy of the view's. */
int history_open(struct mirror *mirror, struct repository *repository, struct history *history,
                 struct error *err);
void history_close(struct history *history);

#define auto_history __attribute__((cleanup(history_close)))

/* These return git's status, which may be 0 or 1, or a negative errno. output may be NULL. */
int history_command(const struct history *history, struct git_command command);
int history_run(const struct history *history, const char *const *args, struct buf *output);
/* The same, with only the first line of the output, which the caller frees. */
int history_ask(const struct history *history, const char *const *args, char **ret_line);

/* The commit of HEAD on the host, and in the base; "" for none. The caller frees it. */
int history_host_head(const struct history *history, char **ret_commit);
int history_base_head(const struct history *history, char **ret_commit);

/* Copies the view's index to git's, or back. */
int history_load_index(const struct history *history);
int history_save_index(const struct history *history);
/* Copies a file within GIT_SCRATCH to a path of the view. */
int history_save_file(const struct history *history, const char *from, const char *to);
/* Copies the objects that git has made to the view. */
int history_save_objects(const struct history *history);

/* Lists, sorted, the files that differ between two trees. */
int history_diff(const struct history *history, const char *from, const char *to,
                 struct strv *files);
