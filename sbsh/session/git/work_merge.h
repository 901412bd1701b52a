/*
 * Merges the agent's work with the host's files as `sbshctl apply` does, but into the view. What it
 * leaves alone is left to the pass that follows, which merges each path by itself.
 */
#pragma once

#include "session/view/pass.h"
#include "work/apply/merge.h"

/* Changes nothing. The caller sets up and frees merge as for merge_work(). */
int work_merge_find(const struct pass *pass, const struct work *work, struct merge *merge);
/* Puts the result in the view, and the host's files that went into it in the base. */
int work_merge_take(struct pass *pass, const struct work *work, const struct merge *merge);
