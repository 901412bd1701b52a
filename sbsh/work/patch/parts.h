/* What the files that make a patch share. */
#pragma once

#include "work/git_sandbox.h"
#include "work/patch.h"

#define PATCH_REPOSITORY GIT_SCRATCH "/patch"
#define PATCH_BASE "refs/heads/base"
#define PATCH_WORK "refs/heads/work"
#define PATCH_BASE_SUBMODULES "refs/heads/base-submodules"
#define PATCH_WORK_SUBMODULES "refs/heads/work-submodules"

/* `git apply` cleans the host's file before it patches it, so a patch is against the clean form. */
enum conversion {
	CONVERT_NONE,    /* Line endings too: `git apply` keeps those that a patch spells out. */
	CONVERT_BUILTIN, /* ident and working-tree-encoding. */
	CONVERT_LFS,
};

struct patch_file {
	const struct work_file *file;
	char *path; /* As the patch has it. */
	enum conversion conversion;
	uint64_t move; /* If not 0, git gets this number as the content of both ends of a rename. */
};

struct patch {
	const struct work *work;
	struct git_sandbox sandbox;
	struct patch_file *files;
	size_t count;
};

enum host_state {
	HOST_UNCHANGED,
	HOST_CHANGED,
	HOST_HAS_TAKEN,
};

/* Returns an enum host_state, or a negative errno. */
int patch_compare_host(const struct patch *patch, const struct work_file *file, int host_fd,
                       struct error *err);
/* Sets each file's conversion from the host's attributes. */
int patch_find_conversions(struct patch *patch, struct error *err);
void patch_find_moves(struct patch *patch);
/* Makes the commits PATCH_BASE and PATCH_WORK. */
int patch_import(const struct patch *patch, struct error *err);
/* Whether the ref is the HEAD of an inner repository, which the agent has moved. */
bool patch_moves_head(const struct work *work, const struct work_ref *ref);
/* Makes the commits PATCH_BASE_SUBMODULES and PATCH_WORK_SUBMODULES. */
int patch_import_submodules(const struct patch *patch, struct error *err);
/* Appends `sbsh diff --stat`, made from the output of `git diff-tree --numstat -z`. */
void patch_summarise(const struct work *work, struct bytes numstat, struct buf *out);
/* Appends a path in git's quoted form, if it needs that. */
void patch_add_path(struct buf *out, const char *path);
