#include "container/docker/stage.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/glob.h"
#include "base/text.h"
#include "container/docker/config.h"
#include "container/image/image.h"
#include "container/mount.h"
#include "container/network.h"

#define FURNITURE "furniture"
#define WALK (FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV)

int docker_stage_make(const char *stage, struct error *err)
{
	int result = make_parents(stage);

	if (result == 0 && mkdir(stage, 0700) < 0)
		result = -errno;
	return result < 0 ? error_set(err, -result, "cannot make %s", stage) : 0;
}

int docker_stage_remove(const char *stage, struct error *err)
{
	auto_free char *top = xstrdup(stage);
	struct stat st;

	/* After a restart of the machine, anyone could have made one of that name. */
	if (lstat(top, &st) < 0 || st.st_uid != geteuid())
		return 0;

	FTS *walk = fts_open((char *[]){ top, NULL }, WALK, NULL);
	int result = walk ? 0 : -errno;

	for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D ? chmod(entry->fts_path, 0700)
		                             : remove(entry->fts_path))
			result = -errno;
	if (walk)
		fts_close(walk);
	return result < 0 ? error_set(err, -result, "cannot remove %s", stage) : 0;
}

int docker_stage_furnish(const char *stage, const struct container_spec *spec, struct strv *paths,
                         struct error *err)
{
	auto_strv struct strv found = { 0 };

	if (chdir(stage) < 0 || mkdir(FURNITURE, 0755) < 0 || chdir(FURNITURE) < 0 ||
	    mkdir("etc", 0755) < 0)
		return error_set(err, errno, "cannot make the container's files in %s", stage);

	int result = image_furnish(spec, err) ?: network_lay_out(spec, err);

	if (result < 0)
		return result;
	glob_add("{etc,run}/*", GLOB_BRACE, &found);
	if (found.len == 0)
		return error_msg(err, "cannot list the container's files in %s", stage);
	for (size_t i = 0; i < found.len; i++)
		strv_push(paths, xasprintf("/%s", found.items[i]));
	return 0;
}

static int add_mount(json_t *mounts, json_t *mount, const char *target, struct error *err)
{
	if (json_array_append_new(mounts, mount) == 0)
		return 0;
	return error_msg(err, "Docker takes only paths in UTF-8, and %s is not; rename it", target);
}

static int add_furniture(const char *stage, const struct container_spec *spec, json_t *mounts,
                         struct error *err)
{
	auto_strv struct strv paths = { 0 };
	int result = docker_stage_furnish(stage, spec, &paths, err);

	for (size_t i = 0; i < paths.len && result == 0; i++) {
		const char *path = paths.items[i];
		auto_free char *source = xasprintf("%s/" FURNITURE "%s", stage, path);

		result = add_mount(mounts, docker_bind(source, path), path, err);
	}
	return result;
}

/*
 * The overlay is root's, so the layer's directories alone decide who gets into the real ones below
 * them. They are the caller's, and so must give their owner no more than the real ones do.
 */
static int copy_rights(const char *layer, int source_fd)
{
	auto_free char *top = xstrdup(layer);
	FTS *walk = fts_open((char *[]){ top, NULL }, WALK, NULL);
	int result = walk ? 0 : -errno;

	for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_DP && entry->fts_info != FTS_DNR)
			continue;

		auto_free char *path = xasprintf(".%s", entry->fts_path + strlen(layer));
		mode_t lacking = (faccessat(source_fd, path, R_OK, 0) < 0 ? S_IRUSR : 0) |
		                 (faccessat(source_fd, path, X_OK, 0) < 0 ? S_IXUSR : 0);

		if (chmod(entry->fts_path, entry->fts_statp->st_mode & ALLPERMS & ~lacking) < 0)
			result = -errno;
	}
	if (walk)
		fts_close(walk);
	return result;
}

/* Leaves the mounting to the engine, and gives a descriptor that only holds the view's place. */
static int order_view(const struct view_parts *parts, void *mounts, struct error *err)
{
	auto_free char *link = parts->layer ? xasprintf("%s.source", parts->layer) : NULL;
	auto_free char *layers = link ? xasprintf("%s:%s", parts->layer, link) : NULL;
	const char *targets[] = { parts->path, parts->alias };
	bool has_alias = parts->alias && !streq(parts->alias, parts->path);
	int result = 0;

	/* Through a link, so that no character of a path is read as part of the options. */
	if (link && (result = symlink(parts->path, link) < 0
	                              ? -errno
	                              : copy_rights(parts->layer, parts->source_fd)) < 0)
		return error_set(err, -result, "cannot make a layer for %s", parts->path);
	for (size_t i = 0; i <= has_alias && result == 0; i++)
		result = add_mount(mounts,
		                   layers ? docker_overlay(layers, targets[i])
		                          : docker_bind(parts->file, targets[i]),
		                   targets[i], err);
	if (result == 0 && (result = fcntl(parts->source_fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return error_set(err, errno, "cannot open %s", parts->path);
	return result;
}

static int add_views(const char *stage, const struct container_spec *spec, json_t *mounts,
                     struct error *err)
{
	auto_views struct views views = { .mount = order_view, .context = mounts };
	struct container_spec entered = *spec;
	auto_free char *workspace = chdir(spec->profile->workspace) < 0 ? NULL : getcwd(NULL, 0);

	if (!workspace)
		return views_no_workspace(spec->account, spec->profile, errno, err);
	entered.workspace = workspace;
	return views_open(&entered, stage, &views, err);
}

int docker_stage_fill(const char *stage, const struct container_spec *spec, json_t *mounts,
                      struct error *err)
{
	mode_t mask = umask(022);
	int result = add_furniture(stage, spec, mounts, err) ?: add_views(stage, spec, mounts, err);

	umask(mask);
	return result;
}

int docker_stage_check(const struct docker *docker, const struct container_spec *spec,
                       struct error *err)
{
	const mode_t open_to_all = S_IROTH | S_IXOTH;
	const char *workspace = spec->profile->workspace;
	struct stat st;

	if (docker->init.uid == spec->account->uid ||
	    (stat(workspace, &st) == 0 && (st.st_mode & open_to_all) == open_to_all))
		return 0;
	return error_msg(err,
	                 "Docker remaps users here (userns-remap), so without root a container "
	                 "reads only what everyone may read, and %s is not open to all; run this "
	                 "as root, or use an image that `sbshctl image import` has imported",
	                 workspace);
}
