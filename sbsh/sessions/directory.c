#include "sessions/directory.h"

#include <fcntl.h>
#include <limits.h>
#include <sha2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/rlimit.h"
#include "base/text.h"
#include "wire/session.h"

#define ABOUT_VERSION 1
#define SMALL_FILE_BYTES_MAX (16UL * 1024)
#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

char *session_dir_of_caller(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (geteuid() == 0)
		return xstrdup(SYSTEM_SESSIONS "/root.0");
	if (state && state[0] == '/')
		return xasprintf("%s/agent-sandbox/sessions", state);
	if (home && home[0] == '/')
		return xasprintf("%s/.local/state/agent-sandbox/sessions", home);
	return NULL;
}

char *session_dir_name(const char *workspace, const char *name)
{
	auto_free char *key = xasprintf("%zu %s%s", strlen(workspace), workspace, name);
	char digest[SHA256_DIGEST_STRING_LENGTH];

	SHA256Data((const uint8_t *)key, strlen(key), digest);
	return xstrndup(digest, SESSION_DIR_DIGITS);
}

/* Root reads these too, and the session's user could have put anything under the name. */
static int read_small_file(int dir_fd, const char *name, struct buf *out)
{
	auto_close int fd = openat(dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd_read_all(fd, SMALL_FILE_BYTES_MAX, out);
}

static int write_new_file(int dir_fd, const char *name, const void *data, size_t len)
{
	auto_close int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return fd < 0 ? -errno : fd_write_all(fd, data, len);
}

int session_dir_put(int dir_fd, const char *name, const void *data, size_t len)
{
	auto_free char *aside = xasprintf("%s.new", name);

	unlinkat(dir_fd, aside, 0);
	TRY(write_new_file(dir_fd, aside, data, len));
	return renameat(dir_fd, aside, dir_fd, name) < 0 ? -errno : 0;
}

bool session_dir_has(int dir_fd, const char *name)
{
	struct stat st;

	return fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool has_unsaved_changes(int dir_fd)
{
	uint64_t counters[COUNTER_COUNT] = { 0 };
	auto_buf struct buf bytes = { 0 };

	read_small_file(dir_fd, SESSION_UNSAVED, &bytes);
	memcpy(counters, buf_str(&bytes), MIN(bytes.len, sizeof(counters)));
	return counters[COUNTER_BEGUN] != counters[COUNTER_SAVED];
}

char *session_dir_loss(int dir_fd, bool is_live)
{
	auto_buf struct buf text = { 0 };

	if (read_small_file(dir_fd, SESSION_LOSS, &text) == 0 && text.len > 0)
		return buf_take(&text);
	if (is_live || !has_unsaved_changes(dir_fd))
		return NULL;
	return xstrdup("the session ended before all of its work was saved, and its last changes "
	               "may be lost");
}

int session_dir_lock(int dir_fd)
{
	auto_close int fd = openat(dir_fd, ".", DIR_FLAGS);

	return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : take_fd(&fd);
}

bool session_dir_is_live(int dir_fd)
{
	auto_close int fd = openat(dir_fd, ".", DIR_FLAGS);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

/* Work whose description is torn is still listed, under its directory's name. */
static bool read_about(const char *dir_name, struct session_entry *entry)
{
	auto_buf struct buf packed = { 0 };

	read_small_file(entry->dir_fd, SESSION_ABOUT, &packed);

	struct reader in = reader_of(packed.data, packed.len);
	uint32_t version = reader_u32(&in);
	const char *name = reader_str(&in);
	const char *workspace = reader_str(&in);
	uint64_t began = reader_u64(&in);
	bool is_unnamed = reader_u32(&in);
	bool is_whole = reader_finish(&in) && version == ABOUT_VERSION;

	entry->name = xstrdup(is_whole ? name : dir_name);
	entry->workspace = xstrdup(is_whole ? workspace : "");
	entry->began = is_whole ? began : 0;
	entry->is_unnamed = is_whole && is_unnamed;
	return is_whole;
}

int session_dir_describe(int dir_fd, const struct session_entry *about)
{
	auto_buf struct buf packed = { 0 };
	struct session_entry old = { .dir_fd = dir_fd };
	bool is_whole = read_about("", &old);

	free(old.name);
	free(old.workspace);
	if (is_whole)
		return 0;
	pack_u32(&packed, ABOUT_VERSION);
	pack_str(&packed, about->name);
	pack_str(&packed, about->workspace);
	pack_u64(&packed, about->began);
	pack_u32(&packed, about->is_unnamed);
	return session_dir_put(dir_fd, SESSION_ABOUT, packed.data, packed.len);
}

static int compare_ages(const void *one, const void *other)
{
	const struct session_entry *a = one;
	const struct session_entry *b = other;

	return a->began != b->began ? (a->began < b->began ? -1 : 1) : strcmp(a->name, b->name);
}

static size_t count_jobs(int dir_fd)
{
	auto_buf struct buf text = { 0 };

	read_small_file(dir_fd, SESSION_JOBS, &text);
	return strtoul(buf_str(&text), NULL, 10);
}

int session_dir_add(int account_dir_fd, const char *name, const char *user,
                    struct session_list *list)
{
	auto_close int fd = openat(account_dir_fd, name, DIR_FLAGS);

	if (fd < 0)
		return is_shortage(errno) ? -errno : 0;
	/* A session without a description is being started, and has no work. */
	if (!session_dir_has(fd, SESSION_ABOUT) && !session_dir_has(fd, SESSION_WORK))
		return 0;

	struct session_entry entry = { .user = user ? xstrdup(user) : NULL,
		                       .is_live = session_dir_is_live(fd) };

	entry.loss = session_dir_loss(fd, entry.is_live);
	entry.job_count = entry.is_live ? count_jobs(fd) : 0;
	entry.dir_fd = take_fd(&fd);
	read_about(name, &entry);
	list->items = xreallocarray(list->items, list->len + 1, sizeof(entry));
	list->items[list->len++] = entry;
	return 0;
}

int session_dir_list(int account_dir_fd, const char *user, struct session_list *list)
{
	auto_strv struct strv names = { 0 };
	struct rlimit files;

	TRY(dir_list(account_dir_fd, ".", &names));
	/* Each entry holds a descriptor, and a month's unnamed runs can be thousands. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0 && names.len > files.rlim_cur / 2)
		rlimit_raise(RLIMIT_NOFILE);
	for (size_t i = 0; i < names.len; i++)
		TRY(session_dir_add(account_dir_fd, names.items[i], user, list));
	if (list->len > 0)
		qsort(list->items, list->len, sizeof(*list->items), compare_ages);
	return 0;
}

void session_list_free(struct session_list *list)
{
	for (size_t i = 0; i < list->len; i++) {
		free(list->items[i].user);
		free(list->items[i].name);
		free(list->items[i].workspace);
		free(list->items[i].loss);
		fd_close(&list->items[i].dir_fd);
	}
	free(list->items);
	*list = (struct session_list){ 0 };
}

char *session_dir_path(int dir_fd)
{
	auto_free char *link = xasprintf("/proc/self/fd/%d", dir_fd);
	char path[PATH_MAX] = "";

	return xstrdup(readlink(link, path, sizeof(path) - 1) < 0 ? link : path);
}

uint64_t session_dir_bytes(int dir_fd)
{
	auto_close int fd = openat(dir_fd, SESSION_WORK, DIR_FLAGS);
	auto_strv struct strv names = { 0 };
	uint64_t bytes = 0;
	struct stat st;

	dir_list(fd, ".", &names);
	for (size_t i = 0; i < names.len; i++)
		if (fstatat(fd, names.items[i], &st, AT_SYMLINK_NOFOLLOW) == 0)
			bytes += (uint64_t)st.st_size;
	return bytes;
}

/* The work goes in one step, so that a kill leaves none of it to be taken for damaged. */
int session_dir_remove(int dir_fd)
{
	auto_free char *path = session_dir_path(dir_fd);
	auto_close int parent_fd = openat(dir_fd, "..", O_PATH | O_CLOEXEC);

	if (parent_fd < 0)
		return -errno;
	renameat(dir_fd, SESSION_WORK, dir_fd, "removed");
	return dir_remove(parent_fd, path_name(path));
}
