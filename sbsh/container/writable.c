#include "container/writable.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/contract.h"
#include "base/dir.h"
#include "container/layer/layer.h"
#include "container/mount.h"

#define TREE "/proc/fs/layer/"

static bool may_execute(const struct container_spec *spec)
{
	return spec->profile->options->exec_writable;
}

static uint64_t attributes(const struct container_spec *spec)
{
	return may_execute(spec) ? 0 : MOUNT_ATTR_NOEXEC;
}

int writable_stage(const struct container_spec *spec, struct error *err)
{
	return spec->layer_fd < 0 ? 0 : mount_attach(spec->layer_fd, TREE, err);
}

int writable_view(const struct container_spec *spec, const char *path, struct error *err)
{
	auto_free char *name = layer_view_name(path);
	auto_free char *view = xasprintf(TREE "%s", name);
	int result = mount_copy(view, attributes(spec), err);

	if (result == -ENOENT)
		return error_msg(err,
		                 "%s is not where it was when this session's running commands "
		                 "began; try again when they have ended",
		                 path);
	return result;
}

/* An imported image that keeps files in /var/tmp keeps that directory. */
static bool has_var_tmp(const struct container_spec *spec)
{
	const char *image_root = spec->profile->image_root;
	auto_free char *path = image_root ? xasprintf("%s/var/tmp", image_root) : NULL;
	auto_strv struct strv names = { 0 };

	return !path || dir_list(AT_FDCWD, path, &names) < 0 || names.len == 0;
}

int writable_lay_out_layer(const struct container_spec *spec, struct error *err)
{
	TRY(mount_bind(TREE LAYER_TMP, "tmp", attributes(spec), err));
	if (has_var_tmp(spec))
		TRY(mount_bind(TREE LAYER_VAR_TMP, "var/tmp", attributes(spec), err));
	TRY(mount_bind(TREE LAYER_DIFF, &INSIDE_DIFF[1], MOUNT_READ_ONLY, err));
	return mount_bind(TREE LAYER_CHANGES, &INSIDE_CHANGES[1],
	                  MOUNT_READ_ONLY | MOUNT_ATTR_NOEXEC, err);
}

int writable_lay_out(const struct container_spec *spec, struct error *err)
{
	auto_free char *options = xasprintf("mode=1777,size=%" PRIu64, spec->profile->tmp_size);
	unsigned long flags = MS_NOSUID | MS_NODEV | (may_execute(spec) ? 0 : MS_NOEXEC);
	bool is_fresh = spec->layer_fd < 0;
	int result = is_fresh ? mount_new("tmpfs", "tmp", flags, options, err)
	                      : writable_lay_out_layer(spec, err);

	/* A /tmp that is kept may have it, or be full. */
	if (result == 0 && mkdir(&INSIDE_HOME[1], 0700) < 0 && is_fresh)
		return error_set(err, errno, "cannot make " INSIDE_HOME);
	TRY(result);
	if (is_fresh && has_var_tmp(spec))
		TRY(mount_new("tmpfs", "var/tmp", flags, options, err));
	return mount_new("tmpfs", "dev/shm", flags, options, err);
}
