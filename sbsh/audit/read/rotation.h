/* The names that logrotate gives: LOG.2.gz, LOG.1, or LOG-20260131.gz. */
#pragma once

#include "base/strv.h"

/* Appends the files that were rotated away from path, oldest first, and then path itself. */
void rotation_list(const char *path, struct strv *paths);
/* Puts each run of names from one log oldest first, as a shell's LOG* does not. */
void rotation_sort(struct strv *paths);
