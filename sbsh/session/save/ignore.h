/* Asks git which paths of one working tree it would leave untracked. */
#pragma once

#include "session/save/scan.h"
#include "work/git_sandbox.h"

/* Set the first three and zero the rest. Paths are relative to the workspace. */
struct ignore_scope {
	struct scan *scan;
	const char *dir;    /* The top of the working tree, or "" for the workspace's own. */
	const char *prefix; /* What git's paths have before those below dir. */

	char *tree; /* Where git has copies of the rules. */
	struct git_process git;
	bool has_tracked;
	struct strv tracked; /* Sorted. */
};

/* Call it for each directory, before asking about what is in it. */
int ignore_enter(struct ignore_scope *scope, const char *dir, struct error *err);
/* 1 if the rules match path and git tracks nothing at or below it, 0, or a negative errno. */
int ignore_check(struct ignore_scope *scope, const char *path, bool is_dir, struct error *err);
void ignore_scope_free(struct ignore_scope *scope);

#define auto_ignore_scope __attribute__((cleanup(ignore_scope_free)))
