#include "container/hide/git_search.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/token_mask.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/hide.h"
#include "git/config.h"
#include "git/credentials.h"
#include "git/reftable.h"
#include "git/repository.h"

/* A larger configuration file, reflog, reftable or FETCH_HEAD is shown empty. */
#define KNOWN_BYTES_MAX (64UL * 1024 * 1024)
/* Other programs keep databases in a git directory. A larger file is taken for one. */
#define OTHER_BYTES_MAX (64UL * 1024)
#define INCLUDE_DEPTH_MAX 10 /* As in git. */

/* These have no URL, and are not worth reading for every command. */
static const char *const plain_names[] = {
	"HEAD", "ORIG_HEAD", "index", "packed-refs", "description", "COMMIT_EDITMSG", "objects",
	"refs", "hooks",     "info",  "logs",        "gitdir",      "commondir",
};
static const char *const user_configs[] = { ".gitconfig", ".config/git/config" };

static char *join(const char *dir, const char *name)
{
	return *name == '/' || !*dir ? xstrdup(name) : xasprintf("%s/%s", dir, name);
}

static char *parent_of(const char *path)
{
	size_t len = (size_t)(path_name(path) - path);

	return xstrndup(path, len - (len > 1));
}

/* Passes over what the agent cannot read either. */
static int check(const struct git_search *search, int result, const char *path, struct error *err)
{
	if (result >= 0 || (result == -EACCES ? !search->needs_rights : hide_is_dead_end(-result)))
		return 0;
	return error_set(err, -result, "cannot look for git's credentials in %s/%s", search->source,
	                 path);
}

/* The canonical form of a path that is absolute, or relative to the view. NULL, with errno. */
static char *resolve(const struct git_search *search, const char *path)
{
	const char *relative = path_below(path, search->source) ?: path;
	auto_close int fd =
		dir_open(search->fd, *relative ? relative : ".", O_PATH, RESOLVE_NO_MAGICLINKS);
	char real[PATH_MAX] = "";

	if (fd < 0) {
		errno = -fd;
		return NULL;
	}

	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);

	return readlink(link, real, sizeof(real) - 1) < 0 ? NULL : xstrdup(real);
}

/* Sets *ret_path to where path leads in the view, if it does lead there. */
static int locate(const struct git_search *search, const char *path, char **ret_path,
                  struct error *err)
{
	auto_free char *real = resolve(search, path);

	if (!real)
		return check(search, -errno, path, err);

	const char *inside = path_below(real, search->source);

	*ret_path = inside ? xstrdup(inside) : NULL;
	return 0;
}

struct file {
	char *path; /* NULL if there is no such regular file in the view. */
	struct buf text;
	bool is_too_large;
};

static void file_free(struct file *file)
{
	free(file->path);
	buf_free(&file->text);
}

#define auto_file __attribute__((cleanup(file_free)))

/* No symlink is on the way to path, but it may be one. */
static int read_file(const struct git_search *search, const char *path, size_t max,
                     struct file *file, struct error *err)
{
	auto_free char *target = NULL;
	int result = git_file_read(search->fd, path, max, &file->text);

	if (result == -ELOOP) {
		TRY(locate(search, path, &target, err));
		result = target ? git_file_read(search->fd, target, max, &file->text) : -ENOENT;
	}
	file->is_too_large = result == -EFBIG;
	if (result < 0)
		buf_resize(&file->text, 0);
	if (result < 0 && !file->is_too_large)
		return result == -EINVAL ? 0 : check(search, result, path, err);
	file->path = xstrdup(target ?: path);
	return 0;
}

static struct bytes text_of(const struct file *file)
{
	return buf_bytes(&file->text);
}

bool git_search_strip_config(struct bytes text, struct buf *out)
{
	bool is_changed = git_strip_config(text, out);

	if (out->len > 0)
		token_mask(out->data, out->len, TEXT_ENDS);
	return is_changed || memcmp(buf_str(out), text.data, text.len) != 0;
}

static void strip(struct git_search *search, const struct file *file,
                  bool (*strip_text)(struct bytes text, struct buf *out))
{
	auto_buf struct buf stripped = { 0 };

	if ((strip_text(text_of(file), &stripped) || file->is_too_large) &&
	    !strv_contains(&search->stripped, file->path)) {
		strv_add(&search->stripped, file->path);
		pack_bytes(&search->contents, buf_str(&stripped), stripped.len);
	}
}

static int visit_text(struct git_search *search, const char *dir, const char *name, size_t max,
                      struct error *err)
{
	auto_free char *path = join(dir, name);
	auto_file struct file file = { 0 };

	TRY(read_file(search, path, max, &file, err));
	/* A crash can leave NULs in a reflog. Any other file that has one is not text. */
	if (file.path && (max == KNOWN_BYTES_MAX ||
	                  (!file.is_too_large && strlen(buf_str(&file.text)) == file.text.len)))
		strip(search, &file, git_strip_urls);
	return 0;
}

/* Adds nothing for what is no directory, or a link to one. */
static int list(const struct git_search *search, const char *dir, struct strv *names,
                struct error *err)
{
	auto_close int fd =
		dir_open(search->fd, *dir ? dir : ".", O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

	TRY(check(search, fd < 0 ? fd : dir_list(fd, ".", names), dir, err));
	strv_sort_unique(names);
	return 0;
}

static int visit_texts_below(struct git_search *search, const char *parent, const char *name,
                             struct error *err)
{
	auto_free char *dir = join(parent, name);
	auto_strv struct strv names = { 0 };

	TRY(list(search, dir, &names, err));
	for (size_t i = 0; i < names.len; i++) {
		TRY(visit_text(search, dir, names.items[i], KNOWN_BYTES_MAX, err));
		TRY(visit_texts_below(search, dir, names.items[i], err));
	}
	return 0;
}

static int visit_reftables(struct git_search *search, const char *git_dir, struct error *err)
{
	auto_free char *spelled = join(git_dir, "reftable");
	auto_free char *dir = NULL;
	auto_strv struct strv names = { 0 };

	TRY(locate(search, spelled, &dir, err));
	if (dir)
		TRY(list(search, dir, &names, err));
	for (size_t i = 0; i < names.len; i++) {
		auto_free char *path = join(dir, names.items[i]);
		auto_file struct file file = { 0 };

		TRY(read_file(search, path, KNOWN_BYTES_MAX, &file, err));
		if (file.path)
			strip(search, &file, git_strip_reftable);
	}
	return 0;
}

/* Only a view that is a home has what "~/" names. */
static int locate_named(const struct git_search *search, const char *dir, const char *name,
                        char **ret_path, struct error *err)
{
	auto_free char *path = text_after(name, "~/") ? xstrdup(name + 2) : join(dir, name);

	return locate(search, path, ret_path, err);
}

/* `credential.helper = store --file=PATH` keeps URLs with their passwords there. */
static int visit_store(struct git_search *search, const char *top, const char *helper,
                       struct error *err)
{
	const char *option = strstr(helper, "--file");
	auto_free char *path = NULL;

	if (!option)
		return 0;
	option += strlen("--file");
	option += strspn(option, "= \"'");

	auto_free char *name = xstrndup(option, strcspn(option, "\"'"));

	TRY(locate_named(search, top, name, &path, err));
	return path ? visit_text(search, "", path, OTHER_BYTES_MAX, err) : 0;
}

/* A git directory whose files are being read. */
struct visit {
	const char *dir;
	const char *top;  /* Where git runs helpers. */
	char *worktree;   /* From core.worktree. */
	unsigned nesting; /* Of includes. */
};

static int visit_config(struct git_search *search, struct visit *visit, const char *path,
                        struct error *err);

/* Whatever the condition of an include, the file can be read. */
static int visit_include(struct git_search *search, struct visit *visit, const char *from,
                         const char *name, struct error *err)
{
	auto_free char *dir = parent_of(from);
	auto_free char *path = NULL;

	TRY(locate_named(search, dir, name, &path, err));
	if (!path || visit->nesting == INCLUDE_DEPTH_MAX)
		return 0;
	visit->nesting++;
	TRY(visit_config(search, visit, path, err));
	visit->nesting--;
	return 0;
}

static int visit_config(struct git_search *search, struct visit *visit, const char *path,
                        struct error *err)
{
	auto_file struct file file = { 0 };

	TRY(read_file(search, path, KNOWN_BYTES_MAX, &file, err));
	if (!file.path || strv_contains(&search->configs, file.path))
		return 0;
	strv_add(&search->configs, file.path);
	strip(search, &file, git_search_strip_config);

	auto_git_config struct git_config config = { .rest = text_of(&file) };

	while (git_config_next(&config)) {
		const char *value = buf_str(&config.value);

		if (git_config_is(&config, "include", "path") ||
		    git_config_is(&config, "includeif", "path"))
			TRY(visit_include(search, visit, path, value, err));
		if (git_config_is(&config, "credential", "helper"))
			TRY(visit_store(search, visit->top, value, err));
		if (git_config_is(&config, "core", "worktree") && !visit->worktree)
			visit->worktree = join(visit->dir, value);
	}
	return 0;
}

static bool is_git_dir(const struct git_search *search, const char *dir)
{
	auto_free char *head = join(dir, "HEAD");
	auto_free char *objects = join(dir, "objects");
	auto_free char *common = join(dir, "commondir");
	struct stat st;

	return fstatat(search->fd, head, &st, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(st.st_mode) &&
	       (fstatat(search->fd, objects, &st, AT_SYMLINK_NOFOLLOW) == 0 ||
	        fstatat(search->fd, common, &st, AT_SYMLINK_NOFOLLOW) == 0);
}

static int visit_git_dir(struct git_search *search, const char *dir, const char *top,
                         struct error *err);

/* The name of a submodule may have slashes. */
static int visit_git_dirs_below(struct git_search *search, const char *parent, const char *name,
                                struct error *err)
{
	auto_free char *dir = join(parent, name);
	auto_strv struct strv names = { 0 };

	TRY(list(search, dir, &names, err));
	if (strv_contains(&names, "HEAD") && is_git_dir(search, dir))
		return visit_git_dir(search, dir, NULL, err);
	for (size_t i = 0; i < names.len; i++)
		TRY(visit_git_dirs_below(search, dir, names.items[i], err));
	return 0;
}

static int visit_name(struct git_search *search, struct visit *visit, const char *name,
                      struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(plain_names); i++)
		if (streq(name, plain_names[i]))
			return 0;
	if (text_after(name, "config")) {
		auto_free char *path = join(visit->dir, name);

		return visit_config(search, visit, path, err);
	}
	if (streq(name, "modules") || streq(name, "worktrees"))
		return visit_git_dirs_below(search, visit->dir, name, err);
	if (streq(name, "remotes") || streq(name, "branches"))
		return visit_texts_below(search, visit->dir, name, err);
	if (streq(name, "reftable"))
		return visit_reftables(search, visit->dir, err);
	if (streq(name, "lfs"))
		return visit_texts_below(search, visit->dir, "lfs/logs", err);
	return visit_text(search, visit->dir, name,
	                  streq(name, "FETCH_HEAD") ? KNOWN_BYTES_MAX : OTHER_BYTES_MAX, err);
}

/*
 * `git pull URL` writes its URL to the reflogs of HEAD and of branches. Remotes may have thousands,
 * which are read only if another file of the repository has a credential.
 */
static int visit_files(struct git_search *search, struct visit *visit, struct error *err)
{
	auto_strv struct strv names = { 0 };
	auto_free char *logs = join(visit->dir, "logs");
	auto_free char *real_logs = NULL;
	size_t stripped_before = search->stripped.len;

	/* These can be guessed in a directory that cannot be listed. */
	strv_add(&names, "config");
	strv_add(&names, "config.worktree");
	TRY(list(search, visit->dir, &names, err));
	for (size_t i = 0; i < names.len; i++)
		TRY(visit_name(search, visit, names.items[i], err));
	TRY(locate(search, logs, &real_logs, err));
	if (!real_logs)
		return 0;
	TRY(visit_text(search, real_logs, "HEAD", KNOWN_BYTES_MAX, err));
	TRY(visit_texts_below(search, real_logs, "refs/heads", err));
	return search->stripped.len > stripped_before
	               ? visit_texts_below(search, "", real_logs, err)
	               : 0;
}

/* top is where the .git that led here is, or NULL. A linked worktree's directory names its own. */
static int visit_git_dir(struct git_search *search, const char *dir, const char *top,
                         struct error *err)
{
	if (strv_contains(&search->dirs, dir))
		return 0;

	auto_free char *back_file = join(dir, "gitdir");
	auto_free char *back = top ? NULL : git_read_pointer(search->fd, back_file, "");
	auto_free char *linked = back ? parent_of(back) : NULL;
	struct visit visit = { .dir = dir, .top = top ?: linked ?: dir };
	size_t position = search->dirs.len;

	strv_add(&search->dirs, dir);
	strv_add(&search->worktrees, "");

	int result = visit_files(search, &visit, err);
	const char *spelled = visit.worktree ?: top ?: linked;
	char *worktree = spelled ? resolve(search, spelled) : NULL;

	if (worktree) {
		free(search->worktrees.items[position]);
		search->worktrees.items[position] = worktree;
	}
	free(visit.worktree);
	return result;
}

static int visit_user_config(struct git_search *search, const char *path, struct error *err)
{
	struct visit home = { .dir = "", .top = "" };
	int result = visit_include(search, &home, "", path, err);

	free(home.worktree);
	return result;
}

static int visit_repository(struct git_search *search, const char *path, struct error *err)
{
	if (text_after(path_name(path), ".gitconfig") && !is_git_dir(search, path))
		return visit_user_config(search, path, err);
	if (!streq(path_name(path), ".git"))
		return visit_git_dir(search, path, NULL, err);

	auto_free char *top = parent_of(path);
	auto_free char *spelled = git_dir_of(search->fd, *top ? top : ".");
	auto_free char *dir = NULL;

	if (spelled)
		TRY(locate(search, spelled, &dir, err));
	return dir ? visit_git_dir(search, dir, top, err) : 0;
}

bool git_search_is_needed(int fd, const struct strv *repositories)
{
	static const char *const signs[] = { ".git", "HEAD", ".gitconfig", ".config" };
	struct stat st;

	for (size_t i = 0; i < ARRAY_LEN(signs); i++)
		if (fstatat(fd, signs[i], &st, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT)
			return true;
	return repositories->len > 0;
}

int git_search(struct git_search *search, const struct strv *repositories, struct error *err)
{
	const char *top = streq(path_name(search->source), ".git") ? ".." : NULL;
	int result = is_git_dir(search, "") ? visit_git_dir(search, "", top, err)
	                                    : visit_repository(search, ".git", err);

	for (size_t i = 0; i < repositories->len && result == 0; i++)
		result = visit_repository(search, repositories->items[i], err);
	for (size_t i = 0; i < ARRAY_LEN(user_configs) && result == 0; i++)
		result = visit_user_config(search, user_configs[i], err);
	return result;
}

void git_search_free(struct git_search *search)
{
	strv_free(&search->dirs);
	strv_free(&search->worktrees);
	strv_free(&search->stripped);
	buf_free(&search->contents);
	strv_free(&search->configs);
}
