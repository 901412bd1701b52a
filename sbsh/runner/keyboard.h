/*
 * Takes the input pump's place for a command of a prompt. Keys that were typed ahead go to the
 * container's terminal first, and those that the command leaves unread come back for the next one.
 */
#pragma once

#include <pthread.h>

#include "runner/input_log.h"

struct keyboard {
	int from;              /* The caller's terminal. */
	int master;            /* Of the container's. */
	struct input_log *log; /* Does the writing. */
	struct buf waiting;    /* Taken from the caller, and not yet passed on. */
	bool holds_back;       /* Until the command has read what it was given. */
	bool echoes;           /* As the command left the terminal. */
	int stop_fd;
	pthread_t thread;
	bool is_running;
};

/* Takes the struct with its first four fields set. Returns 0 or a negative errno. */
int keyboard_start(struct keyboard *keyboard);
/* Call it when the command has ended. All unread keys are then in waiting. */
void keyboard_finish(struct keyboard *keyboard);
