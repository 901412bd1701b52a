/* Signals as a descriptor to poll. */
#pragma once

#include <stddef.h>

/* Blocks the signals of a list that ends in 0. Returns their descriptor or a negative errno. */
int signals_open(const int *signals);
/* The next pending signal, or 0. */
int signals_next(int fd);
/* Unblocks every signal and gives it its default action. */
void signals_reset(void);
/*
 * fd_write_all() for a process that has blocked SIGHUP, SIGINT, SIGQUIT or SIGTERM. Returns -EINTR,
 * and leaves the signal pending, if one comes while the reader takes nothing.
 */
int signals_write_all(int fd, const char *data, size_t len);
