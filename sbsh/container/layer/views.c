#include "container/layer/views.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/hide/layer.h"
#include "container/hide/update.h"
#include "container/layer/about.h"
#include "container/layer/overlay_rights.h"

int layer_make_own_dir(const struct layer *layer, const char *path, mode_t mode)
{
	if (mkdir(path, mode) < 0 || chmod(path, mode) < 0 ||
	    chown(path, layer->account->uid, layer->account->gid) < 0)
		return -errno;
	return 0;
}

static void source_free(struct layer_source *source)
{
	free(source->path);
	free(source->name);
	if (source->shown_fd != source->fd)
		fd_close(&source->shown_fd);
	fd_close(&source->fd);
}

#define auto_source __attribute__((cleanup(source_free)))

static struct layer_source source_open(const char *spelled)
{
	char *path = realpath(spelled, NULL);

	if (!path)
		return (struct layer_source){ .fd = -errno, .shown_fd = -1 };

	int fd = dir_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, RESOLVE_NO_SYMLINKS);

	return (struct layer_source){ path, fd, fd, fd < 0 ? NULL : layer_view_name(path) };
}

/* The top of an overlay is its upper directory, which is the account's whoever owns the real one.
 */
static int make_upper(const struct layer *layer, const struct layer_source *source,
                      const char *upper, const char *work)
{
	struct stat st;

	if (mkdir(work, 0700) < 0)
		return errno == EEXIST ? 0 : -errno;
	if (fstat(source->fd, &st) < 0)
		return -errno;

	int result = layer_make_own_dir(layer, upper, (st.st_mode & ALLPERMS) | S_IRWXU);

	utimensat(AT_FDCWD, upper, (const struct timespec[]){ st.st_atim, st.st_mtim }, 0);
	return result;
}

static int attach(int mount_fd, const char *target, struct error *err)
{
	auto_close int fd = mount_fd;

	return fd < 0 ? fd : mount_attach(fd, target, err);
}

/* Whether a view has a read-only overlay too. The workspace, which is the first, and root's do. */
static bool has_base(const struct layer *layer, size_t index)
{
	return index == 0 || layer->by_root;
}

/*
 * Every read of the host's files under root passes through this overlay, and so is checked against
 * the account's own rights, whoever seems to own the file.
 */
static int mount_base(const struct layer *layer, const struct layer_source *source,
                      const struct file_ids *reader, int hiding_fd, struct error *err)
{
	const struct overlay_spec overlay = { .source = source->path,
		                              .source_fd = source->shown_fd,
		                              .hiding_fd = hiding_fd };

	if (!layer->by_root)
		return overlay_mount(&overlay, err);
	if (source->shown_fd == source->fd)
		return overlay_mount_as(reader, &overlay, err);

	struct file_ids mapped = idmap_map_ids(&layer->idmap, layer->account, reader);
	int result = overlay_mount_as(&mapped, &overlay, err);

	free(mapped.groups);
	return result;
}

/*
 * Makes the directory hiding, and returns its descriptor. `sbsh diff` learns what the workspace's
 * hides before that is in use, so that it takes no newly hidden file for a deleted one.
 */
static int make_hiding_layer(const struct layer *layer, size_t index, const struct layer_spec *spec,
                             const struct strv *still_hidden, const char *hiding,
                             struct git_view *git, struct error *err)
{
	const struct layer_source *source = &layer->sources[index];
	const struct hide_layer_spec made = { &spec->hide, spec->reader,     source->path,
		                              source->fd,  source->shown_fd, still_hidden };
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

/* Taking writes needs power over every owner's files, so that overlay sees only the base. */
static int mount_over_base(const struct layer *layer, const struct overlay_spec *overlay,
                           bool is_lent, const char *hiding, const char *base, struct error *err)
{
	auto_close int base_fd = open(base, O_PATH | O_CLOEXEC);
	struct overlay_spec stacked = *overlay;

	if (base_fd < 0)
		return error_set(err, errno, "cannot open %s", overlay->source);
	stacked.source_fd = base_fd;
	stacked.hiding_fd = -1;

	int result = overlay_mount(&stacked, err);

	if (result != -EINVAL || is_lent)
		return result;

	/* The source is an overlay itself, and they stack only two deep. */
	auto_free char *original = xasprintf("/proc/self/fd/%d", overlay->source_fd);
	auto_free char *copy = xasprintf("%s.source", hiding);

	return mount_bind(original, copy, 0, err)
	               ?: overlay_mount_contained(layer->account, overlay, hiding, copy, err);
}

/* Takes the source over. */
static const struct layer_source *add_source(struct layer *layer, struct layer_source *source)
{
	size_t index = layer->views.len;

	strv_add(&layer->views, source->path);
	layer->sources = xreallocarray(layer->sources, index + 1, sizeof(*layer->sources));
	layer->sources[index] = *source;
	*source = (struct layer_source){ .fd = -1, .shown_fd = -1 };
	return &layer->sources[index];
}

static int mount_view(struct layer *layer, struct layer_source *opened,
                      const struct layer_spec *spec, struct error *err)
{
	size_t index = layer->views.len;
	const struct layer_source *source = add_source(layer, opened);
	auto_free char *base = xasprintf(SCRATCH "/%s.base", source->name);
	auto_free char *hiding = xasprintf(SCRATCH "/%s", source->name);
	auto_free char *upper = xasprintf(STORE "/%s", source->name);
	auto_free char *work = xasprintf(STORE "/%s.work", source->name);
	auto_free char *target = xasprintf(TREE "/%s", source->name);
	int result = make_upper(layer, source, upper, work);

	if (result < 0)
		return error_set(err, -result, "cannot make a layer for %s", source->path);
	/* For root the kernel would show what a mount covers. */
	if (layer->by_root)
		TRY(overlay_refuse_mounts(source->path, err));

	auto_git_view struct git_view git = { 0 };
	auto_close int hiding_fd =
		make_hiding_layer(layer, index, spec, &(struct strv){ 0 }, hiding, &git, err);
	const struct overlay_spec overlay = { source->path, source->shown_fd, hiding_fd, upper,
		                              work,         layer->by_root };

	TRY(hiding_fd);
	if (has_base(layer, index))
		TRY(attach(mount_base(layer, source, &spec->reader, hiding_fd, err), base, err));
	if (index == 0) {
		TRY(mount_bind(base, CHANGES "/" CHANGES_BASE, 0, err));
		TRY(mount_bind(upper, CHANGES "/" CHANGES_UPPER, MOUNT_INERT, err));
	}
	TRY(attach(layer->by_root ? mount_over_base(layer, &overlay, source->shown_fd != source->fd,
	                                            hiding, base, err)
	                          : overlay_mount(&overlay, err),
	           target, err));
	git_marks_add(&layer->git_marks, source->name, git.marks);
	return 0;
}

/* Where the kernel cannot lend, a workspace that anyone may write needs no loan. */
static int borrow_rights(struct layer *layer, const char *spelled, struct layer_source *source,
                         struct error *err)
{
	const struct account *account = layer->account;
	struct stat st;

	if (fstat(source->fd, &st) < 0 || st.st_uid == account->uid)
		return 0;
	if (!layer->by_root)
		return error_msg(err,
		                 "%s is not yours, and only root can make another's workspace take "
		                 "writes; use sbshd, or a copy of your own",
		                 spelled);

	int result = attach(idmap_directory(&layer->idmap, spelled, source->fd, account, err),
	                    SCRATCH "/lent", err);

	if (result == -EOPNOTSUPP && (st.st_mode & S_IWOTH))
		return 0;
	if (result == 0 && (source->shown_fd = open(SCRATCH "/lent", O_PATH | O_CLOEXEC)) < 0)
		return error_set(err, errno, "cannot open %s", spelled);
	return result;
}

/* What fails to open here, or is no directory, is left to the container to show or to refuse. */
static int mount_others(struct layer *layer, const struct layer_spec *spec, const char *workspace,
                        struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < spec->mounts.len && result == 0; i++) {
		auto_source struct layer_source source = source_open(spec->mounts.items[i]);

		if (source.fd < 0 || path_below(source.path, workspace) ||
		    strv_contains(&layer->views, source.path))
			continue;
		result = mount_view(layer, &source, spec, err);
	}
	return result;
}

int layer_views_mount(struct layer *layer, const struct layer_spec *spec, struct error *err)
{
	auto_source struct layer_source workspace = source_open(spec->workspace);

	if (workspace.fd < 0) {
		int result = error_set(err, -workspace.fd, "cannot open the workspace %s",
		                       spec->workspace);

		error_advise(err, "name a directory that exists, with `workspace` or --dir");
		return result;
	}
	TRY(borrow_rights(layer, spec->workspace, &workspace, err));
	TRY(mount_view(layer, &workspace, spec, err));
	return mount_others(layer, spec, layer->views.items[0], err);
}

static int forget_view(const struct layer *layer, size_t index)
{
	auto_free char *view = xasprintf(TREE "/%s", layer->sources[index].name);
	auto_free char *base = xasprintf(SCRATCH "/%s.base", layer->sources[index].name);

	/* The view goes first, since what it remembers is in use in the base. */
	TRY(overlay_forget(view, false));
	return has_base(layer, index) ? overlay_forget(base, true) : 0;
}

bool layer_forget(const struct layer *layer)
{
	for (size_t i = 0; i < layer->views.len; i++)
		if (forget_view(layer, i) < 0)
			return false;
	return true;
}

/* The base that `sbsh diff` has is open to the agent, and the old one may not have forgotten all.
 */
static int replace_shared_base(const struct layer *layer, const struct file_ids *reader,
                               int hiding_fd, struct error *err)
{
	auto_close int fd = mount_base(layer, &layer->sources[0], reader, hiding_fd, err);

	TRY(fd);
	if (umount2(CHANGES "/" CHANGES_BASE, MNT_DETACH) < 0 && errno != EINVAL)
		return error_set(err, errno, "cannot unmount the base of %s",
		                 layer->views.items[0]);
	return mount_attach(fd, CHANGES "/" CHANGES_BASE, err);
}

static int update_view(struct layer *layer, size_t index, const struct layer_spec *spec,
                       struct error *err)
{
	const struct layer_source *source = &layer->sources[index];
	auto_hide_update struct hide_update update = {
		.source_fd = source->fd,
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
	if ((result = forget_view(layer, index)) < 0)
		return error_set(err, -result, "cannot refresh the overlay of %s", source->path);
	if (index == 0)
		TRY(replace_shared_base(layer, &spec->reader, update.hiding_fd, err));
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
