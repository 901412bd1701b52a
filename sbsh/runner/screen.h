/* Whether a full-screen program is using a terminal, so that sbsh must not write on it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. One thread scans, and any may ask. */
struct screen {
	_Atomic bool is_alternate;
	unsigned matched; /* How much of ESC [ ? has come. */
	unsigned mode;
	bool names_alternate;
};

/* Follows a terminal's output, in which an escape sequence may lie across two calls. */
void screen_scan(struct screen *screen, const char *data, size_t len);

/* Whether the alternate screen is on, or the terminal is being read key by key. */
bool screen_is_taken(const struct screen *screen, int terminal_fd);
