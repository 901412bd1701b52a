/*
 * What takes a command's writes: one tmpfs, which holds /tmp and the upper layers of overlays of
 * the workspace and `mounts`. It lives in the mount namespace of a process set aside for it:
 * layer_open() once, then layer_mount(), layer_share() for each container, and layer_unmount().
 * The files outlast the overlays, which show the host as it was at layer_mount() or
 * layer_forget().
 *
 * Where root started the session, root makes the overlays: container/layer/mounts.h.
 */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "container/hide/git_marks.h"
#include "container/hide/hide.h"
#include "container/layer/mounts.h"

/* Within a shared tree. Besides these it has one directory for each view: layer_view_name(). */
#define LAYER_TMP "tmp"
#define LAYER_VAR_TMP "var-tmp"
#define LAYER_CHANGES "changes" /* For INSIDE_CHANGES. */
#define LAYER_DIFF "sbsh-diff"  /* For INSIDE_DIFF. */

struct layer_spec {
	const char *workspace; /* Canonical. */
	struct strv mounts;
	struct hide_spec hide;
	uint64_t size;
};

/* A directory of the host that takes writes. */
struct layer_source {
	struct host_dir host;
	char *name; /* From layer_view_name(). */
	/* Its directories, relative to the working directory. */
	char *hiding;
	char *upper;
	char *view;
	/*
	 * The workspace, or the part of this directory that is the workspace's repository. The
	 * caller copies it into the upper layer, and keeps the lower layer mask. Both are NULL for
	 * the rest.
	 */
	char *scope;
	char *mask;
};

struct layer_usage {
	uint64_t bytes;
	uint64_t files;
};

/* Globs, relative to the workspace. */
struct layer_omissions {
	struct strv hidden;
	struct strv hidden_parents; /* The host's directories that have a hidden file; no globs. */
	struct strv denied;
};

struct layer {
	struct session_mounts mounts;
	struct strv views;            /* The canonical paths of those that are mounted. */
	struct layer_source *sources; /* One for each of views, the workspace first. */
	struct strv whiteouts;        /* Those that layer_update() has put among the files. */
	unsigned updates;             /* How many views it has updated. */
	int mounts_fd;                /* Tells when the mount table has changed. */
	uint64_t size;                /* From the last layer_spec. */
	struct git_marks git_marks;
	struct layer_omissions
		omissions; /* They only grow, until layer_drop_earlier_omissions(). */
	struct layer_omissions latest_omissions;
	bool has_earlier_omissions;
	struct layer_usage
		copied;   /* The host's files in the upper layers, which count for no limit. */
	uint64_t allowed; /* From the last layer_limit(). */
	bool has_extra_room;
	uint64_t own_files; /* How many of the tmpfs's files are ours. */
	int listener_fd;    /* For requests from the containers: wire/inside.h. */
};

/*
 * Calls mounts_open() with root_fd. diff_fd is the program sbsh-diff, which is copied: an upgrade
 * unlinks that file, and it can then be mounted no more.
 */
int layer_open(int root_fd, int diff_fd, struct layer *ret_layer, struct error *err);
int layer_mount(struct layer *layer, const struct layer_spec *spec, struct error *err);
/*
 * In place of new overlays, while containers use these: hides what spec hides too, in every tree
 * that is shared from now on. The rest of spec but its size must be that of layer_mount().
 */
int layer_update(struct layer *layer, const struct layer_spec *spec, struct error *err);
/*
 * Leaves only what the last spec omits. Call it when a command with that spec begins alone: one
 * that a parked container brings may be older than the one before it.
 */
void layer_drop_earlier_omissions(struct layer *layer);
/* Before each command: corrects the skip-worktree bits of the agent's own git indexes. */
void layer_mark_indexes(struct layer *layer, bool is_idle);
/* A detached copy of the tree that layer_mount() has made, or a negative errno. */
int layer_share(struct error *err);
/*
 * Has the overlays look at the host anew, but for what is open or someone's directory in them.
 * Returns whether it could.
 */
bool layer_forget(struct layer *layer);
/* Whether the host has closed a directory that the agent has written in, outside the scopes. */
bool layer_has_closed_dir(const struct layer *layer);
/* Whether a view shows mounts, where the supervisor does not search for what to hide. */
bool layer_shows_mounts(const struct layer *layer);
/* Whether the host has mounted something within a view since the last call. */
bool layer_gained_mount(const struct layer *layer);
/* Every copy should be gone before the next layer_mount(). */
void layer_unmount(struct layer *layer);

struct layer_usage layer_usage(const struct layer *layer);
/* Lets the files grow to bytes, or to the layer's size if that is less. They keep what they have.
 */
int layer_limit(struct layer *layer, uint64_t bytes);
/* Lifts the limits by this much, for copies of the host's files, until layer_set_copied(). */
void layer_make_room(struct layer *layer, struct layer_usage room);
void layer_set_copied(struct layer *layer, struct layer_usage copied);
/* Fails if that has left the limits lifted, and they still cannot be set. */
int layer_take_room_back(struct layer *layer, struct error *err);

/* Where a shared tree has the view of this canonical path. The caller frees it. */
char *layer_view_name(const char *path);
