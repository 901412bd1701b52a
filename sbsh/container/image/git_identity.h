/*
 * The person's name, address and ignore rules, from git's settings outside the repository. Read the
 * files from the weakest to the strongest, and then call git_identity_finish().
 */
#pragma once

#include "base/buf.h"
#include "policy/profile.h"

#define INSIDE_GIT_IGNORE "/run/sbsh/gitignore"

struct git_identity {
	const struct profile *profile;
	const struct strv *hidden; /* Globs of files that are not read. */
	char *ignore_path;
	const char *further_rule; /* To follow the person's, or NULL. */

	struct buf settings; /* For the container's /etc/gitconfig. */
	char *ignore_rules;  /* For INSIDE_GIT_IGNORE, or NULL. */
};

void git_identity_read(struct git_identity *identity, const char *path);
/* The file that counts unless core.excludesFile names another. */
void git_identity_default_ignore(struct git_identity *identity, const char *path);
void git_identity_finish(struct git_identity *identity);
void git_identity_free(struct git_identity *identity);
