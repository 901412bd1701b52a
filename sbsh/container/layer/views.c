#include "container/layer/views.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/layer.h"
#include "container/hide/update.h"
#include "container/layer/omissions.h"
#include "container/overlay.h"
#include "container/worktree.h"

int layer_make_dir(const char *path, mode_t mode)
{
	return mkdir(path, mode) < 0 || chmod(path, mode) < 0 ? -errno : 0;
}

static void source_free(struct layer_source *source)
{
	host_dir_close(&source->host);
	free(source->name);
	free(source->hiding);
	free(source->upper);
	free(source->view);
	free(source->scope);
	free(source->mask);
}

#define auto_source __attribute__((cleanup(source_free)))

/* An overlay's top is its upper directory, which is the agent's whoever owns the real one. */
static int make_upper(const struct host_dir *host, const char *upper, const char *work)
{
	struct stat st;

	if (mkdir(work, 0700) < 0)
		return errno == EEXIST ? 0 : -errno;
	if (fstat(host->fd, &st) < 0)
		return -errno;
	TRY(layer_make_dir(upper, (st.st_mode & ALLPERMS) | S_IRWXU));
	utimensat(AT_FDCWD, upper, (const struct timespec[]){ st.st_atim, st.st_mtim }, 0);
	return 0;
}

static int attach(int mount_fd, const char *target, struct error *err)
{
	auto_close int fd = mount_fd;

	return fd < 0 ? fd : mount_attach(fd, target, err);
}

/* Makes the directory hiding, and returns its descriptor. */
static int make_hiding_layer(struct layer *layer, size_t index, const struct layer_spec *spec,
                             const struct strv *still_hidden, const char *hiding,
                             struct git_view *git, struct error *err)
{
	const struct host_dir *host = &layer->sources[index].host;
	struct hide_spec hide = spec->hide;
	const struct hide_layer_spec made = { .hide = &hide,
		                              .source = host->path,
		                              .source_fd = host->fd,
		                              .still_hidden = still_hidden };

	hide.crosses_mounts = host->has_mounts;

	auto_close int fd = hide_layer_make(&made, hiding, git, err);

	TRY(fd);
	if (index == 0)
		TRY(layer_list_omissions(layer, &hide, &git->paths, err));
	return take_fd(&fd);
}

static int open_dir(const char *path)
{
	return dir_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

/* Takes the source over. */
static struct layer_source *add_source(struct layer *layer, struct layer_source *source)
{
	size_t index = layer->views.len;

	source->name = layer_view_name(source->host.path);
	source->hiding = xasprintf(SCRATCH "/%s", source->name);
	source->upper = xasprintf(STORE "/%s", source->name);
	source->view = xasprintf(TREE "/%s", source->name);
	source->mask = source->scope ? xasprintf("%s.mask", source->name) : NULL;
	strv_add(&layer->views, source->host.path);
	layer->sources = xreallocarray(layer->sources, index + 1, sizeof(*layer->sources));
	layer->sources[index] = *source;
	*source = (struct layer_source){ .host = HOST_DIR_NONE };
	return &layer->sources[index];
}

/* Without the host's directory, the overlay shows only what the caller copies. */
static int mount_overlay(struct layer *layer, struct layer_source *source, struct error *err)
{
	auto_free char *work = xasprintf("%s.work", source->upper);
	bool omits_host = source->host.has_mounts;
	const char *lowers[] = { source->mask, omits_host ? NULL : source->hiding, NULL };
	const struct writable_overlay overlay = { .host = &source->host,
		                                  .omits_host = omits_host,
		                                  .lowers = source->mask ? lowers : lowers + 1,
		                                  .upper = source->upper,
		                                  .work = work };
	int result = make_upper(&source->host, source->upper, work);

	if (result == 0 && source->mask)
		result = dir_create(AT_FDCWD, source->mask, 0755);
	if (result < 0)
		return error_set(err, -result, "cannot make a layer for %s", source->host.path);
	return attach(mounts_overlay(&layer->mounts, &overlay, err), source->view, err);
}

static int mount_source(struct layer *layer, struct layer_source *opened,
                        const struct layer_spec *spec, struct error *err)
{
	size_t index = layer->views.len;
	struct layer_source *source = add_source(layer, opened);
	auto_git_view struct git_view git = { 0 };
	auto_close int hiding_fd = make_hiding_layer(layer, index, spec, &(struct strv){ 0 },
	                                             source->hiding, &git, err);

	TRY(hiding_fd);
	TRY(mount_overlay(layer, source, err));
	git_marks_add(&layer->git_marks, source->name, git.marks);
	return 0;
}

/* To commit, the agent has to stand in for the workspace's owner in its repository too. */
static bool has_workspaces_owner(const struct layer *layer, const char *path)
{
	struct stat workspace;
	struct stat st;

	return fstat(layer->sources[0].host.fd, &workspace) == 0 && stat(path, &st) == 0 &&
	       st.st_uid == workspace.st_uid;
}

/* scope may be NULL. */
static int mount_view(struct layer *layer, const char *path, const char *scope,
                      const struct layer_spec *spec, struct error *err)
{
	auto_free char *shown = xasprintf(MOUNTS "/host.%zu", layer->views.len);
	auto_source struct layer_source source = { .scope = scope ? xstrdup(scope) : NULL };
	bool stands_in = layer->views.len == 0 || (scope && has_workspaces_owner(layer, path));

	TRY(mounts_open_host(&layer->mounts, path, stands_in, shown, &source.host, err));
	if (source.host.has_mounts && !(scope && streq(scope, path)))
		return overlay_explain(path, EINVAL, err);
	return mount_source(layer, &source, spec, err);
}

/* What fails to open here, or is no directory, is left to the container to show or to refuse. */
static bool needs_view(const struct layer *layer, const char *path)
{
	auto_close int fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	return fd >= 0 && !path_below(path, layer->views.items[0]) &&
	       !strv_contains(&layer->views, path);
}

/* The repository around the workspace, or only its .git, if the view at path shows that. */
static char *find_scope(const char *path, const char *workspace)
{
	auto_free char *top = worktree_find_top(workspace);

	if (!top || streq(top, workspace))
		return NULL;

	auto_free char *git_dir = xasprintf("%s/.git", top);

	return path_below(top, path) ? take_ptr(&top) : streq(path, git_dir) ? xstrdup(path) : NULL;
}

int layer_views_mount(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	TRY(mount_view(layer, spec->workspace, spec->workspace, spec, err));

	auto_free char *repository =
		worktree_repository(spec->workspace, layer->sources[0].host.fd, &spec->mounts);

	if (needs_view(layer, repository))
		TRY(mount_view(layer, repository, repository, spec, err));
	for (size_t i = 0; i < spec->mounts.len; i++) {
		auto_free char *path = realpath(spec->mounts.items[i], NULL);
		auto_free char *scope = path ? find_scope(path, spec->workspace) : NULL;

		if (needs_view(layer, path))
			TRY(mount_view(layer, path, scope, spec, err));
	}
	return 0;
}

/* An overlay goes before those beneath it, since what it remembers is in use in them. */
static int forget_views(struct layer *layer)
{
	for (size_t i = 0; i < layer->views.len; i++)
		if (layer->sources[i].host.number < 0)
			TRY(overlay_forget(layer->sources[i].view, false));
	return mounts_forget(&layer->mounts);
}

bool layer_forget(struct layer *layer)
{
	return forget_views(layer) == 0;
}

static int update_view(struct layer *layer, size_t index, const struct layer_spec *spec,
                       struct error *err)
{
	const struct layer_source *source = &layer->sources[index];
	auto_hide_update struct hide_update update = {
		.source_fd = source->host.fd,
		.hiding_fd = open_dir(source->hiding),
		.view_fd = open_dir(source->view),
		.upper_fd = open_dir(source->upper),
		.upper_name = source->name,
		.whiteouts = &layer->whiteouts,
	};

	TRY(hide_update_begin(&update, err));

	auto_free char *fresh = xasprintf(SCRATCH "/update.%u", layer->updates++);
	auto_git_view struct git_view git = { 0 };
	auto_close int fresh_fd =
		make_hiding_layer(layer, index, spec, &update.still_hidden, fresh, &git, err);
	int result = fresh_fd < 0 ? fresh_fd : hide_update_merge(&update, fresh_fd, err);

	if (!update.displaced_dir)
		dir_remove(AT_FDCWD, fresh);
	TRY(result);
	if ((result = forget_views(layer)) < 0)
		return error_set(err, -result, "cannot refresh the overlay of %s",
		                 source->host.path);
	git_marks_add(&layer->git_marks, source->name, git.marks);
	return hide_update_finish(&update, err);
}

int layer_views_update(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	for (size_t i = 0; i < layer->views.len; i++)
		TRY(update_view(layer, i, spec, err));
	return 0;
}

void layer_views_free(struct layer *layer)
{
	for (size_t i = 0; i < layer->views.len; i++)
		source_free(&layer->sources[i]);
	free(take_ptr(&layer->sources));
	strv_free(&layer->views);
}
