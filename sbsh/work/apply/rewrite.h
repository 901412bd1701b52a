/* Makes commits anew without their changes to left-out paths. */
#pragma once

#include "work/apply/commits.h"

/*
 * Messages, authors and dates stay, so the same commits always give the same result. A commit that
 * needs no change keeps its name and its signature. Each of tips is replaced by its counterpart.
 */
int rewrite_commits(const struct commits *commits, struct strv *tips, struct error *err);
