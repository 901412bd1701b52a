/* What a session does for each question. */
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "session/session.h"
#include "sessions/directory.h"
#include "wire/inside.h"

/* Kept files count in whole steps, so that a small edit leaves a reserved container its limit. */
#define KEPT_STEP_BYTES (1UL << 20)

/* A monitor's SESSION_RESERVE or SESSION_RESERVE_AND_BEGIN. */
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
	pack_str(&request->ids, request->config.session.workspace);
	pack_u32(&request->ids, account->gid);
	buf_add(&request->ids, account->gids, account->groups.len * sizeof(gid_t));
	return 0;
}

static void grant(struct session *self, struct client *client, const struct fd_list *tree)
{
	auto_buf struct buf body = { 0 };
	struct error err;

	if (client->question.type != SESSION_RESERVE && overlays_begin_command(self, &err) < 0) {
		client_fail(client, err.text);
		return;
	}
	if (client->question.type != SESSION_RESERVE)
		clients_share_changes(self, NULL, self->is_busy ? clock_us() : 0);
	client->state = client->question.type == SESSION_RESERVE ? CLIENT_RESERVED : CLIENT_RUNNING;
	client->may_look = self->overlays.has_dentries = true;
	if (client->state == CLIENT_RUNNING) {
		saver_begin_command(self);
		self->is_busy = self->is_attended = true;
		self->lost_client = false;
		self->limits = client->limits;
	}
	pack_u64(&body, siblings_share_memory(self) / KEPT_STEP_BYTES * KEPT_STEP_BYTES);
	channel_send(&client->channel, SESSION_GRANT, &body, tree);
}

static int settle_in(struct session *self, const struct join_request *request, struct error *err)
{
	const struct runner_config *config = &request->config;

	self->about = (struct session_entry){
		.user = request->is_sbshds ? xstrdup(config->account.name) : NULL,
		.name = xstrdup(request->name),
		.workspace = xstrdup(config->session.workspace),
		.began = (uint64_t)time(NULL),
		.is_unnamed = self->fds[SESSION_OWNER_FD] >= 0,
	};
	self->limits = config->session.limits;
	buf_add(&self->ids, request->ids.data, request->ids.len);
	lifetime_start_idling(self);
	unlinkat(self->fds[SESSION_DIR_FD], SESSION_JOBS, 0);
	if (session_is_kept(self))
		TRY(siblings_admit(self, config, err));
	return restore_open(self, err);
}

static bool can_be_replaced(struct session *self)
{
	if (self->is_busy)
		return false;
	saver_flush(self);
	return !self->storage.is_outdated &&
	       !(self->storage.is_in_memory && session_work_is_pending(self->storage.memory_fd));
}

/* A process cannot change its ids or its program, so it makes way for a new one: -ESTALE. */
static int check_fitness(struct session *self, const struct join_request *request, int result,
                         struct error *err)
{
	bool has_same_ids = buf_equal(&request->ids, &self->ids);

	if (result == 0 && has_same_ids && streq(request->version, SBSH_VERSION))
		return 0;
	if (can_be_replaced(self))
		return -ESTALE;
	if (result == 0 && has_same_ids)
		return 0;
	error_format(err, 0, "%s changed since this session began; %s",
	             result < 0 ? "sbsh has" : "the account's groups or the backend have",
	             self->is_busy
	                     ? "try again when its running commands have ended"
	                     : "its work is only in memory, so `sbshctl apply` or `reset` it");
	return self->is_busy ? -EBUSY : -EINVAL;
}

static int share_tree(struct session *self, struct client *client, struct error *err)
{
	auto_join_request struct join_request request = { 0 };
	int result = read_join_request(self, client, &request, err);

	if (self->about.name)
		TRY(check_fitness(self, &request, result, err));
	else
		TRY(result < 0 ? result : settle_in(self, &request, err));
	storage_follow_config(self, &request.config.session);
	TRY(overlays_prepare(self, &request.config,
	                     client->question.type == SESSION_RESERVE_AND_BEGIN, err));
	TRY(restore_work(self, err));
	client->limits = request.config.session.limits;
	return layer_share(err);
}

static void on_join(struct session *self, struct client *client)
{
	bool is_first = !self->about.name;
	struct error err;
	auto_close int tree_fd = share_tree(self, client, &err);

	if (tree_fd >= 0) {
		grant(self, client, &(struct fd_list){ { tree_fd }, 1 });
	} else if (tree_fd == -ESTALE && !is_first) {
		lifetime_leave(self, "stopped");
		client->state = CLIENT_AWAITING_END;
	} else if (tree_fd == -EBUSY && client->question.type == SESSION_RESERVE_AND_BEGIN &&
	           lifetime_has_only_jobs(self)) {
		/* Not even `sbsh kill` could run. */
		jobs_end_all(self, "`mounts`, the account's groups or sbsh itself have changed");
		session_tell(self, "this session's jobs were ended, since `mounts`, the account's "
		                   "groups or sbsh itself have changed");
		client->state = CLIENT_AWAITING_NO_JOBS;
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

void session_tell(struct session *self, const char *text)
{
	auto_free char *line = said(text);

	buf_add_str(&self->notice, line);
}

static char *take_notice(struct session *self)
{
	mirror_take_notice(self->mirror, &self->notice);
	if (self->storage.failure)
		session_tell(self, self->storage.failure);
	return buf_take(&self->notice);
}

/* The saver has been forked by the time that the command's caller learns of its end. */
static void on_command_end(struct session *self, struct client *client)
{
	struct reader in = message_reader(&client->question);
	bool has_caller = client->job_id == 0;
	uint64_t ended_at = clock_us();
	uint32_t job_id = client->question.type == SESSION_DETACH ? jobs_add(self, client) : 0;

	if (client->question.type == SESSION_RELEASE) {
		client->state = CLIENT_LEAVING;
		jobs_note_end(self, client->job_id, reader_str(&in));
	}
	saver_end_command(self);
	clients_share_changes(self, client, ended_at);
	scratch_mark_tmp(self);

	auto_free char *notice = has_caller ? take_notice(self) : NULL;

	client_reply(client, job_id, notice ?: "");
	lifetime_advance(self);
}

static void on_unused(struct session *self, struct client *client)
{
	(void)self;
	shutdown(client->channel.fd, SHUT_WR);
	client->state = CLIENT_LEAVING;
}

static void on_yield(struct session *self, struct client *client)
{
	if (!self->is_busy && lifetime_is_empty(self) && !self->about.loss) {
		storage_drop(self);
		lifetime_leave(self, "empty");
	}
	client_done(client, !self->why_leaving);
}

static void on_save(struct session *self, struct client *client)
{
	client->awaited_save = saver_start_thorough(self, DOUBT_ALWAYS);
	client->state = CLIENT_AWAITING_SAVE;
}

static void send_work(struct session *self, struct client *client)
{
	const char *failure = self->storage.failure;
	auto_free char *line = failure ? said(failure) : NULL;
	auto_buf struct buf body = { 0 };

	if (self->storage.is_outdated) {
		client_fail(client, failure);
		return;
	}
	pack_u32(&body, 0);
	pack_str(&body, line ? line : "");
	channel_send(&client->channel, SESSION_DONE, &body,
	             &(struct fd_list){ { storage_work_fd(self) }, 1 });
	channel_close(&client->channel);
}

static void on_applied(struct session *self, struct client *client)
{
	struct error err;

	if (storage_adopt_applied(self, &err) < 0)
		client_fail(client, err.text);
	else
		client_done(client, 0);
}

static void on_reset(struct session *self, struct client *client)
{
	lifetime_reset(self);
	client_done(client, 0);
}

static void on_stop(struct session *self, struct client *client)
{
	self->must_stop = true;
	client->state = CLIENT_AWAITING_END;
}

static void on_get_hide_cache(struct session *self, struct client *client)
{
	const struct hide_cache *cache = &self->hide_cache;
	auto_buf struct buf body = { 0 };

	pack_u32(&body, watch_backoff_use(&self->hide_backoff, cache->watch_fd) ||
	                        watch_backoff_allows(&self->hide_backoff));
	channel_send(&client->channel, SESSION_DONE, &body,
	             &(struct fd_list){ { cache->results_fd, cache->watch_fd },
	                                cache->watch_fd < 0 ? 0 : 2 });
	client->state = CLIENT_SEARCHING;
}

static void on_put_hide_cache(struct session *self, struct client *client)
{
	auto_fd_list struct fd_list fds = channel_take_fds(&client->channel, &client->question);

	channel_close(&client->channel);
	if (fds.len != 2)
		return;
	hide_cache_close(&self->hide_cache);
	self->hide_cache = (struct hide_cache){ take_fd(&fds.fds[0]), take_fd(&fds.fds[1]) };
}

/* Any other question closes the connection. */
static const struct handler {
	uint32_t type;
	enum client_state state;
	void (*answer)(struct session *self, struct client *client);
} handlers[] = {
	/* Through the session's directory, which no container shows. */
	{ SESSION_RESERVE, CLIENT_NEW, on_join },
	{ SESSION_RESERVE_AND_BEGIN, CLIENT_NEW, on_join },
	{ SESSION_YIELD, CLIENT_NEW, on_yield },
	{ SESSION_SAVE, CLIENT_NEW, on_save },
	{ SESSION_APPLIED, CLIENT_NEW, on_applied },
	{ SESSION_RESET, CLIENT_NEW, on_reset },
	{ SESSION_STOP, CLIENT_NEW, on_stop },
	{ SESSION_GET_HIDE_CACHE, CLIENT_NEW, on_get_hide_cache },
	{ SESSION_PUT_HIDE_CACHE, CLIENT_SEARCHING, on_put_hide_cache },
	/* From a supervisor, whose monitor has chosen the config. */
	{ SESSION_BEGIN, CLIENT_RESERVED, on_begin },
	{ SESSION_RELEASE, CLIENT_RESERVED, on_unused },
	{ SESSION_RELEASE, CLIENT_LEAVING, on_unused },
	{ SESSION_JOIN_LOOPBACK, CLIENT_RUNNING, loopback_on_join },
	{ SESSION_DETACH, CLIENT_RUNNING, on_command_end },
	{ SESSION_RETURNED, CLIENT_RUNNING, on_command_end },
	{ SESSION_RELEASE, CLIENT_RUNNING, on_command_end },
	/* From the agent. None takes a path or a descriptor. */
	{ INSIDE_REQUEST_DIFF, CLIENT_INSIDE, inside_on_diff },
	{ INSIDE_REQUEST_SYNC, CLIENT_INSIDE, inside_on_sync },
	{ INSIDE_REQUEST_RESET, CLIENT_INSIDE, inside_on_reset },
	{ INSIDE_REQUEST_JOBS, CLIENT_INSIDE, inside_on_jobs },
	{ INSIDE_REQUEST_KILL, CLIENT_INSIDE, inside_on_kill },
};

static void answer(struct session *self, struct client *client)
{
	client->is_asking = false;
	for (const struct handler *row = handlers; row < handlers + ARRAY_LEN(handlers); row++)
		if (row->type == client->question.type && row->state == client->state &&
		    !(self->why_leaving && client->state == CLIENT_NEW)) {
			row->answer(self, client);
			return;
		}
	channel_close(&client->channel);
}

static void answer_if_saved(struct session *self, struct client *client)
{
	if (client->channel.fd < 0 || client->awaited_save > self->saver.finished)
		return;
	if (client->state == CLIENT_AWAITING_SAVE)
		send_work(self, client);
	else if (client->state == CLIENT_AWAITING_DIFF)
		inside_send_diff(self, client);
}

static void answer_if_jobs_ended(struct session *self, struct client *client)
{
	if (client->state == CLIENT_AWAITING_KILL && !jobs_is_running(self, client->awaited_job)) {
		inside_answer(client->channel.fd, 0, NULL, NULL);
		channel_close(&client->channel);
	}
	if (client->state == CLIENT_AWAITING_NO_JOBS && !lifetime_has_only_jobs(self))
		channel_close(&client->channel);
}

void answers_give(struct session *self)
{
	for (size_t i = 0; i < self->client_count; i++)
		if (self->clients[i].is_asking && self->clients[i].channel.fd >= 0)
			answer(self, &self->clients[i]);
	for (size_t i = 0; i < self->client_count; i++) {
		answer_if_saved(self, &self->clients[i]);
		answer_if_jobs_ended(self, &self->clients[i]);
	}
}
