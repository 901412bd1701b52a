#include "container/layer/about.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/layer/views.h"

static bool may_list_parents(int top_fd, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		auto_free char *dir = xstrndup(path, (size_t)(slash - path));

		if (faccessat(top_fd, dir, R_OK, AT_EACCESS) < 0)
			return false;
	}
	return true;
}

/* It gives no name that the caller could not list, nor one that a pattern covers. */
static void add_found(const struct host_dir *workspace, const struct hide_spec *hide,
                      struct strv *globs, struct strv *parents)
{
	struct stat st;

	for (size_t i = 0; i < hide->found.len; i++) {
		const char *path = path_below(hide->found.items[i], workspace->path);

		if (!path || !*path || !may_list_parents(workspace->fd, path))
			continue;
		if (!hide_covers(&hide->globs, hide->found.items[i]))
			hide_add(globs, path, "");
		if (strchr(path, '/') &&
		    fstatat(workspace->fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0)
			strv_push(parents, xstrndup(path, (size_t)(path_name(path) - path) - 1));
	}
	strv_sort_unique(parents);
}

/* These are no deletions of the agent's, even once the policy has ceased to hide them. */
static void add_whiteouts(const struct layer *layer, struct strv *globs)
{
	for (size_t i = 0; i < layer->whiteouts.len; i++) {
		const char *path = text_after(layer->whiteouts.items[i], layer->sources[0].name);

		if (path)
			hide_add(globs, path + 1, "");
	}
}

/* A running command may be reading the file that this replaces. */
static int replace_about(const struct buf *about)
{
	auto_close int fd =
		open(MOUNTS "/" CHANGES_ABOUT, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	TRY(fd < 0 ? -errno : fd_write_all(fd, about->data, about->len));
	return rename(MOUNTS "/" CHANGES_ABOUT, CHANGES "/" CHANGES_ABOUT) < 0 ? -errno : 0;
}

int layer_describe(const struct layer *layer, const struct layer_spec *spec,
                   const struct strv *replaced, struct error *err)
{
	const struct host_dir *workspace = &layer->sources[0].host;
	auto_strv struct strv globs = { 0 };
	auto_strv struct strv parents = { 0 };
	auto_buf struct buf about = { 0 };

	hide_list_below(&spec->hide.globs, workspace->path, &globs);
	add_found(workspace, &spec->hide, &globs, &parents);
	for (size_t i = 0; i < replaced->len; i++)
		hide_add(&globs, replaced->items[i], "");
	add_whiteouts(layer, &globs);
	pack_str(&about, workspace->path);
	pack_u64(&about, (uint64_t)layer->began.tv_sec);
	pack_u64(&about, (uint64_t)layer->began.tv_nsec);
	pack_strv(&about, &globs);
	pack_strv(&about, &parents);
	pack_strv(&about, &spec->hide.edit_globs);

	int result = replace_about(&about);

	return result < 0 ? error_set(err, -result, "cannot describe the layer") : 0;
}
