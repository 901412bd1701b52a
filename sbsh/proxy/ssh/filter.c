#include "proxy/ssh/filter.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/encoding/ssh_wire.h"
#include "base/fd.h"
#include "base/text.h"
#include "proxy/proxy.h"
#include "proxy/ssh/known_hosts.h"
#include "proxy/ssh/protocol.h"

#define READ_BYTES 4096
#define USER_BYTES_MAX 256

struct ssh_client {
	LIST_ENTRY(ssh_client) list;
	struct proxy *proxy;
	struct event *event;
	int fd;
	struct ssh_agent_fds agents;
	struct buf received;
	char *host; /* Set once the connection is bound to a host's session. */
};

static void client_free(struct ssh_client *client)
{
	LIST_REMOVE(client, list);
	event_free(client->event);
	close(client->fd);
	close(client->agents.login);
	close(client->agents.git);
	buf_free(&client->received);
	free(client->host);
	free(client);
}

static bool is_answered(int fd, struct bytes message, char type, struct buf *reply)
{
	return ssh_agent_ask(fd, message, reply) == 0 && reply->data[0] == type;
}

/* Returns why there is no signature, or "" if reply has it. */
static const char *get_signature(const struct ssh_client *client, enum ssh_request_kind kind,
                                 struct bytes message, struct buf *reply)
{
	if (kind == SSH_REQUEST_SIGN_OTHER)
		return "an SSH key signs only logins and git's commits and tags";
	if (kind == SSH_REQUEST_SIGN_GIT)
		return is_answered(client->agents.git, message, SSH_AGENT_SIGNED, reply)
		               ? ""
		               : "the key is none of the policy's `secrets`";
	if (!client->host)
		return "the SSH client does not name its host, as OpenSSH does from 8.9";
	return is_answered(client->agents.login, message, SSH_AGENT_SIGNED, reply)
	               ? ""
	               : "the host is not among the key's `hosts`";
}

static bool sign(const struct ssh_client *client, const struct ssh_request *request,
                 struct bytes message, struct buf *reply)
{
	struct reporter *reporter = &client->proxy->reporter;
	bool is_login = request->kind == SSH_REQUEST_SIGN_LOGIN;
	auto_buf struct buf destination = { 0 };
	auto_buf struct buf digest = { 0 };

	if (!report_has_room(reporter))
		return false;
	if (is_login)
		buf_printf(&destination, "%.*s@%s",
		           (int)(request->user.len < USER_BYTES_MAX ? request->user.len
		                                                    : USER_BYTES_MAX),
		           request->user.data, client->host ?: "");
	for (size_t i = 0; i < request->digest.len; i++)
		buf_printf(&digest, "%02x", (unsigned char)request->digest.data[i]);

	struct sign_report report = {
		.purpose = is_login                                ? "login"
		           : request->kind == SSH_REQUEST_SIGN_GIT ? "git"
		                                                   : "other",
		.secret = ssh_agents_secret(&client->proxy->ssh_agents, request->key),
		.destination = buf_str(&destination),
		.digest = buf_str(&digest),
		.reason = get_signature(client, request->kind, message, reply),
	};

	report_sign(reporter, report);
	return !report.reason[0];
}

static bool bind_session(struct ssh_client *client, struct bytes host_key, struct bytes message,
                         struct buf *reply)
{
	const struct ssh_agents *agents = &client->proxy->ssh_agents;

	if (client->host || !is_answered(client->agents.login, message, SSH_AGENT_SUCCESS, reply))
		return false;
	client->host = known_hosts_identify(buf_str(&agents->known_hosts), host_key);
	return true;
}

/* Once bound, only the keys for that host are listed. */
static bool list_keys(const struct ssh_client *client, struct bytes message, struct buf *reply)
{
	struct proxy *proxy = client->proxy;

	if (!is_answered(client->host ? client->agents.login : client->agents.git, message,
	                 SSH_AGENT_LISTED, reply))
		return false;
	if (client->host && ssh_listed_key(reply, 0).len == 0)
		report_notice(
			&proxy->reporter,
			"refused: no SSH key has the host %s among its `hosts` and in known_hosts",
			client->host);
	return true;
}

static void refuse(const struct ssh_client *client, const char *reason)
{
	report_sign(&client->proxy->reporter, (struct sign_report){ .purpose = "other",
	                                                            .secret = "",
	                                                            .destination = "",
	                                                            .digest = "",
	                                                            .reason = reason });
}

/* Returns whether the connection goes on. */
static bool answer(struct ssh_client *client, struct bytes message)
{
	struct ssh_request request = ssh_request_parse(message);
	auto_buf struct buf reply = { 0 };
	auto_buf struct buf framed = { 0 };
	bool passed = false;

	switch (request.kind) {
	case SSH_REQUEST_OTHER:
		/* Clients try extensions to learn whether the agent has them. */
		if (message.len == 0 || message.data[0] != SSH_AGENT_EXTENSION)
			refuse(client, "keys cannot be added, removed or locked");
		break;
	case SSH_REQUEST_BIND_FORWARDED:
		refuse(client, "SSH keys are not forwarded");
		return false;
	case SSH_REQUEST_LIST:
		passed = list_keys(client, message, &reply);
		break;
	case SSH_REQUEST_BIND:
		passed = bind_session(client, request.key, message, &reply);
		break;
	default:
		passed = sign(client, &request, message, &reply);
	}
	if (passed)
		ssh_add_string(&framed, reply.data, reply.len);
	else
		ssh_add_string(&framed, &(char){ SSH_AGENT_FAILURE }, 1);
	/* A client reads each answer before it asks again, so there is room. */
	return send(client->fd, framed.data, framed.len, MSG_NOSIGNAL) == (ssize_t)framed.len;
}

static bool serve(struct ssh_client *client)
{
	struct buf *received = &client->received;
	ssize_t got = recv(client->fd, buf_reserve(received, READ_BYTES), READ_BYTES, 0);

	if (got <= 0)
		return got < 0 && (errno == EAGAIN || errno == EINTR);
	buf_resize(received, received->len + (size_t)got);
	for (;;) {
		struct reader in = reader_of(received->data, received->len);
		uint32_t len = ssh_read_u32(&in);
		struct bytes message = reader_raw(&in, len);

		if (len > SSH_MESSAGE_BYTES_MAX || in.bad)
			return len <= SSH_MESSAGE_BYTES_MAX;
		if (!answer(client, message))
			return false;
		buf_drop_front(received, received->len - in.left);
	}
}

static void on_readable(evutil_socket_t fd, short what, void *client)
{
	(void)fd, (void)what;
	if (!serve(client))
		client_free(client);
}

static int connect_to_agents(struct proxy *proxy, struct ssh_agent_fds *ret_fds, struct error *err)
{
	const struct strv *unknown = &proxy->ssh_agents.unknown;
	const struct ssh_client *client;
	size_t count = 0;

	LIST_FOREACH(client, &proxy->ssh_clients, list)
		count++;
	if (count >= SSH_CLIENTS_MAX)
		return error_msg(err, "refused: more than %d connections to the SSH agent at once",
		                 SSH_CLIENTS_MAX);
	for (size_t i = 0; i < unknown->len; i++)
		report_notice(
			&proxy->reporter,
			"no SSH key logs in to %s until the host's /etc/ssh/ssh_known_hosts or "
			"~/.ssh/known_hosts has it",
			unknown->items[i]);
	return ssh_agents_connect(&proxy->ssh_agents, ret_fds, err);
}

void ssh_filter_accept(struct proxy *proxy, int fd)
{
	struct ssh_agent_fds agents;
	struct error err;

	if (connect_to_agents(proxy, &agents, &err) < 0) {
		report_notice(&proxy->reporter, "%s", err.text);
		close(fd);
		return;
	}

	struct ssh_client *client = xmalloc(sizeof(*client));

	*client = (struct ssh_client){ .proxy = proxy, .fd = fd, .agents = agents };
	client->event = event_new(proxy->base, fd, EV_READ | EV_PERSIST, on_readable, client);
	if (!client->event || event_add(client->event, NULL) < 0)
		out_of_memory();
	LIST_INSERT_HEAD(&proxy->ssh_clients, client, list);
}

void ssh_filter_close_all(struct proxy *proxy)
{
	struct ssh_client *next = LIST_FIRST(&proxy->ssh_clients);

	for (struct ssh_client *client; (client = next); client_free(client))
		next = LIST_NEXT(client, list);
}
