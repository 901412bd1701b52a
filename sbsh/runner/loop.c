#include "runner/loop.h"

#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "runner/report_batching.h"
#include "wire/approval.h"
#include "wire/network.h"

/* How long output waits for more to share its record. */
#define TICK_MS 250
/* After both outputs close, a command that is writing gets to die of its own SIGPIPE. */
#define HANG_UP_GRACE_MS 200
/* How long a command that was cut off waits for its caller to take the last output. */
#define DRAIN_MS 500
/* How often to look whether the pumps have passed on the output of a line that has returned. */
#define CATCH_UP_MS 1

enum {
	FROM_SUPERVISOR,
	FROM_INIT,
	FROM_PUMPS,
	CALLER_STDOUT,
	CALLER_STDERR,
	SOURCE_COUNT
};

struct loop {
	struct run *run;
	struct fd_list ends;                 /* Of the streams, until the relay has them. */
	struct pollfd sources[SOURCE_COUNT]; /* Each fd is -1 once that source has ended. */
	struct outcome outcome;
	struct report_batching report_batching;
	bool got_sighup;
	bool has_begun;
	bool is_returning; /* The line is over, and the container is kept. */
	bool is_detaching; /* And bash has ended, and left jobs. */
	struct outcome returned;
	uint64_t tick_at;
	uint64_t hang_up_at;
	uint64_t give_up_at;
};

static bool is_running(const struct loop *self)
{
	return self->sources[FROM_INIT].fd >= 0;
}

static bool has_hung_up(const struct loop *self)
{
	return self->sources[CALLER_STDOUT].fd < 0 && self->sources[CALLER_STDERR].fd < 0;
}

/* What init says only in a container that outlives its line. Returns false for anything else. */
static bool take_kept_report(struct loop *self, const struct message *message)
{
	struct run *run = self->run;

	if (message->type == MESSAGE_RETURNED || message->type == MESSAGE_DETACHED) {
		self->is_detaching = message->type == MESSAGE_DETACHED;
		relay_mark(&run->relay);
		return self->is_returning = outcome_unpack(message, &self->returned);
	}
	if (message->type == MESSAGE_REFUSED)
		run->handover.is_wanted = false;
	else if (message->type != MESSAGE_ACCEPTED && message->type != MESSAGE_FAILED)
		return false;
	capture_forward(&run->capture, message);
	return true;
}

static void detach(struct loop *self)
{
	struct run *run = self->run;
	struct error err;

	if (relay_detach(&run->relay, &err) < 0)
		capture_fail(&run->capture, err.text);
	handover_return(&run->handover, &run->relay, self->returned.status);
	self->sources[CALLER_STDOUT].fd = self->sources[CALLER_STDERR].fd = -1;
	self->hang_up_at = NO_DEADLINE;
	capture_detach(&run->capture, self->returned);
}

static void return_if_caught_up(struct loop *self)
{
	struct run *run = self->run;

	if (!self->is_returning || !is_running(self) || !relay_has_caught_up(&run->relay))
		return;
	self->is_returning = false;
	self->report_batching = (struct report_batching){ 0 };
	if (self->is_detaching) {
		detach(self);
		return;
	}
	handover_return(&run->handover, &run->relay, self->returned.status);
	capture_return(&run->capture, self->returned);
}

/* Returns 1 once init has given the outcome. */
static int take_reports(struct loop *self)
{
	struct channel *init = &self->run->container.channel;
	struct message message;
	int result;

	while ((result = channel_next(init, &message)) > 0) {
		if (message.type == MESSAGE_FINISHED)
			return outcome_unpack(&message, &self->outcome) ? 1 : -EPROTO;
		if (message.type == MESSAGE_SHELL_STATE &&
		    shell_state_unpack(message.body, &self->run->handover.shell_state))
			continue;
		if (message.type == MESSAGE_NOTICE) {
			(void)relay_say(&self->run->relay, network_text_unpack(&message) ?: "");
			continue;
		}
		if (message.type == MESSAGE_EXEC || message.type == MESSAGE_EXIT ||
		    message.type == APPROVAL_REQUEST || message.type == APPROVAL_WITHDRAW)
			capture_forward(&self->run->capture, &message);
		else if (!take_kept_report(self, &message))
			return -EPROTO;
	}
	return result;
}

static void end_container(struct loop *self)
{
	struct channel *init = &self->run->container.channel;
	struct outcome outcome = self->outcome;

	self->sources[FROM_INIT].fd = -1;
	if (outcome.only_init_left)
		return;
	container_stop(&self->run->container);
	/* Every exec that init let through is on record, however the command ended. */
	while (take_reports(self) == 0 && channel_fill(init) == 0)
		continue;
	self->outcome.status = outcome.status;
	self->outcome.ending = outcome.ending;
}

static void cut_off(struct loop *self, enum ending ending, int number)
{
	self->outcome.ending = ending;
	self->outcome.status = STATUS_SIGNAL_BASE + (uint32_t)number;
	if (is_running(self))
		end_container(self);
	if (self->give_up_at == NO_DEADLINE)
		self->give_up_at = clock_deadline(DRAIN_MS);
}

static void hear_init(struct loop *self)
{
	int result = channel_fill(&self->run->container.channel);

	report_batching_count(&self->report_batching, self->run->container.channel.received.len);
	if (result == 0)
		result = take_reports(self);
	if (result < 0)
		self->outcome =
			(struct outcome){ .status = STATUS_FAILED, .ending = ENDING_FAILED };
	if (result != 0)
		end_container(self);
}

static void pass_signal_on(struct loop *self, int number)
{
	self->got_sighup |= number == SIGHUP;
	if (number == SIGWINCH)
		relay_tick(&self->run->relay);
	else if (signal_is_job_control(number))
		self->run->relay.input.paused = number == SIGTSTP;
	else if (is_running(self))
		channel_offer(&self->run->container.channel, MESSAGE_SIGNAL, (uint32_t)number);
	else if (self->give_up_at == NO_DEADLINE)
		cut_off(self, ENDING_SIGNAL, number); /* The caller is not taking its output. */
}

/* The supervisor keeps each of the proxy's notices for its answer, unless it comes back. */
static void show_notice(struct run *run, const struct message *message)
{
	const char *notice = network_text_unpack(message);
	auto_free char *line = notice ? said(notice) : NULL;

	if (line && relay_say(&run->relay, line))
		capture_forward(&run->capture, message);
}

/* Bash and the pumps start side by side, but a terminal must have its modes first. */
static int go(struct loop *self, const struct message *message)
{
	struct run *run = self->run;
	auto_fd_list struct fd_list loopback = channel_take_fds(&run->supervisor, message);
	bool has_terminal = relay_has_terminal(&run->relay);
	struct error err;

	self->has_begun = true;
	if (!has_terminal)
		channel_send(&run->container.channel, MESSAGE_GO, NULL, &loopback);

	int result = relay_start(&run->relay, self->ends, &run->capture, &err);

	self->sources[FROM_PUMPS].fd = run->relay.done_fd;
	if (result < 0)
		capture_fail(&run->capture, err.text);
	else if (has_terminal)
		channel_send(&run->container.channel, MESSAGE_GO, NULL, &loopback);
	return result;
}

static void hear_supervisor(struct loop *self)
{
	struct channel *supervisor = &self->run->supervisor;
	struct channel *init = &self->run->container.channel;
	struct message message;
	int result = channel_fill(supervisor);

	while (result >= 0 && (result = channel_next(supervisor, &message)) > 0) {
		if (message.type == MESSAGE_GO && is_running(self) && !self->has_begun)
			result = go(self, &message);
		else if (message.type == MESSAGE_GO || message.type == MESSAGE_SCRIPT_END ||
		         message.type == APPROVAL_REPLY)
			channel_forward(init, &message);
		else if (message.type == MESSAGE_REQUEST)
			result = handover_next(&self->run->handover, supervisor, &message, init)
			                 ? 0
			                 : -EPROTO;
		else if (message.type == MESSAGE_STOP)
			result = -ECANCELED;
		else if (message.type == NETWORK_NOTICE)
			show_notice(self->run, &message);
		else if (signal_unpack(&message))
			pass_signal_on(self, signal_unpack(&message));
	}
	if (result < 0) {
		self->sources[FROM_SUPERVISOR].fd = -1;
		cut_off(self, ENDING_STOPPED, SIGKILL);
	}
	if (result < 0 && result != -ECANCELED)
		self->outcome =
			(struct outcome){ .status = STATUS_FAILED, .ending = ENDING_FAILED };
}

static void watch_caller(struct loop *self)
{
	bool before = has_hung_up(self);

	for (int i = CALLER_STDOUT; i <= CALLER_STDERR; i++)
		if (self->sources[i].revents)
			self->sources[i].fd = -1;
	if (!before && has_hung_up(self))
		self->hang_up_at = clock_deadline(HANG_UP_GRACE_MS);
	if (clock_ms_until(self->hang_up_at) == 0 && is_running(self))
		cut_off(self, ENDING_HANG_UP, SIGHUP);
}

static void tick(struct loop *self)
{
	if (clock_ms_until(self->tick_at) != 0)
		return;
	relay_tick(&self->run->relay);
	capture_flush(&self->run->capture);
	self->tick_at = clock_deadline(TICK_MS);
}

static void step(struct loop *self)
{
	struct pollfd *sources = self->sources;

	/* The ticks are close enough together to serve the other deadlines too. */
	int timeout_ms =
		report_batching_apply(&self->report_batching, &sources[FROM_INIT], self->tick_at);

	if (poll(sources, SOURCE_COUNT, self->is_returning ? CATCH_UP_MS : timeout_ms) < 0)
		return;
	if (sources[FROM_INIT].revents)
		hear_init(self);
	if (sources[FROM_SUPERVISOR].revents)
		hear_supervisor(self);
	if (sources[FROM_PUMPS].revents)
		relay_collect(&self->run->relay);
	return_if_caught_up(self);
	if (!self->run->relay.is_detached)
		watch_caller(self);
	tick(self);
}

static bool died_of_hang_up(const struct loop *self)
{
	uint32_t status = self->outcome.status;

	return (has_hung_up(self) && status == STATUS_SIGNAL_BASE + SIGPIPE) ||
	       ((has_hung_up(self) || self->got_sighup) && status == STATUS_SIGNAL_BASE + SIGHUP);
}

static void linger(struct run *run)
{
	struct message ignored;

	fd_list_close(&run->relay.caller);
	while (channel_wait(&run->supervisor, NO_DEADLINE, &ignored) == 0)
		continue;
}

void run_loop(struct run *run, struct fd_list ends)
{
	struct loop self = {
		.run = run,
		.ends = ends,
		.sources = { [FROM_SUPERVISOR] = { run->supervisor.fd, POLLIN, 0 },
		             [FROM_INIT] = { run->container.channel.fd, POLLIN, 0 },
		             [FROM_PUMPS] = { -1, POLLIN, 0 },
		             [CALLER_STDOUT] = { run->relay.caller.fds[STDOUT_FILENO], 0, 0 },
		             [CALLER_STDERR] = { run->relay.caller.fds[STDERR_FILENO], 0, 0 } },
		.tick_at = clock_deadline(TICK_MS),
		.hang_up_at = NO_DEADLINE,
		.give_up_at = NO_DEADLINE,
	};
	struct error err;

	while (is_running(&self) ||
	       (run->relay.outputs_open > 0 && clock_ms_until(self.give_up_at) != 0))
		step(&self);
	if (!run->relay.is_detached && died_of_hang_up(&self))
		self.outcome.ending = ENDING_HANG_UP;

	int result = relay_finish(&run->relay, &err);

	self.outcome.not_captured = capture_finish(&run->capture);
	self.outcome.signs = run->capture.signs;
	if (result < 0)
		failure_send(&run->supervisor, MESSAGE_FAILED, err.text);
	handover_return(&run->handover, &run->relay, self.outcome.status);
	outcome_send(&run->supervisor, &self.outcome);
	/* The supervisor ends this process, and so the container, once the caller has its answer.
	 */
	if (self.outcome.only_init_left)
		linger(run);
}
