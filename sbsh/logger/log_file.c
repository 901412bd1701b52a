#include "logger/log_file.h"

#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

/* The logger may not enter the log's directory, but can ask what an open file is called now. */
static char *name_of(int fd)
{
	char link[sizeof("/proc/self/fd/-2147483648")];
	char name[PATH_MAX];

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t len = readlink(link, name, sizeof(name));

	return len < 0 ? NULL : xstrndup(name, (size_t)len);
}

int log_file_init(struct log_file *log, const char *path, int fd, int head_fd)
{
	auto_free char *state_dir = name_of(head_fd);
	char *slash = state_dir ? strrchr(state_dir, '/') : NULL;
	struct stat head;

	*log = (struct log_file){ .path = path, .fd = fd, .head_fd = head_fd, .name = name_of(fd) };
	if (!slash || !log->name || fstat(head_fd, &head) < 0)
		return -EIO;
	*slash = '\0';
	chain_id(state_dir, head.st_uid, log->chain);
	return 0;
}

void log_file_close(struct log_file *log)
{
	fd_close(&log->fd);
	fd_close(&log->head_fd);
	free(take_ptr(&log->name));
}

static bool is_log_name(const struct log_file *log, const char *name)
{
	return name && streq(path_name(name), path_name(log->path));
}

void log_file_adopt(struct log_file *log, int fd)
{
	auto_close int offered = fd;
	auto_free char *name = name_of(fd);

	if (!is_log_name(log, name))
		return;
	fd_close(&log->fd);
	free(log->name);
	log->fd = take_fd(&offered);
	log->name = take_ptr(&name);
}

bool log_file_was_rotated(const struct log_file *log)
{
	auto_free char *name = name_of(log->fd);

	return !is_log_name(log, name) || !streq(name, log->name);
}

static int end_last_line(int fd, struct stat *st)
{
	char last = '\n';

	if (st->st_size > 0 && pread(fd, &last, 1, st->st_size - 1) != 1)
		return -EIO;
	if (last == '\n')
		return 0;
	st->st_size++;
	return fd_write_all(fd, "\n", 1);
}

/* Finds the link that the next record follows. Returns 1 if that is a torn line. */
static int find_head(struct log_file *log)
{
	struct chain_head *head = &log->head;
	bool known = chain_head_read(log->head_fd, head);
	struct stat st;

	if (fstat(log->fd, &st) < 0)
		return -errno;
	if (st.st_nlink == 0)
		return -ENOENT;

	bool same_file = head->inode == st.st_ino;
	uint64_t size = (uint64_t)st.st_size;

	if (known && same_file && size == head->size)
		return 0;

	/* A log that has shrunk or been replaced is not believed, so that the gap shows. */
	bool grown = size > 0 && (!known || (same_file && size > head->size));

	TRY(end_last_line(log->fd, &st));
	head->inode = st.st_ino;
	head->size = (uint64_t)st.st_size;
	if (grown)
		return chain_head_recover(head, log->fd, size);
	/* Store the new file now: the next logger must see it grow even if this one is killed. */
	return chain_head_write(log->head_fd, head);
}

int log_file_lock(struct log_file *log)
{
	TRY(fd_lock(log->head_fd, LOCK_EX));

	int torn = find_head(log);

	if (torn < 0)
		log_file_unlock(log);
	log->ends_torn = torn > 0;
	return torn < 0 ? torn : 0;
}

void log_file_unlock(struct log_file *log)
{
	(void)fd_lock(log->head_fd, LOCK_UN);
}

static void stamp(json_t *record)
{
	struct timespec now = { 0 };
	struct tm utc = { 0 };
	char text[64];

	clock_gettime(CLOCK_REALTIME, &now);
	gmtime_r(&now.tv_sec, &utc);

	size_t len = strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", &utc);

	snprintf(text + len, sizeof(text) - len, ".%06ldZ", now.tv_nsec / 1000);
	record_text(record, "time", text);
}

void log_file_format(const struct log_file *log, json_t *record, struct buf *line)
{
	if (log->ends_torn)
		record_set(record, CHAIN_TORN_KEY, json_true());
	record_number(record, "seq", log->head.seq + 1);
	stamp(record);
	/* Readers look for these two at the end. */
	record_text(record, "chain", log->chain);
	record_text(record, "prev", log->head.hash);
	record_dump(record, line);
}

int log_file_write(struct log_file *log, struct buf *line)
{
	struct chain_head *head = &log->head;

	buf_add_char(line, '\n');

	int result = fd_write_all(log->fd, line->data, line->len);

	buf_resize(line, line->len - 1);
	if (result < 0 && ftruncate(log->fd, (off_t)head->size) < 0)
		return result; /* The next record marks the line as torn. */
	TRY(result);
	head->seq++;
	head->size += line->len + 1;
	chain_hash(line->data, line->len, head->hash);
	(void)chain_head_write(log->head_fd, head); /* find_head() can recover it. */
	return 0;
}
