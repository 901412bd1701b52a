/*
 * sbsh-init: process 1 of a container. It checks one line, has bash run it behind the gate, and
 * exits, which ends all that is left, or under `background = keep` waits for the jobs. Only a
 * script with something to keep sends it further lines.
 */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/signals.h"
#include "container/container.h"
#include "container/filter.h"
#include "container/label.h"
#include "init/approval.h"
#include "init/bash.h"
#include "init/docker_entry.h"
#include "init/home.h"
#include "init/nss.h"
#include "init/preloaded_bash.h"
#include "init/state.h"
#include "init/watch.h"
#include "verdict/line/line.h"

static bool under_docker;
static struct channel runner;
static struct command command;
static struct state state;
static struct preloaded_bash preloaded_bash;
static struct bash bash;
static struct gate gate = { .reports = &runner, .approvals.channel = &runner };
static struct watch watch = { .gate = &gate, .loopback.hub.fd = -1 };
static struct outcome returned; /* The outcome of the last line after which bash paused. */

static int receive(struct message *ret_message, struct error *err)
{
	int result = channel_wait(&runner, NO_DEADLINE, ret_message);

	return result < 0 ? error_set(err, -result, "init cannot hear its runner") : 0;
}

static int expect(enum message_type type, struct message *ret_message, struct error *err)
{
	TRY(receive(ret_message, err));
	if (ret_message->type != type)
		return error_set(err, EPROTO, "init cannot hear its runner");
	return 0;
}

/* Before any text of the agent's is read. */
static int confine_self(struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_set(err, errno, "cannot shield init from the command");
	/* A runner that has died already is noticed at its socket. */
	if (!under_docker && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
		return error_set(err, errno, "cannot tie the container to its runner");
	return filter_load(FILTER_CONTAINER, err);
}

/* The command borrows from a copy, since the line check may receive further messages. */
static bool take_command(struct message message)
{
	static struct buf body;

	buf_resize(&body, 0);
	buf_add(&body, message.body.data, message.body.len);
	message.body.data = buf_str(&body);
	return command_unpack(&message, &command);
}

static struct ruleset *take_rules(const struct message *message)
{
	auto_fd_list struct fd_list files = channel_take_fds(&runner, message);
	struct reader in = message_reader(message);

	if (files.len == 0)
		return ruleset_unpack(&in);

	struct ruleset_options options = ruleset_options_unpack(&in);

	return reader_finish(&in) ? ruleset_map(&options, files.fds[0], NULL) : NULL;
}

static int receive_job(struct error *err)
{
	struct message message;

	TRY(expect(MESSAGE_RULES, &message, err));
	gate.rules = take_rules(&message);
	TRY(receive(&message, err));
	if (gate.rules && message.type == MESSAGE_EXPECTED_ENV) {
		if (tracing_of(gate.rules) != TRACING_OFF)
			preloaded_bash_start(&message, gate.rules, &preloaded_bash);
		channel_send(&runner, MESSAGE_READY, NULL, NULL);
		TRY(expect(MESSAGE_COMMAND, &message, err));
	}
	if (!gate.rules || !take_command(message))
		return error_msg(err,
		                 "sbsh-init is of another version than its runner; reinstall sbsh");
	return command.shell_state.len ? state_enter(gate.rules, command.shell_state, &state, err)
	                               : 0;
}

static bool is_approved(const struct approval_request *request, struct buf *advice)
{
	return approval_await_line(&gate, request, advice);
}

static bool refuse_line(void)
{
	struct line_context earlier = { 0 };
	struct line_verdict verdict;

	if (state.directory && shell_state_is_exit(command.line))
		return false;
	if (state.directory)
		earlier = state_context(&state);
	line_decide_after(gate.rules, &earlier, is_approved, command.line, &verdict);
	strv_free(&earlier.names);

	bool refused = verdict.status != 0;

	if (refused)
		answer_send(&runner, MESSAGE_REFUSED,
		            &(struct answer){ (uint32_t)verdict.status, verdict.reason,
		                              verdict.message });
	line_verdict_free(&verdict);
	return refused;
}

static void show_notice(void)
{
	(void)fd_write_all(gate.notices.error_fd, state.notice.data, state.notice.len);
	buf_resize(&state.notice, 0);
}

static int prepare_bash(struct streams *ret_streams, struct error *err)
{
	if (preloaded_bash_take(&preloaded_bash, &command, ret_streams, &bash))
		return 0;
	TRY(streams_open(command.streams, ret_streams, err));

	int result = bash_prepare(&command, ret_streams, gate.rules, &bash, err);

	gate.bash = bash.pid;
	return result;
}

static void accept_line(const struct fd_list *ends)
{
	auto_free char *label = label_of_self();
	auto_buf struct buf accepted = { 0 };

	pack_str(&accepted, label_in_force(label));
	pack_str(&accepted, state.directory ?: "");
	channel_send(&runner, MESSAGE_ACCEPTED, &accepted, ends);
}

static int start(struct error *err)
{
	struct message message;
	struct streams streams;

	if (state.directory)
		TRY(state_prepare(&state, &command, err));
	TRY(prepare_bash(&streams, err));
	if (state.directory)
		state_begin(&state, streams.inner);
	accept_line(&streams.outer);
	fd_list_close(&streams.outer);
	fd_close(&streams.inner[STDIN_FILENO]);
	notices_open(&gate.notices, &runner, streams.inner[STDOUT_FILENO],
	             streams.inner[STDERR_FILENO]);
	fd_close(&streams.inner[STDOUT_FILENO]);
	TRY(expect(MESSAGE_GO, &message, err));
	if (message.fd_count == 1)
		watch.loopback.hub = channel_of(channel_take_fds(&runner, &message).fds[0]);
	loopback_sync(&watch.loopback);
	show_notice();
	bash_release(&bash);
	return 0;
}

static void send_shell_state(void)
{
	auto_buf struct buf shell_state = { 0 };

	show_notice();
	shell_state_pack(&state.shell_state, &shell_state);
	channel_send(&runner, MESSAGE_SHELL_STATE, &shell_state, NULL);
}

static void on_pause(void)
{
	returned = state_pause(&state, bash.pid);
	if (state.reuse.is_kept) {
		send_shell_state();
		outcome_send_returned(&runner, &returned);
		return;
	}
	/* The shell goes on in the next container, so this bash must not run its EXIT trap. */
	kill(bash.pid, SIGKILL);
	if (state.pipes.waiter > 1)
		kill(state.pipes.waiter, SIGKILL);
}

/* Bash gets the line only with GO, once its start is on record. */
static int on_script_message(const struct message *message, struct error *err)
{
	if (!state.reuse.is_kept || watch.deadline != NO_DEADLINE)
		return 0;
	if (message->type == MESSAGE_SCRIPT_END)
		state.shell_state.status = returned.status;
	if (message->type == MESSAGE_GO || message->type == MESSAGE_SCRIPT_END)
		return state_resume(&state, message->type == MESSAGE_GO, err);
	command_free(&command);
	if (!take_command(*message))
		return error_set(err, EPROTO, "init cannot hear its runner");
	TRY(state_enter_again(&state, &command, bash.pid, err));
	if (!refuse_line())
		accept_line(NULL);
	return 0;
}

/* The end of a script's output may still be in its `tee`. The timeout bounds the wait. */
static bool awaits_filter(void)
{
	return state.reuse.is_kept && !watch.empty && filters_are_finishing(&state.filters);
}

static int serve(struct error *err)
{
	struct message message;
	int event;

	gate.is_on = bash.is_gated;
	watch.bash = bash.pid;
	watch.shares_session = bash.is_in_inits_session;
	watch.listener_fd = bash.listener_fd;
	watch.pipes = state.directory ? &state.pipes : NULL;
	watch_start(&watch);
	while ((event = watch_next(&watch, &message)) != WATCH_ENDED || awaits_filter()) {
		if (event < 0)
			return error_set(err, -event, "init cannot reach its runner");
		if (event == WATCH_PAUSED)
			on_pause();
		else if (event == WATCH_ENDED)
			watch_linger(&watch);
		else
			TRY(on_script_message(&message, err));
	}
	return 0;
}

/* Waits for the jobs. Their `end` has the line's status. */
static int serve_jobs(struct outcome *outcome)
{
	const struct outcome line = *outcome;
	struct message ignored;

	TRY(outcome_send_detached(&runner, outcome, -1));
	watch_detach(&watch);
	for (int event; (event = watch_next(&watch, &ignored)) != WATCH_ENDED;)
		TRY(event);
	*outcome = watch_outcome(&watch);
	outcome->status = line.status;
	outcome->ending = line.ending;
	return 0;
}

static int finish(void)
{
	struct outcome outcome = watch_outcome(&watch);

	if (state.pipes.is_paused && !state.reuse.is_kept) {
		outcome.status = returned.status;
		outcome.ending = ENDING_EXIT;
	} else if (state.directory) {
		state_leave(&state, &outcome);
	}
	if (state.directory) {
		/* A kept overlay could not forget a directory that init still stands in. */
		if (chdir("/") < 0)
			return -errno;
		send_shell_state();
	}
	if (!watch.empty && ruleset_options(gate.rules)->keeps_jobs)
		TRY(serve_jobs(&outcome));
	/* The prompt has its own line about them. */
	outcome.ended_jobs = !watch.empty && !state.shell_state.interactive;
	channel_close(&watch.loopback.hub);
	fd_close(&gate.notices.error_fd);
	return outcome_send(&runner, &outcome);
}

static int run(struct error *err)
{
	if ((watch.child_fd = signals_open((const int[]){ SIGCHLD, 0 })) < 0)
		return error_set(err, -watch.child_fd, "init cannot watch its children");
	nss_link_authority();
	home_furnish();
	TRY(confine_self(err));
	TRY(receive_job(err));
	home_merge_settings(command.env.items);
	if (refuse_line())
		return 0;
	TRY(start(err));
	TRY(serve(err));

	int result = finish();

	return result < 0 ? error_set(err, -result, "init cannot reach its runner") : 0;
}

/* Docker's cgroup goes with init, and the kernel's clearing up would slow the answer. */
static void linger(void)
{
	struct message ignored;

	shutdown(runner.fd, SHUT_WR); /* Wakes a runner that is batching reports. */
	while (channel_wait(&runner, NO_DEADLINE, &ignored) == 0)
		continue;
}

/* Under Docker the only argument is the path of the runner's socket. */
int main(int argc, char **argv)
{
	struct error err;

	if (getpid() != 1) {
		say("sbsh-init is the first process of a container, and no command");
		return STATUS_FAILED;
	}
	runner = channel_of(INIT_CHANNEL_FD);
	under_docker = argc > 1;
	if ((!under_docker || docker_entry(argv[1], &runner, &err) == 0) && run(&err) == 0) {
		linger();
		return 0;
	}
	failure_send(&runner, MESSAGE_FAILED, err.text);
	return STATUS_FAILED;
}
