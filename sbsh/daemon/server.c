#include "daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "daemon/admit.h"
#include "daemon/children.h"
#include "supervisor/monitor_client.h"
#include "wire/daemon.h"
#include "wire/messages.h"

/* Bounds the processes that one account can make sbshd fork, whatever max_commands says. */
#define CONNECTIONS_PER_ACCOUNT 1024
#define ACCEPT_PAUSE_US 10000

struct server {
	struct engine *engine;
	const char *config;
	struct error policy_error; /* Of the last attempt to load it. */
	struct children children;
	int wishes_fd;
	struct channel root;
	bool needs_sweep;
};

static void sweep(struct server *server)
{
	struct error err;
	struct monitor_client monitor;
	pid_t pid = children_fork(&server->children, server->engine, NO_CALLER, -1);

	server->needs_sweep = pid < 0;
	if (pid != 0)
		return;
	monitor_client_open(&monitor, server->engine);
	if (monitor_client_ask(&monitor, MONITOR_SWEEP, NULL, NULL, &err) == 0)
		_exit(0);
	say("%s", err.text);
	_exit(STATUS_FAILED);
}

/* A failed sweep is tried again with the next command, a failed supervisor's at once. */
static void forget_child(struct server *server, pid_t pid, int wait_status)
{
	uid_t caller;

	/* A wish counts only while its sender is known. */
	children_hear(&server->children, server->engine, server->wishes_fd);
	if (!children_forget(&server->children, pid, &caller) || wait_status == 0)
		return;
	if (caller == NO_CALLER)
		server->needs_sweep = true;
	else
		sweep(server);
}

static void reap(struct server *server, int flags)
{
	int wait_status;

	for (pid_t pid; server->children.len > 0 && (pid = waitpid(-1, &wait_status, flags)) > 0;)
		forget_child(server, pid, wait_status);
}

static bool load_policy(struct server *server)
{
	struct error *err = &server->policy_error;
	struct policy *policy;

	if (policy_load(server->config, POLICY_ROOT_ONLY, &policy, err) == 0) {
		policy_free(server->engine->policy);
		server->engine->policy = policy;
		return true;
	}
	error_advise(
		err, "%s until an administrator mends the policy (sbshctl check) and reloads sbshd",
		server->engine->policy ? "the last good policy stays in force" : "nothing runs");
	say("%s", err->text);
	return false;
}

static _Noreturn void record_reload(const struct server *server, bool ok)
{
	json_t *record = record_fields("reload");
	struct error err;
	struct monitor_client monitor;

	monitor_client_open(&monitor, server->engine);
	record_set(record, "ok", json_boolean(ok));
	record_text(record, "reason", ok ? NULL : server->policy_error.text);
	monitor_client_bind_log(&monitor, NULL, NULL);
	monitor_client_seal(&monitor);

	struct logger_client logger = monitor_client_logger(&monitor);

	if (logger_append(&logger, record, &err) < 0)
		say("%s", err.text);
	_exit(0);
}

static void reload(struct server *server)
{
	bool ok = load_policy(server);

	children_drain(&server->children);
	if (children_fork(&server->children, server->engine, NO_CALLER, -1) == 0)
		record_reload(server, ok);
}

static void serve(struct server *server, struct channel *client, uid_t caller)
{
	if (children_of(&server->children, caller) >= CONNECTIONS_PER_ACCOUNT) {
		failure_send(client, MESSAGE_ANSWER,
		             "this account is at the limit of 1024 connections to sbshd");
		return;
	}
	if (children_hand_over(&server->children, caller, client->fd))
		return;

	pid_t pid = children_fork(&server->children, server->engine, caller, client->fd);

	if (pid < 0)
		failure_send(client, MESSAGE_ANSWER, "sbshd cannot fork; try again");
	if (pid == 0)
		_exit(admit(server->engine, server->policy_error.text, caller, client) < 0);
}

static void accept_one(struct server *server, int listen_fd)
{
	auto_channel struct channel client =
		channel_of(accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC));
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (client.fd < 0 && errno != EAGAIN)
		usleep(ACCEPT_PAUSE_US); /* The socket stays readable while resources are short. */
	if (client.fd < 0 || getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return;
	if (server->needs_sweep)
		sweep(server);
	serve(server, &client, peer.uid);
}

/* Returns false if root's process has died. */
static bool hear_root(struct server *server)
{
	struct message message;
	int result = channel_wait(&server->root, 0, &message);

	if (result == 0 && !server->needs_sweep)
		sweep(server);
	return result != -EPIPE;
}

static int open_wishes(struct server *server, struct error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
		return error_set(err, errno, "cannot make a socket for the supervisors");
	server->wishes_fd = fds[0];
	server->engine->park_request_fd = fds[1];
	if (setsockopt(fds[0], SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0)
		return error_set(err, errno, "cannot ask the kernel which supervisor speaks");
	return 0;
}

/* Returns false when it is time to stop. */
static bool take_signals(struct server *server, int signal_fd)
{
	for (int number; (number = signals_next(signal_fd));) {
		if (number == SIGCHLD)
			reap(server, WNOHANG);
		else if (number == SIGHUP)
			reload(server);
		else
			return false;
	}
	return true;
}

static int loop(struct server *server, int listen_fd, int signal_fd, struct error *err)
{
	struct pollfd fds[] = { { signal_fd, POLLIN, 0 },
		                { listen_fd, POLLIN, 0 },
		                { server->wishes_fd, POLLIN, 0 },
		                { server->root.fd, POLLIN, 0 } };

	for (;;) {
		if (poll(fds, ARRAY_LEN(fds), -1) < 0)
			continue;
		if (fds[3].revents && !hear_root(server))
			return error_msg(err, "sbsh-root has died; start sbshd again");
		if (fds[2].revents)
			children_hear(&server->children, server->engine, server->wishes_fd);
		/* Signals come first, so a command that follows SIGHUP gets the new policy. */
		if (!take_signals(server, signal_fd))
			return 0;
		if (fds[1].revents)
			accept_one(server, listen_fd);
	}
}

/* One look-up loads the NSS modules here, which spares each supervisor that work. */
static void warm_up(void)
{
	auto_account struct account root = { 0 };
	struct error ignored;

	account_by_uid(0, &root, &ignored);
}

/* A note cannot be swept while the monitor of its dead supervisor still holds it. */
static void sweep_after_monitors(struct server *server)
{
	struct message message;

	channel_insist(&server->root, MESSAGE_FINISHED);
	while (channel_wait(&server->root, NO_DEADLINE, &message) == 0 &&
	       message.type == MESSAGE_FAILED)
		server->needs_sweep = true;
	if (server->needs_sweep)
		sweep(server);
	reap(server, 0);
}

static void stop_all(struct server *server)
{
	fd_close(&server->wishes_fd);
	for (size_t i = 0; i < server->children.len; i++)
		kill(server->children.items[i].pid, SIGTERM);
	reap(server, 0);
	sweep_after_monitors(server);
	channel_insist(&server->root, MESSAGE_STOP);
	wait(NULL);
}

/* This is all of sd_notify() that is needed, and spares every fork the library. */
static void tell_systemd(void)
{
	static const char ready[] = "READY=1";
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t len = path ? strlen(path) : 0;

	if (len == 0 || len > sizeof(address.sun_path))
		return;

	auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(address.sun_path, path, len);
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	if (fd >= 0)
		sendto(fd, ready, sizeof(ready) - 1, 0, (const struct sockaddr *)&address,
		       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + len));
}

int server_run(struct engine *engine, int listen_fd, const char *config, struct error *err)
{
	auto_close int signal_fd = signals_open(DAEMON_SIGNALS);
	struct server server = { .engine = engine,
		                 .config = config,
		                 .children = children_new(),
		                 .root = channel_of(engine->root_fd) };

	if (signal_fd < 0)
		return error_set(err, -signal_fd, "cannot watch for signals");
	TRY(open_wishes(&server, err));
	warm_up();
	load_policy(&server);
	sweep(&server);
	tell_systemd();

	int result = loop(&server, listen_fd, signal_fd, err);

	fd_close(&listen_fd);
	if (result == 0)
		stop_all(&server);
	free(server.children.items);
	fd_close(&server.wishes_fd);
	buf_free(&server.root.received);
	return result;
}
