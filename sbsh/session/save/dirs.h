/* What `apply` has to know of directories, to notice that one was renamed. */
#pragma once

#include "session/save/scan.h"

/* Sets the dir_len of work's files, which are sorted. */
void dirs_measure(const struct scan *scan, struct work *work);
