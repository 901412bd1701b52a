#include "diff/repository.h"

#include <limits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"

#define CONFIG_BYTES_MAX (1024UL * 1024)

static char *own_dir(int top_fd)
{
	return git_read_pointer(top_fd, ".git", "gitdir: ") ?: xstrdup(".git");
}

char *tree_resolve(int top_fd, const char *relative)
{
	auto_free char *top = xasprintf("/proc/self/fd/%d", top_fd);
	auto_free char *path = xasprintf("%s/%s", top, relative);
	auto_free char *real_top = realpath(top, NULL);
	auto_free char *real = realpath(path, NULL);
	const char *place = real && real_top ? path_below(real, real_top) : NULL;

	return place ? xstrdup(place) : NULL;
}

char *repository_place(int top_fd, const char *workspace)
{
	char link[PATH_MAX] = "";
	auto_free char *dir = readlinkat(top_fd, ".git", link, sizeof(link) - 1) > 0
	                              ? xstrdup(link)
	                              : own_dir(top_fd);
	const char *relative = dir[0] == '/' ? path_below(dir, workspace) : dir;

	return relative ? tree_resolve(top_fd, relative) : NULL;
}

bool repository_uses_sha256(int top_fd)
{
	auto_free char *dir = own_dir(top_fd);
	auto_free char *pointer = xasprintf("%s/commondir", dir);
	auto_free char *common = git_read_pointer(top_fd, pointer, "");
	auto_free char *path = xasprintf("%s/config", common ?: dir);
	auto_buf struct buf text = { 0 };

	if (file_read(top_fd, path, CONFIG_BYTES_MAX, &text) < 0)
		return false;

	auto_free char *format = git_config_get((struct bytes){ buf_str(&text), text.len },
	                                        "extensions", "objectformat");

	return format && streq(format, "sha256");
}
