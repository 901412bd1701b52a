#include "daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/log.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "daemon/admit.h"
#include "daemon/children.h"
#include "run/lease.h"
#include "run/supervisor.h"
#include "wire/messages.h"

/* Bounds the processes that one account can make root fork, whatever max_commands says. */
#define CONNECTIONS_PER_ACCOUNT 1024
#define ACCEPT_PAUSE_US 10000

struct server {
	struct engine *engine;
	const char *config;
	struct error policy_error; /* Of the last attempt to load it. */
	struct children children;
	struct channel wishes;
	bool needs_sweep;
};

static void sweep(struct server *server)
{
	struct error err;
	pid_t pid = children_fork(&server->children, server->engine, NO_CALLER, -1);

	server->needs_sweep = pid < 0;
	if (pid != 0)
		return;
	if (supervisor_sweep(server->engine, &err) == 0)
		_exit(0);
	say("%s", err.text);
	_exit(STATUS_FAILED);
}

/* A failed sweep is tried again with the next command, a failed supervisor's at once. */
static void forget_child(struct server *server, pid_t pid, int wait_status)
{
	uid_t caller;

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

	for (pid_t pid; (pid = waitpid(-1, &wait_status, flags)) > 0;)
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
	json_t *record = record_new("reload", NULL, NULL);
	struct audit_log *log;
	struct error err;

	record_set(record, "ok", json_boolean(ok));
	record_text(record, "reason", ok ? NULL : server->policy_error.text);
	if (audit_open(server->engine->log_path, &log, &err) < 0 ||
	    audit_append(log, record, &err) < 0)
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

/* Only supervisors can send these. */
static void take_wishes(struct server *server)
{
	struct message message;
	struct wish wish;

	while (channel_wait(&server->wishes, 0, &message) == 0) {
		struct reader in = message_reader(&message);

		if (message.type == MESSAGE_READY)
			children_mark_ready(&server->children, (pid_t)reader_u32(&in));
		else if (wish_unpack(&message, &wish))
			children_park(&server->children, server->engine, &wish);
	}
}

static int open_wishes(struct server *server, struct error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
		return error_set(err, errno, "cannot make a socket for the supervisors");
	server->wishes = channel_of(fds[0]);
	server->engine->wish_fd = fds[1];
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

static void loop(struct server *server, int listen_fd, int signal_fd)
{
	struct pollfd fds[] = { { signal_fd, POLLIN, 0 },
		                { listen_fd, POLLIN, 0 },
		                { server->wishes.fd, POLLIN, 0 } };

	for (;;) {
		if (poll(fds, ARRAY_LEN(fds), -1) < 0)
			continue;
		if (fds[2].revents)
			take_wishes(server);
		/* Signals come first, so a command that follows SIGHUP gets the new policy. */
		if (!take_signals(server, signal_fd))
			return;
		if (fds[1].revents)
			accept_one(server, listen_fd);
	}
}

int server_run(struct engine *engine, const char *config, struct error *err)
{
	auto_close int signal_fd =
		signals_open((const int[]){ SIGCHLD, SIGHUP, SIGINT, SIGTERM, 0 });
	struct server server = { .engine = engine, .config = config, .children = children_new() };
	struct listener listener;

	if (signal_fd < 0)
		return error_set(err, -signal_fd, "cannot watch for signals");

	int result = open_wishes(&server, err);

	if (result < 0 || (result = listener_open(&listener, err)) < 0)
		return result;
	strcpy(engine->scope, DAEMON_SCOPE);
	load_policy(&server);
	sweep(&server);
	listener_announce();
	loop(&server, listener.fd, signal_fd);
	listener_close(&listener);
	for (size_t i = 0; i < server.children.len; i++)
		kill(server.children.items[i].pid, SIGTERM);
	reap(&server, 0);
	lease_stop_keepers(engine);
	free(server.children.items);
	channel_close(&server.wishes);
	return 0;
}
