#include "container/worktree.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"

#define CONFIG_BYTES_MAX (1024UL * 1024)

/* The canonical form of the path that a file in the directory base holds after prefix. */
static char *read_pointer(int dir_fd, const char *file, const char *prefix, const char *base)
{
	auto_free char *path = git_read_pointer(dir_fd, file, prefix);
	auto_free char *full = path ? xasprintf("%s/%s", path[0] == '/' ? "" : base, path) : NULL;

	return full ? realpath(full, NULL) : NULL;
}

/* own is REPOSITORY/worktrees/NAME, and has a file gitdir that names the worktree's .git. */
static char *of_linked_worktree(const char *top, const char *own)
{
	auto_free char *back_file = xasprintf("%s/gitdir", own);
	auto_free char *back = read_pointer(AT_FDCWD, back_file, "", own);
	auto_free char *expected = xasprintf("%s/.git", top);
	auto_free char *tail = xasprintf("/worktrees/%s", path_name(own));

	if (!back || !streq(back, expected) || strlen(own) <= strlen(tail))
		return NULL;

	size_t len = strlen(own) - strlen(tail);

	return streq(own + len, tail) ? xstrndup(own, len) : NULL;
}

/* A submodule's git directory names its working tree in core.worktree. */
static char *of_submodule(const char *top, const char *own)
{
	auto_free char *file = xasprintf("%s/config", own);
	auto_buf struct buf text = { 0 };

	if (git_file_read(AT_FDCWD, file, CONFIG_BYTES_MAX, &text) < 0)
		return NULL;

	auto_free char *named = git_config_get(buf_bytes(&text), "core", "worktree");
	auto_free char *full = named ? xasprintf("%s/%s", *named == '/' ? "" : own, named) : NULL;
	auto_free char *back = full ? realpath(full, NULL) : NULL;

	return back && streq(back, top) ? xstrdup(own) : NULL;
}

static char *repository_of(const char *top, int top_fd)
{
	auto_free char *own = read_pointer(top_fd, ".git", "gitdir: ", top);

	if (!own || path_below(own, top))
		return NULL;
	return of_linked_worktree(top, own) ?: of_submodule(top, own);
}

static bool is_shown(const char *path, const struct strv *mounts)
{
	for (size_t i = 0; i < mounts->len; i++) {
		auto_free char *mount = realpath(mounts->items[i], NULL);

		if (mount && path_below(path, mount))
			return true;
	}
	return false;
}

char *worktree_repository(const char *workspace, int workspace_fd, const struct strv *mounts)
{
	if (mounts->len == 0 || faccessat(workspace_fd, ".git", F_OK, 0) == 0)
		return repository_of(workspace, workspace_fd);

	auto_free char *top = worktree_find_top(workspace);
	auto_close int fd = top && is_shown(top, mounts) ? open(top, O_PATH | O_CLOEXEC) : -1;

	return fd < 0 ? NULL : repository_of(top, fd);
}

char *worktree_find_top(const char *path)
{
	auto_free char *top = xstrdup(path);

	for (; *top; *strrchr(top, '/') = '\0') {
		auto_free char *git_dir = git_dir_of(AT_FDCWD, top);
		auto_free char *head = git_dir ? xasprintf("%s/HEAD", git_dir) : NULL;

		if (head && access(head, F_OK) == 0)
			return take_ptr(&top);
	}
	return NULL;
}
