#include "logger/clients.h"

#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

#define STATE_VERSION 1
/* Within one page, so that a logger that is killed has written all of a state or none. */
#define STATE_BYTES 2048
/* A client that owes no `end` is forgotten if it has not come back by then. */
#define RETURN_SECONDS 86400
/* The same for one whose connection broke while this logger ran. It tries again at once. */
#define RETRY_SECONDS 60

_Static_assert(sizeof(struct client_state) <= STATE_BYTES, "a state must fit in its place");

struct client *clients_add(struct clients *clients, int fd)
{
	struct client *client = xcalloc(1, sizeof(*client));

	client->file_index = -1;
	client->channel = channel_of(fd);
	clients->items = xreallocarray(clients->items, clients->len + 1, sizeof(struct client *));
	clients->items[clients->len++] = client;
	return client;
}

static int restore(struct clients *clients, const struct client_state *saved, uint64_t last_seq)
{
	struct client *client = clients_add(clients, -1);
	struct client_state *state = &client->state;
	bool was_cut_short = saved->progress.seq > last_seq;

	*state = *saved;
	if (was_cut_short)
		state->progress = state->previous;
	state->bound_id[RECORD_ID_SIZE - 1] = state->progress.id[RECORD_ID_SIZE - 1] = '\0';
	state->user[LOGGER_USER_SIZE - 1] = state->line[LOGGER_LINE_SIZE - 1] = '\0';
	if (!state->progress.has_started && state->saved_at + RETURN_SECONDS < (uint64_t)time(NULL))
		state->is_abandoned = true;
	client->is_bound = true;
	client->file_index = (ssize_t)clients->taken.len - 1;
	/* Now, since another client's record is about to get that number. */
	return was_cut_short ? clients_save(clients, client) : 0;
}

int clients_load(struct clients *clients, int fd, uint64_t last_seq)
{
	*clients = (struct clients){ .fd = fd };
	for (off_t offset = 0;; offset += STATE_BYTES) {
		struct client_state state;
		ssize_t got = pread(fd, &state, sizeof(state), offset);

		if (got != sizeof(state))
			return got < 0 ? -errno : 0;

		bool is_taken = state.version == STATE_VERSION && state.role < LOGGER_ROLE_COUNT;

		buf_add_char(&clients->taken, is_taken ? 1 : 0);
		if (is_taken)
			TRY(restore(clients, &state, last_seq));
	}
}

struct client *clients_find_earlier(const struct clients *clients, const struct client *client)
{
	const struct client_state *wanted = &client->state;

	for (size_t i = 0; i < clients->len && wanted->bound_id[0]; i++) {
		struct client *other = clients->items[i];

		if (other != client && other->is_bound && other->state.role == wanted->role &&
		    streq(other->state.bound_id, wanted->bound_id) &&
		    streq(other->state.user, wanted->user))
			return other;
	}
	return NULL;
}

static int write_state(const struct clients *clients, ssize_t index,
                       const struct client_state *state)
{
	return fd_write_at(clients->fd, state, sizeof(*state), index * STATE_BYTES);
}

int clients_save(struct clients *clients, struct client *client)
{
	struct buf *taken = &clients->taken;

	if (!client->state.bound_id[0]) /* Nothing could claim the state. */
		return 0;
	if (client->file_index < 0) {
		client->file_index = (ssize_t)strlen(buf_str(taken));
		if ((size_t)client->file_index == taken->len)
			buf_add_char(taken, 0);
		taken->data[client->file_index] = 1;
	}
	client->state.version = STATE_VERSION;
	client->state.saved_at = (uint64_t)time(NULL);
	return write_state(clients, client->file_index, &client->state);
}

bool client_is_remembered(const struct client *client)
{
	return client->state.may_return &&
	       client->state.saved_at + RETRY_SECONDS >= (uint64_t)time(NULL);
}

void clients_remove(struct clients *clients, size_t index)
{
	struct client *client = clients->items[index];

	if (client->file_index >= 0) {
		(void)write_state(clients, client->file_index, &(struct client_state){ 0 });
		clients->taken.data[client->file_index] = 0;
	}
	channel_close(&client->channel);
	share_close(&client->share);
	syslog_outbox_free(&client->outbox);
	json_decref(client->record);
	json_decref(client->waits);
	free(client->notify);
	free(client->approver);
	strv_free(&client->approver_groups);
	free(client);
	clients->len--;
	memmove(clients->items + index, clients->items + index + 1,
	        (clients->len - index) * sizeof(struct client *));
}
