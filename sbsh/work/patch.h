/* Saved work as a patch for `git apply`, or as a summary. */
#pragma once

#include "work/work.h"

struct patch_options {
	bool summary;
	bool for_terminal; /* Control characters are made visible, and the patch may not apply. */
	/* The workspace as the host has it now, or -1. What the host has taken is left out. */
	int host_fd;
	const char *apply_command; /* For the line on commits: "sbshctl apply --session S". */
};

/*
 * Writes to out_fd, and appends lines for standard error to notes: what is left out, what the host
 * has changed too, and commits. Returns 0, 1 if the patch is incomplete, or a negative errno.
 */
int work_patch(const struct work *work, const struct patch_options *options, int out_fd,
               struct buf *notes, struct error *err);
