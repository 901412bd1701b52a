#include "runner/runner.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contract.h"
#include "base/fd.h"
#include "container/capability.h"
#include "container/trust.h"
#include "container/views.h"
#include "runner/expected_env.h"
#include "runner/runner_config.h"
#include "runner/running.h"

struct runner_spec {
	const struct command_resources *resources;
	const struct account *account;
	const struct runner_config *runner_config;
	const struct profile *profile;
	struct strv *secret_env;
	bool parks;
	int chdir_errno;
};

/* The working directory is the one thing that follows a process into a new mount namespace. */
static int enter_workspace(const struct runner_spec *spec, char ret_path[PATH_MAX],
                           struct error *err)
{
	bool entered = spec->resources->engine->root_enters_workspace;
	int errnum = spec->chdir_errno;

	if (errnum == 0 &&
	    (chdir(entered ? "." : spec->profile->workspace) < 0 || !getcwd(ret_path, PATH_MAX)))
		errnum = errno;
	return errnum ? views_no_workspace(spec->account, spec->profile, errnum, err) : 0;
}

static int open_container(const struct runner_spec *spec, const char *workspace, struct run *run,
                          struct error *err)
{
	const struct command_resources *resources = spec->resources;
	auto_close int proxy_fd = resources->proxy_fd;
	struct container_spec own = runner_config_container(spec->runner_config, spec->account);

	own.workspace = workspace;
	own.cgroup = &resources->cgroup;
	own.layer_fd = resources->session_handle.tree_fd;
	own.init_fd = resources->engine->init_fd;
	own.proxy_fd = proxy_fd;

	int result = resources->docker.socket
	                     ? docker_adopt(&resources->docker, workspace, &run->container, err)
	                     : container_start(&own, &run->container, err);

	if (result < 0)
		return result;
	/* If this fails, init has died, and await_verdict() learns why. */
	channel_forward(
		&run->container.channel,
		&(struct message){ .type = MESSAGE_RULES, .body = spec->runner_config->rules });
	return 0;
}

static int receive_secrets(const struct runner_spec *spec, struct run *run, struct error *err)
{
	struct message message;

	if (channel_wait(&run->supervisor, NO_DEADLINE, &message) == 0 &&
	    message.type == MESSAGE_SECRETS) {
		struct reader in = message_reader(&message);

		reader_strv(&in, spec->secret_env);
		if (reader_finish(&in))
			return 0;
	}
	return error_msg(err, "the runner got no secrets");
}

/* These take the place of any variable of the same name. */
static void add_own_variables(const struct runner_spec *spec, struct strv *env)
{
	auto_strv struct strv own = { 0 };

	if (spec->resources->config->has_network)
		trust_add_variables(&own);
	for (size_t i = 0; i < own.len; i++)
		environment_put(env, own.items[i]);
	for (size_t i = 0; i < spec->secret_env->len; i++)
		environment_put(env, spec->secret_env->items[i]);
}

/* userdel and usermod refuse an account that has a process, unless that is in another root. */
static int retreat(struct error *err)
{
	if (capabilities_hold("cap_sys_chroot=ep") < 0 || chroot(DAEMON_DIR) < 0 ||
	    chdir("/") < 0 || capabilities_hold("=") < 0)
		return error_set(err, errno, "cannot leave the host's root");
	return 0;
}

static void send_expected_env(const struct runner_spec *spec, struct channel *init)
{
	auto_buf struct buf body = { 0 };
	struct command command;

	if (expected_env_unpack(spec->runner_config->expected_env, spec->profile, &command)) {
		add_own_variables(spec, &command.env);
		command_pack(&command, &body);
	}
	command_free(&command);
	channel_send(init, MESSAGE_EXPECTED_ENV, &body, NULL);
}

/* Returns when the supervisor has a request. */
static int park(const struct runner_spec *spec, struct run *run, struct error *err)
{
	struct channel *init = &run->container.channel;
	struct pollfd fds[] = { { init->fd, POLLIN, 0 }, { run->supervisor.fd, POLLIN, 0 } };
	struct message message;

	send_expected_env(spec, init);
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
	auto_buf struct buf expected_env = { 0 };
	struct request request = { 0 };
	struct message message;
	bool valid = channel_wait(&run->supervisor, NO_DEADLINE, &message) == 0 &&
	             request_unpack(&message, &request);

	if (valid) {
		relay_plan(&run->relay, channel_take_fds(&run->supervisor, &message));
		valid = handover_open(&run->handover, &run->relay);
	}
	if (valid) {
		const struct buf *shell_state = &run->handover.packed;
		struct command command = { .line = request.line,
			                   .args = request.args,
			                   .shell_state = { shell_state->data, shell_state->len } };

		for (size_t i = 0; i < STREAM_COUNT; i++)
			command.streams[i] = run->relay.kinds[i];
		profile_environment(spec->profile, spec->account->name, workspace, &request.env,
		                    &command.env);
		expected_env_pack(&command, &expected_env);
		add_own_variables(spec, &command.env);
		command_send(&run->container.channel, &command);
		if (spec->runner_config->wants_expected_env)
			channel_send(&run->supervisor, MESSAGE_EXPECTED_ENV, &expected_env, NULL);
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
	auto_buf struct buf accepted = { 0 };
	char workspace[PATH_MAX] = "";
	const char *directory = "";
	struct fd_list ends;
	int result;

	if ((result = enter_workspace(spec, workspace, err)) < 0 ||
	    (result = open_container(spec, workspace, run, err)) < 0 ||
	    (spec->runner_config->has_secrets && (result = receive_secrets(spec, run, err)) < 0) ||
	    (spec->parks && (result = park(spec, run, err)) < 0) ||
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

_Noreturn void runner_serve(const struct command_resources *resources, bool parks, int chdir_errno,
                            struct channel supervisor)
{
	static struct run run; /* Its threads use it to the last. */
	static struct runner_config runner_config;
	static struct strv secret_env;
	const struct runner_spec spec = { resources,      &resources->config->account,
		                          &runner_config, &runner_config.profile,
		                          &secret_env,    parks,
		                          chdir_errno };
	struct error err;

	run = (struct run){ .supervisor = supervisor, .container = { .pidfd = -1 } };

	int result = runner_config_unpack(resources->config->runner_config, &runner_config, &err)
	                     ?: serve(&spec, &run, &err);

	if (run.container.pidfd >= 0)
		container_stop(&run.container);
	if (result < 0)
		failure_send(&run.supervisor, MESSAGE_FAILED, err.text);
	_exit(result < 0 ? STATUS_FAILED : 0);
}
