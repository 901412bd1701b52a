#include "work/apply/sides.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "work/apply/host_renames.h"

#define SIDES_GIT_DIR GIT_SCRATCH "/merge"
#define CONTAINED (RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS)

static struct git_command in_repository(const struct sides *sides, struct git_command command)
{
	command.git_dir = SIDES_GIT_DIR;
	command.work_tree = sides->repository->top;
	command.env = (const char *const *)sides->repository->env.items;
	return command;
}

int sides_git(const struct sides *sides, struct git_command command, struct error *err)
{
	command = in_repository(sides, command);
	return git_run(sides->sandbox, &command, err);
}

/* The file's type, 0 if it is absent or lies behind a symlink, or a negative errno. */
static int host_type(const struct sides *sides, const char *path, struct error *err)
{
	auto_close int fd = dir_open(sides->workspace_fd, path, O_PATH | O_NOFOLLOW, CONTAINED);
	struct stat st;

	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
		return 0;
	if (fd < 0 || fstat(fd, &st) < 0)
		return error_set(err, fd < 0 ? -fd : errno, "cannot examine %s", path);
	return (int)(st.st_mode & S_IFMT);
}

/* Lists path, or else one file below it, which is enough for git to see a directory in the way. */
static int list_first_file(struct sides *sides, const char *path, bool even_deleted,
                           struct error *err)
{
	auto_strv struct strv names = { 0 };
	int type = host_type(sides, path, err);
	const struct work_file *file = work_find(sides->work, path);

	if (type <= 0)
		return type;
	if (type != S_IFDIR) {
		strv_add(&sides->host_paths, path);
		return even_deleted || !file || !work_is_change(file);
	}
	dir_list(sides->workspace_fd, path, &names);
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *below = xasprintf("%s/%s", path, names.items[i]);
		int found = work_leaves_out(sides->work, below)
		                    ? 0
		                    : list_first_file(sides, below, false, err);

		if (found != 0)
			return found;
	}
	return 0;
}

/* Lists what the host has in a changed file's place, or in that of one of its directories. */
static int list_counterpart(struct sides *sides, const struct work_file *file, struct strv *missing,
                            struct error *err)
{
	int type = host_type(sides, file->path, err);

	TRY(type);
	if (file->base.mode && (type == 0 || type == S_IFDIR))
		strv_add(missing, file->path);
	if (type != 0 && (type != S_IFDIR || file->work.mode))
		return list_first_file(sides, file->path, true, err);
	for (const char *slash = file->path; (slash = strchr(slash, '/')); slash++) {
		auto_free char *dir = xstrndup(file->path, (size_t)(slash - file->path));

		type = host_type(sides, dir, err);
		TRY(type);
		if (type != 0 && type != S_IFDIR)
			strv_add(&sides->host_paths, dir);
	}
	return 0;
}

/* A failure shows when git is waited for. */
PRINTF(2, 3) static void send_text(int fd, const char *format, ...)
{
	auto_buf struct buf text = { 0 };
	va_list args;

	va_start(args, format);
	buf_vprintf(&text, format, args);
	va_end(args);
	fd_write_all(fd, text.data, text.len);
}

static void send_entry(const struct sides *sides, int fd, const char *entry, const char *path)
{
	auto_free char *whole = xasprintf("%s%s", sides->repository->prefix, path);
	auto_buf struct buf quoted = { 0 };

	for (const char *next = whole; *next; next++)
		buf_printf(&quoted, "\\%03o", (unsigned char)*next);
	send_text(fd, "M %s \"%s\"\n", entry, buf_str(&quoted));
}

/* The content has to follow. */
static void send_inline(const struct sides *sides, int fd, unsigned mode, const char *path)
{
	auto_free char *entry = xasprintf("%o inline", mode);

	send_entry(sides, fd, entry, path);
}

bool sides_host_has_dir(const struct sides *sides, const char *dir)
{
	int result = journal_check_holds_no_file(sides->workspace_fd, dir);

	return result != 0 && result != -ENOENT;
}

static bool agent_has_dir(const struct sides *sides, const char *dir)
{
	for (size_t i = 0; i < sides->emptied.len; i++)
		if (path_below(dir, sides->emptied.items[i]))
			return false;
	return true;
}

static void add_parents(const char *path, struct strv *dirs)
{
	for (const char *slash = path; (slash = strchr(slash, '/')); slash++)
		strv_push(dirs, xstrndup(path, (size_t)(slash - path)));
}

/* The directories from which a side may have removed all that git has in sight. */
static void list_base_dirs(const struct work *work, const struct host_renames *renames,
                           struct strv *dirs)
{
	FOR_EACH(file, work->files, work->file_count)
		if (work_is_change(file) && file->base.mode)
			add_parents(file->path, dirs);
	for (size_t i = 0; i < renames->gone.len; i++)
		add_parents(renames->gone.items[i], dirs);
	strv_sort_unique(dirs);
}

/* The markers come first, so that a file in the place of their directory replaces them. */
static void send_commit(const struct sides *sides, int fd, const char *branch,
                        const struct strv *dirs)
{
	send_text(fd, "commit refs/heads/%s\ncommitter <> 0 +0000\ndata 0\n%s", branch,
	          streq(branch, "base") ? "" : "from refs/heads/base\ndeleteall\n");
	for (size_t i = 0; i < dirs->len; i++) {
		auto_free char *marker = xasprintf("%s/" SIDES_MARKER, dirs->items[i]);

		if ((streq(branch, "agent") && !agent_has_dir(sides, dirs->items[i])) ||
		    (streq(branch, "host") && !sides_host_has_dir(sides, dirs->items[i])))
			continue;
		send_inline(sides, fd, 0100644, marker);
		send_text(fd, "data 0\n");
		if (!streq(branch, "base"))
			continue;

		/*
		 * Git skips a directory that one side has left as it was, and then fails an
		 * assertion if the other has renamed a file to that name. So both sides delete
		 * something.
		 */
		auto_free char *deleted = xasprintf("%s.deleted", marker);

		send_inline(sides, fd, 0100644, deleted);
		send_text(fd, "data 0\n");
	}
}

static int send_saved(const struct sides *sides, int fd, bool is_base,
                      const struct host_renames *renames, struct error *err)
{
	const struct work *work = sides->work;

	for (size_t i = 0; i < renames->gone.len; i++)
		send_entry(sides, fd, renames->gone_entries.items[i], renames->gone.items[i]);
	FOR_EACH(file, work->files, work->file_count) {
		const struct work_content *content = is_base ? &file->base : &file->work;

		if (!work_is_change(file) || !content->mode)
			continue;
		send_inline(sides, fd, work_git_mode(content), file->path);
		send_text(fd, "data %" PRIu64 "\n", content->size);
		TRY(work_copy(work, content, fd, err));
	}
	return 0;
}

static int send_regular(const struct sides *sides, int fd, const char *path, off_t size)
{
	auto_close int file_fd =
		dir_open(sides->workspace_fd, path, O_RDONLY | O_NONBLOCK, CONTAINED);

	TRY(file_fd);
	send_text(fd, "data %jd\n", (intmax_t)size);
	for (off_t offset = 0; offset < size;) {
		ssize_t done = sendfile(fd, file_fd, &offset, (size_t)(size - offset));

		if (done <= 0)
			return done < 0 ? -errno : -ESTALE;
	}
	return 0;
}

static int send_host_file(const struct sides *sides, int fd, const char *path,
                          struct journal_stamp *ret_stamp)
{
	auto_close int path_fd =
		dir_open(sides->workspace_fd, path, O_PATH | O_NOFOLLOW, CONTAINED);
	char target[PATH_MAX] = "";
	struct stat st;

	TRY(path_fd);
	if (fstat(path_fd, &st) < 0)
		return -errno;
	*ret_stamp = journal_stamp_of(&st);
	if (!S_ISREG(st.st_mode) && !S_ISLNK(st.st_mode))
		return -EOPNOTSUPP;
	send_inline(sides, fd, work_git_mode(&(struct work_content){ .mode = st.st_mode }), path);
	if (S_ISREG(st.st_mode))
		return send_regular(sides, fd, path, st.st_size);
	if (readlinkat(path_fd, "", target, sizeof(target) - 1) < 0)
		return -errno;
	send_text(fd, "data %zu\n%s", strlen(target), target);
	return 0;
}

static int send_sides(struct sides *sides, int fd, const struct host_renames *renames,
                      struct error *err)
{
	auto_strv struct strv dirs = { 0 };

	list_base_dirs(sides->work, renames, &dirs);
	send_commit(sides, fd, "base", &dirs);
	TRY(send_saved(sides, fd, true, renames, err));
	send_commit(sides, fd, "agent", &dirs);
	TRY(send_saved(sides, fd, false, renames, err));
	send_commit(sides, fd, "host", &dirs);
	sides->stamps = xcalloc(sides->host_paths.len + 1, sizeof(*sides->stamps));
	for (size_t i = 0; i < sides->host_paths.len; i++) {
		const char *path = sides->host_paths.items[i];
		int result = send_host_file(sides, fd, path, &sides->stamps[i]);

		if (result < 0)
			return error_set(err, -result, "cannot merge into %s", path);
	}
	send_text(fd, "done\n");
	return 0;
}

static int import_sides(struct sides *sides, const struct host_renames *renames, struct error *err)
{
	struct git_command command = in_repository(
		sides,
		(struct git_command){ .args = GIT_ARGS("-c", "pack.compression=0", "fast-import",
	                                               "--quiet", "--done", "--depth=0") });
	struct git_process process;
	struct error ignored;

	TRY(git_sandbox_init(sides->sandbox, SIDES_GIT_DIR, sides->repository->sha256, err));
	TRY(git_start(sides->sandbox, &command, &process, err));

	int sent = send_sides(sides, process.fd, renames, err);
	bool git_has_reason = sent == 0 || sent == -EPIPE || sent == -ECONNRESET;
	int status = git_finish(&process, git_has_reason ? err : &ignored);

	return sent < 0 ? sent : status;
}

int sides_write(struct sides *sides, struct error *err)
{
	const struct work *work = sides->work;
	auto_host_renames struct host_renames renames = { 0 };
	auto_strv struct strv missing = { 0 };

	FOR_EACH(file, work->files, work->file_count) {
		if (!work_is_change(file))
			continue;
		TRY(list_counterpart(sides, file, &missing, err));
		if (!file->work.mode && file->dir_len > 0)
			strv_push(&sides->emptied, xstrndup(file->path, file->dir_len));
	}
	strv_sort_unique(&sides->emptied);
	host_renames_find(sides, &missing, &renames);
	strv_add_all(&sides->strays, &renames.strays);
	strv_add_all(&sides->host_paths, &renames.added);
	strv_sort_unique(&sides->host_paths);
	return import_sides(sides, &renames, err);
}

struct journal_stamp sides_stamp(const struct sides *sides, const char *path)
{
	char **found = strv_find_sorted(&sides->host_paths, path);

	return found ? sides->stamps[found - sides->host_paths.items] : (struct journal_stamp){ 0 };
}

void sides_free(struct sides *sides)
{
	strv_free(&sides->host_paths);
	strv_free(&sides->emptied);
	strv_free(&sides->strays);
	free(take_ptr(&sides->stamps));
}
