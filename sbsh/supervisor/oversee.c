/* The supervisor's work while there is a runner. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

#include "audit/token_mask.h"
#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "container/label.h"
#include "supervisor/job.h"
#include "supervisor/kept.h"
#include "supervisor/proxy_events.h"
#include "supervisor/records.h"
#include "wire/network.h"

/* How long a runner that was told to stop may take before it is killed. */
#define STOP_PATIENCE_MS 5000
/* Between SIGTERM and SIGKILL for a job. */
#define JOB_GRACE_MS 2000
/* A command's share of the log for `exec` and `exit`, and what a record costs besides its text. */
#define EXEC_BYTES_MAX (64UL * 1024 * 1024)
#define RECORD_OVERHEAD 300
#define EXPECTED_ENV_BYTES_MAX (16UL * 1024)

enum {
	FROM_PROXY,
	FROM_RUNNER,
	FROM_CLIENT,
	FROM_SIGNALS,
	FROM_LOGGER,
	FROM_SESSION,
	FROM_LOOPBACK,
	FROM_REVIEW,
	SOURCE_COUNT
};

struct supervision {
	struct job *job;
	struct pollfd sources[SOURCE_COUNT];
	uint64_t deadline;
	bool stopping;
	struct token_stream streams[STREAM_COUNT];
	uint64_t captured[STREAM_COUNT];
};

/* The set-up gets this long, and then the command does. */
static uint64_t timeout_deadline(const struct job *job)
{
	return job->profile->timeout_ms ? clock_deadline(job->profile->timeout_ms) : NO_DEADLINE;
}

static void stop(struct supervision *self, enum ending ending, uint32_t status, const char *reason)
{
	job_end(self->job, ending, status, reason);
	if (self->stopping)
		return;
	self->stopping = true;
	self->deadline = clock_deadline(self->job->started_at ? STOP_PATIENCE_MS : 0);
	channel_offer(&self->job->runner, MESSAGE_STOP, 0);
}

static void fail(struct supervision *self, const char *reason)
{
	stop(self, ENDING_FAILED, STATUS_FAILED, reason);
}

/* It goes, unread, to the next runner that is parked for the same account. */
static void keep_expected_env(struct job *job, struct bytes packed)
{
	buf_resize(&job->expected_env, 0);
	if (packed.len <= EXPECTED_ENV_BYTES_MAX)
		buf_add(&job->expected_env, packed.data, packed.len);
}

static bool on_accepted(struct supervision *self, const struct message *message)
{
	struct job *job = self->job;
	struct reader in = message_reader(message);
	const char *label = reader_str(&in);
	auto_fd_list struct fd_list for_init = { .len = 0 };
	struct start_facts facts = { &job->client_request->request, job->profile, &job->cgroup,
		                     reader_str(&in), label };
	json_auto_t *record = record_of_start(&facts);
	struct error err;

	if (in.left > 0)
		keep_expected_env(job, reader_bytes(&in));
	if (!reader_finish(&in) || job->has_ending)
		return false;
	if ((job->profile->apparmor_required && label_check(label, &err) < 0) ||
	    background_join_loopback(job, &for_init, &err) < 0 ||
	    logger_append(&job->logger, record, &err) < 0) {
		fail(self, err.text);
		return true;
	}
	job->started_at = clock_us();
	self->sources[FROM_LOOPBACK] = (struct pollfd){ job->background.loopback.fd, POLLIN, 0 };
	self->deadline = timeout_deadline(job);
	return channel_send(&job->runner, MESSAGE_GO, NULL, &for_init) == 0;
}

static bool on_answer(struct supervision *self, const struct message *message)
{
	struct job *job = self->job;
	struct answer answer;

	if (!answer_unpack(message, &answer) || answer.status == 0)
		return false;
	job->was_refused = message->type == MESSAGE_REFUSED;
	if (!job->has_ending) {
		job_end(job, ENDING_FAILED, answer.status, answer.reason);
		free(job->message);
		job->message = xstrdup(answer.message);
	}
	return true;
}

static bool record_report(struct supervision *self, const struct message *message)
{
	struct job *job = self->job;
	json_auto_t *record = record_of_report(message);
	struct error err;

	if (record && logger_append(&job->logger, record, &err) < 0)
		fail(self, err.text);
	return record != NULL;
}

static bool on_report(struct supervision *self, const struct message *message)
{
	auto_buf struct buf scratch = { 0 };
	struct message masked = keyring_mask_report(&self->job->keyring, message, &scratch);

	return masked.type == 0 || record_report(self, &masked);
}

/* from_keyring has type 0 if the keyring has let nothing pass. */
static void record_piece(struct supervision *self, uint32_t stream,
                         const struct message *from_keyring, enum text_end end)
{
	struct output_report piece = { stream, { "", 0 } };
	auto_buf struct buf body = { 0 };

	if (from_keyring->type != 0 && !output_report_unpack(from_keyring, &piece))
		return;
	piece.data = token_stream_feed(&self->streams[stream], piece.data, end);
	if (piece.data.len == 0)
		return;
	output_report_pack(&piece, &body);
	record_report(self, &(struct message){ .type = MESSAGE_OUTPUT, .body = buf_bytes(&body) });
}

static bool on_output(struct supervision *self, const struct message *message)
{
	auto_buf struct buf scratch = { 0 };
	struct output_report piece;

	if (!output_report_unpack(message, &piece))
		return false;

	struct message masked = keyring_mask_report(&self->job->keyring, message, &scratch);

	self->captured[piece.stream] += piece.data.len;
	record_piece(self, piece.stream, &masked, TEXT_GOES_ON);
	return true;
}

/* What the keyring held back is dropped if the stream was cut there: it may be a secret's start. */
static void end_stream(struct supervision *self, uint32_t stream, bool is_cut)
{
	auto_buf struct buf scratch = { 0 };
	struct message rest = keyring_rest(&self->job->keyring, stream, &scratch);
	struct output_report dropped;

	if (is_cut && rest.type != 0 && output_report_unpack(&rest, &dropped)) {
		self->job->outcome.not_captured += dropped.data.len;
		rest.type = 0;
	}
	record_piece(self, stream, &rest, is_cut ? TEXT_IS_CUT : TEXT_ENDS);
	token_stream_free(&self->streams[stream]);
}

static bool on_notice_shown(struct supervision *self, const struct message *message)
{
	const char *notice = network_text_unpack(message);

	if (notice)
		proxy_client_said(&self->job->proxy_client, notice);
	return notice != NULL;
}

static bool on_process_report(struct supervision *self, const struct message *message)
{
	struct job *job = self->job;

	if (job->exec_bytes >= EXEC_BYTES_MAX) {
		job->execs_not_recorded += message->type == MESSAGE_EXEC;
		return true;
	}
	job->exec_bytes += message->body.len + RECORD_OVERHEAD;
	return on_report(self, message);
}

static bool on_approval(struct supervision *self, const struct message *message)
{
	struct error err;

	if (approvals_hear(self->job, &self->job->runner, message, &err) < 0)
		fail(self, err.text);
	return true;
}

static bool is_full(const struct supervision *self, uint32_t stream)
{
	return self->captured[stream] >= self->job->profile->capture;
}

static bool on_finished(struct supervision *self, const struct message *message)
{
	struct job *job = self->job;
	struct outcome outcome;

	if (!outcome_unpack(message, &outcome))
		return false;
	job_end(job, outcome.ending, outcome.status,
	        outcome.ending == ENDING_FAILED ? "the container's init died" : NULL);

	bool has_skipped = outcome.not_captured > 0;

	kept_deduct(&job->kept, &outcome);
	outcome.ending = job->outcome.ending;
	outcome.status = job->outcome.status;
	job->outcome = outcome;
	for (uint32_t stream = 0; stream < STREAM_COUNT; stream++)
		end_stream(self, stream, has_skipped && is_full(self, stream));
	return true;
}

/* Under `background = keep`, sbshd's reviews bound jobs. Elsewhere a script's get one more timeout.
 */
static void begin_watching_jobs(struct supervision *self)
{
	self->sources[FROM_REVIEW] = (struct pollfd){ self->job->background.review.fd, POLLIN, 0 };
	for (uint32_t stream = 0; stream < STREAM_COUNT; stream++) {
		if (is_full(self, stream))
			end_stream(self, stream, true);
		self->captured[stream] = 0; /* The runner has renewed the limit. */
	}
	if (!self->stopping)
		self->deadline = self->job->profile->options->keeps_jobs
		                         ? NO_DEADLINE
		                         : timeout_deadline(self->job);
}

static bool on_returned(struct supervision *self, const struct message *message)
{
	struct error err;

	if (background_ask_for_reviews(self->job, &err) < 0)
		fail(self, err.text);
	if (!kept_on_returned(self->job, message))
		return false;
	begin_watching_jobs(self);
	return true;
}

/* The session speaks unasked only to end a job. */
static void hear_session(struct supervision *self)
{
	const char *reason;
	int result = session_client_hear(&self->job->session_client, &reason);

	if (result < 0) {
		self->sources[FROM_SESSION].fd = -1;
		fail(self, SESSION_DIED);
	} else if (result > 0 && !self->job->has_ending) {
		job_end(self->job, ENDING_STOPPED, STATUS_SIGNAL_BASE + SIGTERM, reason);
		channel_offer(&self->job->runner, MESSAGE_SIGNAL, SIGTERM);
		self->deadline = clock_deadline(JOB_GRACE_MS);
	}
}

static bool on_detached(struct supervision *self, const struct message *message)
{
	struct job *job = self->job;
	struct error err;

	if (job->has_ending || !job->profile->options->keeps_jobs)
		return false;
	if (background_detach(job, message, &err) < 0)
		return fail(self, err.text), true;
	self->sources[FROM_CLIENT] = (struct pollfd){ .fd = -1 };
	begin_watching_jobs(self);
	hear_session(self);
	return true;
}

static bool on_next_accepted(struct supervision *self, const struct message *message)
{
	struct error err;

	if (self->job->has_ending)
		return true;
	for (uint32_t stream = 0; stream < STREAM_COUNT; stream++)
		end_stream(self, stream, is_full(self, stream));
	if (kept_advance(self->job, &err) < 0)
		return fail(self, err.text), true;
	return on_accepted(self, message);
}

static bool on_next_refused(struct supervision *self, const struct message *message)
{
	return kept_on_refused(self->job, message);
}

enum when {
	BEFORE_START = 1,
	AFTER_START = 2,
	BEFORE_NEXT_START = 4, /* In a kept container, and together with AFTER_START. */
};

/* All that the supervisor does for a runner. Anything else ends the command. */
static const struct handler {
	uint32_t type;
	unsigned when;
	bool (*handle)(struct supervision *self, const struct message *message);
} handlers[] = {
	/* The record's command comes from here, never from the message. */
	{ MESSAGE_ACCEPTED, BEFORE_START, on_accepted },
	/* These reach only this command's record and its own caller. */
	{ MESSAGE_REFUSED, BEFORE_START, on_answer },
	{ MESSAGE_FAILED, BEFORE_START | AFTER_START, on_answer },
	/* Fixed events with fixed fields, under this command's id. */
	{ MESSAGE_EXEC, AFTER_START, on_process_report },
	{ MESSAGE_EXIT, AFTER_START, on_process_report },
	{ MESSAGE_OUTPUT, AFTER_START, on_output },
	/* The logger decides, and only by this account's grants. */
	{ APPROVAL_REQUEST, BEFORE_START | AFTER_START, on_approval },
	{ APPROVAL_WITHDRAW, BEFORE_START | AFTER_START, on_approval },
	/* Only spares the caller a repetition. */
	{ NETWORK_NOTICE, AFTER_START, on_notice_shown },
	/* At worst `end` comes a moment before the last process is gone. */
	{ MESSAGE_FINISHED, AFTER_START, on_finished },
	/* The command stays open, on record and timed, until another one starts. */
	{ MESSAGE_RETURNED, AFTER_START, on_returned },
	/* Only where the policy keeps jobs, which stay on record and within their limits. */
	{ MESSAGE_DETACHED, AFTER_START, on_detached },
	{ MESSAGE_ACCEPTED, BEFORE_NEXT_START, on_next_accepted },
	{ MESSAGE_REFUSED, BEFORE_NEXT_START, on_next_refused },
};

static bool dispatch(struct supervision *self, const struct message *message)
{
	unsigned now = self->job->started_at ? AFTER_START : BEFORE_START;

	if (self->job->kept.next.client)
		now |= BEFORE_NEXT_START;
	for (size_t i = 0; i < ARRAY_LEN(handlers); i++)
		if (handlers[i].type == message->type && (handlers[i].when & now))
			return handlers[i].handle(self, message);
	return false;
}

static void hear_runner(struct supervision *self)
{
	struct channel *runner = &self->job->runner;
	struct message message;
	int result = channel_fill(runner);

	while (result >= 0 && (result = channel_next(runner, &message)) > 0)
		if (!dispatch(self, &message))
			fail(self, "the runner broke the protocol");
	if (result < 0)
		self->sources[FROM_RUNNER].fd = -1;
}

static void hear_proxy(struct supervision *self)
{
	struct error err;

	if (proxy_events_hear(self->job, &err) < 0) {
		self->sources[FROM_PROXY].fd = -1;
		fail(self, err.text);
	}
}

static void pass_signal_on(struct supervision *self, int number)
{
	/* A command that has not begun dies of it, as bash would have. */
	if (self->job->started_at || signal_is_job_control(number))
		channel_offer(&self->job->runner, MESSAGE_SIGNAL, (uint32_t)number);
	else if (number != SIGWINCH)
		stop(self, ENDING_SIGNAL, STATUS_SIGNAL_BASE + (uint32_t)number, NULL);
}

/* After its request, a client can only signal its own command, go on with its script, or leave. */
static void hear_client(struct supervision *self)
{
	struct channel *client = self->job->client_request->client;
	struct message message;
	int result = channel_fill(client);

	while (result >= 0 && (result = channel_next(client, &message)) > 0) {
		if (signal_unpack(&message))
			pass_signal_on(self, signal_unpack(&message));
		else if (!kept_hear_client(self->job, &message))
			result = -EPROTO;
	}
	if (result < 0) {
		self->sources[FROM_CLIENT].fd = -1;
		stop(self, ENDING_HANG_UP, STATUS_SIGNAL_BASE + SIGHUP, NULL);
	}
}

static void on_deadline(struct supervision *self)
{
	if (self->stopping) {
		self->sources[FROM_RUNNER].fd = -1;
		return;
	}

	auto_free char *reason = xasprintf("the command ran out of time (timeout = %gs)",
	                                   (double)self->job->profile->timeout_ms / 1000);

	stop(self, ENDING_TIMEOUT, STATUS_TIMEOUT, reason);
}

/* A logger that was killed is replaced at once, so that the next one lists this command. */
static void hear_logger(struct supervision *self)
{
	struct error err;

	if (logger_hear(&self->job->logger, &err) < 0)
		fail(self, err.text);
}

static void hear_loopback(struct supervision *self)
{
	struct error err;

	if (background_hear_loopback(self->job, &err) < 0)
		fail(self, err.text);
	if (self->job->background.loopback.fd < 0)
		self->sources[FROM_LOOPBACK].fd = -1;
}

static void hear_review(struct supervision *self)
{
	struct error err;

	if (background_hear_review(self->job, &err) == 0)
		return;
	self->sources[FROM_REVIEW].fd = -1;
	stop(self, ENDING_STOPPED, STATUS_SIGNAL_BASE + SIGTERM, err.text);
}

static void stop_from_outside(struct supervision *self)
{
	stop(self, ENDING_STOPPED, STATUS_SIGNAL_BASE + SIGTERM,
	     "the command was stopped from outside, by an administrator or a shutdown");
}

static void step(struct supervision *self)
{
	struct pollfd *sources = self->sources;
	struct error err;

	if (approvals_advance(self->job, &err) < 0)
		fail(self, err.text);
	approvals_start_notifier(self->job);
	if (self->job->logger.was_told_to_stop)
		stop_from_outside(self);
	sources[FROM_LOGGER] = (struct pollfd){ self->job->logger.channel.fd, POLLIN, 0 };
	if (poll(sources, SOURCE_COUNT,
	         clock_ms_until(MIN(self->deadline, approvals_deadline(self->job)))) < 0)
		return;
	if (sources[FROM_LOGGER].revents)
		hear_logger(self);
	if (sources[FROM_PROXY].revents) /* First, since it may know why the container failed. */
		hear_proxy(self);
	if (sources[FROM_RUNNER].revents)
		hear_runner(self);
	if (sources[FROM_SESSION].revents)
		hear_session(self);
	if (sources[FROM_LOOPBACK].revents && !self->job->outcome.only_init_left)
		hear_loopback(self);
	if (sources[FROM_REVIEW].revents)
		hear_review(self);
	if (sources[FROM_CLIENT].revents)
		hear_client(self);
	if (sources[FROM_SIGNALS].revents && signals_next(sources[FROM_SIGNALS].fd))
		stop_from_outside(self);
	if (clock_ms_until(self->deadline) == 0)
		on_deadline(self);
}

void job_oversee(struct job *job)
{
	auto_close int signal_fd = signals_open((const int[]){ SIGTERM, 0 });
	struct supervision self = {
		.job = job,
		.sources = { [FROM_PROXY] = { job->proxy_client.channel.fd, POLLIN, 0 },
		             [FROM_RUNNER] = { job->runner.fd, POLLIN, 0 },
		             [FROM_CLIENT] = { job->client_request->client->fd, POLLIN, 0 },
		             [FROM_SESSION] = { job->session_client.channel.fd, POLLIN, 0 },
		             [FROM_LOOPBACK] = { .fd = -1 },
		             [FROM_REVIEW] = { .fd = -1 },
		             [FROM_SIGNALS] = { signal_fd, POLLIN, 0 } },
		.deadline = timeout_deadline(job),
	};
	struct error err;

	if (signal_fd < 0)
		fail(&self, "the supervisor cannot watch for signals");
	hear_client(&self); /* A signal may have come in with the request. */
	while (self.sources[FROM_RUNNER].fd >= 0 && !job->outcome.only_init_left)
		step(&self);
	channel_close(&job->background.loopback);
	job_end(job, ENDING_FAILED, STATUS_FAILED, "the command's runner died");
	approvals_finish(job);
	for (uint32_t stream = 0; stream < STREAM_COUNT; stream++)
		end_stream(&self, stream, true);
	if (!job->outcome.only_init_left)
		job_stop_runner(job);
	if (proxy_events_finish(job, &err) < 0)
		job_overrule(job, ENDING_FAILED, STATUS_FAILED, err.text);
}
