/* Wildcards. glob(3) takes any failure for "no such file"; glob_add() exits on a shortage. */
#pragma once

#include <fnmatch.h>
#include <glob.h>

#include "base/strv.h"

/* Adds the paths that match, with glob(3)'s flags. */
void glob_add(const char *pattern, int flags, struct strv *paths);

/*
 * Whether one of the names matches an OpenSSH pattern list, with fnmatch(3)'s flags. Commas
 * separate the patterns, only * and ? are wildcards, and a pattern that starts with ! overrules the
 * others.
 */
bool glob_ssh_list(const char *patterns, const char *const *names, size_t count, int flags);
