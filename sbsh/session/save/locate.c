#include "session/save/locate.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"
#include "work/rules.h"

#define CONFIG_BYTES_MAX (1024UL * 1024)

static bool is_top(const char *dir)
{
	auto_free char *git_dir = git_dir_of(AT_FDCWD, dir);
	auto_free char *head = git_dir ? xasprintf("%s/HEAD", git_dir) : NULL;
	struct stat st;

	return head && lstat(head, &st) == 0;
}

/* Like git, it stops at another file system, and takes no repository of another owner's. */
char *locate_prefix(const char *workspace)
{
	auto_free char *dir = xstrdup(workspace);
	struct stat own;
	struct stat st;

	if (is_top(workspace) || stat(workspace, &own) < 0)
		return xstrdup("");
	for (char *slash; (slash = strrchr(dir, '/'));) {
		*slash = '\0';
		if (stat(*dir ? dir : "/", &st) < 0 || st.st_dev != own.st_dev)
			break;
		if (is_top(dir))
			return st.st_uid == own.st_uid
			               ? xasprintf("%s/", workspace + strlen(dir) + 1)
			               : xstrdup("");
	}
	return xstrdup("");
}

/* A person's settings are often symlinks into a collection of them. */
static char *read_setting(const char *dir, const char *file, const char *section, const char *key)
{
	auto_free char *path = dir ? xasprintf("%s/%s", dir, file) : NULL;
	auto_free char *real = path ? xrealpath(path) : NULL;
	auto_buf struct buf text = { 0 };

	if (!real || git_file_read(AT_FDCWD, real, CONFIG_BYTES_MAX, &text) < 0)
		return NULL;
	return git_config_get(buf_bytes(&text), section, key);
}

bool locate_uses_sha256(const char *top)
{
	auto_free char *common = rules_common_dir(top);
	auto_free char *format = read_setting(common, "config", "extensions", "objectformat");

	return format && streq(format, "sha256");
}

char *locate_excludes(const char *top, const char *home)
{
	auto_free char *common = rules_common_dir(top);
	const char *const files[][2] = { { common, "config" },
		                         { home, ".gitconfig" },
		                         { home, ".config/git/config" } };
	auto_free char *value = NULL;

	for (size_t i = 0; i < ARRAY_LEN(files) && !value; i++)
		value = read_setting(files[i][0], files[i][1], "core", "excludesfile");

	const char *in_home = value ? text_after(value, "~/") : ".config/git/ignore";

	if (in_home && !home)
		return NULL;

	auto_free char *path =
		in_home ? xasprintf("%s/%s", home, in_home) : locate_absolute(top, value);

	return xrealpath(path);
}

const char *locate_saved_path(const struct save_spec *spec, const char *path)
{
	return path_below(path, spec->workspace) ?: path;
}

char *locate_absolute(const char *workspace, const char *path)
{
	if (path[0] == '/')
		return xstrdup(path);
	return xasprintf("%s%s%s", workspace, path[0] ? "/" : "", path);
}

int locate_open_top(const struct mirror *mirror, const char *path, const char **ret_rest)
{
	const char *rest = NULL;
	const char *top = mirror_view_top(mirror, path, &rest);

	if (!top)
		return -ENOENT;
	*ret_rest = rest[0] ? rest : ".";
	return dir_open(AT_FDCWD, top, O_PATH | O_DIRECTORY, 0);
}

int locate_open(const struct mirror *mirror, const char *path, int flags)
{
	const char *rest = NULL;
	auto_close int top_fd = locate_open_top(mirror, path, &rest);

	TRY(top_fd);
	return dir_open(top_fd, rest, flags | O_NOFOLLOW, RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
}
