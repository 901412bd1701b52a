/*
 * Saved work: a session's changes, in a directory that is reached by its descriptor alone.
 *
 *   state    the format's version, a struct work, and a SHA-256 of both
 *   data.N   contents, end to end; only ever appended to, until data.N+1 replaces it
 *
 * A writer syncs the data, then writes the state aside, syncs it and renames it. So a kill or a
 * power loss leaves the old work or the new, whole, and readers need no lock. Other files in the
 * directory are left alone.
 *
 * To read: work_open(). To change: work_edit(), any work_add_*(), and work_commit().
 */
#pragma once

#include <sha2.h>

#include "base/error.h"
#include "base/pack.h"

#define WORK_VERSION 1

/* A file or a symlink. A zeroed one is absent. */
struct work_content {
	uint32_t mode; /* As in st_mode. */
	uint64_t offset;
	uint64_t size;
	uint8_t digest[SHA256_DIGEST_LENGTH];
};

enum work_kind {
	WORK_FILE,    /* For patches and `apply`. */
	WORK_DENIED,  /* The policy denies editing it: only restored. */
	WORK_GIT,     /* In a git directory: only restored. */
	WORK_PRIVATE, /* No file of the workspace's. See work_add_private(). */
	WORK_KIND_COUNT
};

struct work_file {
	/* Relative to the workspace, without "." or "..". A WORK_GIT outside it is absolute. */
	char *path;
	enum work_kind kind;
	struct work_content base; /* As the agent first saw it, or as the host last took it. */
	struct work_content work;
	bool is_applied; /* work_advance_base() set the base, which a live session has to adopt. */
	/*
	 * The length of a directory in path, or 0. For a new file, the deepest in which the agent
	 * saw files of the host's. For a deleted one, the highest that the agent has left without a
	 * file.
	 */
	uint32_t dir_len;
	uint64_t base_stamp; /* These two spare the reading of files that have not changed. */
	uint64_t work_stamp;
};

/* A branch, a tag, the stash or HEAD that the agent has made, moved or deleted. */
struct work_ref {
	char *repository; /* Its working tree, relative to the workspace: "" or a submodule's. */
	char *git_dir;    /* The WORK_GIT files below this path are the repository's. */
	char *name;       /* "refs/heads/main", or "HEAD". */
	char *base;       /* Object names, in hex; "" for none. */
	char *work;
	char *applied; /* What work was at the last work_advance_base(). */
};

enum work_omission {
	OMITTED_GIT,
	OMITTED_IGNORED,
	OMITTED_HIDDEN,
	OMITTED_DENIED,
	OMITTED_SPECIAL,
	OMITTED_UNREADABLE,
	OMITTED_HOLLOW,
	OMISSION_COUNT
};

struct work {
	char *workspace; /* Canonical, on the host. */
	char *prefix;    /* From its repository's top to the workspace: "" or "apps/web/". */
	bool sha256;     /* That repository's object format. */
	uint64_t began;  /* Seconds since the epoch. */
	uint64_t saved;
	uint64_t fingerprint;    /* Of all that the last save looked at. */
	struct work_file *files; /* Sorted by path. Some may equal their base. */
	size_t file_count;
	struct work_ref *refs;
	size_t ref_count;
	uint64_t commit_count; /* On pending refs, and not on their bases. */
	struct strv hidden;    /* Globs, for hide_covers(): what may not be handed back. */
	struct strv denied;
	struct strv omitted[OMISSION_COUNT];

	int dir_fd;
	int data_fd;
	uint64_t generation; /* The N of data.N. */
	uint64_t data_size;
	uint64_t committed_size;
	bool is_editing;
	bool must_compact;  /* What was dropped may not stay on the disk. */
	uint64_t max_bytes; /* If not 0, adding or committing past it gives -EDQUOT. */
	uint8_t state_digest[SHA256_DIGEST_LENGTH];
};

#define WORK_NONE ((struct work){ .dir_fd = -1, .data_fd = -1 })

/* -ENOENT if nothing is saved. -EBADMSG if the state is torn, foreign or of another version. */
int work_open(int dir_fd, struct work *ret_work, struct error *err);
/* The same under the writers' lock, which work_close() releases. Nothing saved is empty work. */
int work_edit(int dir_fd, struct work *ret_work, struct error *err);
int work_commit(struct work *work, struct error *err);
void work_close(struct work *work);
/* Removes the saved work, under the writers' lock. */
int work_remove(int dir_fd, struct error *err);

#define auto_work __attribute__((cleanup(work_close)))

/* These give -EBADMSG for content that does not match its digest. work_verify() reads it all. */
int work_read(const struct work *work, const struct work_content *content, struct buf *out,
              struct error *err);
int work_copy(const struct work *work, const struct work_content *content, int out_fd,
              struct error *err);
int work_verify(const struct work *work, struct error *err);

typedef int work_sink(void *context, const void *data, size_t len);

/* Gives the content to sink piece by piece. The sink returns 0 or a negative errno. */
int work_stream(const struct work *work, const struct work_content *content, work_sink *sink,
                void *context, struct error *err);

/* Replaces *content, which may be absent. If it has these bytes already, nothing is added. */
int work_add_bytes(struct work *work, struct bytes bytes, uint32_t mode,
                   struct work_content *content, struct error *err);
/* Reads at most size bytes of fd. If they are known's, nothing is added. */
int work_add_fd(struct work *work, int fd, uint64_t size, uint32_t mode,
                const struct work_content *known, struct work_content *ret_content,
                struct error *err);
/* Keeps bytes for the caller under a name that starts with "//", in place of any before. */
int work_add_private(struct work *work, const char *name, struct bytes bytes, struct error *err);

/* Writes the objects that the agent has added to a ref's git_dir into the directory objects_fd. */
int work_export_objects(const struct work *work, const char *git_dir, int objects_fd,
                        struct error *err);
/* Writes content at path below top_fd, aside and then renamed. It follows no symlink. */
int work_place(const struct work *work, const struct work_content *content, int top_fd,
               const char *path, struct error *err);

/* Opens the directory that holds path, through no symlink, and makes it if asked to. */
int work_open_parent(int top_fd, const char *path, bool make);

/* The new file is zeroed but for its path, and valid until the next. Call work_sort() after. */
struct work_file *work_append_file(struct work *work, const char *path);
void work_append_ref(struct work *work, const struct work_ref *ref);
void work_sort(struct work *work);
/* Empties files, refs and omitted. */
void work_free_lists(struct work *work);
struct work_file *work_find(const struct work *work, const char *path);
struct work_ref *work_find_ref(const struct work *work, const char *repository, const char *name);
/* Whether a path of the workspace is hidden, denied or git's own, and so never handed back. */
bool work_leaves_out(const struct work *work, const char *path);
/* Whether git would refuse this name, as some file system takes it for .git. */
bool name_means_git(const char *name);
/* Git's mode for it: 0100644, 0100755, 0120000, or 0. */
unsigned work_git_mode(const struct work_content *content);
/* Whether git would take the two for the same. */
bool work_same(const struct work_content *one, const struct work_content *other);
/* Whether it is a WORK_FILE that differs from its base. */
bool work_is_change(const struct work_file *file);
size_t work_count_changes(const struct work *work);
/* Whether the agent has made or moved it since the last `apply`. */
bool work_ref_is_pending(const struct work_ref *ref);
/* Whether there is nothing to hand back: no change, and no ref made or moved. */
bool work_is_empty(const struct work *work);
/*
 * After `apply`: the files and branches of applied become the base of what is saved in dir_fd now.
 * The branches of the repositories that the host lacks stay pending.
 */
int work_advance_base(int dir_fd, const struct work *applied,
                      const struct strv *absent_repositories, struct error *err);
