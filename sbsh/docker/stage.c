#include "docker/stage.h"

#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/docker/files.h"
#include "container/overlay.h"
#include "container/views.h"
#include "docker/config.h"

#define WALK (FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV)

/* After a restart of the machine, anyone could have made one of that name. */
static bool is_own(const char *stage)
{
	struct stat st;

	return lstat(stage, &st) == 0 && st.st_uid == geteuid();
}

void docker_stage_remove_socket(const char *stage)
{
	auto_free char *path = xasprintf("%s/" DOCKER_STAGE_SOCKET, stage);

	if (is_own(stage))
		unlink(path);
}

int docker_stage_remove(const char *stage, struct error *err)
{
	auto_free char *top = xstrdup(stage);

	if (!is_own(stage))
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

static int add_mount(json_t *mounts, json_t *mount, const char *target, struct error *err)
{
	if (json_array_append_new(mounts, mount) == 0)
		return 0;
	return error_msg(err, "Docker takes only paths in UTF-8, and %s is not; rename it", target);
}

static int add_files(const char *stage, const struct container_spec *spec, json_t *mounts,
                     struct error *err)
{
	auto_strv struct strv paths = { 0 };

	if (chdir(stage) < 0)
		return error_set(err, errno, "cannot enter %s", stage);
	TRY(docker_files_make(spec, &paths, err));
	for (size_t i = 0; i < paths.len; i++) {
		const char *path = paths.items[i];
		auto_free char *source = xasprintf("%s/" DOCKER_FILES "%s", stage, path);

		TRY(add_mount(mounts, docker_bind(source, path), path, err));
	}
	return 0;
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

/* Returns "TOP:BOTTOM". A link keeps the characters of the path out of the mount's options. */
static int stack_layers(const struct view_parts *parts, char **ret_layers, struct error *err)
{
	auto_free char *link = xasprintf("%s.source", parts->layer);

	/* The kernel lets the engine make such an overlay, which shows what the mounts cover. */
	TRY(overlay_refuse_mounts(parts->path, err));

	int result = symlink(parts->path, link) < 0 ? -errno
	                                            : copy_rights(parts->layer, parts->source_fd);

	if (result < 0)
		return error_set(err, -result, "cannot make a layer for %s", parts->path);
	*ret_layers = xasprintf("%s:%s", parts->layer, link);
	return 0;
}

/* Leaves the mounting to the engine, and returns a descriptor that stands in for the mount. */
static int add_view(const struct view_parts *parts, void *mounts, struct error *err)
{
	auto_free char *layers = NULL;
	const char *targets[] = { parts->path, parts->alias };
	bool has_alias = parts->alias && !streq(parts->alias, parts->path);

	if (parts->layer)
		TRY(stack_layers(parts, &layers, err));
	for (size_t i = 0; i <= has_alias; i++)
		TRY(add_mount(mounts,
		              layers ? docker_overlay(layers, targets[i])
		                     : docker_bind(parts->file, targets[i]),
		              targets[i], err));

	int fd = fcntl(parts->source_fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? error_set(err, errno, "cannot open %s", parts->path) : fd;
}

static int add_views(const char *stage, const struct container_spec *spec, json_t *mounts,
                     struct error *err)
{
	auto_views struct views views = { .mount = add_view, .context = mounts };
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
	TRY(add_files(stage, spec, mounts, err));
	return add_views(stage, spec, mounts, err);
}
