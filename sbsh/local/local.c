#include "local/local.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "container/filter.h"
#include "monitor/cleanup_list.h"
#include "supervisor/supervisor.h"

static char *absolute(const char *path)
{
	auto_free char *cwd = path[0] == '/' ? NULL : realpath(".", NULL);

	return cwd ? xasprintf("%s/%s", cwd, path) : xstrdup(path);
}

int engine_open(const char *log_path, struct engine *ret_engine, struct error *err)
{
	*ret_engine = (struct engine){ .log_path = absolute(log_path),
		                       .park_request_fd = -1,
		                       .root_fd = -1 };
	cgroup_home_find(&ret_engine->cgroups);
	return monitor_pin_programs(err);
}

void engine_close(struct engine *engine)
{
	policy_free(take_ptr(&engine->policy));
	free(take_ptr(&engine->log_path));
	free(take_ptr(&engine->patch_path));
	cgroup_home_free(&engine->cgroups);
}

/* The filter waits until the runner has started, which could make no container under it. */
static int handle_and_confine(struct monitor *monitor, const struct message *request,
                              struct fd_list *fds, struct reply *reply, struct error *err)
{
	TRY(monitor_handle(monitor, request, fds, reply, err));
	return request->type == MONITOR_START && geteuid() != 0 ? filter_load(FILTER_CONTAINER, err)
	                                                        : 0;
}

/* It is a process of its own, so that it can record and clean up if the caller is killed. */
static _Noreturn void be_supervisor(const struct engine *engine, const struct account *account,
                                    struct channel *client)
{
	const struct monitor_host host = { engine->log_path, engine->cgroups,
		                           engine->root_enters_workspace, engine->sessions_dir,
		                           engine->session_owner };
	static struct monitor own;
	struct monitor_client monitor = { .engine = engine,
		                          .channel = channel_of(-1),
		                          .root_fd = -1,
		                          .own = &own,
		                          .handle = handle_and_confine };
	int keep[1 + SPAWN_PINS_MAX] = { client->fd };
	struct error ignored; /* If the log cannot be written, the command will say so. */

	memcpy(keep + 1, spawn_pinned_fds(), SPAWN_PINS_MAX * sizeof(int));
	if (fd_close_others(keep, ARRAY_LEN(keep)) < 0 || fd_silence_standard() < 0)
		_exit(STATUS_FAILED);
	umask(022); /* The caller's could leave a log that its owner cannot open again. */
	process_detach(SUPERVISOR_NAME);
	monitor_init(&own, &host);
	(void)cleanup_list_sweep(host.log_path, &ignored);
	supervisor_run(&(struct caller){ &monitor, account->name, account, NULL }, client);
	_exit(monitor_finish(&own) < 0);
}

int local_connect(const void *context, struct error *err)
{
	const struct launch *launch = context;
	auto_channel struct channel supervisor = channel_of(-1);
	auto_channel struct channel client = channel_of(-1);
	int result = channel_pair(&supervisor, &client);
	pid_t pid = result < 0 ? -1 : fork();

	if (pid < 0)
		return error_set(err, errno, "cannot start a supervisor");
	if (pid == 0)
		be_supervisor(launch->engine, launch->account, &client);
	while (waitpid(-1, NULL, WNOHANG) > 0) /* Those of earlier commands. */
		continue;
	return take_fd(&supervisor.fd);
}
