#include "policy/file/source.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "policy/file/fault.h"

#define LINKS_MAX 40

char *source_beside(const char *path, const char *name)
{
	return xasprintf("%.*s%s", *name == '/' ? 0 : (int)(path_name(path) - path), path, name);
}

/* Others may add to a sticky directory, but cannot replace what root has there. */
static int check_owner(const char *path, const struct stat *st, bool sticky_will_do,
                       struct error *err)
{
	bool writable = !S_ISLNK(st->st_mode) && (st->st_mode & (S_IWGRP | S_IWOTH));

	if (sticky_will_do && S_ISDIR(st->st_mode) && (st->st_mode & S_ISVTX))
		writable = false;
	if (st->st_uid == 0 && !writable)
		return 0;
	error_format(err, 0,
	             "%s can be changed by someone other than root, and the policy depends "
	             "on it; give it to root (chown root, chmod go-w)",
	             path);
	return -EPERM;
}

static int check_route(const char *path, unsigned *links, struct error *err);

static int check_step(const char *path, unsigned *links, struct error *err)
{
	char target[PATH_MAX] = "";
	struct stat st;

	if (lstat(path, &st) < 0)
		return error_set(err, errno, "cannot look at %s", path);
	TRY(check_owner(path, &st, true, err));
	if (!S_ISLNK(st.st_mode))
		return 0;
	if (++*links > LINKS_MAX)
		return error_set(err, ELOOP, "cannot follow %s", path);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return error_set(err, errno, "cannot follow %s", path);

	auto_free char *next = source_beside(path, target);

	return check_route(next, links, err);
}

/* Whoever can change a directory or a link on the way to a file can swap the file. */
static int check_route(const char *path, unsigned *links, struct error *err)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		auto_free char *step = xstrndup(path, (size_t)(end - path));

		TRY(check_step(step, links, err));
	}
	return 0;
}

int source_check_trust(const char *path, const struct stat *st, enum policy_trust trust,
                       struct error *err)
{
	unsigned links = 0;

	if (trust == POLICY_ANY_OWNER)
		return 0;

	auto_free char *cwd = *path == '/' ? xstrdup("") : realpath(".", NULL);

	if (!cwd)
		return error_set(err, errno, "cannot find the current directory");

	auto_free char *absolute = xasprintf("%s%s%s", cwd, *cwd ? "/" : "", path);

	TRY(check_owner(path, st, false, err));
	TRY(check_step("/", &links, err));
	return check_route(absolute, &links, err);
}

int source_charge(const char *name, size_t size, size_t *budget, struct error *err)
{
	if (size > *budget) {
		error_format(err, 0,
		             "%s takes the policy over its limit of 1 MiB (%lu bytes); "
		             "shorten it",
		             name, POLICY_BYTES_MAX);
		return -EFBIG;
	}
	*budget -= size;
	return 0;
}

int source_read(const char *path, enum policy_trust trust, size_t *budget, struct buf *out,
                struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, errno, "cannot open %s", path);
	if (!S_ISREG(st.st_mode))
		return error_msg(err, "%s is not a regular file; save the policy in one", path);
	TRY(source_check_trust(path, &st, trust, err));

	int result = fd_read_all(fd, *budget, out);

	if (result < 0 && result != -EFBIG)
		return error_set(err, -result, "cannot read %s", path);
	return source_charge(path, out->len, budget, err);
}

static int list_entries(DIR *stream, const char *dir, struct strv *paths, struct strv *notes,
                        struct error *err)
{
	for (;;) {
		errno = 0;

		const struct dirent *entry = readdir(stream);

		if (!entry)
			return errno ? error_set(err, errno, "cannot list %s", dir) : 0;
		if (fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0)
			strv_push(paths, xasprintf("%s/%s", dir, entry->d_name));
		else if (entry->d_name[0] != '.')
			strv_push(notes, xasprintf("%s/%s: not read, since its name does not end "
			                           "in .conf",
			                           dir, entry->d_name));
	}
}

int source_list(const char *dir, enum policy_trust trust, struct strv *paths, struct strv *notes,
                struct error *err)
{
	DIR *stream = opendir(dir);
	struct stat st;

	if (!stream) {
		int cause = errno;

		/* A link that leads nowhere may once have led to denies. */
		if (cause == ENOENT && lstat(dir, &st) < 0)
			return 0;
		return error_set(err, cause, "cannot open %s", dir);
	}

	int fd = dirfd(stream);
	int result = fd < 0 || fstat(fd, &st) < 0 ? error_set(err, errno, "cannot open %s", dir)
	                                          : source_check_trust(dir, &st, trust, err);

	if (result == 0)
		result = list_entries(stream, dir, paths, notes, err);
	closedir(stream);
	strv_sort_unique(paths);
	return result;
}
