#include "audit/log.h"

#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "audit/chain.h"
#include "audit/record_mask.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"

/* Enough of a record to hold its id. */
#define RECORD_FRONT_BYTES 2048

char *audit_default_path(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (geteuid() == 0)
		return xstrdup(SYSTEM_LOG);
	if (state && state[0] == '/')
		return xasprintf("%s/agent-sandbox/audit.log", state);
	if (home && home[0] == '/')
		return xasprintf("%s/.local/state/agent-sandbox/audit.log", home);
	return NULL;
}

struct audit_log *audit_adopt(const char *path, int fd, int head_fd)
{
	struct audit_log *log = xmalloc(sizeof(*log));
	struct stat head = { 0 };

	*log = (struct audit_log){ .path = xstrdup(path), .fd = fd, .head_fd = head_fd };
	if (fstat(head_fd, &head) < 0)
		out_of_memory();
	log->syslog = syslog_sink_of(head.st_uid);
	chain_id(path, head.st_uid, log->chain);
	return log;
}

int audit_open(const char *path, struct audit_log **ret_log, struct error *err)
{
	auto_close int dir_fd = audit_open_state(path, err);
	auto_close int head_fd =
		dir_fd < 0 ? dir_fd : audit_open_beside(path, dir_fd, AUDIT_HEAD_FILE, err);
	int fd = head_fd < 0 ? head_fd : audit_open_file(path, err);

	if (fd < 0)
		return fd;
	*ret_log = audit_adopt(path, fd, take_fd(&head_fd));
	return 0;
}

void audit_reopen_by(struct audit_log *log, int (*reopen)(void *context, struct error *err),
                     void *context)
{
	log->reopen = reopen;
	log->context = context;
	log->real_path = xrealpath(log->path);
}

void audit_close(struct audit_log *log)
{
	if (!log)
		return;
	fd_close(&log->fd);
	fd_close(&log->head_fd);
	syslog_sink_close(&log->syslog);
	share_close(&log->share);
	free(log->path);
	free(log->real_path);
	free(log);
}

/* A writer that may not enter the log's directory can still ask what its file is called now. */
static bool has_kept_name(const struct audit_log *log, const struct stat *st)
{
	char link[sizeof("/proc/self/fd/2147483647")];
	char name[PATH_MAX] = "";
	struct stat named;

	if (!log->reopen)
		return lstat(log->path, &named) == 0 && named.st_dev == st->st_dev &&
		       named.st_ino == st->st_ino;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", log->fd);
	return log->real_path && readlink(link, name, sizeof(name) - 1) > 0 &&
	       streq(name, log->real_path);
}

/* Makes log->fd the file that has the log's name now. */
static int follow_rotation(struct audit_log *log, struct stat *ret_st)
{
	struct error ignored;

	if (fstat(log->fd, ret_st) == 0 && has_kept_name(log, ret_st))
		return 0;
	fd_close(&log->fd);

	int fd = log->reopen ? log->reopen(log->context, &ignored)
	                     : audit_open_file(log->path, &ignored);

	if (fd < 0)
		return fd;
	log->fd = fd;
	return fstat(fd, ret_st) < 0 ? -errno : 0;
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

void audit_warm_up(struct audit_log *log)
{
	json_auto_t *record = record_new("", NULL, NULL);
	auto_buf struct buf line = { 0 };
	char hash[CHAIN_HASH_SIZE];

	(void)has_kept_name(log, &(struct stat){ 0 });
	stamp(record);
	record_dump(record, &line);
	chain_hash(line.data, line.len, hash);
	syslog_sink_connect(&log->syslog);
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
static int find_head(struct audit_log *log, struct stat *st, struct chain_head *ret_head)
{
	bool known = chain_head_read(log->head_fd, ret_head);
	bool same_file = ret_head->inode == st->st_ino;
	uint64_t size = (uint64_t)st->st_size;

	if (known && same_file && size == ret_head->size)
		return 0;

	/* A log that has shrunk or been replaced is not believed, so that the gap shows. */
	bool grown = size > 0 && (!known || (same_file && size > ret_head->size));
	int result = end_last_line(log->fd, st);

	if (result == 0 && grown)
		return chain_head_recover(ret_head, log->fd, size);
	/* Store the new file now: the next writer must see it grow even if this one is killed. */
	ret_head->inode = st->st_ino;
	ret_head->size = (uint64_t)st->st_size;
	return result < 0 ? result : chain_head_write(log->head_fd, ret_head);
}

static int write_line(struct audit_log *log, struct buf *line, const struct chain_head *head,
                      off_t old_size)
{
	buf_add_char(line, '\n');

	int result = fd_write_all(log->fd, line->data, line->len);

	buf_resize(line, line->len - 1);
	if (result == 0)
		(void)chain_head_write(log->head_fd, head); /* The next writer can recover it. */
	else if (ftruncate(log->fd, old_size) < 0)
		return result; /* The next writer marks the line as torn. */
	return result;
}

static int append_locked(struct audit_log *log, json_t *record, struct buf *line, int state_file_fd,
                         off_t state_file_offset)
{
	struct chain_head head;
	struct stat st = { 0 };
	int result = follow_rotation(log, &st);

	if (result < 0 || (result = find_head(log, &st, &head)) < 0)
		return result;
	if (result > 0)
		record_set(record, CHAIN_TORN_KEY, json_true());
	record_number(record, "seq", ++head.seq);
	stamp(record);
	/* Readers look for these two at the end. */
	record_text(record, "chain", log->chain);
	record_text(record, "prev", head.hash);
	record_dump(record, line);

	struct audit_position position = { st.st_ino, (uint64_t)st.st_size };

	if (state_file_fd >= 0 && (result = fd_write_at(state_file_fd, &position, sizeof(position),
	                                                state_file_offset)) < 0)
		return result;
	chain_hash(line->data, line->len, head.hash);
	head.inode = position.inode;
	head.size = position.offset + line->len + 1;
	return write_line(log, line, &head, st.st_size);
}

int audit_append_noted(struct audit_log *log, json_t *record, int state_file_fd,
                       off_t state_file_offset, struct error *err)
{
	auto_buf struct buf line = { 0 };

	record_mask_tokens(record);

	int result = share_admit(&log->share, record, err);

	if (result <= 0)
		return result;
	syslog_sink_count_missed(&log->syslog, record);
	if ((result = fd_lock(log->head_fd, LOCK_EX)) == 0) {
		result = append_locked(log, record, &line, state_file_fd, state_file_offset);
		(void)fd_lock(log->head_fd, LOCK_UN);
	}
	if (result < 0)
		return audit_cannot_write(log->path, -result, err);
	syslog_sink_send(&log->syslog, record, buf_str(&line));
	return share_charge(&log->share, record, line.len + 1, err);
}

int audit_append(struct audit_log *log, json_t *record, struct error *err)
{
	return audit_append_noted(log, record, -1, 0, err);
}

bool audit_holds(struct audit_log *log, struct audit_position position, const char *id,
                 const char *event)
{
	auto_free char *field = xasprintf("\"id\":\"%s\"", id);
	auto_free char *kind = xasprintf("\"event\":\"%s\"", event);
	char front[RECORD_FRONT_BYTES] = "";
	struct stat st = { 0 };

	if (position.inode == 0)
		return false;
	if (follow_rotation(log, &st) < 0 || st.st_ino != position.inode ||
	    (uint64_t)st.st_size < position.offset ||
	    pread(log->fd, front, sizeof(front) - 1, (off_t)position.offset) < 0)
		return true;
	front[strcspn(front, "\n")] = '\0';
	return strstr(front, field) && strstr(front, kind);
}
