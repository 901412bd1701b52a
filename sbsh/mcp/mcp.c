#include "mcp/mcp.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "base/text.h"
#include "mcp/revision.h"
#include "mcp/workers.h"

#define READ_BYTES (64UL * 1024)
#define LINE_LIMIT (16UL * 1024 * 1024)

enum {
	FROM_CLIENT,
	TO_CLIENT,
	FROM_SIGNALS,
	OWN_SOURCES
};

struct server {
	struct tool_context context;
	struct workers workers;
	struct buf line;    /* So far. */
	bool is_discarding; /* The rest of a line that is over the limit. */
	bool input_ended;
	struct buf answers; /* Not yet written. */
};

static void initialize(const struct tool_context *context, const struct rpc_request *request,
                       struct buf *answer)
{
	(void)context;
	revision_result(answer, request, revision_handshake(request));
}

static void discover(const struct tool_context *context, const struct rpc_request *request,
                     struct buf *answer)
{
	(void)context;
	revision_cacheable_result(answer, request, revision_discovery());
}

static void ping(const struct tool_context *context, const struct rpc_request *request,
                 struct buf *answer)
{
	(void)context;
	revision_result(answer, request, json_object());
}

static const struct method {
	const char *name;
	work_fn *work;
	bool runs_commands;
	bool needs_handshake; /* The stateless revision has dropped the method. */
} methods[] = {
	{ "initialize", initialize, .needs_handshake = true },
	{ "ping", ping, .needs_handshake = true },
	{ "server/discover", discover, .runs_commands = false },
	{ "tools/list", tools_list, .runs_commands = true },
	{ "tools/call", tools_call, .runs_commands = true },
};

static void answer_request(struct server *server, const struct rpc_request *request)
{
	bool is_stateless = revision_is_stateless(request);

	if (is_stateless && !revision_admits(request, &server->answers))
		return;
	for (const struct method *method = methods; method < methods + ARRAY_LEN(methods);
	     method++) {
		if (!streq(method->name, request->method) ||
		    (is_stateless && method->needs_handshake))
			continue;
		if (method->runs_commands)
			workers_start(&server->workers, method->work, &server->context, request,
			              &server->answers);
		else
			method->work(&server->context, request, &server->answers);
		return;
	}
	rpc_error(&server->answers, request->id, RPC_NO_SUCH_METHOD, "no such method: %.100s",
	          request->method);
}

static void take_line(struct server *server)
{
	struct buf *line = &server->line;
	struct rpc_request request = { 0 };
	bool is_blank = strspn(buf_str(line), " \t\r") == line->len;

	if (!is_blank && rpc_parse(line->data, line->len, &request, &server->answers)) {
		if (request.id)
			answer_request(server, &request);
		else if (streq(request.method, "notifications/cancelled"))
			workers_cancel(&server->workers,
			               json_object_get(request.params, "requestId"));
	}
	json_decref(request.whole);
	buf_free(line);
	server->is_discarding = false;
}

static void add_to_line(struct server *server, const char *data, size_t len)
{
	if (server->is_discarding)
		return;
	buf_add(&server->line, data, len);
	if (server->line.len <= LINE_LIMIT)
		return;
	rpc_error(&server->answers, NULL, RPC_INVALID_REQUEST,
	          "the message is over the limit of 16 MiB");
	buf_free(&server->line);
	server->is_discarding = true;
}

static void hear_client(struct server *server)
{
	char data[READ_BYTES];
	ssize_t got = read(STDIN_FILENO, data, sizeof(data));
	size_t at = 0;

	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	if (got <= 0) {
		server->input_ended = true;
		take_line(server);
		return;
	}
	for (const char *end; (end = memchr(data + at, '\n', (size_t)got - at));) {
		add_to_line(server, data + at, (size_t)(end - data) - at);
		take_line(server);
		at = (size_t)(end - data) + 1;
	}
	add_to_line(server, data + at, (size_t)got - at);
}

/* Returns the number of the signal that ends the service, or 0. */
static int step(struct server *server, int signal_fd)
{
	struct pollfd fds[OWN_SOURCES + WORKERS_MAX] = {
		[FROM_CLIENT] = { server->input_ended ? -1 : STDIN_FILENO, POLLIN, 0 },
		[TO_CLIENT] = { STDOUT_FILENO, 0, 0 },
		[FROM_SIGNALS] = { signal_fd, POLLIN, 0 },
	};

	/* poll() refuses more entries than RLIMIT_NOFILE, even unused ones. */
	if (poll(fds, OWN_SOURCES + workers_watch(&server->workers, fds + OWN_SOURCES), -1) < 0)
		return 0;
	/* First, since a request can change which worker has which slot. */
	workers_collect(&server->workers, fds + OWN_SOURCES, &server->answers);
	if (fds[FROM_CLIENT].revents)
		hear_client(server);

	int written = signals_write_all(STDOUT_FILENO, server->answers.data, server->answers.len);
	int number = signals_next(signal_fd);

	buf_free(&server->answers);
	return number == 0 && (written < 0 || fds[TO_CLIENT].revents) ? SIGPIPE : number;
}

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\n");
}

bool mcp_is_asked_by(const char *line)
{
	const char *rest = text_after(skip_blanks(line), "sbsh ");

	return rest && (rest = text_after(skip_blanks(rest), "mcp")) && !*skip_blanks(rest);
}

int mcp_serve(const struct client *client)
{
	auto_close int signal_fd =
		signals_open((const int[]){ SIGHUP, SIGINT, SIGTERM, SIGPIPE, 0 });
	auto_close int lock_fd = memfd_create("sbsh-turns", MFD_CLOEXEC);
	struct server server = { .context = { client, lock_fd } };
	int number = 0;

	if (signal_fd < 0 || lock_fd < 0) {
		say("cannot start the MCP server: %s", strerror(errno));
		return STATUS_FAILED;
	}
	signal(SIGCHLD, SIG_DFL);
	while (number == 0 && (!server.input_ended || server.workers.busy > 0))
		number = step(&server, signal_fd);
	workers_cancel_all(&server.workers);
	buf_free(&server.line);
	return number ? STATUS_SIGNAL_BASE + number : 0;
}
