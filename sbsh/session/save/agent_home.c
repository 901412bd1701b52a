#include "session/save/agent_home.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/aside.h"
#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/layer/layer.h"
#include "sessions/directory.h"
#include "wire/home_files.h"

#define HOME STORE INSIDE_HOME
#define DEPTH_MAX 32
#define BLOCK_BYTES 4096 /* What any entry is taken to cost. */
#define READ_FLAGS (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY)

/* Logins, and what the agents make again at each start. */
static const char *const unsaved[] = {
	"/.claude/.credentials.json",
	"/.claude/sessions",
	"/.claude/shell-snapshots",
	"/.codex/auth.json",
	"/.codex/.tmp",
	"/.codex/tmp",
	"/.codex/logs_*",
	"/.codex/*.sqlite-shm",
};

struct copy {
	bool is_to_disk;
	uint64_t bytes_left;
};

/* One directory, and its copy. */
struct level {
	int from_fd;
	int to_fd;
	const char *path; /* From the home. */
	unsigned depth;
};

bool agent_home_includes(const char *name)
{
	return text_lists(".claude .claude.json .claude.json" HOME_JSON_GIVEN " .codex", name);
}

bool agent_home_is_used(void)
{
	return access(HOME "/.claude", F_OK) == 0 || access(HOME "/.claude.json", F_OK) == 0 ||
	       access(HOME "/.codex", F_OK) == 0;
}

static bool is_saved(const char *path, const struct stat *st)
{
	for (size_t i = 0; i < ARRAY_LEN(unsaved); i++)
		if (fnmatch(unsaved[i], path, FNM_PATHNAME) == 0)
			return false;
	return S_ISDIR(st->st_mode) || (S_ISREG(st->st_mode) && st->st_mtime != HOME_FILE_TIME);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
	       a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* The copy gets the time from before the reading, so a write meanwhile is seen by the next save. */
static int write_copy(const struct copy *copy, int from_fd, const struct stat *st, int to_fd)
{
	ssize_t sent = 1;

	for (off_t at = 0; at < st->st_size && sent > 0;)
		sent = sendfile(to_fd, from_fd, &at, (size_t)(st->st_size - at));
	if (sent < 0 || futimens(to_fd, (const struct timespec[2]){ st->st_atim, st->st_mtim }) < 0)
		return -errno;
	return copy->is_to_disk && fsync(to_fd) < 0 ? -errno : 0;
}

static int copy_file(const struct copy *copy, const struct level *level, const char *name,
                     int from_fd, const struct stat *st)
{
	auto_free char *aside = aside_name();
	auto_close int fd = openat(level->to_fd, aside, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
	                           0600 | (st->st_mode & S_IXUSR));
	int result = fd < 0 ? -errno : write_copy(copy, from_fd, st, fd);

	if (result == 0 && renameat(level->to_fd, aside, level->to_fd, name) < 0)
		result = -errno;
	if (result < 0)
		unlinkat(level->to_fd, aside, 0);
	return result;
}

static int copy_level(struct copy *copy, const struct level *level);

static int copy_dir(struct copy *copy, const struct level *parent, const char *name, int from_fd)
{
	auto_free char *path = xasprintf("%s/%s", parent->path, name);

	if (parent->depth >= DEPTH_MAX)
		return -ELOOP;
	if (mkdirat(parent->to_fd, name, 0700) < 0 && errno != EEXIST)
		return -errno;

	auto_close int to_fd = dir_open(parent->to_fd, name, READ_FLAGS | O_DIRECTORY, 0);

	TRY(to_fd);
	return copy_level(copy, &(struct level){ from_fd, to_fd, path, parent->depth + 1 });
}

/* Returns 1 if the name now has a copy, and 0 if it needs none. */
static int copy_entry(struct copy *copy, const struct level *level, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", level->path, name);
	auto_close int fd = dir_open(level->from_fd, name, READ_FLAGS, RESOLVE_NO_XDEV);
	struct stat st;
	struct stat old = { 0 };

	if (fd == -ENOENT || fd == -ELOOP || fd == -ENXIO) /* Gone, a symlink, or a socket. */
		return 0;
	TRY(fd);
	if (fstat(fd, &st) < 0 || !is_saved(path, &st))
		return 0;

	uint64_t cost = MAX((uint64_t)st.st_size, BLOCK_BYTES);

	if (cost > copy->bytes_left)
		return -EDQUOT;
	copy->bytes_left -= cost;
	if (fstatat(level->to_fd, name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
	    (old.st_mode & S_IFMT) != (st.st_mode & S_IFMT))
		TRY(dir_remove(level->to_fd, name));
	if (S_ISDIR(st.st_mode))
		TRY(copy_dir(copy, level, name, fd));
	else if (!S_ISREG(old.st_mode) || !is_same_file(&st, &old))
		TRY(copy_file(copy, level, name, fd, &st));
	return 1;
}

static int remove_others(int dir_fd, struct strv *kept)
{
	auto_strv struct strv names = { 0 };

	strv_sort_unique(kept);
	TRY(dir_list(dir_fd, ".", &names));
	for (size_t i = 0; i < names.len; i++)
		if (!strv_find_sorted(kept, names.items[i]))
			TRY(dir_remove(dir_fd, names.items[i]));
	return 0;
}

static int copy_level(struct copy *copy, const struct level *level)
{
	auto_strv struct strv names = { 0 };
	auto_strv struct strv copied = { 0 };

	TRY(dir_list(level->from_fd, ".", &names));
	for (size_t i = 0; i < names.len; i++) {
		const char *name = names.items[i];
		bool is_wanted =
			level->depth > 0 ? !is_aside_name(name) : agent_home_includes(name);
		int has_copy = is_wanted ? copy_entry(copy, level, name) : 0;

		TRY(has_copy);
		if (has_copy)
			strv_add(&copied, name);
	}
	return copy->is_to_disk ? remove_others(level->to_fd, &copied) : 0;
}

static int copy_home(int dir_fd, struct copy *copy)
{
	auto_close int home_fd = dir_open(AT_FDCWD, HOME, READ_FLAGS, RESOLVE_NO_SYMLINKS);
	auto_close int saved_fd = dir_open(dir_fd, SESSION_AGENT_HOME, READ_FLAGS, 0);

	TRY(home_fd);
	TRY(saved_fd);
	if (copy->is_to_disk)
		return copy_level(copy, &(struct level){ home_fd, saved_fd, "", 0 });
	return copy_level(copy, &(struct level){ saved_fd, home_fd, "", 0 });
}

/* Unlike the work, a conversation that is too large does not stop the session's writes: -EIO. */
int agent_home_save(int dir_fd, uint64_t max_bytes, struct error *err)
{
	if (!agent_home_is_used())
		return 0;

	int result = dir_create(dir_fd, SESSION_AGENT_HOME, 0700);

	if (result == 0)
		result = copy_home(dir_fd, &(struct copy){ true, max_bytes });
	if (result < 0)
		error_format(err, -result, "cannot save ~/.claude or ~/.codex");
	return result < 0 ? -EIO : 0;
}

int agent_home_restore(int dir_fd, struct error *err)
{
	if (!session_dir_has(dir_fd, SESSION_AGENT_HOME))
		return 0;

	int result = copy_home(dir_fd, &(struct copy){ false, UINT64_MAX });

	return result < 0 ? error_set(err, -result, "cannot restore ~/.claude or ~/.codex") : 0;
}
