#include "container/root.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "container/image/image.h"
#include "container/image/image_mount.h"
#include "container/mount.h"
#include "container/network.h"
#include "container/trust.h"
#include "container/views.h"
#include "container/writable.h"

#define NEW_ROOT STAGE "/root"
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
	                               "/dev/random", "/dev/urandom", "/dev/tty" };

static const struct {
	const char *path;
	const char *target;
} links[] = {
	{ "dev/fd", "/proc/self/fd" },       { "dev/stdin", "/proc/self/fd/0" },
	{ "dev/stdout", "/proc/self/fd/1" }, { "dev/stderr", "/proc/self/fd/2" },
	{ "dev/ptmx", "pts/ptmx" },
};

/* These tell of the host whatever the namespace. */
static const char *const masked[] = { "proc/cmdline", "proc/keys", "proc/key-users", "proc/locks",
	                              "proc/timer_list" };

static int make_stage(struct error *err)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_set(err, errno, "cannot part the container's mounts from the host's");

	int result = mount_new("tmpfs", STAGE, MS_NOSUID | MS_NODEV, "mode=755", err);

	if (result == 0 &&
	    (mkdir(NEW_ROOT, 0755) < 0 || mount(NEW_ROOT, NEW_ROOT, NULL, MS_BIND, NULL) < 0))
		return error_set(err, errno, "cannot make the container's root");
	return result;
}

static int make_dev(const struct container_spec *spec, struct error *err)
{
	const uint64_t attributes = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC;
	int result = mount_new("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC,
	                       "newinstance,ptmxmode=666,mode=620,max=64", err);

	(void)spec;
	for (size_t i = 0; i < ARRAY_LEN(devices) && result == 0; i++)
		result = mount_bind(devices[i], devices[i] + 1, attributes, err);
	for (size_t i = 0; i < ARRAY_LEN(links) && result == 0; i++)
		if (symlink(links[i].target, links[i].path) < 0)
			return error_set(err, errno, "cannot make /%s", links[i].path);
	return result;
}

/* Read-only, or a process could rewrite another through /proc/PID/mem and so pass the gate. */
static int make_proc(const struct container_spec *spec, struct error *err)
{
	int result = mount_new("proc", "proc", INERT | MS_RDONLY, NULL, err);

	(void)spec;
	if (result == -EPERM)
		error_advise(err, "the host's /proc is partly covered, as in a Docker container: "
		                  "start that with --security-opt systempaths=unconfined");
	for (size_t i = 0; i < ARRAY_LEN(masked) && result == 0; i++)
		if (mount("dev/null", masked[i], NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
			return error_set(err, errno, "cannot cover /%s", masked[i]);
	return result;
}

/* The network comes last, since it waits for the proxy. */
static int (*const parts[])(const struct container_spec *spec, struct error *err) = {
	image_lay_out, make_dev, make_proc, writable_lay_out, network_lay_out,
};

static int build(const struct container_spec *spec, int *ret_image_fd, struct error *err)
{
	if (chdir(NEW_ROOT) < 0)
		return error_set(err, errno, "cannot enter the new root");
	TRY(*ret_image_fd = image_hold(spec, err));
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		TRY(parts[i](spec, err));
	return 0;
}

/* The old root ends up on top of the new one, and is taken off. */
static int pivot(struct error *err)
{
	if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return error_set(err, errno, "cannot switch to the container's root");
	return 0;
}

int root_enter(const struct container_spec *spec, struct error *err)
{
	auto_views struct views views = { 0 };
	auto_close int image_fd = -1;

	TRY(make_stage(err));
	TRY(writable_stage(spec, err));
	TRY(views_open(spec, STAGE, &views, err));
	TRY(build(spec, &image_fd, err));
	TRY(pivot(err));
	TRY(views_attach(&views, err));
	TRY(image_mount_fill(image_fd, err));
	if (spec->proxy_fd >= 0)
		TRY(trust_cover_stores(spec->profile, mount_bind, err));
	TRY(mount_seal("/", err));
	if (chdir(spec->workspace) < 0)
		return error_set(err, errno, "cannot enter the workspace %s", spec->workspace);
	return 0;
}
