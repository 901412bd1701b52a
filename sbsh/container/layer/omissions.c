#include "container/layer/omissions.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"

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

void layer_list_omissions(struct layer *layer, const struct layer_spec *spec,
                          const struct strv *replaced)
{
	const struct host_dir *workspace = &layer->sources[0].host;
	struct layer_omissions *omissions = &layer->omissions;

	strv_free(&omissions->hidden);
	strv_free(&omissions->hidden_parents);
	strv_free(&omissions->denied);
	hide_list_below(&spec->hide.globs, workspace->path, &omissions->hidden);
	add_found(workspace, &spec->hide, &omissions->hidden, &omissions->hidden_parents);
	for (size_t i = 0; i < replaced->len; i++)
		hide_add(&omissions->hidden, replaced->items[i], "");
	strv_add_all(&omissions->denied, &spec->hide.edit_globs);
}
