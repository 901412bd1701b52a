/* The patterns of .gitignore files, as a stack that follows a walk. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct ignores {
	struct ignore *items;
	size_t len;
	size_t capacity;
};

/* Adds the patterns of a file, if it is a regular one, for the paths below dir ("" for the top). */
void ignores_read(struct ignores *ignores, int top_fd, const char *file, const char *dir);
/* Drops all but the first len patterns. With 0 it releases everything. */
void ignores_truncate(struct ignores *ignores, size_t len);
/* path lies below the directory of every pattern. Its parents are the caller's to judge. */
bool ignores_match(const struct ignores *ignores, const char *path, bool is_dir);
