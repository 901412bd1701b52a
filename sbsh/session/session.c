#include "session/session.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "audit/logger_client.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/signals.h"
#include "base/text.h"
#include "container/apparmor.h"
#include "session/overlay_config.h"
#include "session/session_usage.h"
#include "wire/messages.h"

#define TEARDOWN_PATIENCE_MS 5000
/* How often a busy session is looked at. */
#define STOCKTAKING_MS 1000

enum {
	FROM_LISTENER,
	FROM_OWNER,
	FROM_SIGNALS,
	FROM_RESET,
	SOURCE_COUNT
};

enum client_state {
	CLIENT_NEW,
	CLIENT_ASKING,
	CLIENT_RESERVED,
	CLIENT_RUNNING,
	CLIENT_LEAVING,
	CLIENT_STOPPING, /* It waits for the keeper's end. */
};

struct client {
	struct channel channel;
	enum client_state state;
	struct message question; /* While it is asking. */
	struct allowance allowance;
	bool may_look; /* Its container may be looking at files, or holding some. */
};

struct session {
	const struct session_spec *spec;
	struct layer layer;
	int sources[SOURCE_COUNT];
	struct client *clients;
	size_t client_count;
	struct buf mounted; /* The terms that the overlays were made on; empty if there are none. */
	size_t shown_len;   /* Of its end. */
	bool is_outdated;   /* The overlays go as soon as the session is idle. */
	bool is_busy;
	bool lost_client;  /* A supervisor was killed, and its container may still be dying. */
	bool has_memories; /* The overlays may know files as the host no longer has them. */
	struct allowance allowance; /* The last command's. */
	int session_usage_fd;
	uint64_t idle_until;
	uint64_t next_stocktaking;
	const char *why_leaving;
};

static size_t count_clients(const struct session *self, enum client_state state)
{
	size_t count = 0;

	for (size_t i = 0; i < self->client_count; i++)
		count += self->clients[i].state == state && self->clients[i].channel.fd >= 0;
	return count;
}

static void add_client(struct session *self, int fd)
{
	self->clients =
		xreallocarray(self->clients, self->client_count + 1, sizeof(*self->clients));
	self->clients[self->client_count++] = (struct client){ .channel = channel_of(fd) };
}

/* To each supervisor that looks like a close, and its own close still tells of its mounts. */
static void revoke_reservations(struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++) {
		struct client *client = &self->clients[i];

		if (client->state == CLIENT_RESERVED ||
		    (client->state == CLIENT_ASKING && client->question.type == SESSION_BEGIN)) {
			shutdown(client->channel.fd, SHUT_WR);
			client->state = CLIENT_LEAVING;
		}
	}
}

/* From here on the session's name is free, though its running commands keep their files. */
static void begin_leaving(struct session *self, const char *why)
{
	if (self->why_leaving)
		return;
	self->why_leaving = why;
	unlinkat(self->spec->dir_fd, self->spec->socket_name, 0);
	for (size_t i = 0; i < SOURCE_COUNT; i++)
		fd_close(&self->sources[i]);
	revoke_reservations(self);
}

/* Two overlays must not share an upper layer, so the containers that have the last one go first. */
static void await_teardown(struct session *self)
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

static void unmount(struct session *self)
{
	revoke_reservations(self);
	layer_unmount(&self->layer);
	buf_free(&self->mounted);
	self->is_outdated = self->has_memories = false;
}

static void start_idling(struct session *self)
{
	uint64_t keep_for_ms = self->allowance.keep_for_ms;

	self->is_busy = false;
	self->idle_until = keep_for_ms ? clock_deadline(keep_for_ms) : NO_DEADLINE;
}

static void take_stock(struct session *self)
{
	session_usage_set_own(self->session_usage_fd, layer_usage(&self->layer).bytes);
	layer_note_edits(&self->layer);
	self->next_stocktaking = clock_deadline(STOCKTAKING_MS);
}

/* Leaves the session what the account's others have left, and returns what they all hold. */
static uint64_t share_out(const struct session *self)
{
	uint64_t max = self->allowance.account_bytes ?: UINT64_MAX;
	uint64_t others = session_usage_of_others(self->session_usage_fd);

	layer_limit(&self->layer, max > others ? max - others : 0);
	return others + layer_usage(&self->layer).bytes;
}

static bool anyone_may_look(const struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].may_look && self->clients[i].channel.fd >= 0)
			return true;
	return false;
}

/* Returns false if only new overlays can show the host as it is. */
static bool refresh(struct session *self)
{
	if (layer_gained_mount(&self->layer) || (self->has_memories && !layer_forget(&self->layer)))
		return false;
	self->has_memories = anyone_may_look(self);
	return true;
}

/* Forgetting waits for every processor, so it is done before the next command comes, if it can be.
 */
static void refresh_early(struct session *self)
{
	if (self->mounted.len > 0 && self->has_memories && !self->lost_client &&
	    !anyone_may_look(self) && !refresh(self))
		unmount(self);
}

static void notice_idleness(struct session *self)
{
	if (!self->is_busy || count_clients(self, CLIENT_RUNNING) > 0)
		return;
	take_stock(self);
	start_idling(self);
	if (self->is_outdated)
		unmount(self);
}

static bool ends_with(const struct buf *whole, size_t len, struct bytes end)
{
	return end.len == len && memcmp(buf_str(whole) + whole->len - len, end.data, len) == 0;
}

/* Running commands hold the overlays, so those take on what they can until the session is idle. */
static int update_overlays(struct session *self, const struct overlay_config *overlay_config,
                           struct error *err)
{
	if (!ends_with(&self->mounted, self->shown_len, overlay_config->shown))
		return error_msg(
			err,
			"the workspace, `mounts` or the account's groups have changed since "
			"this session's running commands began; try again when they have ended");
	self->is_outdated = true;
	return layer_update(&self->layer, &overlay_config->layer, err);
}

static int mount_on_overlay_config(struct session *self,
                                   const struct overlay_config *overlay_config, bool begins,
                                   struct error *err)
{
	if (ends_with(&self->mounted, self->mounted.len, overlay_config->whole) &&
	    (self->is_busy || !begins || refresh(self)))
		return 0;
	if (self->is_busy) {
		TRY(update_overlays(self, overlay_config, err));
	} else {
		unmount(self);
		await_teardown(self);
		TRY(layer_mount(&self->layer, &overlay_config->layer, err));
	}
	buf_free(&self->mounted);
	buf_add(&self->mounted, overlay_config->whole.data, overlay_config->whole.len);
	self->shown_len = overlay_config->shown.len;
	return 0;
}

static void grant(struct session *self, struct client *client, const struct fd_list *tree)
{
	auto_buf struct buf used = { 0 };

	client->state = client->question.type == SESSION_RESERVE ? CLIENT_RESERVED : CLIENT_RUNNING;
	client->may_look = self->has_memories = true;
	if (client->state == CLIENT_RUNNING) {
		if (!self->is_busy)
			self->next_stocktaking = clock_deadline(STOCKTAKING_MS);
		/* Only then: forgetting changes the inode numbers that running commands see. */
		else if (layer_has_closed_dir(&self->layer))
			layer_forget(&self->layer);
		layer_mark_indexes(&self->layer, !self->is_busy);
		self->is_busy = true;
		self->lost_client = false;
		self->allowance = client->allowance;
	}
	pack_u64(&used, share_out(self));
	channel_send(&client->channel, SESSION_GRANT, &used, tree);
}

static void hand_out_view(struct session *self, struct client *client)
{
	auto_overlay_config struct overlay_config overlay_config = { 0 };
	struct error err;
	int result = overlay_config_unpack(&client->question, &overlay_config)
	                     ? mount_on_overlay_config(self, &overlay_config,
	                                               client->question.type == SESSION_LEASE, &err)
	                     : error_msg(&err,
	                                 "the layer's keeper is of another version; restart sbshd");
	auto_close int tree_fd = result < 0 ? -1 : layer_share(&err);

	if (tree_fd < 0) {
		failure_send(&client->channel, MESSAGE_FAILED, err.text);
		channel_close(&client->channel);
		return;
	}
	client->allowance = overlay_config.allowance;
	grant(self, client, &(struct fd_list){ { tree_fd }, 1 });
}

static void begin(struct session *self, struct client *client)
{
	if (self->is_busy || refresh(self))
		grant(self, client, NULL);
	else
		unmount(self);
}

static bool is_empty(const struct session *self)
{
	struct layer_usage usage = layer_usage(&self->layer);

	return usage.files == 0 && usage.bytes == 0;
}

static void yield(struct session *self, struct client *client)
{
	auto_buf struct buf name = { 0 };

	pack_str(&name, self->spec->session);
	if (!self->is_busy && is_empty(self))
		begin_leaving(self, "empty");
	else
		channel_send(&client->channel, SESSION_NAME, &name, NULL);
	channel_close(&client->channel);
}

static void answer(struct session *self, struct client *client)
{
	if (client->question.type == SESSION_STOP) {
		begin_leaving(self, "stopped");
		client->state = CLIENT_STOPPING;
	} else if (self->why_leaving) {
		channel_close(&client->channel);
	} else if (client->question.type == SESSION_YIELD) {
		yield(self, client);
	} else if (client->question.type == SESSION_BEGIN) {
		begin(self, client);
	} else {
		hand_out_view(self, client);
	}
}

static bool is_question(const struct client *client)
{
	return client->state ==
	       (client->question.type == SESSION_BEGIN ? CLIENT_RESERVED : CLIENT_NEW);
}

static void hear(struct client *client)
{
	int result = channel_fill(&client->channel);

	if (result == 0)
		while ((result = channel_next(&client->channel, &client->question)) > 0 &&
		       client->question.type == SESSION_SETTLE)
			client->may_look = false;
	if (result > 0)
		client->state = is_question(client) ? CLIENT_ASKING : CLIENT_LEAVING;
	if (result < 0)
		channel_close(&client->channel);
}

/* What a container held to its end could not be forgotten before. */
static void forget_closed(struct session *self)
{
	size_t kept = 0;

	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].channel.fd >= 0)
			self->clients[kept++] = self->clients[i];
		else if (self->clients[i].state == CLIENT_RUNNING)
			self->lost_client = true;
	self->has_memories |= kept < self->client_count;
	self->client_count = kept;
}

static void listen_to_all(struct session *self, int timeout_ms)
{
	size_t clients = self->client_count;
	auto_free struct pollfd *fds = xcalloc(SOURCE_COUNT + clients, sizeof(*fds));
	int fd;

	for (size_t i = 0; i < SOURCE_COUNT; i++)
		fds[i] = (struct pollfd){ self->sources[i], POLLIN, 0 };
	for (size_t i = 0; i < clients; i++) {
		fd = self->clients[i].state == CLIENT_ASKING ? -1 : self->clients[i].channel.fd;
		fds[SOURCE_COUNT + i] = (struct pollfd){ fd, POLLIN, 0 };
	}
	poll(fds, SOURCE_COUNT + clients, timeout_ms);
	for (size_t i = 0; i < clients; i++)
		if (fds[SOURCE_COUNT + i].revents)
			hear(&self->clients[i]);
	if (fds[FROM_LISTENER].revents &&
	    (fd = accept4(self->sources[FROM_LISTENER], NULL, NULL, SOCK_CLOEXEC)) >= 0)
		add_client(self, fd);
	if (fds[FROM_RESET].revents)
		begin_leaving(self, "reset");
	if (fds[FROM_OWNER].revents || fds[FROM_SIGNALS].revents)
		begin_leaving(self, "stopped");
}

static void step(struct session *self)
{
	listen_to_all(self,
	              clock_ms_until(self->is_busy ? self->next_stocktaking : self->idle_until));
	/* All that happened before a question was asked is known before it is answered. */
	if (count_clients(self, CLIENT_ASKING) > 0)
		listen_to_all(self, 0);
	forget_closed(self);
	notice_idleness(self);
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].state == CLIENT_ASKING && self->clients[i].channel.fd >= 0)
			answer(self, &self->clients[i]);
	refresh_early(self);
	if (!self->is_busy && clock_ms_until(self->idle_until) == 0)
		begin_leaving(self, "keep_for");
	if (self->is_busy && clock_ms_until(self->next_stocktaking) == 0) {
		take_stock(self);
		share_out(self);
	}
}

void session_record_drop(const struct engine *engine, const char *user, const char *session,
                         const char *why, const struct layer_usage *usage)
{
	json_auto_t *record = record_fields("drop");
	struct error err;

	if (session)
		record_text(record, "session", session[0] ? session : NULL);
	record_text(record, "why", why);
	if (usage) {
		record_number(record, "files", usage->files);
		record_number(record, "bytes", usage->bytes);
	}
	logger_append_once(engine->log_path,
	                   &(struct logger_binding){ .role = LOGGER_SESSION, .user = user }, record,
	                   &err);
}

static int set_up(struct session *self, struct error *err)
{
	const struct session_spec *spec = self->spec;
	const int keep[] = { spec->first_fd, spec->listen_fd, spec->dir_fd };
	auto_free char *diff = helper_path("sbsh-diff");
	int *sources = self->sources;
	int result;

	prctl(PR_SET_NAME, "sbsh-session");
	if ((result = fd_close_others(keep, ARRAY_LEN(keep))) < 0 ||
	    (result = fd_silence_standard()) < 0)
		return error_set(err, -result, "cannot close the monitor's descriptors");
	if (!diff)
		return error_msg(err, "cannot find this program through /proc");
	if ((result = apparmor_leave_daemon("session", err)) < 0 ||
	    (result = layer_open(spec->account, diff, spec->listen_fd >= 0, &self->layer, err)) <
	            0 ||
	    spec->listen_fd < 0)
		return result;
	/* Only sbshd has more than one session. */
	if (streq(spec->engine->scope, DAEMON_SCOPE) &&
	    (self->session_usage_fd = session_usage_open(spec->dir_fd, spec->account->uid)) < 0)
		return error_set(err, -self->session_usage_fd,
		                 "cannot count kept files beside the log");
	setsid();
	cgroup_home_forbid_swap(&spec->engine->cgroups);
	sources[FROM_RESET] = self->layer.reset_fd;
	if ((sources[FROM_OWNER] = pidfd_open(spec->engine->owner, 0)) < 0 ||
	    (sources[FROM_SIGNALS] = signals_open((const int[]){ SIGTERM, 0 })) < 0)
		return error_set(err, errno, "cannot tie the layer to its owner");
	return 0;
}

_Noreturn void session_serve(const struct session_spec *spec)
{
	static struct session self; /* It is never released. */
	struct error err;

	self = (struct session){ .spec = spec,
		                 .sources = { spec->listen_fd, -1, -1, -1 },
		                 .session_usage_fd = -1,
		                 .idle_until = NO_DEADLINE };
	add_client(&self, spec->first_fd);

	struct client *first = &self.clients[0];
	int result = set_up(&self, &err);
	bool asked = channel_wait(&first->channel, NO_DEADLINE, &first->question) == 0;

	if (result < 0)
		failure_send(&first->channel, MESSAGE_FAILED, err.text);
	else if (asked)
		hand_out_view(&self, first);
	/* A layer that is not kept needs its keeper only until its one command begins. */
	if (spec->listen_fd < 0) {
		while (count_clients(&self, CLIENT_RESERVED) > 0)
			step(&self);
		_exit(0);
	}
	if (first->state == CLIENT_NEW) {
		begin_leaving(&self, "failed");
		_exit(0);
	}
	self.allowance = first->allowance;
	if (!self.is_busy)
		start_idling(&self);
	while (!self.why_leaving || self.is_busy)
		step(&self);

	struct layer_usage usage = layer_usage(&self.layer);

	if (!is_empty(&self))
		session_record_drop(spec->engine, spec->account->name, spec->session,
		                    self.why_leaving, &usage);
	_exit(0);
}
