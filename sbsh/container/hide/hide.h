/*
 * Which paths are absent inside. A supervisor calls hide_search() once for each command, and sends
 * the spec to whoever makes a view. That process calls hide_layer_make(), which calls hide_find().
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/pack.h"
#include "container/hide/glob.h"
#include "container/hide/stamps.h"

/* How many names one search may list. */
#define HIDE_NAMES_MAX 1000000

struct hide_spec {
	/* The rules. Paths are as the policy spells them. */
	struct strv tops;       /* The workspace, then `mounts`. Relative patterns apply in each. */
	struct strv toolchains; /* The other views. */
	struct strv patterns;   /* Of `hide`. */
	struct strv shown;      /* Of `show`. */
	struct strv withheld;   /* Absolute globs of files that no container may see. */
	struct strv edit_patterns; /* Like those of `hide`, for what stays out of patches. */
	const char *home;          /* The account's. Borrowed. */
	uid_t uid;
	size_t names_max;
	bool takes_stamps; /* For hide_is_current(), at the cost of a stat() for each directory. */
	/* For the maker of a view that shows mounts: hide_find() searches anew, and in those too.
	 */
	bool crosses_mounts;

	/* What hide_search() adds. The paths are canonical and sorted. */
	struct strv globs; /* Absolute: the patterns, withheld, and the default's fixed names. */
	struct strv edit_globs; /* edit_patterns, from the top of the workspace. */
	struct strv searched;   /* The directories whose search is complete. */
	struct strv found;
	struct strv repositories; /* Each .git, bare repository and untracked .gitconfig* met. */
	struct strv homes;        /* Those within the views that the name service has named. */

	/* For hide_is_current() and container/hide/cache.h. These are not packed. */
	size_t names_listed;
	struct buf resolved_rules;
	struct hide_stamps stamps;
};

/* Passes over a directory that the caller cannot read: hide_find() searches that one itself. */
int hide_search(struct hide_spec *spec, struct error *err);

/* Sets edit_globs alone, and lists no directory. */
void hide_resolve_edit_globs(struct hide_spec *spec);

/*
 * Whether a search by the rules of fresh, which is only to be freed afterwards, is sure to find
 * what that of searched did. It lists no directory.
 */
bool hide_is_current(const struct hide_spec *searched, struct hide_spec *fresh);

/*
 * Lists, sorted and relative, the hidden paths of the directory source_fd, whose canonical path is
 * source. A path need not exist. It reads nothing where hide_search() has been.
 */
int hide_find(const struct hide_spec *spec, const char *source, int source_fd, struct strv *found,
              struct error *err);

/* Also lists the repositories there, among which the path of source itself is "". */
int hide_find_with_repositories(const struct hide_spec *spec, const char *source, int source_fd,
                                struct strv *found, struct strv *repositories, struct error *err);

/* Whether an error means that the agent, too, would find nothing there. */
bool hide_is_dead_end(int errnum);

/* The rules change with the policy, and the results with the host's files. */
void hide_pack_rules(const struct hide_spec *spec, struct buf *out);
void hide_pack_results(const struct hide_spec *spec, struct buf *out);
void hide_unpack_rules(struct reader *in, struct hide_spec *spec);
void hide_unpack_results(struct reader *in, struct hide_spec *spec);
void hide_spec_free(struct hide_spec *spec);

#define auto_hide_spec __attribute__((cleanup(hide_spec_free)))
