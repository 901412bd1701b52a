/*
 * What a session's commands see of the workspace and its repository.
 *
 * The host's files are copied into the overlay's upper layer, and the same bytes are kept as the
 * base. A layer of whiteouts, the mask, covers the originals. So no change of the host's reaches a
 * command unnoticed, and directories can be renamed. Only git's objects and large ignored trees are
 * left to show through the overlay.
 *
 * Call mirror_new(), mirror_attach() and mirror_set_hiding(), and mirror_follow() before each
 * command. Paths are canonical and absolute, as both the host and the container have them.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "wire/changed_files.h"

/* A workspace is refused if its copy would pass either. */
#define MIRROR_FILES_MAX 250000
#define MIRROR_BYTES_MAX (2ULL << 30)

struct mirror;
struct work;

/* A path at which the view may differ from the base. */
struct mirror_change {
	char *path;
	/* The base: a regular file or a symlink, or 0 where the agent saw neither. */
	uint32_t base_mode;
	uint64_t base_size;
	uint64_t base_offset; /* No two versions have the same, so it serves as a stamp. */
	/*
	 * The view has a directory here, below which the base has nothing. Its files are not
	 * listed, since it may be a large ignored tree. They are all in the upper layer.
	 */
	bool is_new_dir;
	bool is_git; /* It lies in a git directory. New objects are listed too. */
};

struct mirror_changes {
	struct mirror_change *items; /* Sorted by path. */
	size_t len;
};

/* A repository of the host's that the view shows. Those that the agent has made are not known. */
struct mirror_repository {
	char *work_tree;  /* It may lie above the workspace. */
	char *git_dir;    /* Has HEAD and the index. */
	char *common_dir; /* Has the refs and objects. Differs only for a linked worktree. */
	bool is_held;     /* The agent has staged or committed, so it no longer follows the host. */
	bool is_behind;   /* Held, and the host has moved on. */
};

/* One overlay. The paths other than the first two are the caller's way to each directory. */
struct mirror_tree {
	const char *path;
	const char *scope; /* The part of it to copy. */
	const char *real;  /* The host's directory, for watches. */
	const char *host;  /* The same, to be read with the account's rights. */
	const char *mask;
	const char *upper;
	const char *view;
	bool reads_real;  /* Whether real will do in place of host. */
	bool has_lower;   /* Whether the overlay has the host's directory as a layer. */
	bool is_rootless; /* Whether the session mounted it, with only its own ids mapped. */
};

/* What the copies take in the upper layers, as long as the agent has deleted none. */
struct mirror_size {
	uint64_t files;
	uint64_t bytes;
};

/* No watch reports a write by an open mapping, or by a hard link in a directory without a watch. */
enum mirror_doubt {
	DOUBT_IF_SMALL, /* For a caller that waits. */
	DOUBT_IF_DUE,
	DOUBT_ALWAYS,
};

int mirror_new(struct mirror **ret_mirror, struct error *err);

/* For a session of one command: call it before the first copy, and when the command begins. */
void mirror_make_lazy(struct mirror *mirror);
/* Call it before a lazy mirror lists its changes. */
int mirror_read_lazy_bases(struct mirror *mirror, struct error *err);

/* Call it for each new overlay, the workspace's first. A path that it knows keeps its base. */
int mirror_attach(struct mirror *mirror, const struct mirror_tree *spec, struct error *err);
/* Call it next, and whenever the overlay's layer from hide_layer_make() has changed. */
int mirror_set_hiding(struct mirror *mirror, const char *path, const char *hiding,
                      struct error *err);
/* Lets go of the overlays. */
void mirror_detach(struct mirror *mirror);

/* Readable when mirror_mask_new() has work. If it is -1, call that now and then. */
int mirror_watch_fd(const struct mirror *mirror);
/* Keeps what the host has just made from the running commands. */
void mirror_mask_new(struct mirror *mirror);
/* Whether mirror_follow() has anything to do. */
bool mirror_is_stale(struct mirror *mirror);
/* Whether that includes files of git's, which may be the rest of a commit. */
bool mirror_has_git_changes(const struct mirror *mirror);
/* Brings in the host's changes to what the agent has left alone. The overlays then must forget. */
int mirror_follow(struct mirror *mirror, struct error *err);
/* Appends the lines that the next command should be told, once. */
void mirror_take_notice(struct mirror *mirror, struct buf *out);
/* Call it while commands run, and when the last has ended. */
void mirror_note_activity(struct mirror *mirror);
/* Has the next listing look at every file. Returns whether it will. */
bool mirror_doubt_view(struct mirror *mirror, enum mirror_doubt when);
/* As closed_dirs_exist(), for the trees that are not copied. */
bool mirror_has_closed_dir(const struct mirror *mirror);
struct mirror_size mirror_size(const struct mirror *mirror);

/* Saves the work as it is now, and opens it. If there is none, work stays as it is. */
typedef int mirror_save_work(void *context, struct work *work, struct error *err);

/* `sbsh sync`. Appends lines for the agent. Returns 0, 1 after a conflict, or a negative errno. */
int mirror_sync(struct mirror *mirror, mirror_save_work *save, void *context, struct buf *out,
                struct error *err);

/* The view of the innermost tree that holds a path, and the rest of the path; or NULL. */
const char *mirror_view_top(const struct mirror *mirror, const char *path, const char **ret_rest);
/* Where this process reaches a path. The caller frees them. The first is NULL outside the trees. */
char *mirror_view_path(const struct mirror *mirror, const char *path);
NEVER_NULL char *mirror_host_path(const struct mirror *mirror, const char *path);
/*
 * What keeps a file from being put at this path of the view: a directory there, or a file where it
 * needs a directory. Returns its path, which the caller frees, and opens its parent; or NULL.
 */
char *mirror_find_obstacle(const struct mirror *mirror, const char *path, int *ret_dir_fd);

/*
 * Lists what the agent has added, changed or deleted, ignored files included. Each file of a
 * deleted directory is listed. The cost grows with the changes alone.
 */
int mirror_list_changes(struct mirror *mirror, struct mirror_changes *changes, struct error *err);
void mirror_changes_free(struct mirror_changes *changes);

#define auto_mirror_changes __attribute__((cleanup(mirror_changes_free)))

/*
 * Lists the files, other than git's, that were made, changed or deleted since the last call. The
 * cost grows with these alone. Where there is no watch, a scan from after as_of is not repeated.
 */
void mirror_list_written(struct mirror *mirror, uint64_t as_of, struct changed_files *files);

/* Appends a file's bytes or a symlink's target. It works in a fork, until mirror_trim(). */
int mirror_read_base(const struct mirror *mirror, const struct mirror_change *change,
                     struct buf *out);
/* Frees the memory of bases that have been replaced. */
void mirror_trim(struct mirror *mirror);

/*
 * Makes these bytes the base of a path: to restore saved work, or after `apply`. A mode of 0 is no
 * file. The view is left alone. Once it equals the base, the path follows the host again.
 */
int mirror_set_base(struct mirror *mirror, const char *path, uint32_t mode, struct bytes content,
                    struct error *err);
/*
 * Call it after saved work has been written through the overlay. In a repository that the agent
 * holds, it puts the other tracked files back as the agent's index has them.
 */
int mirror_finish_restore(struct mirror *mirror, struct error *err);

/* NULL past the last. Valid until the next mirror_follow(). */
const struct mirror_repository *mirror_repository(const struct mirror *mirror, size_t index);
