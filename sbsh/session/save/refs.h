/* Which refs the agent has made, moved or deleted, from git's files in the saved work. */
#pragma once

#include "session/save/scan.h"

/* Sets work's refs and commit_count. A repository that git cannot read has none. */
int refs_find(struct scan *scan, struct work *work, struct error *err);
