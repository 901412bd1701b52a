/* Starting the proxy, which gets its settings from the supervisor: supervisor/proxy_client.h. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "base/helper.h"
#include "monitor/command_resources.h"
#include "wire/network.h"

/*
 * Root's proxy gives up root itself, before it reads anything: a process that changed its user
 * and then called exec could be traced by that user for a moment.
 */
static void add_arguments(const struct monitor_config *config, struct strv *argv)
{
	strv_add(argv, "sbsh-proxy");
	if (geteuid() != 0)
		return;
	strv_push(argv, xasprintf("%u", config->proxy_uid));
	strv_push(argv, xasprintf("%u", config->proxy_gid));
}

static _Noreturn void be_proxy(int program_fd, char **argv, int channel_fd, int proxy_fd)
{
	char *const envp[] = { NULL };
	/* Any of them may already have a number that the proxy expects. */
	int program = fcntl(program_fd, F_DUPFD_CLOEXEC, PROXY_CONTAINER_FD + 1);
	int channel = fcntl(channel_fd, F_DUPFD_CLOEXEC, PROXY_CONTAINER_FD + 1);
	int proxy_socket = fcntl(proxy_fd, F_DUPFD_CLOEXEC, PROXY_CONTAINER_FD + 1);

	/* Where this is allowed, the proxy locks all its memory and not just the secrets. */
	(void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (dup2(channel, PROXY_CHANNEL_FD) >= 0 && dup2(proxy_socket, PROXY_CONTAINER_FD) >= 0 &&
	    close_range(PROXY_CONTAINER_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
	    fd_silence_standard() == 0 && chdir("/") == 0)
		fexecve(program, argv, envp);
	_exit(STATUS_FAILED);
}

int resources_start_proxy(struct command_resources *resources, struct error *err)
{
	auto_close int program_fd = helper_open("sbsh-proxy", err);
	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);
	auto_channel struct channel proxy_socket = channel_of(-1);
	auto_strv struct strv argv = { 0 };
	struct channel container_end;
	int result;

	if (program_fd < 0)
		return program_fd;
	if ((result = channel_pair(&outer, &inner)) < 0 ||
	    (result = channel_pair(&container_end, &proxy_socket)) < 0)
		return error_set(err, -result, "cannot make sockets for the proxy");
	resources->proxy_fd = container_end.fd;
	add_arguments(resources->config, &argv);
	if ((resources->proxy_pid = fork()) < 0)
		return error_set(err, errno, "cannot start the proxy");
	if (resources->proxy_pid == 0)
		be_proxy(program_fd, argv.items, inner.fd, proxy_socket.fd);
	return take_fd(&outer.fd);
}
