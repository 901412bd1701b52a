/*
 * The agent's branches in one repository, as branches under sbsh/ in the person's:
 * branches_prepare(), branches_import(), branches_move(), and perhaps branches_move_back().
 */
#pragma once

#include "work/apply/commits.h"

struct branches {
	struct commits commits;
	const char *git_dir; /* As in struct work_ref. */
	struct strv sources; /* The agent's names: "main", or "HEAD". */
	struct strv tips;
	struct strv moved;  /* The person's names for those that change: "sbsh/main". */
	struct buf forward; /* Input for `git update-ref`. */
	struct buf back;
};

/* Changes nothing. Adds to notes what will not come back. The caller zeroes branches first. */
int branches_prepare(struct branches *branches, const struct git_sandbox *sandbox,
                     const struct host_repository *repository, const struct work *work,
                     struct strv *notes, struct error *err);
/* Adds the objects, those of Git LFS included. */
int branches_import(const struct branches *branches, const struct work *work, struct error *err);
/* All or none, and only from where they stood. */
int branches_move(const struct branches *branches, struct error *err);
int branches_move_back(const struct branches *branches, struct error *err);
void branches_free(struct branches *branches);
