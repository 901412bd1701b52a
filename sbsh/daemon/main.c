/* sbsh-daemon: what sbshd's first process becomes. It keeps that pid and name. See wire/daemon.h.
 */
#include <linux/capability.h>
#include <signal.h>
#include <unistd.h>

#include "base/contract.h"
#include "container/filter.h"
#include "daemon/server.h"
#include "wire/daemon.h"

static int run(const char *log_path, const char *config, struct error *err)
{
	static struct rules_cache rules_cache = { .own_fd = -1 };
	static struct engine engine = { .rules_cache = &rules_cache,
		                        .park_request_fd = -1,
		                        .root_fd = DAEMON_ROOT_FD };

	engine.log_path = xstrdup(log_path);
	/* The right to read is for the policy, the secrets and /etc/shadow. */
	TRY(spawn_begin("sbshd", CAPABILITY(CAP_DAC_READ_SEARCH), err));
	TRY(filter_load(FILTER_DAEMON, err));
	return server_run(&engine, DAEMON_LISTEN_FD, config, err);
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc < 2 || argc > 3 || geteuid() == 0)
		error_format(&err, 0, "sbsh-daemon is started by sbshd, not by hand");
	else if (run(argv[1], argv[2], &err) == 0)
		return 0;
	say("%s", err.text);
	return STATUS_FAILED;
}
