#include "container/image/etc_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <md5.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/glob.h"
#include "container/image/etc_copy.h"
#include "container/image/host_fingerprint.h"

#define ROOT_CACHE "/run/agent-sandbox/etc"
#define STAMPS "stamps"
#define STAMPS_BYTES_MAX (64UL * 1024 * 1024)

struct cache {
	char *path;
	int fd;
	char key[MD5_DIGEST_STRING_LENGTH];
	struct buf header; /* How the stamps of a current version start. */
};

static void cache_free(struct cache *cache)
{
	free(cache->path);
	fd_close(&cache->fd);
	buf_free(&cache->header);
}

/* sbshd has no HOME. Root runs commands as other accounts, which cannot reach root's home. */
static char *find_path(void)
{
	const char *xdg = getenv("XDG_CACHE_HOME") ?: "";
	const char *home = getenv("HOME") ?: "";

	if (geteuid() == 0)
		return xstrdup(ROOT_CACHE);
	if (home[0] != '/')
		return xstrdup(DAEMON_ETC_CACHE);
	return xdg[0] == '/' ? xasprintf("%s/agent-sandbox/etc", xdg)
	                     : xasprintf("%s/.cache/agent-sandbox/etc", home);
}

static void set_key(struct cache *cache, const struct strv *hidden)
{
	auto_strv struct strv in_etc = { 0 };
	auto_buf struct buf packed = { 0 };

	hide_list_below(hidden, "/etc", &in_etc);
	pack_strv(&packed, &in_etc);
	pack_u32(&packed, hide_covers(hidden, "/etc"));
	MD5Data((const uint8_t *)packed.data, packed.len, cache->key);
}

/* A crash may have cut files short, and another release may choose other files. */
static int take_header(struct buf *header)
{
	TRY(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", NAME_MAX, header));
	TRY(fingerprint_file("/proc/self/exe", header));
	return etc_copy_fingerprint(header);
}

/* Others can pass through the directories but not open them, so they can take no lock. */
static int cache_open(struct cache *cache, const struct strv *hidden)
{
	struct stat st;

	cache->path = find_path();
	set_key(cache, hidden);
	TRY(dir_create(AT_FDCWD, cache->path, geteuid() == 0 ? 0711 : 0700));
	cache->fd = open(cache->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (cache->fd < 0 || fstat(cache->fd, &st) < 0)
		return -errno;
	if (st.st_uid != geteuid() || (st.st_mode & 022))
		return -EPERM;
	return take_header(&cache->header);
}

static int open_version(const struct cache *cache, const char *name)
{
	return dir_open(cache->fd, name, O_PATH | O_DIRECTORY | O_NOFOLLOW, 0);
}

static int lock_version(int version_fd, int operation)
{
	TRY(version_fd);

	auto_close int fd = openat(version_fd, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	TRY(fd_lock(fd, operation | LOCK_NB));
	return take_fd(&fd);
}

/*
 * The stamps take a stat() for each file, so they are checked once in a second, which their time of
 * change records. Until then an edited file is shown as its package shipped it.
 */
static bool is_current(const struct cache *cache, int version_fd)
{
	__attribute__((cleanup(hide_stamps_free))) struct hide_stamps stamps = { .is_complete =
		                                                                         true };
	const struct buf *header = &cache->header;
	struct stat st;

	if (file_read(version_fd, STAMPS, STAMPS_BYTES_MAX, &stamps.files) < 0 ||
	    stamps.files.len < header->len ||
	    memcmp(stamps.files.data, header->data, header->len) != 0)
		return false;
	if (fstatat(version_fd, STAMPS, &st, 0) == 0 && st.st_mtime == time(NULL))
		return true;
	buf_drop_front(&stamps.files, header->len);
	return hide_stamps_hold(&stamps) && utimensat(version_fd, STAMPS, NULL, 0) == 0;
}

static int open_newest(const struct cache *cache, char **ret_root)
{
	char name[NAME_MAX + 1] = "";

	if (readlinkat(cache->fd, cache->key, name, NAME_MAX) < 0)
		return -errno;

	auto_close int version_fd = open_version(cache, name);
	auto_close int fd = lock_version(version_fd, LOCK_SH);

	if (fd < 0 || !is_current(cache, version_fd))
		return -ESTALE;
	*ret_root = xasprintf("%s/%s/root", cache->path, name);
	return take_fd(&fd);
}

static void remove_unused(const struct cache *cache)
{
	auto_strv struct strv names = { 0 };

	unlinkat(cache->fd, cache->key, 0);
	dir_list(cache->fd, ".", &names);
	for (size_t i = 0; i < names.len; i++) {
		const char *name = names.items[i];
		auto_close int version_fd =
			text_after(name, cache->key) ? open_version(cache, name) : -1;
		auto_close int fd = lock_version(version_fd, LOCK_EX);

		if (fd >= 0)
			dir_remove(cache->fd, name);
	}
}

/* A version gets no stamps if a file changed too lately to show a second change. */
static int fill_version(const struct cache *cache, int version_fd, const struct strv *hidden)
{
	__attribute__((cleanup(hide_stamps_free))) struct hide_stamps stamps = { 0 };
	struct error ignored; /* The runner meets it again, and reports it. */

	TRY(dir_create(version_fd, "root", 0755));

	auto_close int root_fd = dir_open(version_fd, "root", O_PATH | O_DIRECTORY, 0);

	TRY(root_fd);
	hide_stamps_begin(&stamps);
	buf_add(&stamps.files, cache->header.data, cache->header.len);
	TRY(etc_copy_make(root_fd, hidden, &stamps, &ignored));
	if (!stamps.is_complete)
		return 0;

	auto_close int fd = openat(version_fd, STAMPS, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd_write_all(fd, stamps.files.data, stamps.files.len);
}

static int make_version(const struct cache *cache, const struct strv *hidden, char **ret_root)
{
	auto_free char *path = xasprintf("%s/%s.XXXXXX", cache->path, cache->key);

	remove_unused(cache);
	if (!mkdtemp(path) || chmod(path, 0711) < 0)
		return -errno;

	auto_close int version_fd = open_version(cache, path_name(path));
	auto_close int fd = lock_version(version_fd, LOCK_SH);

	TRY(fd);
	TRY(fill_version(cache, version_fd, hidden));
	if (symlinkat(path_name(path), cache->fd, cache->key) < 0)
		return -errno;
	*ret_root = xasprintf("%s/root", path);
	return take_fd(&fd);
}

/* No command waits for another, which may be stopped: its runner makes a copy of its own. */
static int find_or_make(const struct strv *hidden, char **ret_root)
{
	__attribute__((cleanup(cache_free))) struct cache cache = { .fd = -1 };

	TRY(cache_open(&cache, hidden));
	TRY(fd_lock(cache.fd, LOCK_SH | LOCK_NB));

	int fd = open_newest(&cache, ret_root);

	if (fd >= 0)
		return fd;
	TRY(fd_lock(cache.fd, LOCK_EX | LOCK_NB));
	fd = open_newest(&cache, ret_root); /* Another command may have made it meanwhile. */
	return fd >= 0 ? fd : make_version(&cache, hidden, ret_root);
}

void etc_cache_open(struct profile *profile, const struct strv *hidden)
{
	if (!backend_traits[profile->backend].image_is_on_host || profile->image_root)
		return;

	mode_t mask = umask(022);

	profile->etc_lock_fd = find_or_make(hidden, &profile->etc_root);
	umask(mask);
}
