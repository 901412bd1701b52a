/* Getting the bytes of a policy from files that can be trusted. */
#pragma once

#include <sys/stat.h>

#include "base/buf.h"
#include "policy/policy.h"

/* Reads a regular file, and takes its size from *budget, the bytes that the policy has left. */
int source_read(const char *path, enum policy_trust trust, size_t *budget, struct buf *out,
                struct error *err);
/* Checks the owner of an open file, and of each directory and link on the way to it. */
int source_check_trust(const char *path, const struct stat *st, enum policy_trust trust,
                       struct error *err);
/* Takes size from *budget, or fails and names the limit. */
int source_charge(const char *name, size_t size, size_t *budget, struct error *err);

/*
 * Adds the path of each *.conf in dir, in byte order, and a note for each other file there.
 * A missing directory has none.
 */
int source_list(const char *dir, enum policy_trust trust, struct strv *paths, struct strv *notes,
                struct error *err);

/* The path of name in the directory that holds path. The caller frees it. */
NEVER_NULL char *source_beside(const char *path, const char *name);
