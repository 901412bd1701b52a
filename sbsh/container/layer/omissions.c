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

/* The supervisor's search stops at mounts, and takes them for hidden. */
static int list_found(const struct host_dir *workspace, const struct hide_spec *hide,
                      struct strv *found, struct error *err)
{
	if (hide->crosses_mounts)
		return hide_find(hide, workspace->path, workspace->fd, found, err);
	for (size_t i = 0; i < hide->found.len; i++) {
		const char *path = path_below(hide->found.items[i], workspace->path);

		if (path && *path)
			strv_add(found, path);
	}
	return 0;
}

/* It gives no name that the caller could not list, nor one that a pattern covers. */
static void add_found(const struct host_dir *workspace, const struct hide_spec *hide,
                      const struct strv *found, struct layer_omissions *omissions)
{
	struct stat st;

	for (size_t i = 0; i < found->len; i++) {
		const char *path = found->items[i];
		auto_free char *absolute = xasprintf("%s/%s", workspace->path, path);

		if (!may_list_parents(workspace->fd, path))
			continue;
		if (!hide_covers(&hide->globs, absolute))
			hide_add(&omissions->hidden, path, "");
		if (strchr(path, '/') &&
		    fstatat(workspace->fd, path, &st, AT_SYMLINK_NOFOLLOW) == 0)
			strv_push(&omissions->hidden_parents,
			          xstrndup(path, (size_t)(path_name(path) - path) - 1));
	}
}

static void clear(struct layer_omissions *omissions)
{
	strv_free(&omissions->hidden);
	strv_free(&omissions->hidden_parents);
	strv_free(&omissions->denied);
}

static void add_list(struct strv *list, const struct strv *more)
{
	strv_add_all(list, more);
	strv_sort_unique(list);
}

static void add_latest(struct layer *layer)
{
	add_list(&layer->omissions.hidden, &layer->latest_omissions.hidden);
	add_list(&layer->omissions.hidden_parents, &layer->latest_omissions.hidden_parents);
	add_list(&layer->omissions.denied, &layer->latest_omissions.denied);
}

int layer_list_omissions(struct layer *layer, const struct hide_spec *hide,
                         const struct strv *replaced, struct error *err)
{
	const struct host_dir *workspace = &layer->sources[0].host;
	struct layer_omissions *omissions = &layer->latest_omissions;
	auto_strv struct strv found = { 0 };

	TRY(list_found(workspace, hide, &found, err));
	clear(omissions);
	hide_list_below(&hide->globs, workspace->path, &omissions->hidden);
	add_found(workspace, hide, &found, omissions);
	for (size_t i = 0; i < replaced->len; i++)
		hide_add(&omissions->hidden, replaced->items[i], "");
	strv_add_all(&omissions->denied, &hide->edit_globs);
	add_latest(layer);
	layer->has_earlier_omissions = true;
	return 0;
}

void layer_drop_earlier_omissions(struct layer *layer)
{
	if (!layer->has_earlier_omissions)
		return;
	clear(&layer->omissions);
	add_latest(layer);
	layer->has_earlier_omissions = false;
}
