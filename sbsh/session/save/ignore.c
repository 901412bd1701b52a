#include "session/save/ignore.h"

#include <fcntl.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "git/repository.h"
#include "session/save/local_settings.h"
#include "session/save/locate.h"
#include "work/check_ignore.h"
#include "work/rules.h"

#define INDEX_BYTES_MAX (512UL * 1024 * 1024)

/* The caller frees these three. */
static char *git_path(const struct ignore_scope *scope, const char *path)
{
	return xasprintf("%s%s", scope->prefix,
	                 scope->dir[0] ? path_below(path, scope->dir) : path);
}

static char *host_top(const struct ignore_scope *scope)
{
	char *top = locate_absolute(scope->scan->spec->workspace, scope->dir);

	top[strlen(top) - strlen(scope->prefix)] = '\0';
	return top;
}

static char *new_tree(struct scan *scan)
{
	return xasprintf(GIT_SCRATCH "/rules.%u", scan->trees++);
}

/* Returns whether the rules match a path of git's. */
static int ask(struct ignore_scope *scope, const char *path, bool is_dir, struct error *err)
{
	auto_free char *copy = xasprintf("%s/%s", scope->tree + 1, path);
	auto_strv struct strv asked = { 0 };
	auto_strv struct strv ignored = { 0 };

	if (is_dir)
		dir_create(scope->scan->sandbox.root_fd, copy, 0700);
	strv_add(&asked, path);
	TRY(check_ignore_ask(&scope->git, &asked, &ignored, err));
	return ignored.len > 0;
}

/* The rules that lie outside the working tree are the host's, never the agent's. */
static int copy_outer_rules(struct ignore_scope *scope, const char *git_dir, struct error *err)
{
	const struct git_sandbox *sandbox = &scope->scan->sandbox;
	auto_free char *top = host_top(scope);
	auto_free char *personal = locate_excludes(top, scope->scan->spec->owner_home);
	auto_free char *common = rules_common_dir(top);
	auto_free char *own = common ? xasprintf("%s/info/exclude", common) : NULL;
	auto_free char *exclude = xasprintf("%s/info/exclude", git_dir);

	if (personal)
		TRY(rules_copy(sandbox, AT_FDCWD, personal, exclude, err));
	if (own)
		TRY(rules_copy(sandbox, AT_FDCWD, own, exclude, err));
	for (const char *end = scope->prefix; *end; end = strchr(end, '/') + 1) {
		int len = (int)(end - scope->prefix);
		auto_free char *from = xasprintf("%s/%.*s.gitignore", top, len, scope->prefix);
		auto_free char *to =
			xasprintf("%s/%.*s.gitignore", scope->tree, len, scope->prefix);

		TRY(rules_copy(sandbox, AT_FDCWD, from, to, err));
	}
	return 0;
}

static int start_git(struct ignore_scope *scope, struct error *err)
{
	TRY(scan_need_git(scope->scan, err));
	scope->tree = new_tree(scope->scan);

	auto_free char *git_dir = xasprintf("%s/.git", scope->tree);

	TRY(git_sandbox_init(&scope->scan->sandbox, git_dir, false, err));
	TRY(copy_outer_rules(scope, git_dir, err));
	return check_ignore_start(&scope->scan->sandbox, git_dir, scope->tree, &scope->git, err);
}

/* A workspace that its repository ignores, as a home's ignores all, goes by its own rules. */
static int start(struct ignore_scope *scope, struct error *err)
{
	TRY(start_git(scope, err));
	if (!scope->prefix[0])
		return 0;

	auto_free char *workspace = xstrndup(scope->prefix, strlen(scope->prefix) - 1);
	int ignored = ask(scope, workspace, true, err);

	if (ignored <= 0)
		return ignored;
	ignore_scope_free(scope);
	scope->prefix = "";
	return start_git(scope, err);
}

int ignore_enter(struct ignore_scope *scope, const char *dir, struct error *err)
{
	if (!scope->tree)
		TRY(start(scope, err));

	auto_free char *path = git_path(scope, dir);
	auto_free char *to = xasprintf("%s/%s/.gitignore", scope->tree, path);
	auto_free char *host = xasprintf("%s/%s/.gitignore", scope->scan->spec->workspace, dir);
	auto_close int fd = scan_open_path(scope->scan, dir, O_PATH | O_DIRECTORY);

	/* A directory that the agent has removed keeps the host's rules. */
	if (fd < 0)
		return rules_copy(&scope->scan->sandbox, AT_FDCWD, host, to, err);
	return rules_copy(&scope->scan->sandbox, fd, ".gitignore", to, err);
}

static void copy_index_files(int from_fd, int to_fd)
{
	auto_strv struct strv names = { 0 };

	die_if_short(-dir_list(from_fd, ".", &names));
	for (size_t i = 0; i < names.len; i++) {
		const char *name = names.items[i];
		auto_buf struct buf bytes = { 0 };

		if (!streq(name, "index") && !text_after(name, "sharedindex."))
			continue;

		int result = git_file_read(from_fd, name, INDEX_BYTES_MAX, &bytes);

		die_if_short(-result);
		if (result < 0)
			continue;

		auto_close int fd = openat(to_fd, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

		die_if_short(fd < 0 ? errno : -fd_write_all(fd, bytes.data, bytes.len));
	}
}

/* An index that git cannot read tracks nothing. */
static int add_tracked(struct ignore_scope *scope, int own_fd, bool sha256, struct error *err)
{
	const struct git_sandbox *sandbox = &scope->scan->sandbox;
	auto_free char *git_dir = new_tree(scope->scan);
	auto_buf struct buf paths = { 0 };
	const struct git_command list = { .args = GIT_ARGS("ls-files", "-z"),
		                          .git_dir = git_dir,
		                          .work_tree = "/tmp",
		                          .output = &paths,
		                          .status_max = 128 };

	if (own_fd < 0)
		return 0;
	TRY(git_sandbox_init(sandbox, git_dir, sha256, err));

	auto_close int to_fd = dir_open(sandbox->root_fd, git_dir + 1, O_PATH, 0);

	copy_index_files(own_fd, to_fd);
	TRY(git_run(sandbox, &list, err));
	git_output_split(&paths, '\0', &scope->tracked);
	return 0;
}

/* The view's git directory: where the host has it, or else the one that the agent has made. */
static int open_view_git_dir(const struct ignore_scope *scope, const char *top,
                             const char *host_dir)
{
	const struct mirror *mirror = scope->scan->spec->mirror;
	auto_free char *path = host_dir ? xrealpath(host_dir) : xasprintf("%s/.git", top);

	return path ? locate_open(mirror, path, O_PATH | O_DIRECTORY) : -ENOENT;
}

static int read_tracked(struct ignore_scope *scope, struct error *err)
{
	auto_free char *top = host_top(scope);
	auto_free char *host_dir = git_dir_of(AT_FDCWD, top);
	auto_close int host_fd = host_dir ? dir_open(AT_FDCWD, host_dir, O_PATH, 0) : -1;
	auto_close int view_fd = open_view_git_dir(scope, top, host_dir);
	bool sha256 = locate_uses_sha256(top);

	scope->has_tracked = true;
	TRY(add_tracked(scope, host_fd, sha256, err));
	TRY(add_tracked(scope, view_fd, sha256, err));
	strv_sort_unique(&scope->tracked);
	return 0;
}

/* The first of the sorted paths that is not before start. */
static const char *first_from(const struct strv *paths, const char *start)
{
	size_t low = 0;

	for (size_t high = paths->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (strcmp(paths->items[middle], start) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < paths->len ? paths->items[low] : "";
}

int ignore_check(struct ignore_scope *scope, const char *path, bool is_dir, struct error *err)
{
	auto_free char *own = git_path(scope, path);
	auto_free char *below = xasprintf("%s/", own);
	int matches = local_settings_is_path(own) ? 1 : ask(scope, own, is_dir, err);

	if (matches <= 0)
		return matches;
	if (!scope->has_tracked)
		TRY(read_tracked(scope, err));
	return !streq(first_from(&scope->tracked, own), own) &&
	       !text_after(first_from(&scope->tracked, below), below);
}

void ignore_scope_free(struct ignore_scope *scope)
{
	struct error ignored;

	if (scope->git.pid > 0)
		git_finish(&scope->git, &ignored);
	free(take_ptr(&scope->tree));
	strv_free(&scope->tracked);
}
