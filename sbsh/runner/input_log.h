/*
 * Writes to a command's standard input, and captures those bytes once the command has read them.
 * One that only peeks at its input, or reopens the pipe to write it back, has not read it.
 * What is typed with echo off is not captured. Any thread may call these, after input_log_open().
 */
#pragma once

#include <termios.h>

#include "runner/capture.h"

/* A zeroed one has nothing to capture. */
struct input_log {
	pthread_mutex_t lock;
	struct capture *capture;
	int fd; /* The command's pipe, or the master of its terminal. */
	bool is_terminal;
	/* Set by the owner where the caller's terminal does the echoing; otherwise -1. */
	int outer_terminal;
	struct buf pending;   /* Written, and not yet known to be read. */
	struct buf is_secret; /* A flag for each of those bytes, on a terminal. */
	bool is_full;
};

/* Makes fd non-blocking. Returns 0 or a negative errno. */
int input_log_open(struct input_log *log, int fd, bool is_terminal, struct capture *capture);
/* As write(). */
ssize_t input_log_write(struct input_log *log, const char *data, size_t len);
/* Captures what the command has read by now. */
void input_log_update(struct input_log *log);
/* Closes the pipe, as soon as the command has read it all or has gone. */
void input_log_close_pipe(struct input_log *log);

/*
 * Opens the command's side of a terminal. Close it soon: the command's output ends only when the
 * last descriptor of that side has closed.
 */
int terminal_open_inner(int master);
/* Whether keys wait there for the command to read them. */
bool terminal_has_unread(int master);
