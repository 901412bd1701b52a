#include "base/detach.h"

#include <signal.h>
#include <sys/prctl.h>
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
