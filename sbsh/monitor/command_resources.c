#include "monitor/command_resources.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "audit/logger_connect.h"
#include "base/fd.h"
#include "monitor/backend.h"

struct command_resources resources_new(const struct engine *engine,
                                       const struct monitor_config *config, int state_fd)
{
	return (struct command_resources){ .engine = engine,
		                           .config = config,
		                           .state_fd = state_fd,
		                           .cgroup = cgroup_none(),
		                           .session = SESSION_GRANT_NONE,
		                           .docker = DOCKER_NONE,
		                           .proxy_fd = -1 };
}

int resources_plan(struct command_resources *resources, struct error *err)
{
	if (resources->config->account.uid == 0)
		return error_msg(err, "commands never run as root; use an account of their own");
	return backend_ops[resources->config->backend].plan(resources, err);
}

static int join_session(struct command_resources *resources, const struct account *writer,
                        const struct build_request *build_request, struct error *err)
{
	const struct engine *engine = resources->engine;
	const struct monitor_config *config = resources->config;
	const struct account *account = &config->account;
	const struct logger_binding binding = { .role = LOGGER_SESSION, .user = account->name };
	bool is_kept = config->writes == WRITES_KEEP;
	auto_close int logger_fd = is_kept ? logger_connect(engine->log_path, &binding, err) : -1;
	const struct session_request request = {
		.user = account->name,
		.account = { account->uid, account->gid, account->gids, account->groups.len },
		.writer_uid = writer->uid,
		.writer_gid = writer->gid,
		.entered_dir = engine->root_enters_workspace ? config->workspace : NULL,
		.name = is_kept ? build_request->session : NULL,
		.dir_name = build_request->session_dir,
		.own_dir = engine->sessions_dir,
		.owner = engine->session_owner,
		.is_ahead = build_request->is_ahead,
		.config_fd = config->runner_config_fd,
		.logger_fd = logger_fd,
	};

	if (is_kept)
		cgroup_home_forbid_swap(&engine->cgroups);
	return session_join(&request, &resources->session, err);
}

/* What the sessions hold already is taken off the command's memory. */
int resources_take_layer(struct command_resources *resources, const struct account *writer,
                         const struct build_request *build_request, struct limits *ret_limits,
                         struct error *err)
{
	uint64_t half = resources->config->limits.memory.value / 2;

	if (resources->config->writes != WRITES_NONE)
		TRY(join_session(resources, writer, build_request, err));
	*ret_limits = resources->config->limits;
	ret_limits->memory.value -=
		resources->session.bytes_kept < half ? resources->session.bytes_kept : half;
	return 0;
}

int resources_build(struct command_resources *resources, const struct build_request *build_request,
                    struct error *err)
{
	int result = backend_ops[resources->config->backend].build(resources, build_request, err);

	if (result == 0)
		result = resources_start_runner(resources, build_request->is_ahead, err);
	fd_close(&resources->proxy_fd);
	fd_close(&resources->session.tree_fd);
	return result;
}

static void stop_child(pid_t *pid)
{
	if (*pid <= 0)
		return;
	kill(*pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
	*pid = 0;
}

void resources_stop_proxy(struct command_resources *resources)
{
	stop_child(&resources->proxy_pid);
}

void resources_stop_runner(struct command_resources *resources)
{
	stop_child(&resources->runner_pid);
}

void resources_empty(struct command_resources *resources)
{
	resources_stop_proxy(resources);
	resources_stop_runner(resources);
	if (backend_ops[resources->config->backend].stop)
		backend_ops[resources->config->backend].stop(resources);
	while (wait(NULL) > 0 || errno == EINTR)
		continue;
	/* Still here only if the build failed. */
	session_grant_close(&resources->session);
}

void resources_free(struct command_resources *resources)
{
	cgroup_free(&resources->cgroup);
	docker_free(&resources->docker);
	fd_close(&resources->proxy_fd);
}
