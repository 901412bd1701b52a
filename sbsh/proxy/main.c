/* sbsh-proxy: the way from one container to the services that its policy approves. */
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/rlimit.h"
#include "base/spawn.h"
#include "container/filter.h"
#include "proxy/proxy.h"

#define HEAP_SLACK_BYTES (2 * 1024 * 1024)
#define LINGER_MS 100

static int prepare_process(struct error *err)
{
	if (geteuid() == 0)
		return error_msg(err, "the proxy never runs as root");
	TRY(spawn_begin("sbsh-proxy", 0, err));
	rlimit_raise(RLIMIT_NOFILE);
	(void)signal(SIGPIPE, SIG_IGN);
	/* Buffers come and go all the time; fresh pages for each would cost more than the copying.
	 */
	mallopt(M_MMAP_THRESHOLD, HEAP_SLACK_BYTES);
	mallopt(M_TRIM_THRESHOLD, HEAP_SLACK_BYTES);
	return 0;
}

static int run(struct proxy *proxy, struct error *err)
{
	TRY(prepare_process(err));
	/* This reads only the supervisor's settings, and may fork the process for SSH keys. */
	TRY(proxy_init(proxy, PROXY_CHANNEL_FD, PROXY_CONTAINER_FD, err));
	TRY(filter_load(FILTER_PROXY, err));
	return proxy_run(proxy, err);
}

int main(void)
{
	struct channel supervisor = channel_of(PROXY_CHANNEL_FD);
	struct proxy proxy = { .supervisor.fd = -1,
		               .container.fd = -1,
		               .ssh_agents.starter.fd = -1 };
	struct error err;
	struct stat st;

	if (fstat(PROXY_CHANNEL_FD, &st) < 0 || !S_ISSOCK(st.st_mode)) {
		say("sbsh-proxy is started by sbshd and agent-sandbox, not by hand");
		return STATUS_FAILED;
	}

	int result = run(&proxy, &err);

	if (result < 0)
		(void)network_text_send(&supervisor, NETWORK_FAILED, err.text);
	else /* Clearing up now would take the processor from the command's answer. */
		(void)poll(&(struct pollfd){ .fd = PROXY_CHANNEL_FD }, 1, LINGER_MS);
	proxy_free(&proxy);
	return result < 0 ? STATUS_FAILED : 0;
}
