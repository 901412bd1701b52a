/* The namespaces that git runs in. A child makes them, passes their descriptors back, and exits. */
#include "work/git_sandbox.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/dir.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/mount.h"
#include "container/userns.h"
#include "git/repository.h"
#include "wire/channel.h"

/* Not 0, so that git has no capabilities even when root runs it. */
#define GIT_ID 1000

static const char *const system_paths[] = { "/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache" };
static const char *const namespaces[] = { "/proc/self/ns/user", "/proc/self/ns/mnt",
	                                  "/proc/self/ns/net" };

static int map_id(const char *file, unsigned id)
{
	auto_free char *map = xasprintf("%u %u 1", GIT_ID, id);

	return file_write(AT_FDCWD, file, map);
}

static int enter_namespaces(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	/* The files in /proc belong to root while this process is not dumpable. */
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWNET) < 0 ||
	    prctl(PR_SET_DUMPABLE, 1) < 0)
		return -errno;
	TRY(file_write(AT_FDCWD, "/proc/self/setgroups", "deny"));
	TRY(map_id("/proc/self/uid_map", uid));
	TRY(map_id("/proc/self/gid_map", gid));
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return -errno;
	return mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ? -errno : 0;
}

static int add_system_path(const char *path, struct error *err)
{
	char target[PATH_MAX] = "";

	if (access(path, F_OK) < 0)
		return 0;
	if (strchr(path + 1, '/') || readlink(path, target, sizeof(target) - 1) < 0)
		return mount_bind(path, path + 1, MOUNT_READ_ONLY, err);
	return symlink(target, path + 1) < 0 ? error_set(err, errno, "cannot link %s", path) : 0;
}

/* The sources are copied first, since the new root may cover them. */
static int build_root(const struct git_bind *binds, size_t count, struct error *err)
{
	const uint64_t inert = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
	auto_free int *copies = xcalloc(count + 1, sizeof(*copies));

	for (size_t i = 0; i < count; i++) {
		copies[i] = mount_copy(binds[i].source,
		                       inert | (binds[i].writable ? 0 : MOUNT_ATTR_RDONLY), err);
		TRY(copies[i]);
	}
	TRY(mount_new("tmpfs", STAGE, MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700", err));
	if (chdir(STAGE) < 0 || mkdir(&GIT_SCRATCH[1], 0700) < 0 || mkdir("tmp", 0700) < 0)
		return error_set(err, errno, "cannot make a root for git");
	for (size_t i = 0; i < ARRAY_LEN(system_paths); i++)
		TRY(add_system_path(system_paths[i], err));
	TRY(mount_bind("/dev/null", "dev/null", MOUNT_ATTR_NOSUID, err));
	TRY(mount_bind("/dev/urandom", "dev/urandom", MOUNT_ATTR_NOSUID, err));
	for (size_t i = 0; i < count; i++)
		TRY(mount_attach(copies[i], binds[i].target + 1, err));
	return 0;
}

static int add_fd(struct fd_list *fds, const char *path, struct error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, errno, "cannot open %s", path);
	fds->fds[fds->len++] = fd;
	return 0;
}

static int make_sandbox(const struct git_bind *binds, size_t count, struct fd_list *fds,
                        struct error *err)
{
	int result = enter_namespaces();

	if (result < 0)
		return userns_failure(-result, err);
	umask(077);
	for (size_t i = 0; i < ARRAY_LEN(namespaces); i++)
		TRY(add_fd(fds, namespaces[i], err));
	TRY(build_root(binds, count, err));
	if (syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
		return error_set(err, errno, "cannot switch to git's root");
	return add_fd(fds, "/", err);
}

/* The message's type is the errno, and its body the error's text. */
static _Noreturn void run_maker(const struct git_bind *binds, size_t count, struct channel *channel)
{
	struct fd_list fds = { 0 };
	auto_buf struct buf text = { 0 };
	struct error err = { "" };
	int result = make_sandbox(binds, count, &fds, &err);

	pack_str(&text, err.text);
	channel_send(channel, (uint32_t)-result, &text, result < 0 ? NULL : &fds);
	_exit(0);
}

static int receive_sandbox(struct channel *channel, struct git_sandbox *ret_sandbox,
                           struct error *err)
{
	struct message message;
	int result = channel_wait(channel, NO_DEADLINE, &message);

	if (result < 0)
		return error_set(err, -result, "cannot make a container for git");

	auto_fd_list struct fd_list fds = channel_take_fds(channel, &message);
	struct reader in = message_reader(&message);

	if (message.type != 0) {
		error_format(err, 0, "%s", reader_str(&in));
		return -(int)message.type;
	}

	int scratch_fd = dir_open(fds.fds[3], &GIT_SCRATCH[1], O_RDONLY | O_DIRECTORY, 0);

	if (scratch_fd < 0)
		return error_set(err, -scratch_fd, "cannot open git's directory");
	*ret_sandbox = (struct git_sandbox){ { fds.fds[0], fds.fds[1], fds.fds[2] },
		                             scratch_fd,
		                             fds.fds[3] };
	fds.len = 0;
	return 0;
}

int git_sandbox_open(const struct git_bind *binds, size_t count, struct git_sandbox *ret_sandbox,
                     struct error *err)
{
	auto_channel struct channel ours = channel_of(-1);
	auto_channel struct channel theirs = channel_of(-1);
	pid_t pid = channel_pair(&ours, &theirs) < 0 ? -1 : fork();

	if (pid < 0)
		return error_set(err, errno, "cannot make a container for git");
	if (pid == 0)
		run_maker(binds, count, &theirs);
	channel_close(&theirs);

	int result = receive_sandbox(&ours, ret_sandbox, err);

	waitpid(pid, NULL, 0);
	return result;
}

void git_sandbox_close(struct git_sandbox *sandbox)
{
	for (size_t i = 0; i < ARRAY_LEN(sandbox->namespace_fds); i++)
		fd_close(&sandbox->namespace_fds[i]);
	fd_close(&sandbox->scratch_fd);
	fd_close(&sandbox->root_fd);
}

static int write_repository(int dir_fd, bool sha256)
{
	auto_free char *config = xasprintf("[core]\nrepositoryformatversion = %d\n%s", sha256,
	                                   sha256 ? "[extensions]\nobjectformat = sha256\n" : "");

	TRY(dir_create(dir_fd, "objects/info", 0700));
	TRY(dir_create(dir_fd, "info", 0700));
	TRY(dir_create(dir_fd, "refs", 0700));
	TRY(file_create(dir_fd, "HEAD", 0600, "ref: refs/heads/main\n"));
	return file_create(dir_fd, "config", 0600, config);
}

int git_sandbox_init(const struct git_sandbox *sandbox, const char *git_dir, bool sha256,
                     struct error *err)
{
	int result = dir_create(sandbox->root_fd, git_dir + 1, 0700);
	auto_close int fd =
		result < 0 ? result : dir_open(sandbox->root_fd, git_dir + 1, O_PATH, 0);

	result = fd < 0 ? fd : write_repository(fd, sha256);
	return result < 0 ? error_set(err, -result, "cannot make a repository for git") : 0;
}

/* Git looks for a linked worktree's HEAD in its own tables, and for all else in the common ones. */
static int link_common_dir(int dir_fd)
{
	static const char *const shared[][2] = { { "../config", GIT_COMMON_DIR "/config" },
		                                 { "../objects", GIT_COMMON_DIR "/objects" },
		                                 { "../refs", GIT_COMMON_DIR "/refs" } };

	if (faccessat(dir_fd, GIT_COMMON_DIR, F_OK, 0) < 0)
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(shared); i++)
		if (symlinkat(shared[i][0], dir_fd, shared[i][1]) < 0)
			return -errno;
	return file_create(dir_fd, "commondir", 0600, GIT_COMMON_DIR "\n");
}

int git_sandbox_adopt_reftable(int dir_fd, bool sha256)
{
	auto_free char *config = xasprintf("[core]\nrepositoryformatversion = 1\n[extensions]\n"
	                                   "refstorage = reftable\nobjectformat = %s\n",
	                                   sha256 ? "sha256" : "sha1");

	if (!git_uses_reftable(dir_fd))
		return 0;
	TRY(dir_remove(dir_fd, "config"));
	TRY(file_create(dir_fd, "config", 0600, config));
	return link_common_dir(dir_fd);
}

/* Git would wait for ever on a FIFO, so only what is of the right type is linked. */
static int link_entry(const struct git_sandbox *sandbox, int to_fd, const char *dir,
                      const char *name, mode_t type)
{
	auto_free char *target = xasprintf("%s/%s", dir, name);
	auto_close int fd = dir_open(sandbox->root_fd, target, O_PATH, RESOLVE_IN_ROOT);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || (st.st_mode & S_IFMT) != type)
		return 0;
	TRY(dir_remove(to_fd, name));
	return symlinkat(target, to_fd, name) < 0 ? -errno : 0;
}

/* A symlink would not do: to git, that is a HEAD of an old form. */
static int copy_head(int own_fd, int to_fd)
{
	auto_buf struct buf head = { 0 };

	if (git_file_read(own_fd, "HEAD", PATH_MAX, &head) < 0)
		return 0;
	TRY(dir_remove(to_fd, "HEAD"));
	return file_create(to_fd, "HEAD", 0600, buf_str(&head));
}

static int link_repository(const struct git_sandbox *sandbox, int to_fd, const char *own_dir,
                           const char *common_dir)
{
	auto_close int own_fd = dir_open(sandbox->root_fd, own_dir, O_PATH, RESOLVE_IN_ROOT);
	auto_free char *objects = xasprintf("%s/objects\n", common_dir);
	auto_strv struct strv names = { 0 };

	TRY(own_fd);
	TRY(copy_head(own_fd, to_fd));
	TRY(dir_list(own_fd, ".", &names));
	for (size_t i = 0; i < names.len; i++)
		if (streq(names.items[i], "index") || text_after(names.items[i], "sharedindex."))
			TRY(link_entry(sandbox, to_fd, own_dir, names.items[i], S_IFREG));
	TRY(link_entry(sandbox, to_fd, common_dir, "refs", S_IFDIR));
	TRY(link_entry(sandbox, to_fd, common_dir, "packed-refs", S_IFREG));
	TRY(link_entry(sandbox, to_fd, common_dir, "shallow", S_IFREG));
	return file_create(to_fd, "objects/info/alternates", 0600, objects);
}

int git_sandbox_borrow(const struct git_sandbox *sandbox, const char *git_dir, bool sha256,
                       const char *own_dir, const char *common_dir, struct error *err)
{
	TRY(git_sandbox_init(sandbox, git_dir, sha256, err));

	auto_close int fd = dir_open(sandbox->root_fd, git_dir + 1, O_PATH, 0);
	int result = fd < 0 ? fd : link_repository(sandbox, fd, own_dir, common_dir);

	return result < 0 ? error_set(err, -result, "cannot read the repository %s", own_dir) : 0;
}
