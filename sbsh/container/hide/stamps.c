#include "container/hide/stamps.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/pack.h"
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
	struct stamp stamp;

	if (!stamps->is_complete)
		return;
	stamps->is_complete = take(path, fd, &stamp) && is_settled(&stamp, stamps->began);
	pack_str(&stamps->files, path);
	pack_bytes(&stamps->files, &stamp, sizeof(stamp));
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

bool hide_stamps_hold(const struct hide_stamps *stamps)
{
	auto_git_tracked struct git_tracked tracked = { .dir_fd = AT_FDCWD };
	struct reader files = reader_of(stamps->files.data, stamps->files.len);
	struct reader answers = reader_of(stamps->answers.data, stamps->answers.len);
	bool holds = stamps->is_complete;

	while (holds && files.left > 0) {
		const char *path = reader_str(&files);
		struct bytes then = reader_bytes(&files);
		struct stamp now;

		holds = take(path, -1, &now) && then.len == sizeof(now) &&
		        memcmp(then.data, &now, sizeof(now)) == 0;
	}
	while (holds && answers.left > 0) {
		const char *path = reader_str(&answers);

		if (!reader_u32(&answers))
			git_tracked_skip_dir_of(&tracked, path);
		holds = git_tracks(&tracked, path) == (reader_u32(&answers) != 0);
	}
	return holds;
}

void hide_stamps_free(struct hide_stamps *stamps)
{
	buf_free(&stamps->files);
	buf_free(&stamps->answers);
}
