#include "monitor/command_resources.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "monitor/backend.h"

struct command_resources resources_new(const struct engine *engine,
                                       const struct monitor_config *config, int state_fd)
{
	return (struct command_resources){ .engine = engine,
		                           .config = config,
		                           .state_fd = state_fd,
		                           .cgroup = cgroup_none(),
		                           .session_handle = SESSION_HANDLE_NONE,
		                           .docker = DOCKER_NONE,
		                           .proxy_fd = -1 };
}

int resources_plan(struct command_resources *resources, struct error *err)
{
	if (resources->config->account.uid == 0)
		return error_msg(err, "commands never run as root; use an account of their own");
	return backend_ops[resources->config->backend].plan(resources, err);
}

/* What the layer holds already is taken off the command's memory. */
int resources_take_layer(struct command_resources *resources, const struct account *writer,
                         const struct build_request *build_request, struct limits *ret_limits,
                         struct error *err)
{
	const struct monitor_config *config = resources->config;
	const struct session_handle_request request = {
		resources->engine,      writer, config, build_request->session, resources->state_fd,
		build_request->is_ahead
	};
	int result = config->writes == WRITES_NONE
	                     ? 0
	                     : session_handle_take(&request, &resources->session_handle, err);
	uint64_t half = config->limits.memory.value / 2;

	*ret_limits = config->limits;
	ret_limits->memory.value -= resources->session_handle.bytes_kept < half
	                                    ? resources->session_handle.bytes_kept
	                                    : half;
	/* sbshctl diff runs where the administrator is, who may have no cgroup to use. */
	if (!resources->engine->owner)
		ret_limits->memory.asked = ret_limits->pids.asked = ret_limits->millicpus.asked =
			ret_limits->cpu_shares.asked = false;
	return result;
}

int resources_build(struct command_resources *resources, const struct build_request *build_request,
                    struct error *err)
{
	int result = backend_ops[resources->config->backend].build(resources, build_request, err);

	if (result == 0)
		result = resources_start_runner(resources, build_request->is_ahead, err);
	fd_close(&resources->proxy_fd);
	fd_close(&resources->session_handle.tree_fd);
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
	fd_close(&resources->session_handle.tree_fd);
	channel_close(&resources->session_handle.channel);
}

void resources_free(struct command_resources *resources)
{
	cgroup_free(&resources->cgroup);
	docker_free(&resources->docker);
	fd_close(&resources->proxy_fd);
}
