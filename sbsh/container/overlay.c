#include "container/overlay.h"

#include <fcntl.h>
#include <mntent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/filesystem.h"
#include "base/text.h"
#include "container/mount.h"

static char *find_mount_below(const struct strv *sources)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!table)
		return NULL;
	for (const struct mntent *entry; !found && (entry = getmntent(table));) {
		for (size_t i = 0; i < sources->len && !found; i++) {
			const char *below = path_below(entry->mnt_dir, sources->items[i]);

			if (below && *below)
				found = xstrdup(entry->mnt_dir);
		}
	}
	endmntent(table);
	return found;
}

#define ONLY(source) (&(struct strv){ .items = (char **)&(source), .len = 1 })

bool overlay_any_has_mounts(const struct strv *sources)
{
	auto_free char *inner = find_mount_below(sources);

	return inner;
}

bool overlay_has_mounts(const char *source)
{
	return overlay_any_has_mounts(ONLY(source));
}

int overlay_refuse_mounts(const char *source, struct error *err)
{
	auto_free char *inner = find_mount_below(ONLY(source));

	if (inner)
		return error_msg(err,
		                 "cannot show %s, because %s is mounted within it and an overlay "
		                 "takes no tree that holds a mount; unmount that, or choose a "
		                 "directory beside it",
		                 source, inner);
	return 0;
}

/* Mounts come and go all the time on some hosts, and only those within a source matter. */
bool overlay_gained_mount(int mounts_fd, const struct strv *sources)
{
	return poll(&(struct pollfd){ mounts_fd, POLLPRI, 0 }, 1, 0) != 0 &&
	       overlay_any_has_mounts(sources);
}

int overlay_explain(const char *source, int errnum, struct error *err)
{
	if (errnum == EINVAL && overlay_refuse_mounts(source, err) < 0)
		return -EINVAL;

	int result = error_set(err, errnum, "cannot mount an overlay of %s", source);

	if (errnum == EINVAL)
		error_advise(err, "overlays stack two deep at most, and some file systems (FAT, "
		                  "case-folding ones) take none: copy it to another");
	else
		error_advise(err, "sbsh needs Linux 5.15 or later with the overlay module");
	return result;
}

int overlay_new(const char *source, int source_fd, const char *layer, struct error *err)
{
	auto_close int layer_fd = open(layer, O_PATH | O_CLOEXEC);

	if (layer_fd < 0)
		return error_set(err, errno, "cannot open the layer for %s", source);

	/* By descriptor, so that no character of a path is read as part of the options. */
	auto_free char *layers =
		xasprintf("/proc/self/fd/%d:/proc/self/fd/%d", layer_fd, source_fd);
	int fd = filesystem_mount("overlay", FS_OPTIONS({ "lowerdir", layers }), MOUNT_READ_ONLY);

	return fd < 0 ? overlay_explain(source, -fd, err) : fd;
}

int overlay_forget(const char *path, bool is_read_only)
{
	return filesystem_reconfigure(AT_FDCWD, path,
	                              FS_OPTIONS({ is_read_only ? "ro" : NULL, NULL }));
}
