/* Paths that are absent inside, as whiteouts in a layer above the real directory. */
#pragma once

#include "base/error.h"
#include "base/strv.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

/* Adds the glob for a path of the host, followed by glob, which is not escaped. */
void hide_add(struct strv *globs, const char *path, const char *glob);

/* Adds globs that are relative to the directory at path. */
void hide_add_relative(struct strv *globs, const char *path, const struct strv *relative);
/* The reverse: adds what is left of each absolute glob that leads into path. */
void hide_list_below(const struct strv *globs, const char *path, struct strv *relative);

/*
 * Where a glob passes through a symlink that leaves the directory source_fd, whose canonical path
 * is source, adds the glob for its other side. Failures are left for hide_fill_layer() to report.
 */
void hide_follow_links(struct strv *globs, const char *source, int source_fd);

/* Whether one of the absolute globs matches a canonical path or a directory that leads to it. */
bool hide_covers(const struct strv *globs, const char *path);

/*
 * Lists, sorted and relative, what the absolute globs hide in the directory source_fd, whose
 * canonical path is source. Reads only directories where a glob has a wildcard, so a large tree
 * costs no more than a small one.
 */
int hide_find(const struct strv *globs, const char *source, int source_fd, struct strv *found,
              struct error *err);

/*
 * Fills the empty directory layer_fd so that it hides those paths. shown_fd is the directory as the
 * overlay will have it, which under an idmapped mount has other owners.
 */
int hide_fill_layer(const struct strv *globs, const char *source, int source_fd, int shown_fd,
                    int layer_fd, struct error *err);
