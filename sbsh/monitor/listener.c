#include "monitor/listener.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"

#define ACTIVATED_FD 3
#define LOCK_FILE DAEMON_DIR "/sbshd.lock"

static bool is_activated(void)
{
	auto_free char *own_pid = xasprintf("%d", getpid());
	const char *pid = getenv("LISTEN_PID");
	const char *count = getenv("LISTEN_FDS");

	return pid && count && streq(pid, own_pid) && streq(count, "1");
}

static int take_lock(struct error *err)
{
	int result = dir_create(AT_FDCWD, DAEMON_DIR, 0755);
	auto_close int fd = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (result < 0 || fd < 0)
		return error_set(err, result < 0 ? -result : errno, "cannot create " LOCK_FILE);
	if (fd_lock(fd, LOCK_EX | LOCK_NB) < 0)
		return error_msg(err,
		                 "another sbshd is running; SIGHUP makes it reload the policy");
	return take_fd(&fd);
}

static int make_socket(struct error *err)
{
	static const struct sockaddr_un address = { AF_UNIX, DAEMON_SOCKET };
	const struct group *group = getgrnam(SBSH_GROUP);

	if (!group)
		return error_msg(err, "there is no group " SBSH_GROUP
		                      "; run groupadd --system " SBSH_GROUP);

	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	/* Nobody can connect before listen(), by when the file has its owner and mode. */
	if (fd < 0 || (unlink(DAEMON_SOCKET) < 0 && errno != ENOENT) ||
	    bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    chown(DAEMON_SOCKET, 0, group->gr_gid) < 0 || chmod(DAEMON_SOCKET, 0660) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return error_set(err, errno, "cannot listen on " DAEMON_SOCKET);
	return take_fd(&fd);
}

static int take_activated_socket(struct error *err)
{
	if (fcntl(ACTIVATED_FD, F_SETFD, FD_CLOEXEC) < 0 ||
	    fcntl(ACTIVATED_FD, F_SETFL, O_NONBLOCK) < 0)
		return error_set(err, errno, "cannot take the socket from systemd");
	return ACTIVATED_FD;
}

int listener_open(struct listener *ret_listener, struct error *err)
{
	auto_close int lock_fd = take_lock(err);
	bool activated = is_activated();

	if (lock_fd < 0)
		return lock_fd;

	int fd = activated ? take_activated_socket(err) : make_socket(err);

	if (fd < 0)
		return fd;
	*ret_listener = (struct listener){ fd, take_fd(&lock_fd), activated };
	return 0;
}
