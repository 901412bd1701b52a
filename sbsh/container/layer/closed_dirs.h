/*
 * Where the upper layer has a directory, an overlay checks the host's directory of that name only
 * when it looks a file up. Files that it remembers stay in reach after the host has closed it.
 */
#pragma once

#include <stdbool.h>

/* Whether a directory that both trees have cannot be searched in host_fd. */
bool closed_dirs_exist(int upper_fd, int host_fd);
