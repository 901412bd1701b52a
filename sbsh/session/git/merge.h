/* Merges one file three ways, with the host's git. */
#pragma once

#include "session/view/store.h"
#include "work/git_sandbox.h"

#define MERGE_BYTES_MAX (32UL * 1024 * 1024)

struct merge {
	const struct version *base;
	const struct version *hosts;
	struct version agents;

	struct version result; /* None for binary files. The caller releases it. */
	bool has_conflict;     /* The result has markers. */
};

/* Opens the sandbox if it is GIT_SANDBOX_NONE. */
int merge_file(struct store *store, struct git_sandbox *sandbox, struct merge *merge,
               struct error *err);
