#include "monitor/session_mounts.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <pwd.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/logger_connect.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/filesystem.h"
#include "monitor/apparmor.h"
#include "monitor/idmap.h"
#include "wire/session.h"
#include "wire/session_mounts.h"

#define OVERLAYS_MAX 512
#define REQUEST_BYTES_MAX 4096
#define HARMLESS (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV)
/* In the working directory, which only root can enter. */
#define SOURCE "source"
#define EMPTY "empty"

struct session_mounts {
	const struct user_ids *account;
	const struct user_ids *writer;
	struct user_ids earlier; /* Who wrote the saved work. */
	pid_t session;
	int stage_fd;
	int store_fd;
	const char *noswap; /* The option, or NULL before Linux 6.4. */
	int overlays[OVERLAYS_MAX];
	bool is_read_only[OVERLAYS_MAX]; /* Such an overlay is attached, under its number. */
	unsigned overlay_count;
	const char *log_path;
	struct logger_binding log_binding;
};

struct call {
	struct reader in;
	int in_fd;
	int out_fd;
};

static int attach(int mount_fd, const char *target)
{
	TRY(mount_fd);
	mkdir(target, 0700);
	return move_mount(mount_fd, "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH) < 0 ? -errno : 0;
}

static int copy_mount(int fd)
{
	int copy = open_tree(fd, "", AT_EMPTY_PATH | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	return copy < 0 ? -errno : copy;
}

static int on_map_ids(struct session_mounts *self, struct call *call)
{
	(void)call;
	return idmap_session(self->session, self->writer, self->account, &self->earlier);
}

/* The session still has a descriptor of the mount that it sent, so only a copy may be idmapped. */
static int copy_source(int sent_fd)
{
	TRY(attach(sent_fd, SOURCE));

	int copy = copy_mount(sent_fd);

	umount2(SOURCE, MNT_DETACH);
	return copy;
}

/* An overlay takes only layers that are attached in its maker's namespace. */
static int mount_read_only(const struct session_mounts *self, int source_fd,
                           const struct stat *idmapped)
{
	auto_close int empty_fd = open(EMPTY, O_PATH | O_CLOEXEC);
	auto_free char *layers =
		xasprintf("/proc/self/fd/%d:/proc/self/fd/%d", source_fd, empty_fd);

	TRY(attach(source_fd, SOURCE));

	int fd = idmap_assume(self->account, self->writer, idmapped);

	if (fd == 0)
		fd = filesystem_mount("overlay", FS_OPTIONS({ "lowerdir", layers }),
		                      HARMLESS | MOUNT_ATTR_RDONLY);
	if (idmap_restore() < 0)
		_exit(STATUS_FAILED);
	umount2(SOURCE, MNT_DETACH);
	return fd;
}

static int on_show(struct session_mounts *self, struct call *call)
{
	bool stands_in = reader_u32(&call->in);
	auto_close int source_fd = copy_source(call->in_fd);
	auto_free char *name = xasprintf("%u", self->overlay_count);
	struct stat dir;

	TRY(source_fd);
	if (fstat(source_fd, &dir) < 0)
		return -errno;
	stands_in &= dir.st_uid != self->writer->uid;
	if (stands_in)
		TRY(idmap_mount(source_fd, &dir, self->writer));

	auto_close int fd = mount_read_only(self, source_fd, stands_in ? &dir : NULL);

	TRY(attach(fd, name));
	TRY(call->out_fd = copy_mount(fd));
	self->is_read_only[self->overlay_count] = true;
	self->overlays[self->overlay_count] = take_fd(&fd);
	return (int)self->overlay_count++;
}

/* Appends the name by which the kernel is to find the layer. */
static int open_layer(const struct session_mounts *self, const char *path, struct fd_list *opened,
                      struct buf *out)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
		                .resolve =
		                        RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
	bool is_stored = strncmp(path, STORE "/", sizeof(STORE)) == 0;
	int fd = (int)syscall(SYS_openat2, is_stored ? self->store_fd : self->stage_fd,
	                      is_stored ? path + sizeof(STORE) : path, &how, sizeof(how));

	if (fd < 0)
		return -errno;
	opened->fds[opened->len++] = fd;
	buf_printf(out, "%s/proc/self/fd/%d", out->len > 0 ? ":" : "", fd);
	return 0;
}

static int on_overlay(struct session_mounts *self, struct call *call)
{
	uint32_t host = reader_u32(&call->in);
	auto_fd_list struct fd_list opened = { .len = 0 };
	auto_buf struct buf upper = { 0 };
	auto_buf struct buf work = { 0 };
	auto_buf struct buf lowers = { 0 };

	TRY(open_layer(self, reader_str(&call->in), &opened, &upper));
	TRY(open_layer(self, reader_str(&call->in), &opened, &work));
	for (int i = 0; i < MOUNTS_LOWERS_MAX && call->in.left > 0; i++)
		TRY(open_layer(self, reader_str(&call->in), &opened, &lowers));
	if (host < self->overlay_count && self->is_read_only[host])
		buf_printf(&lowers, "%s%u", lowers.len > 0 ? ":" : "", host);

	int fd = filesystem_mount("overlay",
	                          FS_OPTIONS({ "lowerdir", buf_str(&lowers) },
	                                     { "upperdir", upper.data }, { "workdir", work.data },
	                                     WRITABLE_OVERLAY_OPTIONS),
	                          HARMLESS);

	TRY(fd);
	self->is_read_only[self->overlay_count] = false;
	self->overlays[self->overlay_count++] = fd;
	call->out_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return 0;
}

/* The later overlays go first, since what they remember is in use in the earlier ones. */
static int on_forget(struct session_mounts *self, struct call *call)
{
	(void)call;
	for (unsigned i = self->overlay_count; i-- > 0;)
		TRY(filesystem_reconfigure(
			self->overlays[i], "",
			FS_OPTIONS({ self->is_read_only[i] ? "ro" : NULL, NULL })));
	return 0;
}

static int on_release(struct session_mounts *self, struct call *call)
{
	(void)call;
	while (self->overlay_count > 0) {
		auto_free char *name = xasprintf("%u", --self->overlay_count);

		fd_close(&self->overlays[self->overlay_count]);
		umount2(name, MNT_DETACH);
	}
	return 0;
}

/* Most kernels want noswap said again. */
static int on_limit(struct session_mounts *self, struct call *call)
{
	const char *key = store_limit_key(reader_u32(&call->in));
	auto_free char *value = xasprintf("%" PRIu64, reader_u64(&call->in));

	return filesystem_reconfigure(self->store_fd, "",
	                              FS_OPTIONS({ key, value }, { self->noswap, NULL }));
}

static int on_connect_log(struct session_mounts *self, struct call *call)
{
	call->out_fd = logger_connect(self->log_path, &self->log_binding, &(struct error){ "" });
	return call->out_fd;
}

/* All that root does for a session, and how far code that took the session over gets by it. */
static const struct handler {
	uint32_t type;
	bool adds_overlay;
	int (*handle)(struct session_mounts *self, struct call *call);
} handlers[] = {
	/* The ids are the monitor's choice, and the kernel takes a map only once. */
	{ MOUNTS_MAP_IDS, false, on_map_ids },
	/* Whoever seems to own a file, the overlay reads it with the account's own rights. */
	{ MOUNTS_SHOW, true, on_show },
	/* It has root's rights, less mknod, on the session's tmpfs and a MOUNTS_SHOW. */
	{ MOUNTS_OVERLAY, true, on_overlay },
	/* These reach only what this process has mounted. */
	{ MOUNTS_FORGET, false, on_forget },
	{ MOUNTS_RELEASE, false, on_release },
	{ MOUNTS_LIMIT, false, on_limit },
	/* It takes only this account's `drop` and `apply`. */
	{ MOUNTS_CONNECT_LOG, false, on_connect_log },
};

static int handle(struct session_mounts *self, uint32_t type, struct call *call)
{
	for (const struct handler *row = handlers; row < handlers + ARRAY_LEN(handlers); row++)
		if (row->type == type)
			return row->adds_overlay && self->overlay_count == OVERLAYS_MAX
			               ? -EMFILE
			               : row->handle(self, call);
	return -EPROTO;
}

static int serve_one(struct session_mounts *self, struct channel *session)
{
	struct message request;

	TRY(channel_wait(session, NO_DEADLINE, &request));

	auto_fd_list struct fd_list sent = channel_take_fds(session, &request);
	struct call call = { message_reader(&request), sent.len > 0 ? sent.fds[0] : -1, -1 };
	auto_buf struct buf answer = { 0 };

	pack_u32(&answer, (uint32_t)handle(self, request.type, &call));

	auto_fd_list struct fd_list given = { { call.out_fd }, call.out_fd >= 0 };

	return channel_send(session, MOUNTS_DONE, &answer, &given);
}

static int mount_tmpfs(struct session_mounts *self, uid_t owner, const char *target)
{
	auto_free char *uid = xasprintf("%u", owner);
	auto_free char *gid = xasprintf("%u", self->writer->gid);
	auto_close int fd = filesystem_mount("tmpfs",
	                                     FS_OPTIONS({ "mode", "700" }, { "uid", uid },
	                                                { "gid", gid }, { self->noswap, NULL }),
	                                     HARMLESS);

	if (fd == -EINVAL && take_ptr(&self->noswap))
		return mount_tmpfs(self, owner, target);
	TRY(attach(fd, target));
	return take_fd(&fd);
}

/* Root's own directory lies beneath the session's, where only the working directory reaches it. */
static int make_stage(struct session_mounts *self)
{
	/* What the host mounts and unmounts later shows here too, where the host shares it. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
		return -errno;

	auto_close int own_fd = mount_tmpfs(self, 0, STAGE);

	TRY(own_fd);
	umask(022);
	if (fchdir(own_fd) < 0 || mkdir(EMPTY, 0755) < 0)
		return -errno;
	TRY(self->stage_fd = mount_tmpfs(self, self->writer->uid, STAGE));
	TRY(self->store_fd = mount_tmpfs(self, self->writer->uid, STAGE "/" STORE));
	return 0;
}

/*
 * A session can move anyone's directory in among the account's. So an owner passes for an earlier
 * writer only if it is no user or group of the host, as under userns-remap.
 */
static void find_earlier_writer(struct session_mounts *self, const struct stat *dir)
{
	bool is_own = dir->st_uid == 0 || dir->st_uid == self->writer->uid ||
	              dir->st_uid == self->account->uid;

	self->earlier = *self->writer;
	if (!is_own && !getpwuid(dir->st_uid) && !getgrgid(dir->st_gid))
		self->earlier = (struct user_ids){ .uid = dir->st_uid, .gid = dir->st_gid };
}

static int prepare(struct session_mounts *self, const struct session_request *request,
                   struct fd_list *fds, struct channel *ret_channel)
{
	const struct user_ids *writer = self->writer;
	struct stat dir = { .st_uid = writer->uid };
	struct channel other_end;

	if (SESSION_FD(fds, DIR) >= 0 && fstat(SESSION_FD(fds, DIR), &dir) < 0)
		return -errno;
	find_earlier_writer(self, &dir);
	TRY(apparmor_enter_child("mounts"));
	/* Root owns the directory only while it is new. */
	if (dir.st_uid == 0 && fchown(SESSION_FD(fds, DIR), writer->uid, writer->gid) < 0)
		return -errno;
	TRY(make_stage(self));
	TRY(channel_pair(ret_channel, &other_end));
	SESSION_FD(fds, MOUNTS) = other_end.fd;
	if (request->entered_dir)
		SESSION_FD(fds, WORKSPACE) = open(request->entered_dir, O_PATH | O_CLOEXEC);
	return 0;
}

int session_mounts_serve(const struct session_request *request, const struct spawn *session,
                         struct fd_list *fds, struct error *err)
{
	struct session_mounts self = { .account = &request->account,
		                       .writer = &session->user,
		                       .noswap = "noswap",
		                       .log_path = request->log_path,
		                       .log_binding = { .role = LOGGER_SESSION,
		                                        .user = request->user } };
	struct channel channel;

	setsid();
	prctl(PR_SET_NAME, "sbsh-overlays");

	int result = prepare(&self, request, fds, &channel);

	if (result < 0)
		return error_set(err, -result, "cannot make the session's file systems");
	TRY(self.session = spawn(session, err));
	channel.bytes_max = REQUEST_BYTES_MAX;
	record_new_id(self.log_binding.id);

	const int keep[] = { channel.fd, self.stage_fd, self.store_fd,
		             spawn_pin(LOGGER_NAME, err) };

	if (fd_close_others(keep, ARRAY_LEN(keep)) == 0 && fd_silence_standard() == 0)
		while (serve_one(&self, &channel) == 0)
			continue;
	channel_close(&channel);
	waitpid(self.session, NULL, 0);
	_exit(0);
}
