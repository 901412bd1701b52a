#include "container/worktree.h"

#include <fcntl.h>
#include <limits.h>

#include "base/fd.h"
#include "base/text.h"

/* The canonical form of the path that a file holds after prefix, which may be relative to base. */
static char *read_pointer(int dir_fd, const char *file, const char *prefix, const char *base)
{
	auto_buf struct buf text = { 0 };
	/* Root may be asking, and a link could lead to a device. */
	auto_close int fd = openat(dir_fd, file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 || fd_read_all(fd, PATH_MAX, &text) < 0)
		return NULL;
	buf_resize(&text, strcspn(buf_str(&text), "\r\n"));

	const char *path = text_after(buf_str(&text), prefix);

	if (!path)
		return NULL;

	auto_free char *full = xasprintf("%s/%s", path[0] == '/' ? "" : base, path);

	return realpath(full, NULL);
}

char *worktree_repository(const char *workspace, int workspace_fd)
{
	/* REPOSITORY/worktrees/NAME */
	auto_free char *own = read_pointer(workspace_fd, ".git", "gitdir: ", workspace);

	if (!own)
		return NULL;

	auto_free char *back_file = xasprintf("%s/gitdir", own);
	auto_free char *back = read_pointer(AT_FDCWD, back_file, "", own);
	auto_free char *expected = xasprintf("%s/.git", workspace);
	auto_free char *tail = xasprintf("/worktrees/%s", path_name(own));

	if (!back || !streq(back, expected) || path_below(own, workspace) ||
	    strlen(own) <= strlen(tail))
		return NULL;

	size_t len = strlen(own) - strlen(tail);

	return streq(own + len, tail) ? xstrndup(own, len) : NULL;
}
