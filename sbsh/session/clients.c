/* The connections to a session. */
#include <sys/socket.h>

#include "base/clock.h"
#include "session/session.h"

#define TEARDOWN_PATIENCE_MS 5000

void clients_add(struct session *self, int fd)
{
	self->clients =
		xreallocarray(self->clients, self->client_count + 1, sizeof(*self->clients));
	self->clients[self->client_count++] = (struct client){ .channel = channel_of(fd) };
}

size_t clients_count(const struct session *self, enum client_state state)
{
	size_t count = 0;

	for (size_t i = 0; i < self->client_count; i++)
		count += self->clients[i].state == state && self->clients[i].channel.fd >= 0;
	return count;
}

void clients_hear(struct client *client)
{
	int result = channel_fill(&client->channel);

	if (result == 0)
		while ((result = channel_next(&client->channel, &client->question)) > 0 &&
		       client->question.type == SESSION_SETTLE)
			client->may_look = false;
	if (result > 0 && client->question.type == SESSION_RELEASE)
		client->state = CLIENT_LEAVING;
	client->is_asking = result > 0 && client->state != CLIENT_LEAVING;
	if (result < 0)
		channel_close(&client->channel);
}

/* What a container held to its end could not be forgotten before. */
void clients_forget_closed(struct session *self)
{
	size_t kept = 0;

	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].channel.fd >= 0)
			self->clients[kept++] = self->clients[i];
		else if (self->clients[i].state == CLIENT_RUNNING)
			self->lost_client = true;
	self->overlays.dentry_cache_stale |= kept < self->client_count;
	self->client_count = kept;
}

void clients_revoke_reservations(struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++) {
		struct client *client = &self->clients[i];

		if (client->state == CLIENT_RESERVED) {
			shutdown(client->channel.fd, SHUT_WR);
			client->state = CLIENT_LEAVING;
			client->is_asking = false;
		}
	}
}

void clients_await_teardown(struct session *self)
{
	uint64_t deadline = clock_deadline(TEARDOWN_PATIENCE_MS);
	struct message ignored;

	for (size_t i = 0; i < self->client_count; i++) {
		struct client *client = &self->clients[i];

		if (client->state != CLIENT_LEAVING || client->channel.fd < 0)
			continue;
		while (channel_wait(&client->channel, deadline, &ignored) == 0)
			continue;
		channel_close(&client->channel);
	}
}

bool clients_may_look(const struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].may_look && self->clients[i].channel.fd >= 0)
			return true;
	return false;
}

void client_fail(struct client *client, const char *text)
{
	auto_buf struct buf body = { 0 };

	pack_str(&body, text);
	channel_send(&client->channel, SESSION_FAILED, &body, NULL);
	channel_close(&client->channel);
}

void client_done(struct client *client, uint32_t status, const char *lines)
{
	auto_buf struct buf body = { 0 };

	pack_u32(&body, status);
	pack_str(&body, lines);
	channel_send(&client->channel, SESSION_DONE, &body, NULL);
	channel_close(&client->channel);
}
