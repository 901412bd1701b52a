/*
 * Globs for paths, as `hide` and `show` have them: fnmatch() for each component, and ** across
 * directories. Nothing here touches the system.
 */
#pragma once

#include "base/strv.h"

/* What is left of some globs in one directory. It borrows from them. A zeroed one is empty. */
struct glob_rests {
	const char **items;
	size_t len;
};

/* Returns whether a glob covers path. Adds what is left of each within path to rests, if given. */
bool glob_rests_at(const struct strv *globs, const char *path, struct glob_rests *rests);
/* Returns whether a rest matches name and ends there. Adds those that go on to below, if given. */
bool glob_rests_step(const struct glob_rests *rests, const char *name, struct glob_rests *below);
void glob_rests_free(struct glob_rests *rests);

#define auto_glob_rests __attribute__((cleanup(glob_rests_free)))

/* The length of the start of a glob that has no wildcard and no escape. */
size_t glob_literal_len(const char *glob);
bool glob_starts_at_any_depth(const char *glob);

/* Adds the glob for a path of the host, followed by glob, which is not escaped. */
void hide_add(struct strv *globs, const char *path, const char *glob);

/* Adds patterns that are relative to path. A wildcard without a slash applies at any depth. */
void hide_add_relative(struct strv *globs, const char *path, const struct strv *relative);
/* Adds what is left of each absolute glob that leads into path. */
void hide_list_below(const struct strv *globs, const char *path, struct strv *relative);

/* Whether one of the globs matches a canonical path or a directory that leads to it. */
bool hide_covers(const struct strv *globs, const char *path);
