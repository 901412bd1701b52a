/* File systems by the kernel's mount API. Each list of options ends in a row without a key. */
#pragma once

/* Mounts are put together on a tmpfs over this directory, which every host has. */
#define STAGE "/proc/fs"

struct fs_option {
	const char *key;
	const char *value; /* NULL for a flag. */
};

#define FS_OPTIONS(...) ((const struct fs_option[]){ __VA_ARGS__, { NULL, NULL } })

/* Returns a detached mount with these MOUNT_ATTR flags, or a negative errno. */
int filesystem_mount(const char *type, const struct fs_option *options, unsigned attributes);

/*
 * For the file system whose mount has its top at path. It also empties the dentry cache, even if no
 * option changes.
 */
int filesystem_reconfigure(int dir_fd, const char *path, const struct fs_option *options);
