/* The connections to a session. */
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "session/session.h"

#define TEARDOWN_PATIENCE_MS 5000
#define INSIDE_BYTES_MAX 64

void clients_add(struct session *self, int fd, enum client_state state)
{
	struct client client = { .channel = channel_of(fd), .state = state };

	if (state == CLIENT_INSIDE)
		client.channel.bytes_max = INSIDE_BYTES_MAX;
	self->clients =
		xreallocarray(self->clients, self->client_count + 1, sizeof(*self->clients));
	self->clients[self->client_count++] = client;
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
	client->is_asking = result > 0;
	if (result < 0)
		channel_close(&client->channel);
}

/* What a container held to its end could not be forgotten before. */
static void note_close(struct session *self, struct client *client)
{
	changed_files_free(&client->changed);
	if (client->answerer > 0 && kill(client->answerer, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(client->answerer, NULL, 0));
	jobs_note_end(self, client->job_id, "its supervisor was killed");
	self->lost_client |= client->state == CLIENT_RUNNING;
	self->overlays.has_dentries |= client->state <= CLIENT_LEAVING;
}

void clients_forget_closed(struct session *self)
{
	size_t kept = 0;

	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].channel.fd >= 0)
			self->clients[kept++] = self->clients[i];
		else
			note_close(self, &self->clients[i]);
	self->client_count = kept;
}

static bool is_running(const struct client *client, const struct client *ending, bool as_job)
{
	bool is_job =
		client->job_id && !(client == ending && client->question.type == SESSION_DETACH);

	return is_job == as_job &&
	       (client == ending || (client->state == CLIENT_RUNNING && client->channel.fd >= 0));
}

/* No watch tells who has written. A job is taken to be the writer only if no other command runs. */
void clients_share_changes(struct session *self, const struct client *ending, uint64_t as_of)
{
	auto_changed_files struct changed_files files = { 0 };
	bool has_only_jobs = true;

	mirror_list_written(self->mirror, as_of, &files);
	for (size_t i = 0; i < self->client_count; i++)
		has_only_jobs &= !is_running(&self->clients[i], ending, false);
	for (size_t i = 0; i < self->client_count; i++)
		if (is_running(&self->clients[i], ending, has_only_jobs))
			changed_files_merge(&self->clients[i].changed, &files);
}

size_t clients_count_inside(const struct session *self)
{
	return clients_count(self, CLIENT_INSIDE) + clients_count(self, CLIENT_AWAITING_DIFF) +
	       clients_count(self, CLIENT_AWAITING_KILL) + clients_count(self, CLIENT_ANSWERED);
}

void clients_close_inside(struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].state >= CLIENT_INSIDE)
			channel_close(&self->clients[i].channel);
}

void clients_close_all(struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++)
		channel_close(&self->clients[i].channel);
	fd_close(&self->fds[SESSION_LISTENER_FD]);
	fd_close(&self->layer.listener_fd);
	channel_close(&self->layer.mounts.root);
	channel_close(&self->hub.channel);
	logger_client_close(&self->log);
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

void client_reply(struct client *client, uint32_t status, const char *lines)
{
	auto_buf struct buf body = { 0 };

	pack_u32(&body, status);
	pack_str(&body, lines);
	if (client->changed.count > 0 || client->changed.is_incomplete)
		changed_files_pack(&client->changed, &body);
	changed_files_free(&client->changed);
	channel_send(&client->channel, SESSION_DONE, &body, NULL);
}

void client_done(struct client *client, uint32_t status)
{
	client_reply(client, status, "");
	channel_close(&client->channel);
}
