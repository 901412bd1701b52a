/* sbsh-runner: makes one container as the account, and relays its streams. See wire/runner.h. */
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "base/text.h"
#include "container/capability.h"
#include "container/filter.h"
#include "container/hide/homes.h"
#include "container/runner_config.h"
#include "container/trust.h"
#include "container/views.h"
#include "runner/expected_env.h"
#include "runner/loop.h"
#include "wire/approval.h"
#include "wire/network.h"
#include "wire/runner.h"

struct runner {
	int fds[RUNNER_FD_END]; /* -1 for each that the monitor has not passed. */
	bool parks;
	struct cgroup cgroup;
	struct runner_config config;
	char workspace[PATH_MAX]; /* Canonical. */
	struct strv own_env;      /* These take the place of the caller's of the same name. */
	struct buf expected_env;  /* This command's, for the next container that is parked. */
};

/*
 * A static program has no name service. The runner needs none: it searches for hidden paths only
 * within the container's user namespace, where no owner but the account has an id.
 */
const char *homes_look_up(uid_t uid)
{
	(void)uid;
	return NULL;
}

/* It comes before anything is opened, which could take the number of a closed descriptor. */
static void take_arguments(struct runner *runner, char **argv)
{
	runner->parks = streq(argv[1], RUNNER_PARKS);
	for (int fd = SPAWN_FIRST_FD; fd < RUNNER_FD_END; fd++)
		runner->fds[fd] = fcntl(fd, F_GETFD) < 0 ? -1 : fd;
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		runner->cgroup.dirs[i].path = argv[2 + i][0] ? argv[2 + i] : NULL;
		runner->cgroup.join_fds[i] = runner->fds[RUNNER_MEMORY_CGROUP_FD + i];
	}
}

/* The monitor made the socket, and so is its peer. Nobody else may kill a runner at a timeout. */
static int die_with_monitor(struct error *err)
{
	struct ucred monitor;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 ||
	    getsockopt(RUNNER_SUPERVISOR_FD, SOL_SOCKET, SO_PEERCRED, &monitor,
	               &(socklen_t){ sizeof(monitor) }) < 0 ||
	    getppid() != monitor.pid)
		return error_msg(err, "the runner has lost its monitor; try again");
	return 0;
}

/* The working directory is the one thing that follows a process into a new mount namespace. */
static int enter_workspace(struct runner *runner, struct error *err)
{
	const struct profile *profile = &runner->config.profile;
	auto_close int fd = runner->fds[RUNNER_WORKSPACE_FD];

	if ((fd >= 0 ? fchdir(fd) : chdir(profile->workspace)) < 0 ||
	    !getcwd(runner->workspace, sizeof(runner->workspace)))
		return views_no_workspace(&runner->config.account, profile, errno, err);
	return 0;
}

static int receive_view_socket(struct run *run, int *ret_fd, struct error *err)
{
	struct message message;

	if (channel_wait(&run->supervisor, NO_DEADLINE, &message) < 0 ||
	    message.type != MESSAGE_VIEW)
		return error_msg(err, "the runner got no view");
	if (message.fd_count == 1)
		*ret_fd = channel_take_fds(&run->supervisor, &message).fds[0];
	return 0;
}

static int open_container(const struct runner *runner, struct run *run, struct error *err)
{
	const int *fds = runner->fds;
	auto_close int proxy_fd = fds[RUNNER_PROXY_FD];
	auto_close int kept_view_fd = -1;
	struct container_spec spec = runner_config_container(&runner->config);

	if (runner->config.keeps_view)
		TRY(receive_view_socket(run, &kept_view_fd, err));
	spec.kept_view_fd = kept_view_fd;
	spec.workspace = runner->workspace;
	spec.cgroup = &runner->cgroup;
	spec.layer_fd = fds[RUNNER_LAYER_FD];
	spec.init_fd = fds[RUNNER_INIT_FD];
	spec.proxy_fd = proxy_fd;
	if (fds[RUNNER_ADOPTED_PIDFD] < 0)
		return container_start(&spec, &run->container, err);
	run->container = container_adopt(fds[RUNNER_ADOPTED_PIDFD], fds[RUNNER_ADOPTED_CHANNEL_FD],
	                                 runner->workspace);
	return 0;
}

/*
 * It comes after the container is made, which would inherit the filter, and before any thread. A
 * parked runner changes its root: userdel and usermod refuse an account with a process in the
 * host's.
 */
static int confine_self(struct runner *runner, struct error *err)
{
	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		fd_close(&runner->cgroup.join_fds[i]);
	if (runner->parks &&
	    (chroot(DAEMON_DIR) < 0 || chdir("/") < 0 || capabilities_hold("=") < 0))
		return error_set(err, errno, "cannot leave the host's root");
	return filter_load(FILTER_RUNNER, err);
}

/* If a send fails, init has died, and await_verdict() learns why. */
static int pass_rules_on(const struct runner *runner, struct run *run, struct error *err)
{
	auto_close int fd = runner->fds[RUNNER_RULES_FD];
	auto_buf struct buf options = { 0 };
	struct message rules;

	if (fd >= 0) {
		ruleset_options_pack(&runner->config.options, &options);
		channel_send(&run->container.channel, MESSAGE_RULES, &options,
		             &(struct fd_list){ { fd }, 1 });
		return 0;
	}
	if (channel_wait(&run->supervisor, NO_DEADLINE, &rules) < 0 || rules.type != MESSAGE_RULES)
		return error_msg(err, "the runner got no rules");
	channel_forward(&run->container.channel, &rules);
	return 0;
}

static int receive_secrets(struct runner *runner, struct run *run, struct error *err)
{
	struct message message;

	if (channel_wait(&run->supervisor, NO_DEADLINE, &message) == 0 &&
	    message.type == MESSAGE_SECRETS) {
		struct reader in = message_reader(&message);

		reader_strv(&in, &runner->own_env);
		if (reader_finish(&in))
			return 0;
	}
	return error_msg(err, "the runner got no secrets");
}

static void add_own_variables(const struct runner *runner, struct strv *env)
{
	for (size_t i = 0; i < runner->own_env.len; i++)
		environment_put(env, runner->own_env.items[i]);
}

static void send_expected_env(const struct runner *runner, struct channel *init)
{
	auto_buf struct buf body = { 0 };
	struct command command;

	if (expected_env_unpack(runner->config.expected_env, &runner->config.profile, &command)) {
		add_own_variables(runner, &command.env);
		command_pack(&command, &body);
	}
	command_free(&command);
	channel_send(init, MESSAGE_EXPECTED_ENV, &body, NULL);
}

/* Returns when the supervisor has a request. */
static int park(const struct runner *runner, struct run *run, struct error *err)
{
	struct channel *init = &run->container.channel;
	struct pollfd fds[] = { { init->fd, POLLIN, 0 }, { run->supervisor.fd, POLLIN, 0 } };
	struct message message;

	send_expected_env(runner, init);
	pumps_prepare();
	if (channel_wait(init, NO_DEADLINE, &message) < 0 || message.type != MESSAGE_READY ||
	    channel_forward(&run->supervisor, &message) < 0 ||
	    TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1)) < 0 || fds[0].revents)
		return error_msg(err, "the parked container died; try again");
	return 0;
}

static void send_command(struct runner *runner, const struct request *request, struct run *run)
{
	const struct buf *shell_state = &run->handover.packed;
	struct command command = { .line = request->line,
		                   .args = request->args,
		                   .shell_state = buf_bytes(shell_state) };

	for (size_t i = 0; i < STREAM_COUNT; i++)
		command.streams[i] = run->relay.kinds[i];
	profile_environment(&runner->config.profile, runner->config.account.name, runner->workspace,
	                    &request->env, &command.env);
	/* Each view is a file system of its own, though several may show one repository. */
	environment_put(&command.env, "GIT_DISCOVERY_ACROSS_FILESYSTEM=1");
	if (runner->config.wants_expected_env)
		expected_env_pack(&command, &runner->expected_env);
	add_own_variables(runner, &command.env);
	command_send(&run->container.channel, &command);
	strv_free(&command.env);
}

static int pass_request_on(struct runner *runner, struct run *run, struct error *err)
{
	struct request request = { 0 };
	struct message message;
	bool valid = channel_wait(&run->supervisor, NO_DEADLINE, &message) == 0 &&
	             request_unpack(&message, &request);

	if (valid) {
		relay_plan(&run->relay, channel_take_fds(&run->supervisor, &message));
		run->relay.may_detach = runner->config.options.keeps_jobs;
		valid = handover_open(&run->handover, &run->relay);
	}
	if (valid)
		send_command(runner, &request, run);
	request_free(&request);
	return valid ? 0 : error_msg(err, "the runner got no command");
}

/* Nothing has started, so the notice that the line waits can go straight to the caller. */
static int relay_approval(struct run *run, const struct message *request)
{
	struct message message = { 0 };

	TRY(channel_forward(&run->supervisor, request));
	while (message.type != APPROVAL_REPLY) {
		TRY(channel_wait(&run->supervisor, NO_DEADLINE, &message));

		const char *notice =
			message.type == NETWORK_NOTICE ? network_text_unpack(&message) : NULL;
		auto_free char *line = notice ? said(notice) : NULL;

		if (line)
			(void)fd_write_all(run->relay.caller.fds[STDERR_FILENO], line,
			                   strlen(line));
	}
	return channel_forward(&run->container.channel, &message);
}

static int await_init(struct run *run, struct message *ret_message)
{
	for (;;) {
		TRY(channel_wait(&run->container.channel, NO_DEADLINE, ret_message));
		if (ret_message->type != APPROVAL_REQUEST)
			return 0;
		TRY(relay_approval(run, ret_message));
	}
}

/* Returns 1 with the ends of the streams if the line may run, or 0 if init has answered. */
static int await_verdict(struct run *run, struct buf *accepted, const char **ret_directory,
                         struct fd_list *ret_ends, struct error *err)
{
	struct channel *init = &run->container.channel;
	struct message message;

	if (await_init(run, &message) < 0)
		return error_msg(err, "the container died as it started; raise `memory` if it is "
		                      "small, and see the kernel's log");
	if (message.type == MESSAGE_REFUSED || message.type == MESSAGE_FAILED)
		return channel_forward(&run->supervisor, &message), 0;
	if (message.type != MESSAGE_ACCEPTED || message.fd_count != STREAM_COUNT)
		return error_msg(err, "init gave no verdict");

	struct reader in = message_reader(&message);

	pack_str(accepted, reader_str(&in));
	*ret_directory = reader_str(&in);
	*ret_ends = channel_take_fds(init, &message);
	return 1;
}

/* All that needs no request. */
static int prepare(struct runner *runner, struct run *run, struct error *err)
{
	TRY(spawn_begin("sbsh-runner", runner->parks ? CAPABILITY(CAP_SYS_CHROOT) : 0, err));
	TRY(die_with_monitor(err));
	TRY(runner_config_load(RUNNER_CONFIG_FD, &runner->config, err));
	TRY(enter_workspace(runner, err));
	if (runner->fds[RUNNER_PROXY_FD] >= 0)
		trust_add_variables(&runner->own_env);
	TRY(open_container(runner, run, err));
	TRY(confine_self(runner, err));
	TRY(pass_rules_on(runner, run, err));
	if (runner->config.has_secrets)
		TRY(receive_secrets(runner, run, err));
	return runner->parks ? park(runner, run, err) : 0;
}

static int serve(struct runner *runner, struct run *run, struct error *err)
{
	auto_buf struct buf accepted = { 0 };
	const char *directory = "";
	struct fd_list ends;

	TRY(prepare(runner, run, err));
	TRY(pass_request_on(runner, run, err));
	pumps_prepare();

	int result = await_verdict(run, &accepted, &directory, &ends, err);

	if (result <= 0)
		return result;
	pack_str(&accepted, directory[0] ? directory : runner->workspace);
	pack_bytes(&accepted, runner->expected_env.data, runner->expected_env.len);
	channel_send(&run->supervisor, MESSAGE_ACCEPTED, &accepted, NULL);
	capture_init(&run->capture, &run->supervisor, runner->config.profile.capture);
	run->capture.error_stream = relay_error_stream(&run->relay);
	run_loop(run, ends);
	return 0;
}

int main(int argc, char **argv)
{
	static struct runner runner;
	static struct run run = { .container.pidfd = -1 }; /* The threads use it to the last. */
	struct error err;

	if (argc != 2 + CONTROLLER_COUNT) {
		say("sbsh-runner is started by sbshd and agent-sandbox, not by hand");
		return STATUS_FAILED;
	}
	take_arguments(&runner, argv);
	run.supervisor = channel_of(RUNNER_SUPERVISOR_FD);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	int result = serve(&runner, &run, &err);

	if (run.container.pidfd >= 0)
		container_stop(&run.container);
	if (result < 0)
		failure_send(&run.supervisor, MESSAGE_FAILED, err.text);
	_exit(result < 0 ? STATUS_FAILED : 0);
}
