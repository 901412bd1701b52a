#include "work/apply/repository.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "git/config.h"
#include "git/repository.h"

#define SMALL_FILE_BYTES_MAX (4UL << 20)
#define ALTERNATES_DEPTH_MAX 5 /* Git's own limit. */

static void read_small_file(const char *dir, const char *name, struct buf *text)
{
	auto_free char *path = xasprintf("%s/%s", dir, name);

	git_file_read(AT_FDCWD, path, SMALL_FILE_BYTES_MAX, text);
}

static void read_object_format(struct host_repository *repository)
{
	auto_buf struct buf config = { 0 };

	read_small_file(repository->common_dir, "config", &config);

	auto_free char *format = git_config_get(buf_bytes(&config), "extensions", "objectformat");

	repository->sha256 = format && streq(format, "sha256");
}

void host_repository_fill_env(struct host_repository *repository)
{
	auto_free char *shallow = xasprintf("%s/shallow", repository->common_dir);
	struct buf entry = { 0 };

	/* Quoted, since a colon would divide the path. */
	buf_add_str(&entry, "GIT_ALTERNATE_OBJECT_DIRECTORIES=\"");
	for (const char *next = repository->common_dir; *next; next++)
		buf_printf(&entry, "\\%03o", (unsigned char)*next);
	buf_add_str(&entry, "/objects\"");
	strv_push(&repository->env, buf_take(&entry));
	if (access(shallow, F_OK) == 0)
		strv_push(&repository->env, xasprintf("GIT_SHALLOW_FILE=%s", shallow));
}

static void find_git_dirs(struct host_repository *repository)
{
	auto_free char *real_top = xrealpath(repository->top);
	auto_free char *git_dir = git_dir_of(AT_FDCWD, repository->top);

	if (!real_top || !streq(real_top, repository->top) || !git_dir) /* As through a symlink. */
		return;

	auto_free char *pointer = xasprintf("%s/commondir", git_dir);
	auto_free char *common_dir = git_read_pointer(AT_FDCWD, pointer, "");

	repository->common_dir = xrealpath(common_dir ?: git_dir);
	if (!repository->common_dir)
		return;
	repository->git_dir = xrealpath(git_dir);
	read_object_format(repository);
	host_repository_fill_env(repository);
}

static void add_repository(struct host_repositories *all, const struct work *work, const char *name)
{
	size_t len = strlen(work->workspace);
	size_t prefix_len = *name || strlen(work->prefix) >= len ? 0 : strlen(work->prefix);

	for (size_t i = 0; i < all->len; i++)
		if (streq(all->items[i].name, name))
			return;
	all->items = xreallocarray(all->items, all->len + 1, sizeof(*all->items));
	all->items[all->len] = (struct host_repository){
		.name = xstrdup(name),
		.top = *name ? xasprintf("%s/%s", work->workspace, name)
		             : xstrndup(work->workspace, len - prefix_len),
		.prefix = xstrndup(work->prefix, prefix_len),
	};
	find_git_dirs(&all->items[all->len++]);
}

/* The directories from which a clone borrows objects. */
static void list_alternates(const char *objects, int depth, struct strv *dirs)
{
	auto_buf struct buf text = { 0 };
	auto_strv struct strv lines = { 0 };

	read_small_file(objects, "info/alternates", &text);
	git_output_split(&text, '\n', &lines);
	for (size_t i = 0; i < lines.len && depth < ALTERNATES_DEPTH_MAX; i++) {
		const char *line = lines.items[i];
		auto_free char *dir =
			*line == '/' ? xstrdup(line) : xasprintf("%s/%s", objects, line);

		if (!*line || access(dir, F_OK) < 0)
			continue;
		strv_push(dirs, *line == '/' ? xstrdup(dir) : xrealpath(dir));
		list_alternates(dir, depth + 1, dirs);
	}
}

static bool has_refs(const struct work *work, const char *name)
{
	for (size_t i = 0; i < work->ref_count; i++)
		if (streq(work->refs[i].repository, name))
			return true;
	return false;
}

static int open_sandbox(const struct work *work, struct host_repositories *all, struct error *err)
{
	auto_strv struct strv paths = { 0 };
	auto_strv struct strv writable = { 0 };

	strv_add(&paths, all->items[0].top);
	FOR_EACH(one, all->items, all->len) {
		if (!one->git_dir)
			continue;

		auto_free char *objects = xasprintf("%s/objects", one->common_dir);

		list_alternates(objects, 0, &paths);
		strv_add(&paths, one->common_dir);
		if (has_refs(work, one->name))
			strv_add(&writable, one->common_dir);
	}
	strv_sort_unique(&paths); /* A directory before what it holds. */

	auto_free struct git_bind *binds = xcalloc(paths.len, sizeof(*binds));

	for (size_t i = 0; i < paths.len; i++)
		binds[i] = (struct git_bind){ paths.items[i], paths.items[i],
			                      strv_contains(&writable, paths.items[i]) };
	return git_sandbox_open(binds, paths.len, &all->sandbox, err);
}

int host_repositories_open(const struct work *work, struct host_repositories *repositories,
                           struct error *err)
{
	add_repository(repositories, work, "");
	for (size_t i = 0; i < work->ref_count; i++)
		add_repository(repositories, work, work->refs[i].repository);
	return open_sandbox(work, repositories, err);
}

void host_repositories_close(struct host_repositories *repositories)
{
	for (size_t i = 0; i < repositories->len; i++) {
		struct host_repository *repository = &repositories->items[i];

		free(repository->name);
		free(repository->top);
		free(repository->prefix);
		free(repository->git_dir);
		free(repository->common_dir);
		strv_free(&repository->env);
	}
	free(repositories->items);
	git_sandbox_close(&repositories->sandbox);
}

int host_repository_git(const struct git_sandbox *sandbox, const struct host_repository *repository,
                        const char *const *args, const char *input, struct strv *lines,
                        struct error *err)
{
	auto_buf struct buf output = { 0 };

	TRY(git_run(sandbox,
	            &(struct git_command){ .args = args,
	                                   .git_dir = repository->git_dir,
	                                   .work_tree = repository->top,
	                                   .input = { input, strlen(input) },
	                                   .output = &output },
	            err));
	if (lines)
		git_output_split(&output, '\n', lines);
	return 0;
}
