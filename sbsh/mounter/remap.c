#include "mounter/remap.h"

#include <fcntl.h>
#include <fts.h>
#include <grp.h>
#include <unistd.h>

#include "base/fd.h"
#include "container/mount.h"
#include "container/overlay.h"
#include "mounter/monitor_client.h"

/* The views that still lack their overlay. */
static struct pending {
	size_t index;
	char *layer;
} * pending;
static size_t pending_count;

int remap_source(const struct view_parts *parts, void *context, struct error *err)
{
	const struct views *views = context;
	struct mount_attr change = { .attr_set = MOUNT_READ_ONLY };
	auto_close int fd = open_tree(parts->source_fd, "",
	                              AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (fd < 0 || mount_setattr(fd, "", AT_EMPTY_PATH, &change, sizeof(change)) < 0) {
		int errnum = errno;

		TRY(overlay_refuse_mounts(parts->path, err));
		return error_set(err, errnum, "cannot mount %s", parts->path);
	}

	int result = monitor_ask(MOUNTER_IDMAP, NULL, fd);

	if (result < 0) {
		error_format(err, -result, "cannot map the owners of %s for userns-remap",
		             parts->path);
		error_advise(err,
		             "that takes Linux 5.19 and a file system with idmapped mounts, such "
		             "as ext4, XFS or Btrfs: move it there, or set backend = namespace");
		return result;
	}
	if (parts->layer) {
		pending = xreallocarray(pending, pending_count + 1, sizeof(*pending));
		pending[pending_count++] = (struct pending){ views->len, xstrdup(parts->layer) };
	}
	return take_fd(&fd);
}

/* The layer's files and directories stand in for real ones, and must seem the command's own. */
static int chown_layer(char *layer, struct error *err)
{
	FTS *walk = fts_open((char *[]){ layer, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	int result = walk ? 0 : -errno;

	for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));)
		if ((entry->fts_info == FTS_D || entry->fts_info == FTS_F) &&
		    lchown(entry->fts_path, getuid(), getgid()) < 0)
			result = -errno;
	if (walk)
		fts_close(walk);
	return result < 0 ? error_set(err, -result, "cannot change the owner of %s", layer) : 0;
}

static int make_overlay(struct view *view, char *layer, struct error *err)
{
	auto_free char *mount_point = xasprintf("%s.source", layer);
	auto_close int source_fd = take_fd(&view->mount_fd);

	TRY(mount_attach(source_fd, mount_point, err));
	TRY(chown_layer(layer, err));
	return view->mount_fd = overlay_new(view->path, source_fd, layer, err);
}

/* The namespace has no uid 0, so its capabilities outlast the change. */
int remap_finish(struct views *views, const struct user_ids *command, struct error *err)
{
	if (setgroups(command->group_count, command->groups) < 0 ||
	    setresgid(command->gid, command->gid, command->gid) < 0 ||
	    setresuid(command->uid, command->uid, command->uid) < 0)
		return error_set(err, errno, "cannot take on the rights of user %u", command->uid);
	for (size_t i = 0; i < pending_count; i++)
		TRY(make_overlay(&views->items[pending[i].index], pending[i].layer, err));
	return 0;
}
