/*
 * A stream socket that has a name in a directory, whose path may be too long for an address. Each
 * function returns a descriptor or a negative errno, and follows no symlink.
 */
#pragma once

#include <sys/types.h>

/* Replaces any file of that name. Its mode decides who may connect. */
int socket_file_listen(int dir_fd, const char *name, mode_t mode);
int socket_file_connect(int dir_fd, const char *name);
