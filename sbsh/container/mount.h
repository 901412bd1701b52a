/* The kinds of mount that a container is made of. Relative paths start at the working directory. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#include "base/error.h"
#include "base/filesystem.h"

#define MOUNT_READ_ONLY (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)

/* Mounts a new file system, making the directory if it is missing. */
int mount_new(const char *type, const char *target, unsigned long flags, const char *options,
              struct error *err);

/* A detached copy of the tree at source with these MOUNT_ATTR flags, or a negative errno. */
int mount_copy(const char *source, uint64_t attributes, struct error *err);

/* Attaches a detached mount, making a directory or a file for it if there is none. */
int mount_attach(int mount_fd, const char *target, struct error *err);

/* mount_copy(), then mount_attach(). */
int mount_bind(const char *source, const char *target, uint64_t attributes, struct error *err);

/* Makes one mount read-only, and not those beneath it. */
int mount_seal(const char *target, struct error *err);

/* Makes the directories that lead to path. */
int make_parents(const char *path);
