/* Globs for paths, as `hide` has them. Nothing here touches the system. */
#pragma once

#include "base/strv.h"

/* Adds the glob for a path of the host, followed by glob, which is not escaped. */
void hide_add(struct strv *globs, const char *path, const char *glob);

/* Adds globs that are relative to the directory at path. */
void hide_add_relative(struct strv *globs, const char *path, const struct strv *relative);
/* The reverse: adds what is left of each absolute glob that leads into path. */
void hide_list_below(const struct strv *globs, const char *path, struct strv *relative);

/* Whether one of the globs matches a canonical path or a directory that leads to it. */
bool hide_covers(const struct strv *globs, const char *path);
