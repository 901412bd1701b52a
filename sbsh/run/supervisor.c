#include "run/supervisor.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "run/client.h"
#include "run/job.h"
#include "run/note.h"
#include "run/roster.h"
#include "run/runner.h"

#define REQUEST_PATIENCE_MS 10000
#define LABEL_BYTES_MAX 256

/* From here on only the client's messages, or SIGTERM through job_oversee(), end the command. */
static void detach(void)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_SETMASK, &stop, NULL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	setsid();
	prctl(PR_SET_NAME, "sbsh-supervisor");
	/* If the runner is killed, its container can then be waited for here. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static int receive_request(struct job *job, struct error *err)
{
	struct message message;

	job->client->bytes_max = REQUEST_BYTES_MAX;

	int result = channel_wait(job->client, clock_deadline(REQUEST_PATIENCE_MS), &message);

	if (result < 0)
		return error_set(err, -result, "no command arrived");
	job->streams = channel_take_fds(job->client, &message);
	buf_add(&job->request_bytes, message.body.data, message.body.len);
	message.body.data = job->request_bytes.data;
	if (!request_unpack(&message, &job->request))
		return error_msg(err, "sbsh and sbshd are of different versions; restart sbshd");
	return 0;
}

static int check_request(const struct request *request, struct error *err)
{
	if (strlen(request->session) > LABEL_BYTES_MAX)
		return error_msg(err, "SBSH_SESSION is longer than the limit of %d bytes",
		                 LABEL_BYTES_MAX);
	return client_check_line(request->line, err);
}

static int reserve(struct job *job, struct error *err)
{
	int result = policy_resolve(job->engine->policy, job->account, &job->profile, err);

	if (result < 0 || (result = keyring_open(&job->keyring, &job->profile->network, err)) < 0)
		return result;
	share_set_limit(&job->log->share, job->profile->log_share);
	job->place_fd = note_take_place(job->log, job->account, job->profile->max_commands, err);
	if (job->place_fd < 0)
		return job->place_fd;
	if ((result = job_plan_container(job, err)) < 0)
		return result;
	job->note_fd = note_create(job->log, job->id, job->user, &job->cgroup, &job->docker, err);
	if (job->note_fd < 0)
		return job->note_fd;
	roster_join(job->note_fd, job->user, job->request.line);
	return 0;
}

static int start_runner(struct job *job, struct error *err)
{
	auto_strv struct strv secret_env = { 0 };

	keyring_add_variables(&job->keyring, &secret_env);

	int result = runner_start(&(struct runner_spec){ job->engine, job->account, job->profile,
	                                                 &job->cgroup, job->lease.tree_fd,
	                                                 &job->gateway, &secret_env, &job->docker },
	                          &job->runner_pid, &job->runner, err);

	fd_close(&job->gateway.door_fd);
	return result;
}

/* No variable of the caller's brings a secret in. */
static void send_request(struct job *job)
{
	auto_buf struct buf request = { 0 };

	keyring_mask_list(&job->keyring, &job->request.env);
	request_pack(&job->request, &request);
	/* If this fails, the runner has left word of why. */
	channel_send(&job->runner, MESSAGE_REQUEST, &request, &job->streams);
	fd_list_close(&job->streams);
}

static int launch(struct job *job, struct error *err)
{
	int result;

	if ((result = check_request(&job->request, err)) == 0 &&
	    (result = reserve(job, err)) == 0 &&
	    (result = gateway_open(&job->gateway, job->profile, &job->keyring, err)) == 0 &&
	    (result = job_prepare_container(job, err)) == 0 &&
	    (result = start_runner(job, err)) == 0)
		send_request(job);
	else
		gateway_stop(&job->gateway);
	/* From here on the request serves only its records. */
	mask_apply(&job->keyring.mask, job->request_bytes.data, job->request_bytes.len);
	keyring_mask_list(&job->keyring, &job->request.args);
	return result;
}

static void job_free(struct job *job)
{
	request_free(&job->request);
	buf_free(&job->request_bytes);
	fd_list_close(&job->streams);
	audit_close(job->log);
	gateway_free(&job->gateway);
	keyring_close(&job->keyring);
	profile_free(job->profile);
	fd_close(&job->note_fd);
	cgroup_free(&job->cgroup);
	lease_close(&job->lease);
	docker_free(&job->docker);
	channel_close(&job->runner);
	free(job->reason);
	free(job->message);
}

static int supervise(struct job *job, const char *refusal)
{
	struct error err;
	int result = 0;

	detach();
	record_new_id(job->id);
	job->place_fd = job->note_fd = -1;
	job->runner = channel_of(-1);
	job->lease = LEASE_NONE;
	job->gateway = GATEWAY_NONE;
	job->docker = DOCKER_NONE;
	cgroup_plan(&(struct cgroup_home){ 0 }, job->id, &job->cgroup);
	if (receive_request(job, &err) < 0 ||
	    audit_open_for(job->engine->log_path, job->user, &job->log, &err) < 0) {
		failure_send(job->client, MESSAGE_ANSWER, err.text);
	} else {
		if (refusal || launch(job, &err) < 0)
			job_end(job, ENDING_FAILED, STATUS_FAILED, refusal ? refusal : err.text);
		else
			job_oversee(job);
		gateway_stop(&job->gateway);
		result = job_conclude(job);
	}
	job_free(job);
	return result;
}

int supervisor_run(const struct engine *engine, const struct account *account,
                   struct channel *client)
{
	struct job job = {
		.engine = engine, .account = account, .user = account->name, .client = client
	};

	return supervise(&job, NULL);
}

int supervisor_refuse(const struct engine *engine, const char *user, const char *reason,
                      struct channel *client)
{
	struct job job = { .engine = engine, .user = user, .client = client };

	return supervise(&job, reason);
}

int supervisor_sweep(const struct engine *engine, struct error *err)
{
	struct audit_log *log = NULL;
	int result = audit_open(engine->log_path, &log, err);

	if (result == 0)
		result = note_sweep(log, err);
	audit_close(log);
	return result;
}
