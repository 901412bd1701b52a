#include "monitor/root.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "base/signals.h"
#include "monitor/capabilities.h"
#include "monitor/cleanup_list.h"

/* Room for a session's name, which is the most that a sealed supervisor has to say. */
#define SEALED_BYTES_MAX 1024
#define LOGGER_RETRY_MS 200
#define STATUS_SWEEP_FAILED 1

struct root {
	const struct monitor_host *host;
	bool owns_socket;
	int daemon_fd;
	int logger_fd; /* An idle connection, which keeps the logger running and shows its death. */
	uint64_t next_logger_try;
	bool needs_sweep;
};

void root_say(const struct error *err)
{
	struct error shown = *err;

	for (char *at = shown.text; *at; at++)
		*at = isprint((unsigned char)*at) ? *at : '?';
	(void)fprintf(stderr, "sbsh: %s\n", shown.text);
}

/* Fails if the conversation is over. */
static int answer(struct monitor *monitor, struct channel *supervisor,
                  const struct message *request)
{
	auto_fd_list struct fd_list fds = channel_take_fds(supervisor, request);
	auto_reply struct reply reply = { 0 };
	struct error err;
	int result = monitor_handle(monitor, request, &fds, &reply, &err);

	if (request->type == MONITOR_CONFIG)
		return result;
	if (result == 0)
		return channel_send(supervisor, MONITOR_DONE, &reply.body, &reply.fds);
	capabilities_advise(&err);
	buf_resize(&reply.body, 0);
	pack_u32(&reply.body, (uint32_t)-result);
	pack_str(&reply.body, err.text);
	TRY(channel_send(supervisor, MONITOR_FAILED, &reply.body, NULL));
	return result == -EPROTO ? result : 0;
}

static _Noreturn void be_monitor(const struct monitor_host *host, struct channel supervisor)
{
	static struct monitor monitor;
	struct message request;

	monitor_init(&monitor, host);
	while (channel_wait(&supervisor, NO_DEADLINE, &request) == 0 &&
	       answer(&monitor, &supervisor, &request) == 0)
		supervisor.bytes_max = SEALED_BYTES_MAX;
	_exit(monitor_finish(&monitor) < 0 ? STATUS_FAILED : 0);
}

static pid_t fork_child(struct root *root)
{
	pid_t pid = fork();

	if (pid == 0) {
		fd_close(&root->daemon_fd);
		fd_close(&root->logger_fd);
		process_detach("sbsh-monitor");
	}
	return pid;
}

/* Finishes the work of monitors that failed or were killed. */
static void sweep(struct root *root)
{
	pid_t pid = fork_child(root);
	struct error err;

	root->needs_sweep = pid < 0;
	if (pid != 0)
		return;
	if (cleanup_list_sweep(root->host->log_path, &err) == 0)
		_exit(0);
	root_say(&err);
	_exit(STATUS_SWEEP_FAILED);
}

/* A monitor's failure brings a sweep at once. A sweep's brings another with the next command. */
static void reap(struct root *root, int flags)
{
	for (int status; waitpid(-1, &status, flags) > 0;) {
		if (status == W_EXITCODE(STATUS_SWEEP_FAILED, 0))
			root->needs_sweep = true;
		else if (status != 0)
			sweep(root);
	}
}

/* Where the fork fails, or the socket was lost on the way, the supervisor finds it closed. */
static void hear_daemon(struct root *root)
{
	auto_channel struct channel packet = channel_of(root->daemon_fd);
	struct message message = { 0 };

	if (channel_wait(&packet, 0, &message) == -EPIPE)
		_exit(0);
	packet.fd = -1;
	if (message.type == ROOT_NEW_MONITOR && message.fd_count == 1 && fork_child(root) == 0)
		be_monitor(root->host, channel_of(packet.received_fds.fds[0]));
	channel_close(&packet);
	if (root->needs_sweep)
		sweep(root);
	if (message.type != ROOT_STOP)
		return;
	unlink(DAEMON_DIR "/" APPROVE_SOCKET_NAME);
	if (root->owns_socket)
		unlink(DAEMON_SOCKET);
	reap(root, 0);
	_exit(0);
}

/* A command that finds no logger starts one too, and has a caller to tell why it cannot. */
static void keep_logger(struct root *root)
{
	struct error ignored;

	if (root->logger_fd >= 0 || clock_ms_until(root->next_logger_try) > 0)
		return;
	root->next_logger_try = clock_deadline(LOGGER_RETRY_MS);
	root->logger_fd = logger_connect(
		root->host->log_path, &(struct logger_binding){ .role = LOGGER_OWNER }, &ignored);
}

/* It exits with sbsh-daemon, and heeds no signal that a terminal or a shutdown sends to both. */
static _Noreturn void be_root(struct root *root)
{
	int signal_fd = signals_open((const int[]){ SIGCHLD, 0 });

	if (signal_fd < 0)
		_exit(STATUS_FAILED);
	prctl(PR_SET_NAME, "sbsh-root");
	setsid();
	keep_logger(root);
	for (sweep(root);; keep_logger(root)) {
		struct pollfd fds[] = { { signal_fd, POLLIN, 0 },
			                { root->daemon_fd, POLLIN, 0 },
			                { root->logger_fd, POLLIN, 0 } };

		poll(fds, ARRAY_LEN(fds), root->logger_fd < 0 ? LOGGER_RETRY_MS : -1);
		if (fds[2].revents)
			fd_close(&root->logger_fd);
		while (fds[0].revents && signals_next(signal_fd))
			reap(root, WNOHANG);
		if (fds[1].revents)
			hear_daemon(root);
	}
}

int root_start(const struct monitor_host *host, struct listener *listener, struct error *err)
{
	int fds[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds) < 0 ? -1 : fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start sbsh-root");
	close(fds[pid > 0]);
	if (pid > 0)
		return fds[0];
	fd_close(&listener->fd);
	fd_close(&listener->lock_fd);
	be_root(&(struct root){ host, !listener->activated, fds[1], .logger_fd = -1 });
}
