#include "diff/repository.h"

#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"

#define CONFIG_BYTES_MAX (1024UL * 1024)

static char *own_dir(int top_fd)
{
	return git_read_pointer(top_fd, ".git", "gitdir: ") ?: xstrdup(".git");
}

char *repository_place(int top_fd, const char *workspace)
{
	char link[PATH_MAX] = "";
	auto_free char *dir = readlinkat(top_fd, ".git", link, sizeof(link) - 1) > 0
	                              ? xstrdup(link)
	                              : own_dir(top_fd);
	const char *relative = dir[0] == '/' ? path_below(dir, workspace) : dir;

	if (!relative)
		return NULL;

	auto_free char *top = xasprintf("/proc/self/fd/%d", top_fd);
	auto_free char *path = xasprintf("%s/%s", top, relative);
	auto_free char *real_top = realpath(top, NULL);
	auto_free char *real = realpath(path, NULL);
	const char *place = real && real_top ? path_below(real, real_top) : NULL;

	return place ? xstrdup(place) : NULL;
}

bool repository_uses_sha256(int top_fd)
{
	auto_free char *dir = own_dir(top_fd);
	auto_free char *path = xasprintf("%s/%sconfig", dir, streq(dir, ".git") ? "" : "../../");
	auto_buf struct buf text = { 0 };

	return file_read(top_fd, path, CONFIG_BYTES_MAX, &text) == 0 &&
	       strcasestr(buf_str(&text), "objectformat = sha256");
}
