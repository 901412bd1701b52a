/* The session's side of `sbsh diff`. */
#pragma once

#include <stdint.h>

struct diff_request {
	uint32_t flags; /* enum inside_flags. */
	const char *workspace;
	const char *apply_command; /* As in struct patch_options. */
	const char *loss;          /* A line on work that was lost or set aside, or NULL. */
	const char *failure;       /* Why the saved work is out of date, or NULL. */
};

/* Answers the client on fd with a patch of the work in dir_fd. Fork first. */
void diff_request_serve(int fd, int dir_fd, const struct diff_request *request);
