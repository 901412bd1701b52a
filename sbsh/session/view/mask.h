/*
 * The mask is the topmost lower layer. It has the directories that lead to live nodes, and in those
 * a whiteout for every other name of the host's. A directory under a whiteout lies wholly in the
 * upper layer, which is what lets the kernel rename it. Failures are negative errnos.
 */
#pragma once

#include "session/view/state.h"

/* In a merged directory and those below, covers all the host has but live nodes and their ways. */
void mask_fill_all(const struct tree *tree, const struct node *dir, const char *path);

/* These three take a name in the directory dir, and the name's absolute path. */
int mask_cover(const struct tree *tree, struct node *dir, const char *path);
int mask_show(const struct tree *tree, struct node *dir, const char *path);
/* For a name that the host no longer has. */
void mask_drop(const struct tree *tree, const struct node *dir, const char *path);
