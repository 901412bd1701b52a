#include "git/tracked.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"

/* A directory on the way to a path. */
struct git_level {
	struct git_level *outer;
	char *prefix; /* Of the paths in it: empty, or ending in a slash. */
	bool is_read;
	struct git_index index;
};

static void enter(struct git_tracked *tracked, const char *path, size_t prefix_len)
{
	struct git_level *level = xmalloc(sizeof(*level));

	*level = (struct git_level){ tracked->innermost, xstrndup(path, prefix_len), false, { 0 } };
	tracked->innermost = level;
}

static void leave(struct git_tracked *tracked)
{
	struct git_level *level = tracked->innermost;

	tracked->innermost = level->outer;
	git_index_free(&level->index);
	free(level->prefix);
	free(level);
}

static const struct git_index *index_of(const struct git_tracked *tracked, struct git_level *level)
{
	int dir_fd = tracked->dir_fd;

	if (level->is_read)
		return &level->index;
	level->is_read = true;

	auto_free char *dir = git_dir_of(dir_fd, *level->prefix ? level->prefix : ".");
	auto_close int git_fd = dir ? openat(dir_fd, dir, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	if (tracked->consulted)
		strv_push(tracked->consulted, xasprintf("%s.git", level->prefix));
	if (tracked->consulted && dir)
		strv_push(tracked->consulted, xasprintf("%s/index", dir));
	if (git_fd >= 0)
		die_if_short(-git_index_read(git_fd, &level->index));
	return &level->index;
}

static void enter_dir_of(struct git_tracked *tracked, const char *path)
{
	while (tracked->innermost && !text_after(path, tracked->innermost->prefix))
		leave(tracked);
	if (!tracked->innermost)
		enter(tracked, path, path[0] == '/');
	for (const char *slash = path + strlen(tracked->innermost->prefix);
	     (slash = strchr(slash, '/'));)
		enter(tracked, path, (size_t)(++slash - path));
}

void git_tracked_skip_dir_of(struct git_tracked *tracked, const char *path)
{
	enter_dir_of(tracked, path);
	tracked->innermost->is_read = true;
}

bool git_tracks(struct git_tracked *tracked, const char *path)
{
	enter_dir_of(tracked, path);
	for (struct git_level *level = tracked->innermost; level; level = level->outer) {
		const struct git_index *index = index_of(tracked, level);

		if (index->len > 0 && git_index_has(index, path + strlen(level->prefix)))
			return true;
	}
	return false;
}

void git_tracked_free(struct git_tracked *tracked)
{
	while (tracked->innermost)
		leave(tracked);
}
