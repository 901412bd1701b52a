#include "session/view/store.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"

#define CHUNK_BYTES (128UL * 1024)

struct position {
	int fd;
	uint64_t offset;
};

static _Alignas(struct dirent64) char chunks[2][CHUNK_BYTES];

int open_quietly(int dir_fd, const char *name, int flags)
{
	flags |= O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

	int fd = openat(dir_fd, name, flags | O_NOATIME);

	/* Only a file's owner may ask for O_NOATIME. */
	if (fd < 0 && errno == EPERM)
		fd = openat(dir_fd, name, flags);
	return fd < 0 ? -errno : fd;
}

int list_quietly(int dir_fd, struct strv *names)
{
	auto_close int fd = open_quietly(dir_fd, ".", O_DIRECTORY);
	ssize_t len;

	TRY(fd);
	while ((len = getdents64(fd, chunks[0], CHUNK_BYTES)) > 0)
		for (ssize_t at = 0; at < len;) {
			const struct dirent64 *entry = (const void *)(chunks[0] + at);

			if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
				strv_add(names, entry->d_name);
			at += entry->d_reclen;
		}
	return len < 0 ? -errno : 0;
}

int store_open(struct store *ret_store)
{
	*ret_store = (struct store){ .fd = open(".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) };
	return ret_store->fd < 0 ? -errno : 0;
}

static ssize_t read_chunk(struct position from, uint64_t done, uint64_t size, char *chunk)
{
	return pread(from.fd, chunk, MIN(size - done, CHUNK_BYTES), (off_t)(from.offset + done));
}

/* Lowers *size if the source ends early. */
static int copy(struct position from, struct position to, uint64_t *size)
{
	for (uint64_t done = 0; done < *size;) {
		ssize_t len = read_chunk(from, done, *size, chunks[0]);

		if (len < 0)
			return -errno;
		if (len == 0)
			*size = done;
		TRY(fd_write_at(to.fd, chunks[0], (size_t)len, (off_t)(to.offset + done)));
		done += (uint64_t)len;
	}
	return 0;
}

static bool has_same_bytes(struct position one, struct position other, uint64_t size)
{
	for (uint64_t done = 0; done < size;) {
		ssize_t len = read_chunk(one, done, size, chunks[0]);

		if (len <= 0 || read_chunk(other, done, size, chunks[1]) != len ||
		    memcmp(chunks[0], chunks[1], (size_t)len) != 0)
			return false;
		done += (uint64_t)len;
	}
	return true;
}

static struct position position_of(const struct store *store, const struct version *version)
{
	return (struct position){ store->fd, version->offset };
}

/* The byte between two versions gives empty ones an offset of their own. */
static struct version append(struct store *store, uint32_t mode, uint64_t size)
{
	struct version version = { mode, store->end, size };

	store->end += size + 1;
	return version;
}

int store_add_bytes(struct store *store, uint32_t mode, struct bytes content,
                    struct version *ret_version)
{
	TRY(fd_write_at(store->fd, content.data, content.len, (off_t)store->end));
	*ret_version = append(store, mode, content.len);
	return 0;
}

static int add_symlink(struct store *store, int dir_fd, const char *name,
                       struct version *ret_version)
{
	ssize_t len = readlinkat(dir_fd, name, chunks[0], PATH_MAX);

	if (len < 0)
		return errno == EINVAL ? -ENOENT : -errno;
	return store_add_bytes(store, S_IFLNK | ACCESSPERMS,
	                       (struct bytes){ chunks[0], (size_t)len }, ret_version);
}

int store_add_file(struct store *store, int dir_fd, const char *name, const struct stat *st,
                   struct version *ret_version)
{
	if (S_ISLNK(st->st_mode))
		return add_symlink(store, dir_fd, name, ret_version);

	auto_close int fd = open_quietly(dir_fd, name, 0);
	uint64_t size = (uint64_t)st->st_size;

	TRY(fd);
	TRY(copy((struct position){ fd, 0 }, (struct position){ store->fd, store->end }, &size));
	*ret_version = append(store, S_IFREG | (st->st_mode & ACCESSPERMS), size);
	return 0;
}

int store_add_below(struct store *store, int top_fd, const char *path, struct version *ret_version)
{
	auto_free char *parent = xasprintf("%.*s.", (int)(path_name(path) - path), path);
	auto_close int fd = dir_open(top_fd, parent, O_PATH, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
	struct stat st;

	if (fd < 0 || fstatat(fd, path_name(path), &st, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !(S_ISREG(st.st_mode) || S_ISLNK(st.st_mode)))
		return 0;
	st.st_mode = (st.st_mode & S_IFMT) | (st.st_mode & S_IXUSR ? 0755 : 0644);
	return store_add_file(store, fd, path_name(path), &st, ret_version);
}

void store_release(struct store *store, struct version *version)
{
	if (version->size > 0)
		buf_add(&store->released, version, sizeof(*version));
	*version = (struct version){ 0 };
}

static int compare_offsets(const void *one, const void *other)
{
	const struct version *a = one;
	const struct version *b = other;

	return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Only whole pages are freed, so neighbours go in one call. */
void store_trim(struct store *store)
{
	struct version *versions = (struct version *)(void *)store->released.data;
	size_t count = store->released.len / sizeof(*versions);

	if (count > 0)
		qsort(versions, count, sizeof(*versions), compare_offsets);
	for (size_t i = 0; i < count;) {
		uint64_t start = versions[i].offset;
		uint64_t end = start;

		for (; i < count && versions[i].offset == end; i++)
			end += versions[i].size + 1;
		fallocate(store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
		          (off_t)(end - start));
	}
	buf_free(&store->released);
}

int store_read(const struct store *store, const struct version *version, struct buf *out)
{
	for (uint64_t done = 0; done < version->size;) {
		ssize_t len =
			read_chunk(position_of(store, version), done, version->size, chunks[0]);

		if (len <= 0)
			return len < 0 ? -errno : -EIO;
		buf_add(out, chunks[0], (size_t)len);
		done += (uint64_t)len;
	}
	return 0;
}

static int write_symlink(const struct store *store, const struct version *version,
                         const struct timespec times[2], int dir_fd, const char *name)
{
	auto_buf struct buf target = { 0 };

	TRY(store_read(store, version, &target));
	if (symlinkat(buf_str(&target), dir_fd, name) < 0 ||
	    utimensat(dir_fd, name, times, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	return 0;
}

int store_write(const struct store *store, const struct version *version, struct timespec mtime,
                int dir_fd, const char *name)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, mtime };

	if (S_ISLNK(version->mode))
		return write_symlink(store, version, times, dir_fd, name);

	mode_t mode = version->mode & ACCESSPERMS;
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	uint64_t size = version->size;

	if (fd < 0)
		return -errno;

	int result = copy(position_of(store, version), (struct position){ fd, 0 }, &size);

	/* The session's umask is 022. */
	if (result == 0 && ((mode & 022 && fchmod(fd, mode) < 0) || futimens(fd, times) < 0))
		result = -errno;
	if (result < 0)
		unlinkat(dir_fd, name, 0);
	return result;
}

static bool has_same_kind(uint32_t one, uint32_t other)
{
	return ((one ^ other) & (S_IFMT | S_IXUSR)) == 0;
}

bool store_equal(const struct store *store, const struct version *one, const struct version *other)
{
	return has_same_kind(one->mode, other->mode) && one->size == other->size &&
	       has_same_bytes(position_of(store, one), position_of(store, other), one->size);
}

static bool matches_symlink(const struct store *store, const struct version *version, int dir_fd,
                            const char *name)
{
	auto_buf struct buf target = { 0 };

	return store_read(store, version, &target) == 0 &&
	       readlinkat(dir_fd, name, chunks[1], PATH_MAX) == (ssize_t)target.len &&
	       memcmp(chunks[1], buf_str(&target), target.len) == 0;
}

bool store_matches(const struct store *store, const struct version *version, int dir_fd,
                   const char *name, const struct stat *st)
{
	if (!version->mode || !st->st_mode)
		return version->mode == st->st_mode;
	if (!has_same_kind(version->mode, st->st_mode) || version->size != (uint64_t)st->st_size)
		return false;
	if (S_ISLNK(st->st_mode))
		return matches_symlink(store, version, dir_fd, name);

	auto_close int fd = open_quietly(dir_fd, name, 0);

	return fd >= 0 && has_same_bytes(position_of(store, version), (struct position){ fd, 0 },
	                                 version->size);
}
