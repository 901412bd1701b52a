#include "base/detach.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void process_detach(const char *name)
{
	sigset_t stop;

	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_SETMASK, &stop, NULL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	setsid();
	prctl(PR_SET_NAME, name);
	/* If the runner is killed, its container can then be waited for here. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
}

int process_fork_orphan(void)
{
	int adopts = 0;
	int status = -1;

	if (prctl(PR_GET_CHILD_SUBREAPER, &adopts) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 0) < 0)
		return -errno;

	pid_t pid = fork();

	if (pid == 0 && (pid = fork()) != 0)
		_exit(pid < 0);
	if (pid == 0)
		return 0;
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return prctl(PR_SET_CHILD_SUBREAPER, adopts) == 0 && status == 0 ? 1 : -EAGAIN;
}
