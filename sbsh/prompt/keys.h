/* What is typed at the prompt, with the signals that its terminal sends. */
#pragma once

#include <termios.h>

#include "base/pack.h"

/* What keys_next() yields besides bytes. */
enum {
	KEY_INTERRUPT = -1,
	KEY_END = -2, /* A hang-up, or a request to terminate. */
	KEY_RESIZE = -3,
};

struct keys {
	struct buf typed; /* Read from the terminal, and not used yet from next on. */
	size_t next;
	int signal_fd;
	int ending_signal;    /* The cause of KEY_END. */
	struct termios modes; /* As keys_begin() found them. */
};

int keys_open(struct keys *ret_keys);
void keys_close(struct keys *keys);

/* Between these two the terminal neither edits nor echoes. After them, typed is all unused. */
void keys_begin(struct keys *keys);
void keys_end(struct keys *keys);

/* Waits for a key. */
int keys_next(struct keys *keys);
/* Whether more has come already, as when text is pasted. */
bool keys_are_waiting(struct keys *keys);
/* Drops all keys until Ctrl-C, or until the prompt is told to end. */
void keys_discard(struct keys *keys);
