#include "container/hide/stamps.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/pack.h"
#include "base/text.h"
#include "git/tracked.h"

/* The coarsest times of any file system. */
#define WHOLE_SECONDS_STEP 2

struct stamp {
	uint64_t device;
	uint64_t inode;
	int64_t seconds;
	int64_t nanoseconds;
};

static bool take(const char *path, int fd, struct stamp *ret_stamp)
{
	struct stat st = { 0 };
	bool is_known = (fd < 0 ? stat(path, &st) : fstat(fd, &st)) == 0 || errno == ENOENT;

	*ret_stamp = (struct stamp){ st.st_dev, st.st_ino, st.st_ctim.tv_sec, st.st_ctim.tv_nsec };
	return is_known;
}

/* A second change within one tick of the clock would leave the time as it is. */
static bool is_settled(const struct stamp *stamp, struct timespec began)
{
	if (stamp->nanoseconds == 0)
		return stamp->seconds + WHOLE_SECONDS_STEP < began.tv_sec;
	return stamp->seconds < began.tv_sec ||
	       (stamp->seconds == began.tv_sec && stamp->nanoseconds < began.tv_nsec);
}

void hide_stamps_begin(struct hide_stamps *stamps)
{
	stamps->is_complete = clock_gettime(CLOCK_REALTIME_COARSE, &stamps->began) == 0;
}

void hide_stamps_add(struct hide_stamps *stamps, const char *path, int fd)
{
	struct buf *list = fd < 0 ? &stamps->files : &stamps->dirs;
	struct stamp stamp;

	if (!stamps->is_complete)
		return;
	stamps->is_complete = take(path, fd, &stamp) && is_settled(&stamp, stamps->began);
	stamps->dir_count += fd >= 0;
	pack_str(list, path);
	pack_bytes(list, &stamp, sizeof(stamp));
}

void hide_stamps_add_answer(struct hide_stamps *stamps, const char *path, bool may_have_git,
                            bool is_tracked)
{
	if (!stamps->is_complete)
		return;
	pack_str(&stamps->answers, path);
	pack_u32(&stamps->answers, may_have_git);
	pack_u32(&stamps->answers, is_tracked);
}

static bool is_unchanged(const char *path, int fd, struct bytes then)
{
	struct stamp now;

	return take(path, fd, &now) && then.len == sizeof(now) &&
	       memcmp(then.data, &now, sizeof(now)) == 0;
}

static bool all_are_unchanged(const struct buf *packed)
{
	for (struct reader in = reader_of(packed->data, packed->len); in.left > 0;) {
		const char *path = reader_str(&in);

		if (!is_unchanged(path, -1, reader_bytes(&in)))
			return false;
	}
	return true;
}

/* consulted may be NULL. */
static bool answers_hold(const struct buf *packed, struct strv *consulted)
{
	auto_git_tracked struct git_tracked tracked = { .dir_fd = AT_FDCWD,
		                                        .consulted = consulted };

	for (struct reader in = reader_of(packed->data, packed->len); in.left > 0;) {
		const char *path = reader_str(&in);

		if (!reader_u32(&in))
			git_tracked_skip_dir_of(&tracked, path);
		if (git_tracks(&tracked, path) != (reader_u32(&in) != 0))
			return false;
	}
	return true;
}

bool hide_stamps_hold(const struct hide_stamps *stamps)
{
	return stamps->is_complete && all_are_unchanged(&stamps->files) &&
	       ((stamps->is_watched && tree_watch_is_quiet(stamps->watch_fd)) ||
	        all_are_unchanged(&stamps->dirs)) &&
	       answers_hold(&stamps->answers, NULL);
}

/* A stamp is checked once its directory is watched, so no change falls between the two. */
static bool watch_dirs(const struct buf *packed, struct tree_watch *watch, struct strv *dirs)
{
	for (struct reader in = reader_of(packed->data, packed->len); in.left > 0;) {
		const char *path = reader_str(&in);
		auto_close int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (fd < 0 || tree_watch_add(watch, fd) < 0 ||
		    !is_unchanged(path, fd, reader_bytes(&in)))
			return false;
		strv_add(dirs, path);
	}
	strv_sort_unique(dirs);
	return true;
}

static bool is_absent_from_watched(const char *path, const struct strv *dirs)
{
	auto_free char *dir = xstrndup(path, (size_t)(path_name(path) - path) - 1);
	struct stat st;

	return strv_find_sorted(dirs, dir) && lstat(path, &st) < 0 && errno == ENOENT;
}

bool hide_stamps_watch(struct hide_stamps *stamps, const struct strv *tops,
                       struct tree_watch *watch)
{
	struct hide_stamps watched = { .began = stamps->began,
		                       .is_complete = stamps->is_complete,
		                       .is_watched = true,
		                       .watch_fd = watch->fd };
	auto_strv struct strv dirs = { 0 };
	auto_strv struct strv paths = { 0 };

	if (!watch_dirs(&stamps->dirs, watch, &dirs) || !answers_hold(&stamps->answers, &paths))
		return false;
	strv_add_all(&paths, tops);
	strv_sort_unique(&paths);
	buf_add(&watched.files, buf_str(&stamps->files), stamps->files.len);
	for (size_t i = 0; i < paths.len; i++)
		if (!is_absent_from_watched(paths.items[i], &dirs))
			hide_stamps_add(&watched, paths.items[i], -1);
	/* A top that was replaced before it was stamped again is not the one that is watched. */
	if (!watched.is_complete || !all_are_unchanged(&stamps->dirs)) {
		hide_stamps_free(&watched);
		return false;
	}
	buf_add(&watched.dirs, buf_str(&stamps->dirs), stamps->dirs.len);
	hide_stamps_free(stamps);
	*stamps = watched;
	return true;
}

void hide_stamps_free(struct hide_stamps *stamps)
{
	buf_free(&stamps->files);
	buf_free(&stamps->dirs);
	buf_free(&stamps->answers);
}
