/*
 * The logger's loop. It waits for nothing but poll() and the disk. In each round an account gets
 * one request served, however many connections it has, and its connections take turns.
 */
#include <sys/param.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "logger/grants.h"

#define ACCEPT_PAUSE_MS 10

/* The clients' descriptors follow these. */
enum {
	FROM_LISTENER = SYSLOG_STREAM_COUNT,
	FIXED_FD_COUNT,
};

struct server {
	struct logger *logger;
	int listen_fd;
	uint64_t accepts_at; /* The socket stays readable while descriptors are short. */
	uint64_t round;
	struct pollfd *fds;
	const char **served; /* The accounts that have had their turn in this round. */
	size_t served_count;
};

/* Saved, so that the next logger writes the `end` if this logger cannot. */
static void disconnect(struct logger *logger, struct client *client, int why)
{
	struct client_state *state = &client->state;

	channel_close(&client->channel);
	client->may_have_request = false;
	state->is_abandoned = true;
	state->may_return = state->role == LOGGER_COMMAND && client->file_index >= 0 &&
	                    (why != -EPIPE || !state->progress.is_over);
	if (client->is_watching)
		grants_wake_waiting(logger);
	if (state->progress.has_started || state->may_return)
		(void)clients_save(&logger->clients, client);
}

static bool takes_turn(struct server *server, struct client *client)
{
	if (!client->is_bound)
		return true;
	for (size_t i = 0; i < server->served_count; i++)
		if (streq(server->served[i], client->state.user))
			return false;
	server->served[server->served_count++] = client->state.user;
	return true;
}

static int serve_request(struct server *server, struct client *client)
{
	struct message request;
	int result = channel_next(&client->channel, &request);

	client->may_have_request =
		result > 0 && client->channel.consumed < client->channel.received.len;
	if (result <= 0)
		return result;
	client->served_in = server->round;
	return request_handle(server->logger, client, &request);
}

static int serve(struct server *server, struct client *client, bool is_readable)
{
	if (is_readable && client->channel.fd >= 0) {
		TRY(channel_fill(&client->channel));
		client->may_have_request = true;
	}
	if (!client->record && client->may_have_request && client->channel.fd >= 0 &&
	    takes_turn(server, client))
		TRY(serve_request(server, client));
	return client->record ? append_continue(server->logger, client) : 0;
}

/* An `end` that cannot be written is tried again after each round. */
static void settle_abandoned(struct logger *logger)
{
	struct clients *clients = &logger->clients;

	for (size_t i = clients->len; i-- > 0;) {
		struct client *client = clients->items[i];

		if (client->channel.fd >= 0 || !client->state.is_abandoned)
			continue;
		if (!client->record && client->state.progress.has_started) {
			append_lost_end(client);
			(void)append_continue(logger, client);
		}
		if (!client->record && !client->state.progress.has_started &&
		    !client_is_remembered(client))
			clients_remove(clients, i);
	}
}

static void accept_clients(struct server *server)
{
	int fd;

	while ((fd = accept4(server->listen_fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
		clients_add(&server->logger->clients, fd);
	if (errno != EAGAIN)
		server->accepts_at = clock_deadline(ACCEPT_PAUSE_MS);
}

static int compare_turns(const void *left, const void *right)
{
	uint64_t a = (*(struct client *const *)left)->served_in;
	uint64_t b = (*(struct client *const *)right)->served_in;

	return (a > b) - (a < b);
}

/* Returns the deadline for poll(). */
static uint64_t prepare_round(struct server *server)
{
	struct clients *clients = &server->logger->clients;

	server->round++;
	server->served_count = 0;
	server->served = xreallocarray(server->served, clients->len + 1, sizeof(*server->served));
	server->fds =
		xreallocarray(server->fds, FIXED_FD_COUNT + clients->len, sizeof(*server->fds));
	qsort(clients->items, clients->len, sizeof(struct client *), compare_turns);

	uint64_t deadline = syslog_sink_watch(&server->logger->syslog, server->fds);
	bool accepts = clock_ms_until(server->accepts_at) == 0;

	server->fds[FROM_LISTENER] = (struct pollfd){ accepts ? server->listen_fd : -1, POLLIN, 0 };
	for (size_t i = 0; i < clients->len; i++) {
		const struct client *client = clients->items[i];
		bool is_busy = client->record || client->may_have_request;

		server->fds[FIXED_FD_COUNT + i] =
			(struct pollfd){ is_busy ? -1 : client->channel.fd, POLLIN, 0 };
		if (!client->record && client->may_have_request)
			deadline = 0;
	}
	return accepts ? deadline : MIN(deadline, server->accepts_at);
}

static void play_round(struct server *server)
{
	struct clients *clients = &server->logger->clients;
	uint64_t deadline = prepare_round(server);

	(void)poll(server->fds, FIXED_FD_COUNT + clients->len, clock_ms_until(deadline));
	for (size_t i = 0; i < clients->len; i++) {
		int result =
			serve(server, clients->items[i], server->fds[FIXED_FD_COUNT + i].revents);

		if (result < 0)
			disconnect(server->logger, clients->items[i], result);
	}
	settle_abandoned(server->logger);
	if (server->fds[FROM_LISTENER].revents)
		accept_clients(server);
}

static bool is_needed(const struct clients *clients)
{
	for (size_t i = 0; i < clients->len; i++)
		if (clients->items[i]->channel.fd >= 0 || clients->items[i]->record)
			return true;
	return false;
}

void logger_serve(struct logger *logger, int listen_fd)
{
	struct server server = { .logger = logger, .listen_fd = listen_fd };

	settle_abandoned(logger);
	accept_clients(&server);
	while (is_needed(&logger->clients))
		play_round(&server);
	free(server.fds);
	free(server.served);
}
