/* Finds which of many paths exist by reading their directories, rather than by trying each. */
#pragma once

#include "verdict/index/index.h"

/* Adds the names in a directory, "." and ".." too. One that is absent has none. */
int existing_paths_list(const char *dir, struct strv *names, struct error *err);

/* paths are absolute and sorted. Adds all that exist to kept, and perhaps some that do not. */
void existing_paths_find(const struct index *index, struct index_list paths, struct strv *kept);
