/*
 * Serves sbsh-mounter, which makes a Docker container's mounts with the account's rights. They go
 * straight into the container, so they never show on the host and vanish when it does.
 */
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/filesystem.h"
#include "monitor/apparmor.h"
#include "monitor/docker.h"

struct mounter {
	const struct docker *docker;
	const struct user_ids *account;
	bool is_remapped;
	gid_t *groups; /* Init's, as the host sees them, in order. */
	size_t group_count;
	pid_t pid;
	struct channel channel;
	struct reader in;   /* The request's body, */
	struct fd_list fds; /* and its descriptors, which the answer's replace. */
};

static int write_proc(pid_t pid, const char *name, const struct buf *text)
{
	auto_free char *path = xasprintf("/proc/%d/%s", pid, name);

	return file_write(AT_FDCWD, path, buf_str(text));
}

static int on_map_ids(struct mounter *mounter)
{
	const struct user_ids *account = mounter->account;
	uid_t uid = mounter->docker->init.uid;
	auto_buf struct buf users = { 0 };
	auto_buf struct buf groups = { 0 };

	buf_printf(&users, "%u %u 1\n", account->uid, account->uid);
	buf_printf(&groups, "%u %u 1\n", account->gid, account->gid);
	if (mounter->is_remapped)
		buf_printf(&users, "%u %u 1\n", uid, uid);
	for (size_t i = 0; mounter->is_remapped && i < mounter->group_count; i++) {
		gid_t gid = mounter->groups[i];

		if (gid != account->gid && (i == 0 || gid != mounter->groups[i - 1]))
			buf_printf(&groups, "%u %u 1\n", gid, gid);
	}
	TRY(write_proc(mounter->pid, "uid_map", &users));
	return write_proc(mounter->pid, "gid_map", &groups);
}

static int on_idmap(struct mounter *mounter)
{
	auto_free char *path = xasprintf("/proc/%d/ns/user", mounter->docker->init.pid);
	auto_close int userns = open(path, O_RDONLY | O_CLOEXEC);
	struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint64_t)userns };

	if (userns < 0 ||
	    mount_setattr(mounter->fds.fds[0], "", AT_EMPTY_PATH, &change, sizeof(change)) < 0)
		return -errno;
	return 0;
}

static int change_root_mount(struct mount_attr change)
{
	return mount_setattr(AT_FDCWD, "/", 0, &change, sizeof(change)) < 0 ? -errno : 0;
}

/* From here on no path leads to the host, and under userns-remap this is no longer its root. */
static int on_enter(struct mounter *mounter)
{
	int namespaces = CLONE_NEWNS | (mounter->is_remapped ? CLONE_NEWUSER : 0);

	if (setns(mounter->docker->pidfd, namespaces) < 0 || setresgid(0, 0, 0) < 0 ||
	    setresuid(0, 0, 0) < 0 || (mounter->fds.fds[0] = open("/", O_PATH | O_CLOEXEC)) < 0)
		return -errno;
	mounter->fds.len = 1;
	umask(022);
	return change_root_mount((struct mount_attr){ .attr_clr = MOUNT_ATTR_RDONLY });
}

static int on_make_point(struct mounter *mounter)
{
	const char *path = reader_str(&mounter->in);
	uint32_t type = reader_u32(&mounter->in);

	for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		auto_free char *dir = xstrndup(path, (size_t)(slash - path));
		struct stat st;

		/* The image may have a closed directory, such as /root, on the way. */
		if (mkdir(dir, 0755) < 0 && stat(dir, &st) == 0 && S_ISDIR(st.st_mode) &&
		    !(st.st_mode & S_IXOTH))
			chmod(dir, (st.st_mode & ALLPERMS) | S_IXOTH);
	}

	int made;

	if (type == S_IFLNK)
		made = symlink(reader_str(&mounter->in), path);
	else
		made = type == S_IFDIR ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0);
	return made < 0 && errno != EEXIST ? -errno : 0;
}

static int on_seal(struct mounter *mounter)
{
	(void)mounter;
	return change_root_mount((struct mount_attr){
		.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV });
}

static int on_attach(struct mounter *mounter)
{
	if (move_mount(mounter->fds.fds[0], "", AT_FDCWD, reader_str(&mounter->in),
	               MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return -errno;
	return 0;
}

enum mounter_stage {
	AT_START,
	ON_HOST,
	IN_OPEN_ROOT,
	IN_SEALED_ROOT
};

/* All that root does for the mounter, and why a hostile one gains nothing on the host by it. */
static const struct handler {
	enum mounter_message type;
	size_t fd_count;
	enum mounter_stage stage;
	enum mounter_stage next;
	int (*handle)(struct mounter *mounter);
} handlers[] = {
	/* It gets the account's ids and those that the account has in the container. */
	{ MOUNTER_MAP_IDS, 0, AT_START, ON_HOST, on_map_ids },
	/* Through this mount, the second ids have just the rights of the first. */
	{ MOUNTER_IDMAP, 1, ON_HOST, ON_HOST, on_idmap },
	{ MOUNTER_ENTER, 0, ON_HOST, IN_OPEN_ROOT, on_enter },
	/* Nothing of the mounter's is attached yet, so root writes only to the container's own
	   files. */
	{ MOUNTER_MAKE_POINT, 0, IN_OPEN_ROOT, IN_OPEN_ROOT, on_make_point },
	{ MOUNTER_SEAL, 0, IN_OPEN_ROOT, IN_SEALED_ROOT, on_seal },
	/* Only the account's processes see the mount, and they have no capability. */
	{ MOUNTER_ATTACH, 1, IN_SEALED_ROOT, IN_SEALED_ROOT, on_attach },
};

static int answer(struct mounter *mounter, const struct message *request, enum mounter_stage *stage)
{
	const struct handler *row = handlers;
	auto_buf struct buf body = { 0 };

	while (row->type != request->type)
		if (++row == handlers + ARRAY_LEN(handlers))
			return -EPROTO;
	if (row->stage != *stage || row->fd_count != request->fd_count)
		return -EPROTO;
	mounter->in = message_reader(request);
	mounter->fds = channel_take_fds(&mounter->channel, request);

	int result = row->handle(mounter);

	if (result == 0)
		*stage = row->next;
	if (row->fd_count > 0)
		fd_list_close(&mounter->fds);
	pack_u32(&body, (uint32_t)-result);
	result = channel_send(&mounter->channel, DOCKER_DONE, &body, &mounter->fds);
	fd_list_close(&mounter->fds);
	return result;
}

static int send_ids(struct mounter *mounter)
{
	static gid_t groups[NGROUPS_MAX];
	const struct docker *docker = mounter->docker;
	socklen_t size = sizeof(groups);
	auto_buf struct buf body = { 0 };

	if (getsockopt(docker->channel_fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return -errno;
	mounter->groups = groups;
	mounter->group_count = size / sizeof(gid_t);
	pack_u32(&body, docker->init.uid);
	pack_u32(&body, docker->init.gid);
	pack_bytes(&body, groups, size);
	return channel_send(&mounter->channel, MOUNTER_IDS, &body, NULL);
}

static int serve(struct mounter *mounter, struct error *err)
{
	uint64_t deadline = clock_deadline(DOCKER_PATIENCE_MS);
	enum mounter_stage stage = AT_START;
	struct message request;
	int result = apparmor_enter_child("attach");

	if (result == 0)
		result = send_ids(mounter);
	while (result == 0 && (result = channel_wait(&mounter->channel, deadline, &request)) == 0) {
		if (request.type == DOCKER_FAILED)
			return docker_failure(&request, err);
		if (request.type == MOUNTER_FINISH && stage == IN_SEALED_ROOT)
			return 0;
		result = answer(mounter, &request, &stage);
	}
	return error_set(err, -result, "cannot mount the workspace");
}

/* There is no way back out of the container's user namespace. */
static int serve_in_child(struct mounter *mounter, struct error *err)
{
	struct error *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
	                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int status = -1;

	if (shared == MAP_FAILED)
		out_of_memory();
	error_format(shared, 0, "cannot run a process to mount the workspace; try again");

	pid_t pid = fork();

	if (pid == 0) {
		prctl(PR_SET_NAME, "sbsh-attach");
		_exit(serve(mounter, shared) < 0);
	}
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	*err = *shared;
	munmap(shared, sizeof(*shared));
	return status == 0 ? 0 : -EINVAL;
}

/* The mounter starts in the container's network, and cannot leave it. */
static int start_mounter(struct mounter *mounter, const struct docker_mounts *mounts,
                         struct error *err)
{
	auto_channel struct channel inner = channel_of(-1);
	auto_free char *uid = xasprintf("%u", mounts->account.uid);
	auto_close int stage = filesystem_mount("tmpfs", FS_OPTIONS({ "uid", uid }),
	                                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	auto_close int own_network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);

	if (stage < 0 || own_network < 0 || channel_pair(&mounter->channel, &inner) < 0 ||
	    setns(mounter->docker->pidfd, CLONE_NEWNET) < 0)
		return error_set(err, errno, "cannot prepare to mount the workspace");

	const int fds[MOUNTER_FD_COUNT] = { inner.fd,
		                            mounter->docker->config_fd,
		                            stage,
		                            mounts->workspace_fd,
		                            mounts->layer_fd,
		                            mounts->proxy_fd };
	const struct spawn request = {
		.argv = (char *const *)(const char *[]){ "sbsh-mounter", NULL },
		.user = mounts->account,
		.capabilities = mounts->proxy_fd >= 0 ? MOUNTER_NETWORK_CAPABILITIES : 0,
		.fds = fds,
		.fd_count = MOUNTER_FD_COUNT,
	};

	mounter->pid = spawn(&request, err);
	/* Or the next proxy would start in this container's network. */
	if (setns(own_network, CLONE_NEWNET) < 0)
		_exit(STATUS_FAILED);
	return mounter->pid;
}

int docker_mount(const struct docker *docker, const struct docker_mounts *mounts, struct error *err)
{
	struct mounter mounter = { .docker = docker,
		                   .account = &mounts->account,
		                   .is_remapped = docker->init.uid != mounts->account.uid,
		                   .channel = channel_of(-1) };
	int result = start_mounter(&mounter, mounts, err);

	if (result >= 0)
		result = serve_in_child(&mounter, err);
	spawn_stop(&mounter.pid);
	channel_close(&mounter.channel);
	return result;
}
