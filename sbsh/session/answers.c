/* What a session does for each question. */
#include <string.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/session.h"

/* Kept files count in whole steps, so that a small edit leaves a reserved container its limit. */
#define KEPT_STEP_BYTES (1UL << 20)

/* A monitor's SESSION_RESERVE or SESSION_LEASE. */
struct join_request {
	const char *version;
	const char *name;
	bool is_sbshds;
	struct buf ids;
	struct runner_config config;
};

static void join_request_free(struct join_request *request)
{
	buf_free(&request->ids);
	runner_config_free(&request->config);
}

#define auto_join_request __attribute__((cleanup(join_request_free)))

static int read_join_request(struct session *self, struct client *client,
                             struct join_request *request, struct error *err)
{
	auto_fd_list struct fd_list fds = channel_take_fds(&client->channel, &client->question);
	const struct account *account = &request->config.account;
	struct reader in = message_reader(&client->question);

	request->version = reader_str(&in);
	request->name = reader_str(&in);
	request->is_sbshds = reader_u32(&in);
	pack_u32(&request->ids, reader_u32(&in));
	pack_u32(&request->ids, reader_u32(&in));
	if (fds.len > 1) {
		logger_client_close(&self->log);
		self->log = logger_client_of(take_fd(&fds.fds[1]));
	}
	if (!reader_finish(&in) || fds.len == 0)
		return error_msg(err, "the session cannot read its request");
	TRY(runner_config_load(fds.fds[0], &request->config, err));
	pack_u32(&request->ids, account->gid);
	buf_add(&request->ids, account->gids, account->groups.len * sizeof(gid_t));
	return 0;
}

static void grant(struct session *self, struct client *client, const struct fd_list *tree)
{
	auto_buf struct buf body = { 0 };
	auto_buf struct buf notice = { 0 };
	struct error err;

	if (client->question.type != SESSION_RESERVE && overlays_begin_command(self, &err) < 0) {
		client_fail(client, err.text);
		return;
	}
	client->state = client->question.type == SESSION_RESERVE ? CLIENT_RESERVED : CLIENT_RUNNING;
	client->may_look = self->overlays.dentry_cache_stale = true;
	if (client->state == CLIENT_RUNNING) {
		mirror_take_notice(self->mirror, &notice);
		self->is_busy = true;
		self->lost_client = false;
		self->limits = client->limits;
	}
	pack_u64(&body, siblings_share_memory(self) / KEPT_STEP_BYTES * KEPT_STEP_BYTES);
	pack_str(&body, buf_str(&notice));
	channel_send(&client->channel, SESSION_GRANT, &body, tree);
}

static int settle_in(struct session *self, const struct join_request *request, struct error *err)
{
	self->name = xstrdup(request->name);
	self->is_sbshds = request->is_sbshds;
	self->limits = request->config.session.limits;
	buf_add(&self->ids, request->ids.data, request->ids.len);
	lifetime_start_idling(self);
	return session_is_kept(self) ? siblings_admit(self, &request->config, err) : 0;
}

/* A process cannot change its ids or its program, so it makes way for a new one: -ESTALE. */
static int check_fitness(struct session *self, const struct join_request *request, int result,
                         struct error *err)
{
	bool has_same_ids = request->ids.len == self->ids.len &&
	                    memcmp(request->ids.data, self->ids.data, self->ids.len) == 0;

	if (result == 0 && has_same_ids && streq(request->version, SBSH_VERSION))
		return 0;
	if (!self->is_busy && lifetime_is_empty(self))
		return -ESTALE;
	if (result == 0 && has_same_ids)
		return 0;
	return error_msg(err, "%s changed since this session began; %s",
	                 result < 0 ? "sbsh has" : "the account's groups or the backend have",
	                 self->is_busy
	                         ? "try again when its running commands have ended"
	                         : "take its work with `sbshctl diff`, and `sbshctl reset` it");
}

static int share_tree(struct session *self, struct client *client, struct error *err)
{
	auto_join_request struct join_request request = { 0 };
	int result = read_join_request(self, client, &request, err);

	if (self->name)
		TRY(check_fitness(self, &request, result, err));
	else
		TRY(result < 0 ? result : settle_in(self, &request, err));
	TRY(overlays_prepare(self, &request.config, client->question.type == SESSION_LEASE, err));
	client->limits = request.config.session.limits;
	return layer_share(err);
}

static void on_join(struct session *self, struct client *client)
{
	bool is_first = !self->name;
	struct error err;
	auto_close int tree_fd = share_tree(self, client, &err);

	if (tree_fd >= 0) {
		grant(self, client, &(struct fd_list){ { tree_fd }, 1 });
	} else if (tree_fd == -ESTALE && !is_first) {
		lifetime_leave(self, "stopped");
		client->state = CLIENT_WAITING;
	} else {
		if (is_first)
			lifetime_leave(self, "failed");
		client_fail(client, err.text);
	}
}

static void on_begin(struct session *self, struct client *client)
{
	if (self->is_busy || overlays_refresh(self))
		grant(self, client, NULL);
	else
		overlays_invalidate(self);
}

static void on_yield(struct session *self, struct client *client)
{
	if (!self->is_busy && lifetime_is_empty(self))
		lifetime_leave(self, "empty");
	client_done(client, !self->why_leaving, "");
}

static void on_reset(struct session *self, struct client *client)
{
	lifetime_leave(self, "reset");
	client_done(client, 0, "");
}

static void on_stop(struct session *self, struct client *client)
{
	self->must_stop = true;
	client->state = CLIENT_WAITING;
}

static const struct handler {
	uint32_t type;
	enum client_state state;
	void (*answer)(struct session *self, struct client *client);
} handlers[] = {
	{ SESSION_RESERVE, CLIENT_NEW, on_join },     { SESSION_LEASE, CLIENT_NEW, on_join },
	{ SESSION_BEGIN, CLIENT_RESERVED, on_begin }, { SESSION_YIELD, CLIENT_NEW, on_yield },
	{ SESSION_RESET, CLIENT_NEW, on_reset },      { SESSION_STOP, CLIENT_NEW, on_stop },
};

void answers_give(struct session *self, struct client *client)
{
	client->is_asking = false;
	for (const struct handler *row = handlers; row < handlers + ARRAY_LEN(handlers); row++)
		if (row->type == client->question.type && row->state == client->state &&
		    !self->why_leaving) {
			row->answer(self, client);
			return;
		}
	channel_close(&client->channel);
}
