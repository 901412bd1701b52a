#include "run/supervisor.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "run/client.h"
#include "run/note.h"
#include "run/roster.h"

#define REQUEST_PATIENCE_MS 10000
#define LABEL_BYTES_MAX 256

void supervisor_detach(const char *name)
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
	prctl(PR_SET_NAME, name);
	/* If the runner is killed, its container can then be waited for here. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static int receive_request(struct order *order, struct error *err)
{
	struct message message;

	order->client->bytes_max = REQUEST_BYTES_MAX;

	int result = channel_wait(order->client, clock_deadline(REQUEST_PATIENCE_MS), &message);

	if (result < 0)
		return error_set(err, -result, "no command arrived");
	order->streams = channel_take_fds(order->client, &message);
	buf_add(&order->bytes, message.body.data, message.body.len);
	message.body.data = order->bytes.data;
	if (!request_unpack(&message, &order->request))
		return error_msg(err, "sbsh and sbshd are of different versions; restart sbshd");
	return 0;
}

static void order_free(struct order *order)
{
	request_free(&order->request);
	buf_free(&order->bytes);
	fd_list_close(&order->streams);
}

static int check_request(const struct request *request, struct error *err)
{
	if (strlen(request->session) > LABEL_BYTES_MAX)
		return error_msg(err, "SBSH_SESSION is longer than the limit of %d bytes",
		                 LABEL_BYTES_MAX);
	return client_check_line(request->line, err);
}

/* No variable of the caller's brings a secret in. */
static void send_request(struct job *job)
{
	struct order *order = job->order;
	auto_buf struct buf request = { 0 };

	keyring_mask_list(&job->keyring, &order->request.env);
	request_pack(&order->request, &request);
	/* If this fails, the runner has left word of why. */
	channel_send(&job->runner, MESSAGE_REQUEST, &request, &order->streams);
	fd_list_close(&order->streams);
}

static int launch(struct job *job, struct error *err)
{
	const struct request *request = &job->order->request;
	int result = 0;

	if (!job->is_ahead)
		result = check_request(request, err)
		                 ?: job_resolve(job, err) ?: job_take_place(job, err) ?: job_plan(job, err);
	if (result < 0)
		return result;
	roster_join(job->note_fd, job->user, request->line);
	if (job->is_ahead || (result = job_build(job, err)) == 0)
		send_request(job);
	return result;
}

/* refusal may be NULL. */
static int carry_out(struct job *job, struct order *order, const char *refusal)
{
	auto_free char *session = xstrdup(order->request.session);
	struct error err;

	job->order = order;
	job->session = session;

	bool launched = !refusal && launch(job, &err) == 0;

	/* From here on the request serves only its records. */
	mask_apply(&job->keyring.mask, order->bytes.data, order->bytes.len);
	keyring_mask_list(&job->keyring, &order->request.args);
	if (launched)
		job_oversee(job);
	else
		job_end(job, ENDING_FAILED, STATUS_FAILED, refusal ?: err.text);
	gateway_stop(&job->gateway);
	return job_conclude(job);
}

static int serve_anew(const struct caller *caller, struct order *order)
{
	struct error err;
	struct job job;
	int result = 0;

	job_init(&job, caller->engine, caller->account, caller->user);
	if (job_open_log(&job, &err) < 0)
		failure_send(order->client, MESSAGE_ANSWER, err.text);
	else
		result = carry_out(&job, order, caller->refusal);
	job_free(&job);
	return result;
}

static bool may_use(struct parking *parking, const struct caller *caller,
                    const struct request *request)
{
	struct error ignored;

	return !caller->refusal && check_request(request, &ignored) == 0 &&
	       parking_suits(parking, caller->account, request->session);
}

int supervisor_run(const struct caller *caller, struct channel *client, struct parking *parking)
{
	__attribute__((cleanup(order_free))) struct order order = { .client = client };
	struct error err;

	if (parking)
		prctl(PR_SET_NAME, SUPERVISOR_NAME);
	else
		supervisor_detach(SUPERVISOR_NAME);

	bool has_request = receive_request(&order, &err) == 0;

	if (has_request && parking && may_use(parking, caller, &order.request)) {
		int result = carry_out(&parking->job, &order, NULL);

		parking_free(parking);
		return result;
	}
	if (!has_request)
		failure_send(client, MESSAGE_ANSWER, err.text);

	int abandoned = parking ? parking_abandon(parking) : 0;

	return (has_request ? serve_anew(caller, &order) : 0) ?: abandoned;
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
