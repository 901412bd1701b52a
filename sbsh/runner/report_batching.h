/*
 * Lets init's reports gather in their socket while a command starts many programs. Taken one by
 * one, each would wake the runner, the supervisor and the syslog daemon. Init has sent each before
 * its program runs, and closing its socket ends the wait at once.
 */
#pragma once

#include <poll.h>
#include <stddef.h>
#include <stdint.h>

/* Starts zeroed. */
struct report_batching {
	uint64_t reads;
	uint64_t until;
};

/* Call it after each read from the socket. */
void report_batching_count(struct report_batching *report_batching, size_t bytes);
/* Sets the events to wait for, and returns the timeout for poll(), at the latest the deadline. */
int report_batching_apply(const struct report_batching *report_batching, struct pollfd *source,
                          uint64_t deadline);
