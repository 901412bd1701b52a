#include "ctl/image/unpack.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "policy/file/fault.h"

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"
#define KEPT_BITS 0755

struct unpacking {
	struct archive *archive;
	enum unpack_pass pass;
	int root_fd;
	struct strv dropped; /* Special files, to which there may be hard links. */
};

/* Writes a name without its empty and "." components. -EXDEV means that it leads outside. */
static int clean_path(const char *name, struct buf *out)
{
	auto_free char *copy = xstrdup(name);

	if (strlen(name) >= PATH_MAX)
		return -ENAMETOOLONG;
	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		if (streq(part, ".."))
			return -EXDEV;
		if (*part && !streq(part, "."))
			buf_printf(out, "%s%s", out->len ? "/" : "", part);
	}
	return name[0] == '/' && out->len > 0 ? -EXDEV : 0;
}

/* The kernel follows symlinks only as far as they stay beneath the root, and then says EXDEV. */
static int open_parent(int root_fd, const char *path, bool create)
{
	size_t len = (size_t)(path_name(path) - path);
	auto_free char *dir = len > 0 ? xstrndup(path, len - 1) : xstrdup(".");
	int fd = dir_open(root_fd, dir, O_PATH | O_DIRECTORY, RESOLVE_BENEATH);

	if (fd != -ENOENT || !create || len == 0)
		return fd;

	auto_close int above = open_parent(root_fd, dir, true);

	TRY(above);
	return mkdirat(above, path_name(dir), 0755) < 0 ? -errno
	                                                : open_parent(root_fd, path, false);
}

static bool is_directory(int dir_fd, const char *name)
{
	struct stat st;

	return fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(st.st_mode);
}

static int remove_children(int dir_fd)
{
	auto_strv struct strv names = { 0 };
	int result = dir_list(dir_fd, ".", &names);

	for (size_t i = 0; i < names.len && result == 0; i++)
		result = dir_remove(dir_fd, names.items[i]);
	return result;
}

static int remove_lower(const struct unpacking *job, struct archive_entry *entry, const char *path)
{
	const char *name = path_name(path);
	const char *hidden = text_after(name, WHITEOUT);

	if (!hidden && archive_entry_filetype(entry) != AE_IFDIR)
		return 0;
	if (hidden && (!*hidden || streq(hidden, ".") || streq(hidden, "..")))
		return -EXDEV;

	auto_close int dir_fd = open_parent(job->root_fd, path, false);

	if (dir_fd < 0)
		return dir_fd == -ENOENT || dir_fd == -ENOTDIR ? 0 : dir_fd;
	if (hidden)
		return streq(name, OPAQUE) ? remove_children(dir_fd) : dir_remove(dir_fd, hidden);
	/* Or the whiteouts of a directory that replaces a symlink would strike the link's target.
	 */
	return is_directory(dir_fd, name) ? 0 : dir_remove(dir_fd, name);
}

/* The owner keeps the rights that removing it takes. */
static int add_directory(struct archive_entry *entry, int dir_fd, const char *name)
{
	mode_t mode = (archive_entry_perm(entry) & KEPT_BITS) | S_IRWXU;

	if (is_directory(dir_fd, name))
		return fchmodat(dir_fd, name, mode, 0) < 0 ? -errno : 0;
	TRY(dir_remove(dir_fd, name));
	return mkdirat(dir_fd, name, mode) < 0 ? -errno : 0;
}

/* -EBADMSG is libarchive's to explain. Python's caches need the time to be kept. */
static int add_file(struct archive *archive, struct archive_entry *entry, int dir_fd,
                    const char *name)
{
	const struct timespec time = { archive_entry_mtime(entry), 0 };
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                           (archive_entry_perm(entry) & KEPT_BITS) | S_IRUSR);
	const void *data;
	la_int64_t offset;
	size_t len;
	int status;

	if (fd < 0)
		return -errno;
	while ((status = archive_read_data_block(archive, &data, &len, &offset)) == ARCHIVE_OK)
		TRY(lseek(fd, offset, SEEK_SET) < 0 ? -errno : fd_write_all(fd, data, len));
	if (status != ARCHIVE_EOF)
		return -EBADMSG;
	if (ftruncate(fd, archive_entry_size(entry)) < 0 ||
	    futimens(fd, (const struct timespec[]){ time, time }) < 0)
		return -errno;
	return 0;
}

static int add_hard_link(const struct unpacking *job, const char *spelled, const char *path,
                         int dir_fd)
{
	auto_buf struct buf clean = { 0 };

	TRY(clean_path(spelled, &clean));

	const char *target = buf_str(&clean);
	auto_close int target_dir = open_parent(job->root_fd, target, false);

	TRY(target_dir);
	/* tar writes a file that it was given twice as a link to itself. */
	if (streq(target, path))
		return 0;
	TRY(dir_remove(dir_fd, path_name(path)));
	if (linkat(target_dir, path_name(target), dir_fd, path_name(path), 0) == 0)
		return 0;
	return errno == ENOENT && strv_contains(&job->dropped, target) ? 0 : -errno;
}

static int add(struct unpacking *job, struct archive_entry *entry, const char *path)
{
	const char *name = path_name(path);
	auto_close int dir_fd = open_parent(job->root_fd, path, true);
	mode_t type = archive_entry_filetype(entry);

	TRY(dir_fd);
	if (job->pass == UNPACK_ADDITIONS && text_after(name, WHITEOUT))
		return 0;
	if (archive_entry_hardlink(entry))
		return add_hard_link(job, archive_entry_hardlink(entry), path, dir_fd);
	if (type == AE_IFDIR)
		return add_directory(entry, dir_fd, name);
	TRY(dir_remove(dir_fd, name));
	if (type == AE_IFREG)
		return add_file(job->archive, entry, dir_fd, name);
	if (type == AE_IFLNK)
		return symlinkat(archive_entry_symlink(entry) ?: "", dir_fd, name) < 0 ? -errno : 0;
	strv_add(&job->dropped, path);
	return 0;
}

static int apply(struct unpacking *job, struct archive_entry *entry, struct error *err)
{
	const char *name = archive_entry_pathname(entry);
	auto_buf struct buf path = { 0 };
	int result = name ? clean_path(name, &path) : -EBADMSG;

	if (result == 0 && path.len > 0)
		result = job->pass == UNPACK_REMOVALS ? remove_lower(job, entry, path.data)
		                                      : add(job, entry, path.data);
	if (result == -EBADMSG)
		return stream_fault(job->archive, err);
	if (result == -EXDEV)
		return error_msg(
			err,
			"the entry %.300s leads outside the image; an archive's names must "
			"be relative, without `..`, and pass no symlink that is absolute "
			"or leaves it",
			name);
	return result < 0 ? error_set(err, -result, "cannot unpack %.300s", name) : 0;
}

int unpack(struct stream *stream, enum unpack_pass pass, int root_fd, struct error *err)
{
	TRY(stream_open(stream, archive_read_support_format_tar, err));

	struct unpacking job = { stream->archive, pass, root_fd, { 0 } };
	struct archive_entry *entry;
	int result = 0;
	int status;

	while (result == 0 &&
	       (status = archive_read_next_header(job.archive, &entry)) != ARCHIVE_EOF)
		/* A name that is not ASCII brings a warning, and arrives unchanged. */
		result = status == ARCHIVE_OK || status == ARCHIVE_WARN
		                 ? apply(&job, entry, err)
		                 : stream_fault(job.archive, err);
	strv_free(&job.dropped);
	/* libarchive takes a tar that stops between two entries for whole. A layer has a digest. */
	if (result == 0 && pass == UNPACK_ALL &&
	    archive_filter_bytes(job.archive, 0) == archive_read_header_position(job.archive))
		return error_msg(err, "the archive is empty or cut short; make it again");
	TRY(result);
	return stream_drain(stream, err);
}
