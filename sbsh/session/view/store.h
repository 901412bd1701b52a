/* Versions of files, end to end in one file in memory. Failures are negative errnos. */
#pragma once

#include <sys/stat.h>

#include "base/pack.h"

/* A regular file, or a symlink and its target. A zeroed one is no file. */
struct version {
	uint32_t mode;
	uint64_t offset;
	uint64_t size;
};

struct store {
	int fd;
	uint64_t end;
	struct buf released; /* Of struct version, until store_trim(). */
};

/* The file lies in the working directory, and has no name. */
int store_open(struct store *ret_store);

/* Copies the file or symlink that st describes. Of a file that has grown, only st's size. */
int store_add_file(struct store *store, int dir_fd, const char *name, const struct stat *st,
                   struct version *ret_version);
/* The same with one of git's modes, following no symlink. A missing file leaves the version zeroed.
 */
int store_add_below(struct store *store, int top_fd, const char *path, struct version *ret_version);
int store_add_bytes(struct store *store, uint32_t mode, struct bytes content,
                    struct version *ret_version);
/* Zeroes the version. A fork can still read its content until store_trim(). */
void store_release(struct store *store, struct version *version);
void store_trim(struct store *store);

int store_read(const struct store *store, const struct version *version, struct buf *out);
/* Makes a file that does not exist yet. */
int store_write(const struct store *store, const struct version *version, struct timespec mtime,
                int dir_fd, const char *name);

/* These two compare as git does: content, type and the executable bit. */
bool store_equal(const struct store *store, const struct version *one, const struct version *other);
/* st describes the file, and has a mode of 0 if there is none. */
bool store_matches(const struct store *store, const struct version *version, int dir_fd,
                   const char *name, const struct stat *st);

/* Opens a name for reading without following a symlink, waiting or moving its time of access. */
int open_quietly(int dir_fd, const char *name, int flags);
/* dir_list() in the same way. */
int list_quietly(int dir_fd, struct strv *names);
