/* What a job holds, and the making of it. None of this needs the request. */
#include "supervisor/job.h"

#include "base/fd.h"
#include "sessions/directory.h"
#include "supervisor/warm.h"
#include "wire/messages.h"

void job_init(struct job *job, struct monitor_client *monitor, const struct account *account,
              const char *user)
{
	*job = (struct job){ .engine = monitor->engine,
		             .monitor = monitor,
		             .account = account,
		             .user = user,
		             .logger = monitor_client_logger(monitor),
		             .rules_fd = -1,
		             .cgroup = cgroup_none(),
		             .runner = channel_of(-1),
		             .session_client = SESSION_CLIENT_NONE,
		             .background = BACKGROUND_NONE,
		             .proxy_client = PROXY_CLIENT_NONE };
}

int job_resolve(struct job *job, struct error *err)
{
	TRY(rules_cache_resolve(job->engine->rules_cache, job->engine->policy, job->account,
	                        &job->profile, &job->rules_fd, err));
	job->sends_rules = job->rules_fd < 0;
	return warm_search(job, err);
}

static void take_resources(struct job *job, struct reply *reply)
{
	struct reader in = reader_of(reply->body.data, reply->body.len);

	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		const char *path = reader_str(&in);

		job->cgroup.dirs[i].path = path[0] ? xstrdup(path) : NULL;
		job->cgroup.dirs[i].v2 = reader_u32(&in);
	}
	job->session_client.bytes_kept = reader_u64(&in);
	job->runner = channel_of(take_fd(&reply->fds.fds[0]));
	if (reply->fds.len > 1)
		job->session_client.channel = channel_of(take_fd(&reply->fds.fds[1]));
}

/* If either of the next two fails, the runner has died, and its silence is noticed. */
static void send_rules(struct job *job)
{
	auto_buf struct buf body = { 0 };

	ruleset_pack(job->profile->rules, &body);
	channel_send(&job->runner, MESSAGE_RULES, &body, NULL);
}

static void send_secrets(struct job *job)
{
	auto_strv struct strv env = { 0 };
	auto_buf struct buf body = { 0 };

	keyring_add_variables(&job->keyring, &env);
	pack_strv(&body, &env);
	channel_send(&job->runner, MESSAGE_SECRETS, &body, NULL);
}

/* agent-sandbox has one session, whatever the request says. */
static void pack_session_name(const struct job *job, struct buf *out)
{
	const char *name = job->engine->session ? job->engine->session : job->session;
	bool is_kept = job->profile->options->writes == WRITES_KEEP;
	auto_free char *dir_name = is_kept ? session_dir_name(job->workspace, name) : NULL;

	pack_str(out, is_kept ? name : "");
	pack_str(out, is_kept ? dir_name : "");
}

int job_start(struct job *job, struct error *err)
{
	auto_reply struct reply reply = { 0 };
	auto_buf struct buf body = { 0 };

	pack_u32(&body, job->is_ahead);
	pack_session_name(job, &body);
	TRY(proxy_client_open(&job->proxy_client, job->monitor, job->profile, &job->keyring, err));
	job->has_resources = true;
	TRY(monitor_client_ask(job->monitor, MONITOR_START, &body, &reply, err));
	take_resources(job, &reply);
	warm_send_view(job);
	if (job->sends_rules)
		send_rules(job);
	if (job->keyring.len > 0)
		send_secrets(job);
	return 0;
}

void job_renew(struct job *job)
{
	logger_client_close(&job->logger); /* It is bound to the last container's id. */
	job->is_ahead = false;
	session_client_close(&job->session_client);
	cgroup_free(&job->cgroup);
	channel_close(&job->runner);
	proxy_client_forget_proxy(&job->proxy_client);
}

/* A monitor that is out of reach kills it too, on finding its own socket closed. */
void job_stop_runner(struct job *job)
{
	if (!monitor_client_stop(job->monitor, STOP_RUNNER))
		channel_close(&job->runner);
}

int job_take_slot(struct job *job, const char *line, struct error *err)
{
	return logger_admit(&job->logger, job->profile->max_commands, line, err);
}

const struct backend_traits *job_backend(const struct job *job)
{
	return &backend_traits[job->profile ? job->profile->backend : BACKEND_NAMESPACE];
}

void job_free(struct job *job)
{
	logger_client_close(&job->logger);
	proxy_client_free(&job->proxy_client);
	background_free(&job->background);
	keyring_close(&job->keyring);
	profile_free(job->profile);
	fd_close(&job->rules_fd);
	hide_spec_free(&job->hide);
	strv_free(&job->kept.git_credentials);
	cgroup_free(&job->cgroup);
	session_client_close(&job->session_client);
	channel_close(&job->runner);
	buf_free(&job->session_client.notice);
	changed_files_free(&job->session_client.changed);
	buf_free(&job->expected_env);
	free(job->session);
	free(job->workspace);
	free(job->reason);
	free(job->message);
}
