/*
 * Once the agent has staged or committed, it holds that repository: git's files and the tracked
 * ones no longer follow the host, so that they stay of one piece.
 */
#pragma once

#include "session/view/state.h"

/* Works out which repositories are held, from all of the agent's changes. */
void hold_update(struct mirror *mirror, const struct mirror_changes *changes);
/* The repository that keeps path from following the host, or NULL. */
struct repository *hold_on(const struct mirror *mirror, const char *path);
