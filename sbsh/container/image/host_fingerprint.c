#include "container/image/host_fingerprint.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/glob.h"
#include "base/pack.h"
#include "base/text.h"
#include "container/hide/layer.h"
#include "container/worktree.h"

#define ACL_BYTES_MAX 4096

enum detail {
	IDENTITY,
	IDENTITY_OF_LINK,
	TIMES,
	TIMES_OF_FILE, /* A directory changes too often, and to no effect on the container. */
};

static void add_time(struct timespec time, struct buf *out)
{
	pack_u64(out, (uint64_t)time.tv_sec);
	pack_u64(out, (uint64_t)time.tv_nsec);
}

static int add_facts(int dir_fd, const char *path, enum detail detail, struct buf *out)
{
	struct stat st = { 0 };

	if (fstatat(dir_fd, path, &st, detail == IDENTITY_OF_LINK ? AT_SYMLINK_NOFOLLOW : 0) < 0 &&
	    errno != ENOENT && errno != ENOTDIR)
		return -errno;
	pack_u64(out, st.st_dev);
	pack_u64(out, st.st_ino);
	pack_u32(out, st.st_mode);
	pack_u32(out, st.st_uid);
	pack_u32(out, st.st_gid);
	if (detail == TIMES || (detail == TIMES_OF_FILE && !S_ISDIR(st.st_mode))) {
		pack_u64(out, (uint64_t)st.st_size);
		add_time(st.st_mtim, out);
		add_time(st.st_ctim, out);
	}
	return 0;
}

int fingerprint_file(const char *path, struct buf *out)
{
	return add_facts(AT_FDCWD, path, TIMES_OF_FILE, out);
}

int fingerprint_times(const char *path, struct buf *out)
{
	return add_facts(AT_FDCWD, path, TIMES, out);
}

int fingerprint_identity(const char *path, struct buf *out)
{
	return add_facts(AT_FDCWD, path, IDENTITY, out);
}

static int add_acl(const char *path, struct buf *out)
{
	auto_free char *acl = xmalloc(ACL_BYTES_MAX);
	ssize_t len = getxattr(path, ACL_ATTRIBUTE, acl, ACL_BYTES_MAX);

	if (len < 0 && errno != ENODATA && errno != EOPNOTSUPP)
		return -errno;
	pack_bytes(out, acl, len < 0 ? 0 : (size_t)len);
	return 0;
}

/* The directories that lead to path. Those that are known by their IDENTITY have absolute paths. */
static int add_parents(int dir_fd, const char *path, enum detail detail, struct buf *out)
{
	int result = 0;

	for (const char *slash = path; result == 0 && (slash = strchr(slash + 1, '/'));) {
		auto_free char *parent = xstrndup(path, (size_t)(slash - path));

		result = add_facts(dir_fd, parent, detail, out)
		                 ?: detail == IDENTITY ? add_acl(parent, out)
		                                       : 0;
	}
	return result;
}

/* The layer has its own version of some of git's files. */
static int add_git_files(const struct git_view_spec *spec, struct buf *out)
{
	auto_strv struct strv paths = { 0 };

	TRY(git_view_list_sources(spec, &paths));
	pack_strv(out, &paths);
	for (size_t i = 0; i < paths.len; i++) {
		TRY(add_parents(AT_FDCWD, paths.items[i], IDENTITY, out));
		TRY(fingerprint_file(paths.items[i], out));
	}
	return 0;
}

/* The layer of whiteouts has its own copy of each directory that holds one. */
static int add_hidden(const char *path, int fd, const struct hide_spec *hide, struct buf *out)
{
	auto_strv struct strv found = { 0 };
	auto_strv struct strv repositories = { 0 };
	struct error ignored;
	int result = strv_contains(&hide->searched, path)
	                     ? hide_find_with_repositories(hide, path, fd, &found, &repositories,
	                                                   &ignored)
	                     : -EACCES;

	pack_strv(out, &found);
	for (size_t i = 0; i < found.len && result == 0; i++)
		result = add_parents(fd, found.items[i], TIMES, out);
	return result
	               ?: add_git_files(
				  &(struct git_view_spec){ hide, path, fd, &found, &repositories },
				  out);
}

/* The layer of whiteouts may have its own copy of .git, with nothing in it. */
static int add_git_dir(const char *view, struct buf *out)
{
	auto_free char *path = xasprintf("%s/.git", view);

	TRY(add_facts(AT_FDCWD, path, IDENTITY_OF_LINK, out));

	int result = add_acl(path, out);

	return hide_is_dead_end(-result) ? 0 : result;
}

/* Who owns a link on the way decides whether the workspace is idmapped. */
static int add_links(const char *spelled, struct buf *out)
{
	return add_parents(AT_FDCWD, spelled, IDENTITY_OF_LINK, out)
	               ?: add_facts(AT_FDCWD, spelled, IDENTITY_OF_LINK, out);
}

static int add_view(const char *path, const struct hide_spec *hide, struct buf *out)
{
	auto_close int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (fd < 0 && errno != ENOTDIR)
		return -errno;
	pack_str(out, path);
	TRY(add_parents(AT_FDCWD, path, IDENTITY, out));
	TRY(add_facts(AT_FDCWD, path, TIMES, out));
	if (fd < 0)
		return 0;
	TRY(add_git_dir(path, out));
	return add_hidden(path, fd, hide, out);
}

/* Those that matched before are among the views. */
static void add_toolchains(const struct strv *patterns, struct buf *out)
{
	for (size_t i = 0; i < patterns->len; i++) {
		auto_strv struct strv found = { 0 };

		glob_add(patterns->items[i], GLOB_NOSORT, &found);
		pack_u64(out, found.len);
	}
}

static int add_canonical(const struct strv *spelled, struct strv *views)
{
	for (size_t i = 0; i < spelled->len; i++) {
		char *path = realpath(spelled->items[i], NULL);

		if (!path)
			return -errno;
		strv_push(views, path);
	}
	return 0;
}

int fingerprint_list_views(const struct profile *profile, struct strv *views)
{
	char *workspace = realpath(profile->workspace, NULL);

	if (!workspace)
		return -errno;
	strv_push(views, workspace);

	auto_close int fd = open(workspace, O_PATH | O_DIRECTORY | O_CLOEXEC);
	char *repository = worktree_repository(workspace, fd, &profile->mounts);

	if (repository)
		strv_push(views, repository);
	TRY(add_canonical(&profile->mounts, views));
	return add_canonical(&profile->programs, views);
}

int fingerprint_take(const struct profile *profile, const struct hide_spec *hide, struct buf *out)
{
	auto_strv struct strv views = { 0 };
	int result = fingerprint_list_views(profile, &views);

	if (result < 0 || views.len == 0)
		return result;

	const char *workspace = views.items[0];

	add_toolchains(&profile->toolchains, out);
	if (!streq(workspace, profile->workspace))
		result = add_links(profile->workspace, out);
	for (size_t i = 0; i < views.len && result == 0; i++)
		result = add_view(views.items[i], hide, out);
	return result;
}
