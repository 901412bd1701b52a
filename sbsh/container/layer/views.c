#include "container/layer/views.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/layer.h"
#include "container/hide/update.h"
#include "container/layer/about.h"
#include "container/overlay.h"

int layer_make_dir(const char *path, mode_t mode)
{
	return mkdir(path, mode) < 0 || chmod(path, mode) < 0 ? -errno : 0;
}

static void source_free(struct layer_source *source)
{
	host_dir_close(&source->host);
	free(take_ptr(&source->name));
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

/* For `sbsh diff`: the host's workspace, less what is hidden. */
static int mount_base(const struct layer *layer, struct error *err)
{
	const struct host_dir *host = &layer->sources[0].host;
	auto_free char *hiding = xasprintf(SCRATCH "/%s", layer->sources[0].name);
	auto_close int fd =
		overlay_new(host->path, host->number < 0 ? host->fd : host->shown_fd, hiding, err);

	TRY(fd);
	umount2(CHANGES "/" CHANGES_BASE, MNT_DETACH);
	return mount_attach(fd, CHANGES "/" CHANGES_BASE, err);
}

/*
 * Makes the directory hiding, and returns its descriptor. `sbsh diff` learns what the workspace's
 * hides before that is in use, so that it takes no newly hidden file for a deleted one.
 */
static int make_hiding_layer(const struct layer *layer, size_t index, const struct layer_spec *spec,
                             const struct strv *still_hidden, const char *hiding,
                             struct git_view *git, struct error *err)
{
	const struct host_dir *host = &layer->sources[index].host;
	const struct hide_layer_spec made = { .hide = &spec->hide,
		                              .source = host->path,
		                              .source_fd = host->fd,
		                              .still_hidden = still_hidden };
	auto_close int fd = hide_layer_make(&made, hiding, git, err);

	TRY(fd);
	if (index == 0)
		TRY(layer_describe(layer, spec, &git->paths, err));
	return take_fd(&fd);
}

static int open_in(const char *dir, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", dir, name);

	return dir_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0);
}

/* Takes the source over. */
static struct layer_source *add_source(struct layer *layer, struct layer_source *source)
{
	size_t index = layer->views.len;

	source->name = layer_view_name(source->host.path);
	strv_add(&layer->views, source->host.path);
	layer->sources = xreallocarray(layer->sources, index + 1, sizeof(*layer->sources));
	layer->sources[index] = *source;
	*source = (struct layer_source){ .host = HOST_DIR_NONE };
	return &layer->sources[index];
}

static int mount_source(struct layer *layer, struct layer_source *opened,
                        const struct layer_spec *spec, struct error *err)
{
	size_t index = layer->views.len;
	struct layer_source *source = add_source(layer, opened);
	auto_free char *hiding = xasprintf(SCRATCH "/%s", source->name);
	auto_free char *upper = xasprintf(STORE "/%s", source->name);
	auto_free char *work = xasprintf(STORE "/%s.work", source->name);
	auto_free char *target = xasprintf(TREE "/%s", source->name);
	const struct writable_overlay overlay = { .host = &source->host,
		                                  .lowers = (const char *[]){ hiding, NULL },
		                                  .upper = upper,
		                                  .work = work };
	int result = make_upper(&source->host, upper, work);

	if (result < 0)
		return error_set(err, -result, "cannot make a layer for %s", source->host.path);

	auto_git_view struct git_view git = { 0 };
	auto_close int hiding_fd =
		make_hiding_layer(layer, index, spec, &(struct strv){ 0 }, hiding, &git, err);

	TRY(hiding_fd);
	TRY(attach(mounts_overlay(&layer->mounts, &overlay, err), target, err));
	if (index == 0) {
		TRY(mount_base(layer, err));
		TRY(mount_bind(upper, CHANGES "/" CHANGES_UPPER, MOUNT_INERT, err));
	}
	git_marks_add(&layer->git_marks, source->name, git.marks);
	return 0;
}

static int mount_view(struct layer *layer, const char *path, const struct layer_spec *spec,
                      struct error *err)
{
	auto_free char *shown = xasprintf(MOUNTS "/host.%zu", layer->views.len);
	auto_source struct layer_source source = { 0 };

	TRY(mounts_open_host(&layer->mounts, path, layer->views.len == 0, shown, &source.host,
	                     err));
	return mount_source(layer, &source, spec, err);
}

/* What fails to open here, or is no directory, is left to the container to show or to refuse. */
static bool needs_view(const struct layer *layer, const char *path)
{
	auto_close int fd = path ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

	return fd >= 0 && !path_below(path, layer->views.items[0]) &&
	       !strv_contains(&layer->views, path);
}

int layer_views_mount(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	TRY(mount_view(layer, spec->workspace, spec, err));
	for (size_t i = 0; i < spec->mounts.len; i++) {
		auto_free char *path = realpath(spec->mounts.items[i], NULL);

		if (needs_view(layer, path))
			TRY(mount_view(layer, path, spec, err));
	}
	return 0;
}

/* An overlay goes before those beneath it, since what it remembers is in use in them. */
static int forget_views(struct layer *layer)
{
	TRY(overlay_forget(CHANGES "/" CHANGES_BASE, true));
	for (size_t i = 0; i < layer->views.len; i++) {
		auto_free char *view = xasprintf(TREE "/%s", layer->sources[i].name);

		if (layer->sources[i].host.number < 0)
			TRY(overlay_forget(view, false));
	}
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
		.hiding_fd = open_in(SCRATCH, source->name),
		.view_fd = open_in(TREE, source->name),
		.upper_fd = open_in(STORE, source->name),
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
	/* The base that `sbsh diff` has is open to the agent, and may not have forgotten all. */
	if (index == 0)
		TRY(mount_base(layer, err));
	git_marks_add(&layer->git_marks, source->name, git.marks);

	size_t whiteouts = layer->whiteouts.len;

	result = hide_update_finish(&update, err);
	/* The first description has no names from a directory that the account cannot list. */
	if (index == 0 && layer->whiteouts.len > whiteouts)
		TRY(layer_describe(layer, spec, &git.paths, err));
	return result;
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
