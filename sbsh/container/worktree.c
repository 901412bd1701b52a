#include "container/worktree.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "git/repository.h"

/* The canonical form of the path that a file in the directory base holds after prefix. */
static char *read_pointer(int dir_fd, const char *file, const char *prefix, const char *base)
{
	auto_free char *path = git_read_pointer(dir_fd, file, prefix);
	auto_free char *full = path ? xasprintf("%s/%s", path[0] == '/' ? "" : base, path) : NULL;

	return full ? realpath(full, NULL) : NULL;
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
