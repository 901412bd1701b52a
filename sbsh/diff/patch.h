/* One file's part of a patch in git's format, or its line of a summary. */
#pragma once

#include "diff/blob.h"
#include "diff/changes.h"

struct patch {
	FILE *out;
	bool summary;
	bool sha256;
	bool for_terminal; /* Control characters are made visible, and the patch may not apply. */
	size_t files;
	long lines[SIDE_COUNT]; /* Removed and added. */
};

/* The paths differ for a rename. Either both blobs are links, or neither is. */
void patch_add(struct patch *patch, const char *const paths[SIDE_COUNT],
               const struct blob blobs[SIDE_COUNT]);
void patch_finish(const struct patch *patch);
