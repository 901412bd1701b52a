#include "supervisor/local.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "supervisor/supervisor.h"

/* It is a process of its own, so that it can record and clean up if the caller is killed. */
static _Noreturn void be_supervisor(const struct engine *engine, const struct account *account,
                                    struct channel *client)
{
	struct error ignored; /* If the log cannot be written, the command will say so. */
	struct monitor_client monitor;

	if (fd_close_others((const int[]){ client->fd, engine->init_fd }, 2) < 0 ||
	    fd_silence_standard() < 0)
		_exit(STATUS_FAILED);
	umask(022); /* The caller's could leave a log that its owner cannot open again. */
	process_detach(SUPERVISOR_NAME);
	monitor_client_open(&monitor, engine);
	(void)monitor_client_ask(&monitor, MONITOR_SWEEP, NULL, NULL, &ignored);
	(void)supervisor_run(&(struct caller){ &monitor, account->name, account, NULL }, client);
	_exit(monitor_finish(&monitor.own) < 0);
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

int local_call_into(const struct client *client, const char *line, int out_fd)
{
	auto_close int null = open("/dev/null", O_RDONLY | O_CLOEXEC);
	struct fd_list fds = { { null, out_fd, STDERR_FILENO }, STREAM_COUNT };

	return client_call(client, &(struct call){ .line = line, .fds = fds });
}
