/* The canonical path of a workspace that is to take writes. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/*
 * The agent stands in for the owner of a workspace that is not uid's, so that one must be reached
 * by no symlink that a third party could aim elsewhere. The caller frees the path.
 */
int workspace_path_resolve(const char *spelled, uid_t uid, char **ret_path, struct error *err);
