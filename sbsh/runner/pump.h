/*
 * Threads that copy one stream each. The caller's descriptors are shared with other processes and
 * cannot be made non-blocking, so a thread does the waiting. None is joined: they end with the
 * runner.
 */
#pragma once

#include "runner/input_log.h"
#include "runner/screen.h"

struct input_pump {
	int from;
	int to;
	struct input_log *log; /* Does the writing. */
	int end_of_file; /* The character that tells a terminal so; -1 for a pipe, which is closed.
	                  */
	pthread_mutex_t lock;
	_Atomic bool paused; /* While what is typed is meant for another job. */
	int stop_fd;         /* An eventfd where the line may leave jobs, or else -1. */
	size_t previewed;    /* Bytes put into the pipe and not yet taken from the caller. */
};

struct output_pump {
	int from; /* Closed when to is, so that the command gets its SIGPIPE. */
	int to;
	int stream;
	struct capture *capture;
	struct screen *screen; /* If it copies from the terminal. */
	int done_fd;           /* An eventfd that counts the pumps that have finished. */
	bool is_tracked; /* For output_pump_has_caught_up(), at the cost of a poll() for each read.
	                  */
	_Atomic bool is_busy;
	_Atomic bool has_ended;
	uint64_t mark;
	_Atomic int write_error; /* The errno, if output was lost though its reader is there. */
	_Atomic uint64_t total;
	bool is_bulk;
	_Atomic bool is_detached; /* Output then goes to the capture alone. */
};

/* Starts threads for the usual pumps while there is time. Any others start when they are needed. */
void pumps_prepare(void);

/* Each takes the struct with its first fields set, and returns 0 or a negative errno. */
int input_pump_start(struct input_pump *pump);
int output_pump_start(struct output_pump *pump);

/* The second tells whether all that had been written before the first has reached the caller. */
void output_pump_mark(struct output_pump *pump);
bool output_pump_has_caught_up(const struct output_pump *pump);

/* Call it when the command has ended. Input that it has not begun on stays with the caller. */
void input_pump_finish(struct input_pump *pump);
/* After that, if the container goes on: the job meets the end of its input. */
void input_pump_detach(struct input_pump *pump);
