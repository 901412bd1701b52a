#include "monitor/session.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "base/socket_file.h"
#include "monitor/session_mounts.h"
#include "wire/session.h"

#define DIR_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
#define ATTEMPTS_MAX 8
#define RETRY_MS 5

/* Only root can enter the parent. Within it, sessions remove their own directories. */
static int open_account_dir(const struct session_request *request, struct error *err)
{
	auto_free char *path = request->own_dir ? xstrdup(request->own_dir)
	                                        : xasprintf(SYSTEM_SESSIONS "/%s.%u", request->user,
	                                                    request->account.uid);
	int fd = open(path, DIR_FLAGS);
	bool is_root = geteuid() == 0;

	if (fd >= 0)
		return fd;
	if (is_root && dir_create(AT_FDCWD, SYSTEM_STATE, 0755) == 0)
		mkdir(SYSTEM_SESSIONS, 0700);

	mode_t mask = umask(0);
	int result = is_root ? mkdir(path, 0777) : dir_create(AT_FDCWD, path, 0700);

	umask(mask);
	if ((result < 0 && errno != EEXIST) || (fd = open(path, DIR_FLAGS)) < 0)
		return error_set(err, errno, "cannot keep sessions in %s", path);
	return fd;
}

static int open_session_dir(const struct session_request *request, int account_fd)
{
	const char *name = request->dir_name;

	if (strspn(name, "0123456789abcdef") != SESSION_DIR_DIGITS || name[SESSION_DIR_DIGITS])
		return -EPROTO;
	if (!request->is_ahead && mkdirat(account_fd, name, 0700) < 0 && errno != EEXIST)
		return -errno;

	int fd = openat(account_fd, name, DIR_FLAGS);

	return fd < 0 ? -errno : fd;
}

static _Noreturn void be_session(const struct session_request *request, struct fd_list *fds)
{
	const struct spawn session = {
		.argv = (char *[]){ "sbsh-session", NULL },
		.user = { request->writer_uid, request->writer_gid, request->account.groups,
		          request->account.group_count },
		.fds = fds->fds,
		.fd_count = fds->len,
	};
	struct channel first =
		channel_of(fcntl(SESSION_FD(fds, FIRST), F_DUPFD_CLOEXEC, SESSION_FD_END));
	auto_buf struct buf text = { 0 };
	struct error err;

	if (geteuid() == 0)
		session_mounts_serve(request, &session, fds, &err);
	else
		spawn_exec(&session, &err);
	pack_str(&text, err.text);
	channel_send(&first, SESSION_FAILED, &text, NULL);
	_exit(STATUS_FAILED);
}

/* Returns a connection to the new session. */
static int start_session(const struct session_request *request, struct fd_list *fds)
{
	int pair[2];

	if (request->name && request->owner &&
	    (SESSION_FD(fds, OWNER) = pidfd_open(request->owner, 0)) < 0)
		return -errno;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
		return -errno;

	auto_close int fd = pair[0];

	SESSION_FD(fds, FIRST) = pair[1];

	int forked = process_fork_orphan();

	if (forked == 0)
		be_session(request, fds);
	TRY(forked);
	return take_fd(&fd);
}

/* -EWOULDBLOCK while a session is starting or leaving. */
static int connect_or_start(const struct session_request *request, struct fd_list *fds)
{
	fd_close(&SESSION_FD(fds, DIR));
	TRY(SESSION_FD(fds, DIR) = open_session_dir(request, SESSION_FD(fds, ACCOUNT_DIR)));

	int fd = socket_file_connect(SESSION_FD(fds, DIR), SESSION_SOCKET);

	if (request->is_ahead || (fd != -ENOENT && fd != -ECONNREFUSED))
		return fd;
	if (flock(SESSION_FD(fds, DIR), LOCK_EX | LOCK_NB) < 0)
		return -errno;
	TRY(SESSION_FD(fds, LISTENER) =
	            socket_file_listen(SESSION_FD(fds, DIR), SESSION_SOCKET, 0666));
	return start_session(request, fds);
}

static int reach_session(const struct session_request *request, struct error *err)
{
	auto_fd_list struct fd_list passed = { { -1, -1, -1, -1, -1, -1, -1, -1 },
		                               SESSION_FD_END - SPAWN_FIRST_FD };
	struct fd_list *fds = &passed;
	uint64_t deadline = clock_deadline(SESSION_PATIENCE_MS);
	int fd = spawn_pin("sbsh-diff", err);

	TRY(fd);
	SESSION_FD(fds, DIFF) = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (!request->name) {
		fd = start_session(request, fds);
	} else {
		TRY(SESSION_FD(fds, ACCOUNT_DIR) = open_account_dir(request, err));
		/* A session that leaves without work removes its directory. */
		for (int misses = 0;
		     (fd = connect_or_start(request, fds)) == -EWOULDBLOCK ||
		     (fd == -ENOENT && !request->is_ahead && misses++ < ATTEMPTS_MAX);)
			if (poll(NULL, 0, RETRY_MS) == 0 && clock_ms_until(deadline) == 0)
				break;
	}
	return fd < 0 ? error_set(err, -fd, "cannot start the session") : fd;
}

static int send_question(const struct session_request *request, struct channel *session)
{
	const struct fd_list fds = { { request->config_fd, request->logger_fd },
		                     request->logger_fd < 0 ? 1 : 2 };
	auto_buf struct buf body = { 0 };

	pack_str(&body, SBSH_VERSION);
	pack_str(&body, request->name ?: "");
	pack_u32(&body, !request->own_dir);
	pack_u32(&body, request->writer_uid);
	pack_u32(&body, request->writer_gid);
	return channel_send(session,
	                    request->is_ahead ? SESSION_RESERVE : SESSION_RESERVE_AND_BEGIN, &body,
	                    &fds);
}

/* -EPIPE if the session was leaving. */
static int ask(const struct session_request *request, struct session_grant *grant,
               struct error *err)
{
	auto_channel struct channel session = channel_of(reach_session(request, err));
	struct message answer;

	TRY(session.fd);
	send_question(request, &session); /* A session that could not start has said why. */

	int result = channel_wait(&session, clock_deadline(SESSION_PATIENCE_MS), &answer);

	if (result < 0)
		return error_set(err, result == -ECONNRESET ? EPIPE : -result,
		                 "the session does not answer");

	struct reader in = message_reader(&answer);

	if (answer.type != SESSION_GRANT || answer.fd_count != 1)
		return error_msg(err, "%s", reader_str(&in));
	grant->bytes_kept = reader_u64(&in);
	grant->tree_fd = channel_take_fds(&session, &answer).fds[0];
	grant->fd = take_fd(&session.fd);
	return 0;
}

int session_join(const struct session_request *request, struct session_grant *grant,
                 struct error *err)
{
	int result = -EPIPE;

	for (int attempt = 0; attempt < ATTEMPTS_MAX && result == -EPIPE; attempt++)
		result = ask(request, grant, err);
	return result;
}

void session_grant_close(struct session_grant *grant)
{
	fd_close(&grant->fd);
	fd_close(&grant->tree_fd);
}
