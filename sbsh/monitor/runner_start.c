/* A runner's first steps, by which it leaves the monitor's rights behind. */
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "container/capability.h"
#include "runner/runner.h"
#include "wire/messages.h"

static int keep_only_own_fds(const struct command_resources *resources, int channel_fd,
                             struct error *err)
{
	int keep[6 + CONTROLLER_COUNT] = {
		channel_fd,          resources->engine->init_fd, resources->session_handle.tree_fd,
		resources->proxy_fd, resources->docker.pidfd,    resources->docker.channel_fd
	};

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		keep[6 + i] = resources->cgroup.join_fds[i];

	int result = fd_close_others(keep, ARRAY_LEN(keep));

	if (result == 0)
		result = fd_silence_standard();
	return result < 0 ? error_set(err, -result, "cannot close the monitor's descriptors") : 0;
}

static int become_account(const struct account *account, bool parks, struct error *err)
{
	uid_t uid = account->uid;
	gid_t gid = account->gid;

	if ((parks && prctl(PR_SET_KEEPCAPS, 1) < 0) ||
	    (geteuid() == 0 && (setgroups(account->groups.len, account->gids) < 0 ||
	                        setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)) ||
	    (parks && capabilities_hold("cap_sys_chroot=p") < 0) || prctl(PR_SET_DUMPABLE, 0) < 0)
		return error_set(err, errno, "cannot become %s", account->name);
	return 0;
}

/* Nobody else may kill it at a timeout. A change of user would undo this. */
static int die_with(pid_t monitor, struct error *err)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != monitor)
		return error_msg(err, "the runner has lost its monitor; try again");
	return 0;
}

static _Noreturn void be_runner(const struct command_resources *resources, bool parks,
                                pid_t monitor, struct channel supervisor)
{
	const struct monitor_config *config = resources->config;
	int chdir_errno = resources->engine->root_enters_workspace && chdir(config->workspace) < 0
	                          ? errno
	                          : 0;
	struct error err;

	prctl(PR_SET_NAME, "sbsh-runner");
	if (keep_only_own_fds(resources, supervisor.fd, &err) == 0 &&
	    become_account(&config->account, parks, &err) == 0 && die_with(monitor, &err) == 0)
		runner_serve(resources, parks, chdir_errno, supervisor);
	failure_send(&supervisor, MESSAGE_FAILED, err.text);
	_exit(STATUS_FAILED);
}

int runner_start(const struct command_resources *resources, bool parks, pid_t *ret_pid,
                 struct error *err)
{
	auto_channel struct channel outer = channel_of(-1);
	auto_channel struct channel inner = channel_of(-1);
	pid_t monitor = getpid();
	int result = channel_pair(&outer, &inner);

	if (result == 0 && (*ret_pid = fork()) < 0)
		result = -errno;
	if (result < 0)
		return error_set(err, -result, "cannot start a runner");
	if (*ret_pid == 0)
		be_runner(resources, parks, monitor, inner);
	return take_fd(&outer.fd);
}
