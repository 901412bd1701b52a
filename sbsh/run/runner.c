#include "run/runner.h"

#include <grp.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/network.h"
#include "container/views.h"
#include "run/forecast.h"
#include "run/running.h"

static int keep_only_own_fds(const struct runner_spec *spec, int channel_fd, struct error *err)
{
	int keep[6 + CONTROLLER_COUNT] = { channel_fd,          spec->engine->init_fd,
		                           spec->layer_fd,      spec->gateway->door_fd,
		                           spec->docker->pidfd, spec->docker->channel_fd };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		keep[6 + i] = spec->cgroup->join_fds[i];

	int result = fd_close_others(keep, ARRAY_LEN(keep));

	if (result == 0)
		result = fd_silence_standard();
	return result < 0 ? error_set(err, -result, "cannot close the supervisor's descriptors")
	                  : 0;
}

int runner_check_account(const struct account *account, struct error *err)
{
	if (account->uid == 0)
		return error_msg(err, "commands never run as root; use an account of their own");
	return 0;
}

static int hold_capabilities(const char *text)
{
	cap_t wanted = cap_from_text(text);
	int result = wanted ? cap_set_proc(wanted) : -1;

	cap_free(wanted);
	return result;
}

static int become_account(const struct runner_spec *spec, struct error *err)
{
	const struct account *account = spec->account;
	bool parks = spec->forecast != NULL;
	uid_t uid = account->uid;
	gid_t gid = account->gid;

	if (runner_check_account(account, err) < 0)
		return -EPERM;
	if ((parks && prctl(PR_SET_KEEPCAPS, 1) < 0) ||
	    (geteuid() == 0 && (setgroups(account->groups.len, account->gids) < 0 ||
	                        setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)) ||
	    (parks && hold_capabilities("cap_sys_chroot=p") < 0) || prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_set(err, errno, "cannot become %s", account->name);
	return 0;
}

/* The working directory is the one thing that follows a process into a new mount namespace. */
static int enter_workspace(const struct runner_spec *spec, char ret_path[PATH_MAX],
                           struct error *err)
{
	const char *path = spec->profile->workspace;
	bool early = spec->engine->root_enters_workspace;
	int result = early && chdir(path) < 0 ? -errno : 0;

	if (result == 0 && become_account(spec, err) < 0)
		return -EPERM;
	if (result == 0 && (chdir(early ? "." : path) < 0 || !getcwd(ret_path, PATH_MAX)))
		result = -errno;
	return result < 0 ? views_no_workspace(spec->account, spec->profile, -result, err) : 0;
}

static int open_container(const struct runner_spec *spec, const char *workspace,
                          const struct strv *withheld, struct run *run, struct error *err)
{
	auto_buf struct buf rules = { 0 };
	auto_close int door_fd = spec->gateway->door_fd;
	const struct container_spec own = { .profile = spec->profile,
		                            .account = spec->account,
		                            .workspace = workspace,
		                            .withheld = withheld,
		                            .cgroup = spec->cgroup,
		                            .layer_fd = spec->layer_fd,
		                            .init_fd = spec->engine->init_fd,
		                            .door_fd = door_fd,
		                            .more_roots = buf_str(&spec->gateway->roots) };
	int result = spec->docker->socket
	                     ? docker_adopt(spec->docker, workspace, &run->container, err)
	                     : container_start(&own, &run->container, err);

	if (result < 0)
		return result;
	/* If this fails, init has died, and await_verdict() learns why. */
	ruleset_pack(spec->profile->rules, &rules);
	channel_send(&run->container.channel, MESSAGE_RULES, &rules, NULL);
	return 0;
}

/* These take the place of any variable of the same name. */
static void add_own_variables(const struct runner_spec *spec, struct strv *env)
{
	auto_strv struct strv own = { 0 };

	if (spec->gateway->pid)
		network_add_variables(&own);
	for (size_t i = 0; i < own.len; i++)
		environment_put(env, own.items[i]);
	for (size_t i = 0; i < spec->secret_env->len; i++)
		environment_put(env, spec->secret_env->items[i]);
}

/* userdel and usermod refuse an account that has a process, unless that is in another root. */
static int retreat(struct error *err)
{
	if (hold_capabilities("cap_sys_chroot=ep") < 0 || chroot(DAEMON_DIR) < 0 ||
	    chdir("/") < 0 || hold_capabilities("=") < 0)
		return error_set(err, errno, "cannot leave the host's root");
	return 0;
}

static void send_forecast(const struct runner_spec *spec, struct channel *init)
{
	auto_buf struct buf body = { 0 };
	struct command command;

	if (forecast_unpack(spec->forecast, spec->profile, &command)) {
		add_own_variables(spec, &command.env);
		command_pack(&command, &body);
	}
	command_free(&command);
	channel_send(init, MESSAGE_FORECAST, &body, NULL);
}

/* Returns when the supervisor has a request. */
static int park(const struct runner_spec *spec, struct run *run, struct error *err)
{
	struct channel *init = &run->container.channel;
	struct pollfd fds[] = { { init->fd, POLLIN, 0 }, { run->supervisor.fd, POLLIN, 0 } };
	struct message message;

	send_forecast(spec, init);
	if (retreat(err) < 0)
		return -EPERM;
	pumps_prepare(); /* Only now: each thread has capabilities of its own. */
	if (channel_wait(init, NO_DEADLINE, &message) < 0 || message.type != MESSAGE_READY ||
	    channel_forward(&run->supervisor, &message) < 0 ||
	    TEMP_FAILURE_RETRY(poll(fds, ARRAY_LEN(fds), -1)) < 0 || fds[0].revents)
		return error_msg(err, "the parked container died; try again");
	return 0;
}

static int pass_request_on(const struct runner_spec *spec, const char *workspace, struct run *run,
                           struct error *err)
{
	auto_buf struct buf forecast = { 0 };
	struct request request = { 0 };
	struct message message;
	bool valid = channel_wait(&run->supervisor, NO_DEADLINE, &message) == 0 &&
	             request_unpack(&message, &request);

	if (valid) {
		relay_plan(&run->relay, channel_take_fds(&run->supervisor, &message));
		valid = handover_open(&run->handover, &run->relay);
	}
	if (valid) {
		const struct buf *carry = &run->handover.packed;
		struct command command = { .line = request.line,
			                   .args = request.args,
			                   .carry = { carry->data, carry->len } };

		for (size_t i = 0; i < STREAM_COUNT; i++)
			command.streams[i] = run->relay.kinds[i];
		profile_environment(spec->profile, spec->account->name, workspace, &request.env,
		                    &command.env);
		forecast_pack(&command, &forecast);
		add_own_variables(spec, &command.env);
		command_send(&run->container.channel, &command);
		if (spec->engine->wish_fd >= 0)
			channel_send(&run->supervisor, MESSAGE_FORECAST, &forecast, NULL);
		strv_free(&command.env);
	}
	request_free(&request);
	return valid ? 0 : error_msg(err, "the runner got no command");
}

/* Returns 1 with the ends of the streams if the line may run, or 0 if init has answered. */
static int await_verdict(struct run *run, struct buf *accepted, const char **ret_directory,
                         struct fd_list *ret_ends, struct error *err)
{
	struct channel *init = &run->container.channel;
	struct message message;

	if (channel_wait(init, NO_DEADLINE, &message) < 0)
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

static int serve(const struct runner_spec *spec, struct run *run, struct error *err)
{
	auto_strv struct strv withheld = { 0 };
	auto_buf struct buf accepted = { 0 };
	char workspace[PATH_MAX] = "";
	const char *directory = "";
	struct fd_list ends;
	int result;

	/* While root can still follow the paths. */
	engine_withhold(spec->engine, spec->profile, &withheld);
	if ((result = keep_only_own_fds(spec, run->supervisor.fd, err)) < 0 ||
	    (result = enter_workspace(spec, workspace, err)) < 0 ||
	    (result = open_container(spec, workspace, &withheld, run, err)) < 0 ||
	    (spec->forecast && (result = park(spec, run, err)) < 0) ||
	    (result = pass_request_on(spec, workspace, run, err)) < 0)
		return result;
	pumps_prepare();
	if ((result = await_verdict(run, &accepted, &directory, &ends, err)) <= 0)
		return result;
	pack_str(&accepted, directory[0] ? directory : workspace);
	channel_send(&run->supervisor, MESSAGE_ACCEPTED, &accepted, NULL);
	capture_init(&run->capture, &run->supervisor, spec->profile->capture);
	run->capture.error_stream = relay_error_stream(&run->relay);
	run_attend(run, ends);
	return 0;
}

static _Noreturn void be_runner(const struct runner_spec *spec, struct channel supervisor)
{
	static struct run run; /* Its threads use it to the last. */
	struct error err;

	run = (struct run){ .supervisor = supervisor, .container = { .pidfd = -1 } };
	prctl(PR_SET_NAME, "sbsh-runner");

	int result = serve(spec, &run, &err);

	if (run.container.pidfd >= 0)
		container_stop(&run.container);
	if (result < 0)
		failure_send(&run.supervisor, MESSAGE_FAILED, err.text);
	_exit(result < 0 ? STATUS_FAILED : 0);
}

int runner_start(const struct runner_spec *spec, pid_t *ret_pid, struct channel *ret_channel,
                 struct error *err)
{
	auto_channel struct channel inner = channel_of(-1);
	int result = channel_pair(ret_channel, &inner);

	if (result == 0 && (*ret_pid = fork()) < 0)
		result = -errno;
	if (result < 0)
		return error_set(err, -result, "cannot start a runner");
	if (*ret_pid == 0)
		be_runner(spec, inner);
	return 0;
}
