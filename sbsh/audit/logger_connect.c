#include "audit/logger_connect.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/files.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/socket_file.h"

#define PATIENCE_MS 10000
#define RETRY_PAUSE_US 1000

static int open_socket(int state_fd, bool listens)
{
	auto_free char *name = audit_state_name(state_fd, "socket");

	return listens ? socket_file_listen(state_fd, name, 0600)
	               : socket_file_connect(state_fd, name);
}

static pid_t spawn_logger(const char *log_path, const int *fds, size_t fd_count, struct error *err)
{
	const struct passwd *user = geteuid() == 0 ? getpwnam(LOGGER_NAME) : NULL;
	struct spawn request = {
		.argv = (char *[]){ LOGGER_NAME, (char *)log_path, NULL },
		.user = { .uid = user ? user->pw_uid : NOBODY,
		          .gid = user ? user->pw_gid : NOBODY },
		.fds = fds,
		.fd_count = fd_count,
	};

	return spawn_orphan(&request, err);
}

static int open_own_file(const char *log_path, int state_fd, const char *name, struct error *err)
{
	auto_free char *own_name = audit_state_name(state_fd, name);

	return audit_open_beside(log_path, state_fd, own_name, err);
}

/* Returns a connection, or -EAGAIN while another logger holds the lock that makes it the one. */
static int start_logger(const char *log_path, int state_fd, int log_fd, struct error *err)
{
	auto_close int clients_fd = open_own_file(log_path, state_fd, "clients", err);

	TRY(clients_fd);
	if (flock(clients_fd, LOCK_EX | LOCK_NB) < 0)
		return error_set(err, errno, "cannot reach the logger of the audit log %s",
		                 log_path);

	auto_close int head_fd = audit_open_beside(log_path, state_fd, AUDIT_HEAD_FILE, err);
	auto_close int refusals_fd = open_own_file(log_path, state_fd, "refusals", err);
	auto_close int grants_fd = open_own_file(log_path, state_fd, AUDIT_GRANTS_FILE, err);

	TRY(head_fd);
	TRY(refusals_fd);
	TRY(grants_fd);

	auto_close int listener = open_socket(state_fd, true);
	auto_close int fd = listener < 0 ? listener : open_socket(state_fd, false);

	if (fd < 0)
		return audit_cannot_write(log_path, -fd, err);
	TRY(spawn_logger(log_path,
	                 (int[]){ listener, clients_fd, head_fd, log_fd, refusals_fd, grants_fd },
	                 6, err));
	return take_fd(&fd);
}

/* A logger that has just left shows at the first request, which is then tried again. */
static int bind_connection(int fd, const struct logger_binding *binding,
                           const struct fd_list *files)
{
	struct channel logger = channel_of(fd);
	auto_buf struct buf body = { 0 };

	pack_u32(&body, binding->role);
	pack_str(&body, binding->user ? binding->user : "");
	pack_str(&body, binding->id);
	pack_u32(&body, binding->has_share_limit);
	pack_u64(&body, binding->share_limit);
	/* Whoever gets an unbound connection could bind it. */
	if (channel_send(&logger, LOGGER_BIND, &body, files) < 0)
		shutdown(fd, SHUT_RDWR);
	return fd;
}

static int connect_or_start(const char *log_path, const struct logger_binding *binding,
                            struct error *err)
{
	auto_close int state_fd = audit_open_state(log_path, err);
	auto_fd_list struct fd_list files = { .fds = { -1, -1 }, .len = binding->user ? 2 : 1 };
	int fd;

	TRY(state_fd);
	TRY(files.fds[0] = audit_open_file(log_path, err));
	if (binding->user)
		TRY(files.fds[1] = audit_open_share(log_path, state_fd, binding->user, err));
	for (int tries = 0; (fd = open_socket(state_fd, false)) < 0; tries++) {
		fd = start_logger(log_path, state_fd, files.fds[0], err);
		if (fd != -EAGAIN || tries == PATIENCE_MS * 1000 / RETRY_PAUSE_US)
			break;
		usleep(RETRY_PAUSE_US);
	}
	TRY(fd);
	return bind_connection(fd, binding, &files);
}

/* The caller's umask could leave files that their owner cannot open again. */
int logger_connect(const char *log_path, const struct logger_binding *binding, struct error *err)
{
	mode_t mask = umask(077);
	int fd = connect_or_start(log_path, binding, err);

	umask(mask);
	return fd;
}

int logger_connect_if_running(const char *log_path, struct error *err)
{
	auto_free char *dir = audit_state_dir(log_path);
	auto_close int state_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
	int fd = state_fd < 0 ? -errno : open_socket(state_fd, false);

	if (state_fd >= 0 && (fd == -ENOENT || fd == -ECONNREFUSED))
		return -ESRCH;
	if (fd < 0)
		return error_set(err, -fd, "cannot list the commands in %s", dir);
	return bind_connection(fd, &(struct logger_binding){ .role = LOGGER_OWNER }, NULL);
}

int logger_abandon(const char *log_path, const char *id, int note_fd, struct error *err)
{
	const struct fd_list note = { { note_fd }, note_fd >= 0 };
	auto_channel struct channel logger = channel_of(
		logger_connect(log_path, &(struct logger_binding){ .role = LOGGER_OWNER }, err));
	auto_buf struct buf body = { 0 };
	struct message answer;

	TRY(logger.fd);
	pack_str(&body, id);
	if (channel_send(&logger, LOGGER_ABANDON, &body, &note) < 0 ||
	    channel_wait(&logger, clock_deadline(PATIENCE_MS), &answer) < 0 ||
	    answer.type != LOGGER_DONE)
		return error_msg(err, "the logger has not heard that command %s is over", id);
	return 0;
}
