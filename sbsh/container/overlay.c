#include "container/overlay.h"

#include <fcntl.h>
#include <mntent.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"
#include "container/mount.h"

static char *find_mount_below(const char *source)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	char *found = NULL;

	if (!table)
		return NULL;
	for (const struct mntent *entry; !found && (entry = getmntent(table));) {
		const char *below = path_below(entry->mnt_dir, source);

		if (below && *below)
			found = xstrdup(entry->mnt_dir);
	}
	endmntent(table);
	return found;
}

int overlay_refuse_mounts(const char *source, struct error *err)
{
	auto_free char *inner = find_mount_below(source);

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
	struct error ignored;

	if (poll(&(struct pollfd){ mounts_fd, POLLPRI, 0 }, 1, 0) == 0)
		return false;
	for (size_t i = 0; i < sources->len; i++)
		if (overlay_refuse_mounts(sources->items[i], &ignored) < 0)
			return true;
	return false;
}

static int explain_failure(const char *source, int errnum, struct error *err)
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
	const struct overlay_spec spec = { .source = source,
		                           .source_fd = source_fd,
		                           .hiding_fd = layer_fd };

	if (layer_fd < 0)
		return error_set(err, errno, "cannot open the layer for %s", source);
	return overlay_mount(&spec, err);
}

static int set_upper(int context, const struct overlay_spec *spec)
{
	/* With any of these on, the host could not change the directory between two overlays. */
	const char *const options[][2] = {
		{ "upperdir", spec->upper }, { "workdir", spec->work },
		{ "index", "off" },          { "metacopy", "off" },
		{ "xino", "off" },           { "redirect_dir", "nofollow" },
	};

	for (size_t i = 0; i < ARRAY_LEN(options); i++)
		if (fsconfig(context, FSCONFIG_SET_STRING, options[i][0], options[i][1], 0) < 0)
			return -1;
	return spec->by_root ? 0 : fsconfig(context, FSCONFIG_SET_FLAG, "userxattr", NULL, 0);
}

int overlay_mount(const struct overlay_spec *spec, struct error *err)
{
	/* By descriptor, so that no character of a path is read as part of the options. */
	auto_free char *layers = spec->hiding_fd < 0
	                                 ? xasprintf("/proc/self/fd/%d", spec->source_fd)
	                                 : xasprintf("/proc/self/fd/%d:/proc/self/fd/%d",
	                                             spec->hiding_fd, spec->source_fd);
	unsigned attributes = spec->upper ? MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV : MOUNT_READ_ONLY;
	auto_close int context = fsopen("overlay", FSOPEN_CLOEXEC);
	int fd;

	if (context < 0 || fsconfig(context, FSCONFIG_SET_STRING, "source", "overlay", 0) < 0 ||
	    fsconfig(context, FSCONFIG_SET_STRING, "lowerdir", layers, 0) < 0 ||
	    (spec->upper && set_upper(context, spec) < 0) ||
	    fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
	    (fd = fsmount(context, FSMOUNT_CLOEXEC, attributes)) < 0)
		return explain_failure(spec->source, errno, err);
	return fd;
}

/* The kernel empties a file system's dentry cache whenever it is reconfigured, even to no effect.
 */
int overlay_forget(const char *path, bool is_read_only)
{
	auto_close int context = fspick(AT_FDCWD, path, FSPICK_CLOEXEC);

	if (context < 0 ||
	    (is_read_only && fsconfig(context, FSCONFIG_SET_FLAG, "ro", NULL, 0) < 0) ||
	    fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
		return -errno;
	return 0;
}
