/*
 * A stream socket that has a name in a directory, whose path may be too long for an address. Each
 * function returns a descriptor or a negative errno, and follows no symlink.
 */
#pragma once

/* Replaces any file of that name. Whoever can reach the directory may connect. */
int socket_file_listen(int dir_fd, const char *name);
int socket_file_connect(int dir_fd, const char *name);
