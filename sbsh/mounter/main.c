/*
 * sbsh-mounter: runs as the account while the init of a Docker container waits. In namespaces of
 * its own it makes the views and sbsh's files, as a namespace container does, and hands root the
 * finished mounts. It never sees the agent's request or Docker's socket.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/docker/files.h"
#include "container/filter.h"
#include "container/mount.h"
#include "container/runner_config.h"
#include "container/userns.h"
#include "container/writable.h"
#include "mounter/monitor_client.h"
#include "mounter/remap.h"
#include "mounter/transfer.h"

#define STAGE_FD (SPAWN_FIRST_FD + MOUNTER_FD_STAGE)
#define NEW_ROOT STAGE "/root"

static struct container_spec spec;
static struct user_ids command; /* What the account's ids are on the host, in the container. */
static struct strv files;
static struct views views;

/* Call it before anything is opened, which could take the number of a closed descriptor. */
static int given_fd(enum mounter_fd which)
{
	int fd = SPAWN_FIRST_FD + (int)which;

	return fcntl(fd, F_GETFD) < 0 ? -1 : fd;
}

static int load_config(struct error *err)
{
	static struct runner_config config;

	TRY(runner_config_load(given_fd(MOUNTER_FD_CONFIG), &config, err));
	spec = runner_config_container(&config);
	spec.layer_fd = given_fd(MOUNTER_FD_LAYER);
	spec.proxy_fd = given_fd(MOUNTER_FD_PROXY);
	return 0;
}

static int receive_ids(struct error *err)
{
	struct message message;

	if (channel_wait(&monitor, NO_DEADLINE, &message) < 0)
		return error_msg(err, "the mounter has lost its monitor");

	struct reader in = message_reader(&message);

	command.uid = reader_u32(&in);
	command.gid = reader_u32(&in);

	struct bytes groups = reader_bytes(&in);

	command.groups = memcpy(xmalloc(groups.len + 1), groups.data, groups.len);
	command.group_count = groups.len / sizeof(gid_t);
	return 0;
}

static int enter_workspace(struct error *err)
{
	static char path[PATH_MAX];
	auto_close int fd = given_fd(MOUNTER_FD_WORKSPACE);

	if ((fd >= 0 ? fchdir(fd) : chdir(spec.profile->workspace)) < 0 ||
	    !getcwd(path, sizeof(path)))
		return views_no_workspace(spec.account, spec.profile, errno, err);
	spec.workspace = path;
	return 0;
}

static int make_files(struct error *err)
{
	auto_close int workspace_fd = open(".", O_PATH | O_CLOEXEC);

	if (workspace_fd < 0 || fchdir(STAGE_FD) < 0)
		return error_set(err, errno, "cannot make the container's files");
	TRY(docker_files_make(&spec, &files, err));
	if (fchdir(workspace_fd) < 0)
		return views_no_workspace(spec.account, spec.profile, errno, err);
	return 0;
}

static int make_namespaces(struct error *err)
{
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
		return userns_failure(errno, err);

	int result = monitor_ask(MOUNTER_MAP_IDS, NULL, -1);

	if (result < 0)
		return error_set(err, -result, "cannot map the account's ids");
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    fchownat(STAGE_FD, "", (uid_t)-1, spec.account->gid, AT_EMPTY_PATH) < 0)
		return error_set(err, errno, "cannot part the container's mounts from the host's");
	TRY(mount_attach(STAGE_FD, STAGE, err));
	return writable_stage(&spec, err);
}

static bool is_remapped(void)
{
	return command.uid != spec.account->uid;
}

static int open_views(struct error *err)
{
	views = (struct views){ .mount = is_remapped() ? remap_source : NULL, .context = &views };
	return views_open(&spec, STAGE, &views, err);
}

static int add_view(const char *path, uint64_t attributes, struct error *err)
{
	int fd = mount_copy(path + 1, attributes, err);

	TRY(fd);
	views_add(&views, path, NULL, fd);
	return 0;
}

static int add_files(struct error *err)
{
	if (chdir(STAGE "/" DOCKER_FILES) < 0)
		return error_set(err, errno, "cannot mount the container's files");
	if (spec.layer_fd >= 0) {
		TRY(writable_lay_out_layer(&spec, err));
		TRY(add_view("/tmp", 0, err));
		TRY(add_view("/var/tmp", 0, err));
	}
	for (size_t i = 0; i < files.len; i++)
		TRY(add_view(files.items[i], MOUNT_READ_ONLY, err));
	return 0;
}

static int take_command_ids(struct error *err)
{
	return is_remapped() ? remap_finish(&views, &command, err) : 0;
}

static int hand_over(struct error *err)
{
	auto_close int files_fd = open(".", O_PATH | O_CLOEXEC);

	if (files_fd < 0 || mkdir(NEW_ROOT, 0755) < 0 || chdir(NEW_ROOT) < 0 || chroot(".") < 0)
		return error_set(err, errno, "cannot make the container's root");
	TRY(views_attach(&views, err));
	return transfer_root(&spec, files_fd, err);
}

static int (*const steps[])(struct error *err) = {
	load_config,     receive_ids, enter_workspace,
	make_files,      /* The one step that uses the capabilities over the network. */
	make_namespaces, /* Ends those capabilities, before any file of the workspace is read. */
	open_views,      add_files,   take_command_ids,
	hand_over,
};

static int run(struct error *err)
{
	bool has_proxy = given_fd(MOUNTER_FD_PROXY) >= 0;

	TRY(spawn_begin("sbsh-mounter", has_proxy ? MOUNTER_NETWORK_CAPABILITIES : 0, err));
	TRY(filter_load(FILTER_MOUNTER, err));
	umask(022);
	for (size_t i = 0; i < ARRAY_LEN(steps); i++)
		TRY(steps[i](err));
	return 0;
}

int main(void)
{
	struct buf text = { 0 };
	struct error err;

	monitor = channel_of(SPAWN_FIRST_FD + MOUNTER_FD_MONITOR);

	int result = run(&err);

	pack_str(&text, result < 0 ? err.text : "");
	channel_send(&monitor, result < 0 ? DOCKER_FAILED : MOUNTER_FINISH, &text, NULL);
	_exit(result < 0 ? STATUS_FAILED : 0);
}
