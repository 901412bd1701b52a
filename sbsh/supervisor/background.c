#include "supervisor/background.h"

#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "supervisor/job.h"
#include "supervisor/kept.h"
#include "supervisor/records.h"
#include "wire/loopback.h"
#include "wire/network.h"

#define DAEMON_PATIENCE_MS 5000

int background_join_loopback(struct job *job, struct fd_list *for_init, struct error *err)
{
	auto_channel struct channel to_init = channel_of(-1);
	auto_channel struct channel to_supervisor = channel_of(-1);
	auto_channel struct channel inits = channel_of(-1);

	if (!job->profile->options->keeps_jobs || job->background.has_joined)
		return 0;
	job->background.has_joined = true;
	if (channel_pair(&to_init, &inits) < 0 ||
	    channel_pair(&to_supervisor, &job->background.loopback) < 0)
		return error_set(err, errno, "cannot join the session's loopback");

	int result = session_client_join_loopback(
		&job->session_client, &job->profile->published,
		&(struct fd_list){ { to_init.fd, to_supervisor.fd }, 2 });

	if (result < 0)
		return error_set(err, -result, "cannot join the session's loopback");
	for_init->fds[for_init->len++] = take_fd(&inits.fd);
	return 0;
}

static int bind_on_host(uint32_t family, uint16_t port)
{
	const struct sockaddr_in ipv4 = { .sin_family = AF_INET,
		                          .sin_port = htons(port),
		                          .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const struct sockaddr_in6 ipv6 = { .sin6_family = AF_INET6,
		                           .sin6_port = htons(port),
		                           .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	bool is_ipv4 = family == AF_INET;
	auto_close int fd =
		socket(is_ipv4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, is_ipv4 ? (const void *)&ipv4 : (const void *)&ipv6,
	         is_ipv4 ? sizeof(ipv4) : sizeof(ipv6)) < 0)
		return -errno;
	return take_fd(&fd);
}

static int record_inbound(struct job *job, uint16_t port, struct error *err)
{
	json_auto_t *record = record_fields("connect");
	auto_free char *rule = xasprintf("publish = %u", port);

	record_text(record, "host", LOCALHOST);
	record_number(record, "port", port);
	record_set(record, "allowed", json_true());
	record_text(record, "rule", rule);
	record_set(record, "inbound", json_true());
	return logger_append(&job->logger, record, err);
}

static void tell_of_taken_port(struct job *job, uint16_t port)
{
	auto_free char *text = xasprintf(
		"port %u is in use on the host, so it is not published until it is free", port);

	if (!job->background.told_of_taken_port)
		(void)network_text_send(&job->runner, NETWORK_NOTICE, text);
	job->background.told_of_taken_port = true;
}

/* Whatever sbsh-loopback asks, it gets no port but those of `publish`. */
static int serve_loopback(struct job *job, const struct message *message, struct error *err)
{
	struct reader in = message_reader(message);
	uint32_t family = reader_u32(&in);
	uint16_t port = (uint16_t)reader_u32(&in);
	auto_free char *port_text = xasprintf("%u", port);
	auto_close int fd = -1;

	if (!reader_finish(&in) || !strv_contains(&job->profile->published, port_text))
		return error_msg(err, "the session's loopback broke the protocol");
	if (message->type == LOOPBACK_CONNECTED)
		TRY(record_inbound(job, port, err));
	else if (message->type == LOOPBACK_TAKEN)
		tell_of_taken_port(job, port);
	else
		fd = bind_on_host(family, port);
	(void)loopback_answer(&job->background.loopback,
	                      message->type == LOOPBACK_PUBLISH && fd < 0 ? fd : 0, fd);
	return 0;
}

int background_hear_loopback(struct job *job, struct error *err)
{
	struct channel *loopback = &job->background.loopback;
	struct message message;

	if (channel_fill(loopback) < 0) {
		channel_close(loopback);
		return error_msg(err,
		                 "the session's loopback has died, or the kernel lacks tcp_diag");
	}
	while (channel_next(loopback, &message) > 0) {
		if (message.type == LOOPBACK_LEFT)
			channel_close(loopback);
		else
			TRY(serve_loopback(job, &message, err));
	}
	return 0;
}

int background_ask_for_reviews(struct job *job, struct error *err)
{
	struct channel daemon = channel_of(job->engine->park_request_fd);
	auto_channel struct channel daemons_end = channel_of(-1);

	if (daemon.fd < 0 || !job->profile->options->keeps_jobs || job->background.review.fd >= 0)
		return 0;
	TRY(policy_list_terms(job->engine->policy, job->account, &job->background.terms, err));
	poll(&(struct pollfd){ daemon.fd, POLLOUT, 0 }, 1, DAEMON_PATIENCE_MS);
	if (channel_pair(&job->background.review, &daemons_end) < 0 ||
	    channel_send(&daemon, MESSAGE_DETACHED, NULL,
	                 &(struct fd_list){ { daemons_end.fd }, 1 }) < 0)
		return error_msg(err, "the line's jobs were ended, since sbshd cannot watch them");
	return 0;
}

static int check_review(const struct job *job, const struct message *message, struct error *err)
{
	auto_policy_terms struct policy_terms now = { 0 };
	struct reader in = message_reader(message);
	const char *refusal = reader_str(&in);

	reader_strv(&in, &now.grants);
	reader_strv(&in, &now.restrictions);
	if (refusal[0])
		return error_msg(err, "%s", refusal);
	return policy_terms_check(&job->background.terms, &now, err);
}

int background_hear_review(struct job *job, struct error *err)
{
	struct channel *review = &job->background.review;
	struct message message;

	if (channel_fill(review) < 0)
		return error_msg(err, "sbshd has stopped");
	while (channel_next(review, &message) > 0)
		TRY(check_review(job, &message, err));
	return 0;
}

static int register_job(struct job *job, int output_fd, struct error *err)
{
	int id = session_client_detach(&job->session_client, job->profile->max_jobs,
	                               job->client_request->request.line, output_fd);

	if (id < 0)
		return error_msg(err, SESSION_DIED);
	if (id == 0)
		return error_msg(err,
		                 "the line's jobs were ended, since the session is at its limit "
		                 "(max_jobs = %" PRIu64 "); see `sbsh jobs` and `sbsh kill`",
		                 job->profile->max_jobs);
	return id;
}

static int record_detach(struct job *job, int id, struct error *err)
{
	json_auto_t *record = record_fields("detach");

	record_number(record, "job", (uint64_t)id);
	record_number(record, "status", job->outcome.status);
	record_number(record, "duration_ms", (clock_us() - job->started_at) / 1000);
	return logger_append(&job->logger, record, err);
}

int background_detach(struct job *job, const struct message *message, struct error *err)
{
	auto_fd_list struct fd_list output = channel_take_fds(&job->runner, message);
	struct outcome outcome;

	if (job->background.is_detached || output.len != 1 || !outcome_unpack(message, &outcome) ||
	    outcome.only_init_left)
		return error_msg(err, "the runner broke the protocol");
	kept_deduct(&job->kept, &outcome);
	job->outcome = outcome;
	TRY(background_ask_for_reviews(job, err));

	int id = register_job(job, output.fds[0], err);

	TRY(id);
	TRY(record_detach(job, id, err));
	/* Docker would answer a question about memory only when the container has ended. */
	job->kept.returned_at = clock_us();
	job_blame_memory(job);
	job->kept.returned_at = 0;
	job->kept.memory_was_blamed |= job->has_ending;
	job_answer(job);
	channel_close(job->client_request->client);
	job->has_ending = false;
	job->background.is_detached = true;
	return 0;
}

void background_free(struct background *background)
{
	channel_close(&background->loopback);
	channel_close(&background->review);
	policy_terms_free(&background->terms);
}
