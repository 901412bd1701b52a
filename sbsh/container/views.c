#include "container/views.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/text.h"
#include "container/hide/layer.h"
#include "container/image/home_files.h"
#include "container/image/image.h"
#include "container/mount.h"
#include "container/overlay.h"
#include "container/split.h"
#include "container/worktree.h"
#include "container/writable.h"
#include "wire/home_files.h"
#include "wire/messages.h"

/* A view at or above one of these would cover what the container is made of. */
static const char *const needed_inside[] = { "/usr/bin", "/etc/passwd", "/dev/shm", INSIDE_HOME,
	                                     INSIDE_BIN };
static const char *const kernel_trees[] = { "/proc", "/sys" };
static const char *const writable_trees[] = { "/tmp", "/var/tmp", "/dev/shm" };

struct plan {
	struct views *views;
	const char *layers;
	const struct container_spec *spec;
	bool writable; /* Of the views that are being added. */
};

bool views_is_reserved(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(needed_inside); i++)
		if (path_below(needed_inside[i], path))
			return true;
	for (size_t i = 0; i < ARRAY_LEN(kernel_trees); i++)
		if (path_below(path, kernel_trees[i]))
			return true;
	return false;
}

/* Root's overlay has a top that is the account's, which must not open up a closed directory. */
static int open_writable(const struct plan *plan, const char *path, int fd, struct error *err)
{
	if (faccessat(fd, ".", R_OK | X_OK, 0) < 0)
		return error_set(err, errno, "%s cannot read %s", plan->spec->account->name, path);
	return writable_view(plan->spec, path, err);
}

static int mount_view(const struct views *views, const struct view_parts *parts, struct error *err)
{
	if (views->mount)
		return views->mount(parts, views->context, err);
	return parts->layer ? overlay_new(parts->path, parts->source_fd, parts->layer, err)
	                    : mount_copy(parts->file, MOUNT_READ_ONLY, err);
}

static int add_part(const char *path, int fd, const char *layer, void *context, struct error *err)
{
	const struct plan *plan = context;
	auto_free char *own_layer = xasprintf("%s/%zu.part", plan->layers, plan->views->len);
	auto_free char *file = xasprintf("/proc/self/fd/%d", fd);
	const struct view_parts parts = { path, NULL, fd, layer ? own_layer : NULL, file };

	if (layer && rename(layer, own_layer) < 0)
		return error_set(err, errno, "cannot make a layer for %s", path);

	int mount_fd = mount_view(plan->views, &parts, err);

	TRY(mount_fd);
	views_add(plan->views, path, NULL, mount_fd);
	return 0;
}

static int make_layer(const struct plan *plan, const struct view_parts *parts, bool crosses_mounts,
                      struct error *err)
{
	struct hide_spec hide = *plan->spec->hide;
	const struct hide_layer_spec spec = { &hide, parts->path, parts->source_fd, NULL };
	auto_git_view struct git_view git = { 0 };

	hide.crosses_mounts = crosses_mounts;

	auto_close int layer_fd = hide_layer_make(&spec, parts->layer, &git, err);

	return layer_fd < 0 ? layer_fd : 0;
}

/* Adds a view for each part, and returns the mount that they go on. */
static int open_in_parts(const struct plan *plan, struct view_parts whole, struct error *err)
{
	auto_free char *skeleton = xasprintf("%s.skeleton", whole.layer);
	auto_free char *layer = xasprintf("%s.whole", whole.layer);

	whole.layer = layer;
	TRY(make_layer(plan, &whole, true, err));
	TRY(split_directory(&(struct split){ whole.path, whole.source_fd, layer, skeleton, add_part,
	                                     (void *)plan },
	                    err));
	return mount_copy(skeleton, MOUNT_READ_ONLY, err);
}

static int receive_kept_view(int socket_fd)
{
	auto_channel struct channel keeper = channel_of(fcntl(socket_fd, F_DUPFD_CLOEXEC, 0));
	struct message message;

	TRY(channel_wait(&keeper, 0, &message));
	return message.fd_count == 1 ? channel_take_fds(&keeper, &message).fds[0] : -EPROTO;
}

/* Takes the mount over, and returns a copy. Older kernels copy only a mount that is attached. */
static int keep_view(int socket_fd, int mount_fd, const char *free_path, struct error *err)
{
	struct channel keeper = channel_of(socket_fd);
	auto_close int fd = mount_fd;

	TRY(mount_attach(fd, free_path, err));

	auto_close int copy_fd = mount_copy(free_path, MOUNT_READ_ONLY, err);

	if (copy_fd >= 0)
		channel_send(&keeper, MESSAGE_VIEW, NULL, &(struct fd_list){ { copy_fd }, 1 });
	return mount_copy(free_path, MOUNT_READ_ONLY, err);
}

static int open_directory(const struct plan *plan, const struct view_parts *parts,
                          struct error *err)
{
	int socket_fd = plan->views->len == 0 ? plan->spec->kept_view_fd : -1;
	int fd = socket_fd < 0 ? -1 : receive_kept_view(socket_fd);
	auto_free char *free_path = xasprintf("%s.kept", parts->layer);

	if (fd < 0) {
		TRY(make_layer(plan, parts, false, err));
		fd = mount_view(plan->views, parts, err);
	}
	/* Parked, a view in parts would outlast the mount, and nothing would tell. */
	if (fd == -EINVAL && !plan->spec->is_ahead && overlay_has_mounts(parts->path))
		return open_in_parts(plan, *parts, err);
	return fd < 0 || socket_fd < 0 ? fd : keep_view(socket_fd, fd, free_path, err);
}

/* Git's settings are shown as a copy, at the free path copy, if they hold credentials. */
static int open_file(const struct plan *plan, struct view_parts parts, const char *copy,
                     struct error *err)
{
	int is_copied = git_view_copy_file(parts.path, parts.alias, parts.source_fd, copy, err);
	auto_close int copy_fd = is_copied > 0 ? open(copy, O_PATH | O_CLOEXEC) : -1;

	TRY(is_copied);
	if (is_copied) {
		if (copy_fd < 0)
			return error_set(err, errno, "cannot open the copy of %s", parts.path);
		parts.file = copy;
		parts.source_fd = copy_fd;
	}
	return mount_view(plan->views, &parts, err);
}

static int check_not_hidden(const struct strv *globs, const char *path, struct error *err)
{
	for (size_t i = 0; i < globs->len; i++)
		if (hide_covers(&(struct strv){ .items = &globs->items[i], .len = 1 }, path))
			return error_msg(
				err,
				"%s is both shown and hidden, as %s covers it; change `mounts`, "
				"`hide` or the deny of reading",
				path, globs->items[i]);
	return 0;
}

static int open_view(const struct plan *plan, const char *path, const char *alias, int fd,
                     struct error *err)
{
	auto_free char *layer = xasprintf("%s/%zu", plan->layers, plan->views->len);
	struct stat st;

	if (views_is_reserved(path))
		return error_msg(err,
		                 "%s cannot be the workspace or one of `mounts`, since the "
		                 "container has its own; choose a project's directory",
		                 path);
	TRY(check_not_hidden(&plan->spec->hide->globs, path, err));
	if (fstat(fd, &st) < 0)
		return error_set(err, errno, "cannot examine %s", path);
	if (S_ISDIR(st.st_mode) && plan->writable)
		return open_writable(plan, path, fd, err);
	if (S_ISDIR(st.st_mode))
		return open_directory(plan, &(struct view_parts){ path, alias, fd, layer, NULL },
		                      err);
	if (S_ISREG(st.st_mode))
		return open_file(plan, (struct view_parts){ path, alias, fd, NULL, path }, layer,
		                 err);
	return error_msg(err, "`mounts` takes directories and regular files, and %s is neither",
	                 path);
}

void views_add(struct views *views, const char *path, const char *alias, int mount_fd)
{
	views->items = xreallocarray(views->items, views->len + 1, sizeof(*views->items));
	views->items[views->len++] = (struct view){ xstrdup(path), alias, mount_fd };
}

static int add_view(struct plan *plan, const char *path, const char *alias, int fd,
                    struct error *err)
{
	int mount_fd = open_view(plan, path, alias, fd, err);

	if (mount_fd < 0)
		return mount_fd;
	views_add(plan->views, path, alias, mount_fd);
	return 0;
}

static int add_mount(struct plan *plan, const char *spelled, const char *alias, struct error *err)
{
	auto_free char *path = realpath(spelled, NULL);
	auto_close int fd = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	/* A view of its own would keep what is written there out of the workspace's changes. */
	if (fd >= 0 && plan->writable && path_below(path, plan->spec->workspace))
		return 0;
	if (fd >= 0)
		return add_view(plan, path, alias, fd, err);

	int result = error_set(err, errno, "cannot open %s", spelled);

	error_advise(err, "let the account reach it, or take it out of `mounts`");
	return result;
}

static int add_workspace(struct plan *plan, const struct container_spec *spec, struct error *err)
{
	auto_close int fd = open(".", O_PATH | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "cannot open the workspace %s", spec->workspace);

	auto_free char *repository =
		worktree_repository(spec->workspace, fd, &spec->profile->mounts);

	TRY(add_view(plan, spec->workspace, spec->profile->workspace, fd, err));
	return repository ? add_mount(plan, repository, NULL, err) : 0;
}

static bool is_in_view(const struct views *views, const char *path)
{
	for (size_t i = 0; i < views->len; i++)
		if (path_below(path, views->items[i].path))
			return true;
	return false;
}

/* The host's own /usr has no layer of whiteouts, so nothing in it can be hidden. */
static int check_image(const struct container_spec *spec, const struct views *views,
                       struct error *err)
{
	for (size_t i = 0; i < spec->hide->patterns.len; i++) {
		const char *pattern = spec->hide->patterns.items[i];
		auto_strv struct strv found = { 0 };

		if (!streq(spec->profile->image, HOST_IMAGE) || !text_after(pattern, "//") ||
		    !image_shows(pattern + 1) || is_in_view(views, pattern + 1))
			continue;

		const char *deep = strstr(pattern, "**");
		auto_free char *start =
			xstrndup(pattern + 1, deep ? (size_t)(deep - pattern) : SIZE_MAX);

		glob_add(start, GLOB_NOSORT, &found);
		if (found.len > 0)
			return error_msg(
				err,
				"cannot hide %s, since the image shows it; name a directory "
				"that holds it in `mounts`, or move it",
				pattern + 1);
	}
	return 0;
}

static int check_withheld(const struct container_spec *spec, struct error *err)
{
	for (size_t i = 0; i < spec->hide->withheld.len; i++) {
		const char *glob = spec->hide->withheld.items[i];

		if (streq(spec->profile->image, HOST_IMAGE) && image_shows(glob) &&
		    !path_below(glob, spec->workspace))
			return error_msg(err,
			                 "%s must stay out of sight, but the image shows it; "
			                 "move it",
			                 glob);
	}
	return 0;
}

int views_open(const struct container_spec *spec, const char *layers, struct views *views,
               struct error *err)
{
	const struct profile *profile = spec->profile;
	struct plan plan = {
		.views = views, .layers = layers, .spec = spec, .writable = spec->layer_fd >= 0
	};

	TRY(check_withheld(spec, err));
	TRY(add_workspace(&plan, spec, err));
	for (size_t i = 0; i < profile->mounts.len; i++)
		TRY(add_mount(&plan, profile->mounts.items[i], profile->mounts.items[i], err));
	plan.writable = false;
	for (size_t i = 0; i < profile->programs.len; i++)
		TRY(add_mount(&plan, profile->programs.items[i], profile->programs.items[i], err));
	views->pnpm_store = home_files_pnpm_store(profile);
	return check_image(spec, views, err);
}

static bool is_mount_point(const char *path)
{
	struct statx st;

	return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, 0, &st) == 0 &&
	       (st.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

/*
 * The agent could rename a directory in /tmp that leads to a view, and put its own files at the
 * view's path. It cannot rename a mount point, so such a directory becomes one, listed in anchors.
 */
static int anchor(const char *path, struct strv *anchors, struct error *err)
{
	for (size_t i = 0; i < ARRAY_LEN(writable_trees); i++) {
		const char *below = path_below(path, writable_trees[i]);
		const char *slash = below ? strchr(below, '/') : NULL;

		if (!slash)
			continue;

		auto_free char *top = xstrndup(path, (size_t)(slash - path));

		if (is_mount_point(top))
			return 0;
		unlink(top); /* A /tmp that is kept may hold a link of that name. */
		strv_add(anchors, top);
		return mount_new("tmpfs", top, MS_NOSUID | MS_NODEV, "mode=755", err);
	}
	return 0;
}

/* Where the policy names a view through a symlink, that name works inside too, if it can. */
static int link_alias(const struct view *view, struct strv *anchors, struct error *err)
{
	if (!view->alias || access(view->alias, F_OK) == 0)
		return 0;

	int result = anchor(view->alias, anchors, err);

	if (result == 0 && make_parents(view->alias) == 0 && symlink(view->path, view->alias) < 0 &&
	    errno != EROFS && errno != EEXIST)
		return error_set(err, errno, "cannot link %s", view->alias);
	return result;
}

/* Where no view has the store, its path leads to an empty one. A link is never worth a failure. */
static void link_pnpm_store(const struct views *views, struct strv *anchors)
{
	static char stand_in[] = INSIDE_PNPM_STORE;
	struct error ignored;

	if (views->pnpm_store && !is_in_view(views, views->pnpm_store))
		link_alias(&(struct view){ stand_in, views->pnpm_store, -1 }, anchors, &ignored);
}

static int compare_views(const void *a, const void *b)
{
	return strcmp(((const struct view *)a)->path, ((const struct view *)b)->path);
}

int views_attach(struct views *views, struct error *err)
{
	auto_strv struct strv anchors = { 0 };
	int result = 0;

	/* A directory comes before those within it. */
	qsort(views->items, views->len, sizeof(*views->items), compare_views);
	for (size_t i = 0; i < views->len && result == 0; i++) {
		const struct view *view = &views->items[i];

		result = anchor(view->path, &anchors, err);
		if (result == 0)
			result = mount_attach(view->mount_fd, view->path, err);
	}
	for (size_t i = 0; i < views->len && result == 0; i++)
		result = link_alias(&views->items[i], &anchors, err);
	link_pnpm_store(views, &anchors);
	for (size_t i = 0; i < anchors.len && result == 0; i++)
		result = mount_seal(anchors.items[i], err);
	return result;
}

void views_free(struct views *views)
{
	for (size_t i = 0; i < views->len; i++) {
		free(views->items[i].path);
		fd_close(&views->items[i].mount_fd);
	}
	free(views->items);
	free(views->pnpm_store);
	*views = (struct views){ 0 };
}

int views_no_workspace(const struct account *account, const struct profile *profile, int errnum,
                       struct error *err)
{
	int result = error_set(err, errnum, "%s cannot enter the workspace %s", account->name,
	                       profile->workspace);

	error_advise(err, "name a directory that this account can read, with `workspace` or --dir");
	return result;
}
