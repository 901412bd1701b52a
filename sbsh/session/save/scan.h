/* Sorts the view's changes into those to save and those to leave out. */
#pragma once

#include <sys/stat.h>

#include "session/save/save.h"
#include "work/git_sandbox.h"

struct scan_file {
	char *path; /* As in struct work_file. */
	enum work_kind kind;
	const struct mirror_change *change; /* NULL in a new directory. */
	struct stat st;                     /* In the view. A mode of 0 is no file. */
};

struct scan {
	const struct save_spec *spec;
	const struct work *before;
	char *prefix; /* As in struct work. */
	int view_fd;
	time_t began;
	struct strv denied;         /* With where the host's symlinks on those paths lead. */
	struct git_sandbox sandbox; /* Opened when git is first needed. */
	unsigned trees;             /* How many directories of rules the sandbox has. */

	struct scan_file *files;
	size_t count;
	struct strv omitted[OMISSION_COUNT];
	uint64_t fingerprint; /* Of all that decided the result; 0 if a file may still change
	                         unseen. */
};

#define SCAN_NONE ((struct scan){ .view_fd = -1, .sandbox = GIT_SANDBOX_NONE })

/* Call scan_free() whatever the result. */
int scan_open(const struct save_spec *spec, const struct work *before, struct scan *scan,
              struct error *err);
/* Whether scan_run() would find just what the last save did. It runs no git. */
bool scan_is_unchanged(struct scan *scan);
int scan_run(struct scan *scan, struct error *err);
void scan_free(struct scan *scan);

#define auto_scan __attribute__((cleanup(scan_free)))

int scan_need_git(struct scan *scan, struct error *err);
/* Opens a path of struct work_file's form in the view, through no symlink. */
int scan_open_path(const struct scan *scan, const char *path, int flags);
/* Differs once the file has changed. 0 while a further change could leave its times as they are. */
uint64_t scan_stamp(const struct stat *st);
uint64_t scan_base_stamp(const struct scan *scan, const struct mirror_change *change);
uint64_t scan_hash(uint64_t hash, const void *data, size_t len);

/* For the walk. Paths that are compared with the mirror's are absolute. */
void scan_clear(struct scan *scan);
void scan_add_file(struct scan *scan, const char *path, const struct scan_file *file);
const struct mirror_change *scan_find_change(const struct scan *scan, const char *absolute);
/* Whether there are changes below a directory. Adds the names in it that lead to them, if asked. */
bool scan_list_below(const struct scan *scan, const char *absolute, struct strv *names);
bool scan_was_ignored(const struct scan *scan, const char *path);
bool scan_is_git_dir(const struct scan *scan, const char *absolute);
bool scan_is_work_tree(const struct scan *scan, const char *absolute);
void scan_list_outer_git_dirs(const struct scan *scan, struct strv *dirs);
