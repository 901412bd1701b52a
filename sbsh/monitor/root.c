#include "monitor/root.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "base/signals.h"
#include "monitor/monitor.h"
#include "wire/messages.h"

/* Room for a session's name, which is all that a sealed supervisor has to say. */
#define SEALED_BYTES_MAX 1024

#define LOGGER_RETRY_MS 200

/* An idle connection, which keeps the logger running between commands and shows its death. */
static int logger_fd = -1;

/* A command that finds no logger starts one too, and has someone to tell why it cannot. */
static void keep_logger(const char *log_path)
{
	static uint64_t next_try;
	struct error ignored;

	if (logger_fd >= 0 || clock_ms_until(next_try) > 0)
		return;
	next_try = clock_deadline(LOGGER_RETRY_MS);
	logger_fd = logger_connect(log_path, &(struct logger_binding){ .role = LOGGER_OWNER },
	                           &ignored);
}

static int answer(struct monitor *monitor, struct channel *supervisor,
                  const struct message *request)
{
	auto_reply struct reply reply = { 0 };
	struct error err;
	auto_fd_list struct fd_list fds = channel_take_fds(supervisor, request);
	int result = monitor_handle(monitor, request, &fds, &reply, &err);

	if (!monitor_answers(request->type))
		return result;
	if (result == 0)
		return channel_send(supervisor, MONITOR_DONE, &reply.body, &reply.fds);
	buf_resize(&reply.body, 0);
	pack_u32(&reply.body, (uint32_t)-result);
	pack_str(&reply.body, err.text);
	return channel_send(supervisor, MONITOR_FAILED, &reply.body, NULL)
	               ?: result == -EPROTO ? result
	                                    : 0;
}

static _Noreturn void be_monitor(const struct engine *engine, struct channel supervisor)
{
	static struct monitor monitor; /* It is never released. */
	struct message request;

	process_detach("sbsh-monitor");
	monitor_init(&monitor, engine);
	while (channel_wait(&supervisor, NO_DEADLINE, &request) == 0 &&
	       answer(&monitor, &supervisor, &request) == 0)
		if (monitor.is_sealed)
			supervisor.bytes_max = SEALED_BYTES_MAX;
	_exit(monitor_finish(&monitor) < 0 ? STATUS_FAILED : 0);
}

static void reap(struct channel *daemon, int flags)
{
	int wait_status;

	while (waitpid(-1, &wait_status, flags) > 0)
		if (wait_status != 0)
			channel_offer(daemon, MESSAGE_FAILED, 0);
}

static _Noreturn void clear_up(bool owns_socket)
{
	fd_close(&logger_fd);
	if (owns_socket)
		unlink(DAEMON_SOCKET);
	while (wait(NULL) > 0)
		continue;
	_exit(0);
}

/* Where the fork fails, or the socket was lost on the way, the supervisor finds it closed. */
static void hear(const struct engine *engine, int daemon_fd, bool owns_socket)
{
	auto_channel struct channel daemon = channel_of(daemon_fd);
	struct message message;
	int result = channel_wait(&daemon, 0, &message);

	if (result == 0 && message.type == MESSAGE_FINISHED) {
		reap(&daemon, 0);
		channel_insist(&daemon, MESSAGE_FINISHED);
	}
	daemon.fd = -1;
	if (result == -EPIPE)
		_exit(0);
	if (result == 0 && message.type == MESSAGE_STOP)
		clear_up(owns_socket);
	if (result == 0 && message.fd_count == 1 && fork() == 0) {
		close(daemon_fd);
		fd_close(&logger_fd);
		be_monitor(engine, channel_of(daemon.received_fds.fds[0]));
	}
}

/* It leaves with sbshd, and heeds no signal that a terminal or a shutdown sends to both. */
static _Noreturn void be_root(const struct engine *engine, struct channel daemon, bool owns_socket)
{
	prctl(PR_SET_NAME, "sbsh-root");
	setsid();

	int signal_fd = signals_open((const int[]){ SIGCHLD, 0 });

	if (signal_fd < 0)
		_exit(STATUS_FAILED);
	for (;;) {
		keep_logger(engine->log_path);

		struct pollfd fds[] = { { signal_fd, POLLIN, 0 },
			                { daemon.fd, POLLIN, 0 },
			                { logger_fd, POLLIN, 0 } };

		if (poll(fds, ARRAY_LEN(fds), logger_fd < 0 ? LOGGER_RETRY_MS : -1) < 0)
			continue;
		if (fds[2].revents)
			fd_close(&logger_fd);
		while (fds[0].revents && signals_next(signal_fd))
			reap(&daemon, WNOHANG);
		if (fds[1].revents)
			hear(engine, daemon.fd, owns_socket);
	}
}

int root_start(const struct engine *engine, struct listener *listener, struct error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0)
		return error_set(err, errno, "cannot make a socket to root's process");

	auto_close int outer_fd = fds[0];
	auto_close int inner_fd = fds[1];
	pid_t pid = fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start root's process");
	if (pid > 0)
		return take_fd(&outer_fd);
	fd_close(&outer_fd);
	listener_close(listener);
	be_root(engine, channel_of(inner_fd), !listener->activated);
}
