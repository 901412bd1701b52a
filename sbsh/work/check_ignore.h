/* Talks to one `git check-ignore`, which goes by the rules alone, whatever is tracked. */
#pragma once

#include "work/git_sandbox.h"

/* So many bytes of paths fit a socket's buffer, so that sending never waits for a waiting git. */
#define CHECK_IGNORE_BATCH_BYTES 16384

/* git_finish() ends it. */
int check_ignore_start(const struct git_sandbox *sandbox, const char *git_dir,
                       const char *work_tree, struct git_process *ret_git, struct error *err);
/* Adds those of the paths, relative to the working tree, that git ignores. A failure ends git. */
int check_ignore_ask(struct git_process *git, const struct strv *paths, struct strv *ignored,
                     struct error *err);
