#include "base/glob.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/buf.h"

static void *open_dir(const char *path)
{
	DIR *dir = opendir(path);

	if (!dir)
		die_if_short(errno);
	return dir;
}

static struct dirent *read_dir(void *dir)
{
	errno = 0;

	struct dirent *entry = readdir(dir);

	if (!entry)
		die_if_short(errno);
	return entry;
}

static void close_dir(void *dir)
{
	closedir(dir);
}

static int checked(int result)
{
	if (result < 0)
		die_if_short(errno);
	return result;
}

static int stat_target(const char *path, struct stat *st)
{
	return checked(stat(path, st));
}

static int stat_link(const char *path, struct stat *st)
{
	return checked(lstat(path, st));
}

void glob_add(const char *pattern, int flags, struct strv *paths)
{
	glob_t found = { .gl_opendir = open_dir,
		         .gl_readdir = read_dir,
		         .gl_closedir = close_dir,
		         .gl_stat = stat_target,
		         .gl_lstat = stat_link };

	if (glob(pattern, flags | GLOB_ALTDIRFUNC, NULL, &found) == GLOB_NOSPACE)
		out_of_memory();
	for (size_t i = 0; i < found.gl_pathc; i++)
		strv_add(paths, found.gl_pathv[i]);
	globfree(&found);
}

bool glob_ssh_list(const char *patterns, const char *const *names, size_t count, int flags)
{
	auto_buf struct buf escaped = { 0 };
	bool found = false;

	for (; *patterns; patterns++) {
		if (strchr("[\\", *patterns))
			buf_add_char(&escaped, '\\');
		buf_add_char(&escaped, *patterns);
	}
	for (char *rest = escaped.data, *pattern; (pattern = strsep(&rest, ","));) {
		for (size_t i = 0; i < count; i++) {
			if (fnmatch(pattern + (*pattern == '!'), names[i], flags) != 0)
				continue;
			if (*pattern == '!')
				return false;
			found = true;
		}
	}
	return found;
}
