#include "container/layer/overwritten_files.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sha2.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"

/* The agent decides how many files there are to look at, and root does the looking. */
#define CHEAP_US 100000
#define REST_FACTOR 30

struct look {
	struct overwritten_files *overwritten_files;
	const char *workspace;
	int upper_fd;
	int base_fd;
};

static void name_mark(const char *path, char ret_name[SHA256_DIGEST_STRING_LENGTH])
{
	SHA256Data((const uint8_t *)path, strlen(path), ret_name);
}

/* Returns whether the mark is new. */
static bool mark(const struct overwritten_files *overwritten_files, const char *path)
{
	char name[SHA256_DIGEST_STRING_LENGTH];

	name_mark(path, name);
	return mknodat(overwritten_files->fd, name, S_IFREG | 0444, 0) == 0;
}

/* The agent may be putting a symlink in its place. */
static int open_below(int top_fd, const char *path)
{
	return dir_open(top_fd, *path ? path : ".", O_PATH | O_DIRECTORY,
	                RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

static void compare(struct overwritten_files *overwritten_files, const char *dir, const char *name,
                    int own_fd, int host_fd)
{
	struct stat own;
	struct stat host;

	if (streq(name, ".git") || fstatat(own_fd, name, &own, AT_SYMLINK_NOFOLLOW) < 0 ||
	    S_ISCHR(own.st_mode) || fstatat(host_fd, name, &host, AT_SYMLINK_NOFOLLOW) < 0 ||
	    S_ISDIR(own.st_mode) != S_ISDIR(host.st_mode))
		return;

	auto_free char *path = xasprintf("%s%s%s", dir, name, S_ISDIR(own.st_mode) ? "/" : "");

	if (mark(overwritten_files, path) && S_ISDIR(own.st_mode))
		strv_add(&overwritten_files->dirs, path);
}

static bool has_changed(const struct look *look, int dir_fd)
{
	struct stat st;

	return fstat(dir_fd, &st) == 0 &&
	       !clock_is_later(look->overwritten_files->looked, st.st_ctim);
}

/* dir is absolute, and ends in a slash. */
static void look_into(const struct look *look, const char *dir, bool is_known)
{
	const char *below = path_below(dir, look->workspace);
	auto_close int own_fd = below ? open_below(look->upper_fd, below) : -1;
	auto_close int host_fd = own_fd < 0 ? -1 : open_below(look->base_fd, below);
	auto_strv struct strv names = { 0 };

	if (host_fd < 0 || (is_known && !has_changed(look, own_fd) && !has_changed(look, host_fd)))
		return;
	dir_list(own_fd, ".", &names);
	for (size_t i = 0; i < names.len; i++)
		compare(look->overwritten_files, dir, names.items[i], own_fd, host_fd);
}

void overwritten_files_extend(struct overwritten_files *overwritten_files, const char *workspace,
                              int upper_fd, int base_fd)
{
	const struct look look = { overwritten_files, workspace, upper_fd, base_fd };
	auto_free char *top = xasprintf("%s/", workspace);
	size_t known = overwritten_files->dirs.len;
	uint64_t spent = clock_thread_us();
	struct timespec now;

	if (clock_us() < overwritten_files->rests_until)
		return;
	/* No file is stamped with an earlier time from here on. */
	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	look_into(&look, top, true);
	for (size_t i = 0; i < overwritten_files->dirs.len; i++)
		look_into(&look, overwritten_files->dirs.items[i], i < known);
	overwritten_files->looked = now;

	uint64_t cost = clock_thread_us() - spent;

	overwritten_files->rests_until = cost > CHEAP_US ? clock_us() + REST_FACTOR * cost : 0;
}

bool overwritten_files_has(int overwritten_files_fd, const char *workspace, const char *path)
{
	auto_free char *absolute = xasprintf("%s/%s", workspace, path);
	char name[SHA256_DIGEST_STRING_LENGTH];
	struct stat st;

	name_mark(absolute, name);
	return fstatat(overwritten_files_fd, name, &st, 0) == 0;
}
