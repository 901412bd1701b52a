#include "container/docker/fit.h"

#include <fcntl.h>
#include <fts.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "container/apparmor.h"
#include "container/docker/api.h"
#include "container/docker/stage.h"
#include "container/mount.h"
#include "container/overlay.h"
#include "container/trust.h"
#include "container/writable.h"
#include "wire/messages.h"

struct ids {
	uid_t uid;
	gid_t gid;
	const gid_t *groups;
	size_t group_count;
};

struct fitting {
	const struct docker *docker;
	struct container_spec spec;
	bool root_enters;
	struct ids account;
	struct ids
		inside; /* What the account's ids are on the host, once Docker has mapped them. */
	bool remapped;
	char workspace[PATH_MAX];
	struct views views;
};

static const struct ids root = { 0 };

/* Files are then met with these rights alone, while the right to mount remains. */
static int act_as(const struct ids *ids, struct error *err)
{
	/* Only this way back restores the capabilities over files. */
	setfsuid(0);

	/* access() goes by the real ids. */
	int result = setgroups(ids->group_count, ids->groups)
	                     ?: setresgid(ids->gid, 0, 0) ?: setresuid(ids->uid, 0, 0);

	setfsgid(ids->gid);
	setfsuid(ids->uid);
	/* Neither call tells of a failure, but each returns the id in force. */
	if (result < 0 || (gid_t)setfsgid(ids->gid) != ids->gid ||
	    (uid_t)setfsuid(ids->uid) != ids->uid)
		return error_set(err, EPERM, "cannot take on the rights of user %u", ids->uid);
	return 0;
}

static int learn_ids(struct fitting *self, struct error *err)
{
	static gid_t groups[NGROUPS_MAX];
	const struct account *account = self->spec.account;
	const struct ucred *init = &self->docker->init;
	socklen_t size = sizeof(groups);

	if (getsockopt(self->docker->channel_fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return error_set(err, errno, "cannot learn the container's groups");
	self->account =
		(struct ids){ account->uid, account->gid, account->gids, account->groups.len };
	self->inside = (struct ids){ init->uid, init->gid, groups, size / sizeof(gid_t) };
	self->remapped = init->uid != account->uid;
	return 0;
}

static int take_stage(struct fitting *self, struct error *err)
{
	auto_free char *options = xasprintf("mode=755,uid=%u", self->account.uid);

	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return error_set(err, errno, "cannot part the container's mounts from the host's");
	return mount_new("tmpfs", STAGE, MS_NOSUID | MS_NODEV, options, err)
	               ?: writable_stage(&self->spec, err);
}

/* A detached copy in which each file has, inside, the owner that it has on the host. */
static int copy_mapped(const struct fitting *self, const struct view_parts *parts,
                       uint64_t attributes, struct error *err)
{
	auto_free char *path = xasprintf("/proc/%d/ns/user", self->docker->init.pid);
	auto_close int userns = open(path, O_RDONLY | O_CLOEXEC);
	struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP | attributes,
		                     .userns_fd = (uint64_t)userns };

	if (userns < 0)
		return error_set(err, errno, "cannot open %s", path);

	auto_close int fd = open_tree(parts->source_fd, "",
	                              AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (fd >= 0 && mount_setattr(fd, "", AT_EMPTY_PATH, &change, sizeof(change)) == 0)
		return take_fd(&fd);

	int result =
		error_set(err, errno, "cannot map the owners of %s for userns-remap", parts->path);

	error_advise(err, "that takes Linux 5.19 and a file system with idmapped mounts, such as "
	                  "ext4, XFS or Btrfs: move it there, or set backend = namespace");
	return result;
}

static int give_layer(const char *layer, const struct ids *ids, struct error *err)
{
	auto_free char *top = xstrdup(layer);
	FTS *walk = fts_open((char *[]){ top, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	int result = walk ? 0 : -errno;

	for (const FTSENT *entry; result == 0 && (entry = fts_read(walk));)
		if ((entry->fts_info == FTS_D || entry->fts_info == FTS_F) &&
		    lchown(entry->fts_path, ids->uid, ids->gid) < 0)
			result = -errno;
	if (walk)
		fts_close(walk);
	return result < 0 ? error_set(err, -result, "cannot hand over %s", layer) : 0;
}

/* An overlay reads its layers with the rights of its maker, which must be the command's own. */
static int overlay_mapped(const struct fitting *self, const struct view_parts *parts,
                          struct error *err)
{
	auto_free char *place = xasprintf("%s.source", parts->layer);
	auto_close int source_fd = copy_mapped(self, parts, 0, err);
	int result = source_fd;

	if (result < 0 || (result = mount_attach(source_fd, place, err)) < 0 ||
	    (result = give_layer(parts->layer, &self->inside, err)) < 0 ||
	    (result = act_as(&self->inside, err)) < 0)
		return result;
	return overlay_new(parts->path, source_fd, parts->layer, err);
}

static int mount_mapped(const struct view_parts *parts, void *context, struct error *err)
{
	const struct fitting *self = context;
	int result = act_as(&root, err);

	if (result < 0)
		return result;

	auto_close int fd = parts->layer ? overlay_mapped(self, parts, err)
	                                 : copy_mapped(self, parts, MOUNT_READ_ONLY, err);

	return fd < 0 ? fd : act_as(&self->account, err) ?: take_fd(&fd);
}

static int open_views(struct fitting *self, struct error *err)
{
	const char *path = self->spec.profile->workspace;
	bool entered = self->root_enters && chdir(path) == 0;
	int result = act_as(&self->account, err);

	if (result < 0)
		return result;
	if (chdir(entered ? "." : path) < 0 || !getcwd(self->workspace, sizeof(self->workspace)))
		return views_no_workspace(self->spec.account, self->spec.profile, errno, err);
	self->spec.workspace = self->workspace;
	self->views =
		(struct views){ .mount = self->remapped ? mount_mapped : NULL, .context = self };
	return views_open(&self->spec, STAGE, &self->views, err) ?: act_as(&root, err);
}

static int enter_network(struct fitting *self, struct error *err)
{
	if (self->spec.proxy_fd >= 0 && setns(self->docker->pidfd, CLONE_NEWNET) < 0)
		return error_set(err, errno, "cannot enter the network of Docker's container");
	return 0;
}

static int furnish(struct fitting *self, struct error *err)
{
	auto_strv struct strv paths = { 0 };
	int result = docker_stage_furnish(STAGE, &self->spec, &paths, err);

	if (result == 0 && self->spec.layer_fd >= 0 &&
	    (result = writable_lay_out_layer(&self->spec, err)) == 0 &&
	    (result = mount_copy("tmp", 0, err)) >= 0)
		views_add(&self->views, "/tmp", NULL, result);
	for (size_t i = 0; i < paths.len && result >= 0; i++)
		if ((result = mount_copy(paths.items[i] + 1, MOUNT_READ_ONLY, err)) >= 0)
			views_add(&self->views, paths.items[i], NULL, result);
	return result < 0 ? result : 0;
}

/* From here on no path leads to the host, and under userns-remap this is no longer its root. */
static int enter_container(struct fitting *self, struct error *err)
{
	struct mount_attr writable = { .attr_clr = MOUNT_ATTR_RDONLY };

	if (setns(self->docker->pidfd, CLONE_NEWNS | (self->remapped ? CLONE_NEWUSER : 0)) < 0 ||
	    setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 ||
	    mount_setattr(AT_FDCWD, "/", 0, &writable, sizeof(writable)) < 0)
		return error_set(err, errno, "cannot enter Docker's container");
	return 0;
}

/* The image may have a closed directory, such as /root, on the way to a view. */
static void open_way_to(const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		auto_free char *dir = xstrndup(path, (size_t)(slash - path));
		struct stat st;

		if (stat(dir, &st) == 0 && !(st.st_mode & S_IXOTH))
			chmod(dir, (st.st_mode & ALLPERMS) | S_IXOTH);
	}
}

static int attach_views(struct fitting *self, struct error *err)
{
	for (size_t i = 0; i < self->views.len; i++)
		open_way_to(self->views.items[i].path);

	int result = views_attach(&self->views, err);

	if (result == 0 && self->spec.proxy_fd >= 0)
		result = trust_cover_stores(self->spec.profile, err);
	return result < 0 ? result : mount_seal("/", err);
}

static int (*const steps[])(struct fitting *self, struct error *err) = {
	learn_ids, take_stage, open_views, enter_network, furnish, enter_container, attach_views,
};

static _Noreturn void be_fitter(struct fitting *self, struct channel *supervisor)
{
	struct error err;
	int result = apparmor_leave_daemon("fitter", &err);

	prctl(PR_SET_NAME, "sbsh-fitter");
	umask(022);
	for (size_t i = 0; i < ARRAY_LEN(steps) && result == 0; i++)
		result = steps[i](self, &err);
	if (result < 0)
		failure_send(supervisor, MESSAGE_FAILED, err.text);
	else
		channel_send(supervisor, MESSAGE_FINISHED, NULL, NULL);
	_exit(0);
}

static int hear_fitter(struct channel *fitter, struct error *err)
{
	struct message message;
	struct answer answer;
	int result = channel_wait(fitter, clock_deadline(DOCKER_PATIENCE_MS), &message);

	if (result == 0 && message.type == MESSAGE_FINISHED)
		return 0;
	if (result == 0 && answer_unpack(&message, &answer))
		return error_msg(err, "%s", answer.reason);
	return error_set(err, result < 0 ? -result : EPROTO, "cannot mount the workspace");
}

int docker_fit(const struct docker *docker, const struct container_spec *spec, bool root_enters,
               struct error *err)
{
	if (geteuid() != 0)
		return 0;

	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);
	pid_t pid = channel_pair(&outer, &inner) < 0 ? -1 : fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start a process to mount the workspace");
	if (pid == 0)
		be_fitter(&(struct fitting){ docker, *spec, .root_enters = root_enters }, &inner);
	channel_close(&inner);

	int result = hear_fitter(&outer, err);

	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return result;
}
