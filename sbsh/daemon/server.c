#include "daemon/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "daemon/admit.h"
#include "daemon/approver.h"
#include "daemon/children.h"
#include "daemon/job_review.h"
#include "supervisor/monitor_client.h"
#include "wire/daemon.h"
#include "wire/messages.h"

/* Bounds the processes that one account can make sbshd fork, whatever max_commands says. */
#define CONNECTIONS_PER_ACCOUNT 1024
#define APPROVER_CONNECTIONS_MAX 16 /* Each lasts only until it is handed on. */
#define SHORTAGE_PAUSE_US 10000

enum {
	FROM_SIGNALS,
	FROM_CLIENTS,
	FROM_PARK_REQUESTS,
	FROM_ROOT,
	FROM_APPROVERS,
	FROM_CACHES,
	FROM_WATCHES /* The first of several. */
};

struct server {
	struct engine *engine;
	const char *config;
	struct error policy_error; /* Of the last attempt to load it. */
	struct children children;
	int park_requests_fd;
};

/* A cache comes before the views that go by it. */
static void hear_children(struct server *server)
{
	children_hear(&server->children, server->engine, server->children.caches_fd);
	children_hear(&server->children, server->engine, server->park_requests_fd);
}

static void reap(struct server *server, int flags)
{
	for (pid_t pid; (flags == WNOHANG || server->children.len > 0) &&
	                (pid = waitpid(-1, NULL, flags)) > 0;) {
		hear_children(server); /* A message counts only while its sender is known. */
		children_forget(&server->children, pid);
	}
}

static bool load_policy(struct server *server)
{
	struct error *err = &server->policy_error;
	struct policy *policy;

	if (policy_load(server->config, POLICY_ROOT_ONLY, &policy, err) == 0) {
		policy_free(server->engine->policy);
		server->engine->policy = policy;
		rules_cache_clear(server->engine->rules_cache);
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
	monitor_client_configure(&monitor, &(struct monitor_config){ 0 }, NULL, -1, -1);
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
	server->children.next_review = 0;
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

	pid_t pid = children_fork_supervisor(&server->children, server->engine, caller, client->fd);

	if (pid < 0)
		failure_send(client, MESSAGE_ANSWER, "sbshd cannot fork; try again");
	if (pid == 0) {
		admit(server->engine, server->policy_error.text, caller, client);
		_exit(0);
	}
}

static void serve_approver(struct server *server, struct channel *client, uid_t caller)
{
	if (children_of(&server->children, caller) < APPROVER_CONNECTIONS_MAX &&
	    children_fork(&server->children, server->engine, caller, client->fd) == 0) {
		approver_admit(server->engine, caller, client);
		_exit(0);
	}
}

static void accept_one(struct server *server, int listen_fd)
{
	auto_channel struct channel client =
		channel_of(accept4(listen_fd, NULL, NULL, SOCK_CLOEXEC));
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (client.fd < 0 && errno != EAGAIN)
		usleep(SHORTAGE_PAUSE_US); /* The socket stays readable while resources are short.
		                            */
	if (client.fd < 0 || getsockopt(client.fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return;
	(listen_fd == DAEMON_APPROVE_FD ? serve_approver : serve)(server, &client, peer.uid);
}

static int open_socket_from_children(int *ret_own_fd, int *ret_their_fd, struct error *err)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, fds) < 0)
		return error_set(err, errno, "cannot make a socket for the supervisors");
	*ret_own_fd = fds[0];
	*ret_their_fd = fds[1];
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

/* Does what is due, and returns how long poll() may wait. */
static int advance(struct server *server)
{
	struct warm_store *warm = &server->children.warm;
	unsigned expiry_ms = (unsigned)clock_ms_until(warm_store_expire(warm, clock_us()));
	unsigned review_ms = (unsigned)job_review_advance(&server->children, server->engine);

	warm_store_close_unwanted(warm);
	return (int)MIN(expiry_ms, review_ms); /* Unsigned, the -1 for no deadline is the most. */
}

static int loop(struct server *server, int listen_fd, int signal_fd, struct error *err)
{
	struct warm_store *warm = &server->children.warm;
	struct pollfd fds[FROM_WATCHES + WARM_ACCOUNTS_MAX] = {
		[FROM_SIGNALS] = { signal_fd, POLLIN, 0 },
		[FROM_CLIENTS] = { listen_fd, POLLIN, 0 },
		[FROM_PARK_REQUESTS] = { server->park_requests_fd, POLLIN, 0 },
		[FROM_ROOT] = { server->engine->root_fd, POLLIN, 0 },
		[FROM_APPROVERS] = { DAEMON_APPROVE_FD, POLLIN, 0 },
		[FROM_CACHES] = { server->children.caches_fd, POLLIN, 0 },
	};

	for (;;) {
		int timeout_ms = advance(server);
		size_t watch_count = warm_store_list_watches(warm, fds + FROM_WATCHES);

		if (poll(fds, FROM_WATCHES + watch_count, timeout_ms) < 0)
			continue;
		warm_store_drop_stale_views(warm, fds + FROM_WATCHES);
		if (fds[FROM_ROOT].revents)
			return error_msg(err, "sbsh-root has died; start sbshd again");
		if (fds[FROM_PARK_REQUESTS].revents || fds[FROM_CACHES].revents)
			hear_children(server);
		/* Signals come first, so a command that follows SIGHUP gets the new policy. */
		if (!take_signals(server, signal_fd))
			return 0;
		if (fds[FROM_CLIENTS].revents)
			accept_one(server, listen_fd);
		if (fds[FROM_APPROVERS].revents)
			accept_one(server, DAEMON_APPROVE_FD);
	}
}

/* One look-up loads the NSS modules here, which spares each supervisor that work. */
static void warm_up(void)
{
	auto_account struct account root = { 0 };
	struct error ignored;

	account_by_uid(0, &root, &ignored);
}

static void stop_all(struct server *server)
{
	struct channel root = channel_of(server->engine->root_fd);

	fd_close(&server->park_requests_fd);
	for (size_t i = 0; i < server->children.len; i++)
		kill(server->children.items[i].pid, SIGTERM);
	reap(server, 0);
	/* If the message were lost for want of memory, each process would wait for the other. */
	for (int sent;
	     (sent = channel_send(&root, ROOT_STOP, NULL, NULL)) == -ENOMEM || sent == -ENOBUFS;)
		usleep(SHORTAGE_PAUSE_US);
	/* A child that closes descriptors may end before root does. */
	while (wait(NULL) > 0 && poll(&(struct pollfd){ root.fd, POLLIN, 0 }, 1, 0) == 0)
		continue;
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
	struct server server = { .engine = engine, .config = config, .children = children_new() };

	if (signal_fd < 0)
		return error_set(err, -signal_fd, "cannot watch for signals");
	TRY(open_socket_from_children(&server.park_requests_fd, &engine->park_request_fd, err));
	TRY(open_socket_from_children(&server.children.caches_fd, &server.children.publish_fd,
	                              err));
	warm_up();
	load_policy(&server);
	tell_systemd();

	int result = loop(&server, listen_fd, signal_fd, err);

	fd_close(&listen_fd);
	close(DAEMON_APPROVE_FD);
	if (result == 0)
		stop_all(&server);
	free(server.children.items);
	fd_close(&server.park_requests_fd);
	return result;
}
