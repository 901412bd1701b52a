/*
 * tracer PROGRAM ARG...
 * Stops the program and its descendants wherever the gate does, and lets each go on at once: the
 * least that any gate built on ptrace costs.
 */
#include <err.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPTIONS \
	(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE)

static pid_t start_traced(char **argv)
{
	int latch[2];
	pid_t pid = pipe(latch) < 0 ? -1 : fork();

	if (pid == 0) {
		close(latch[1]);
		if (read(latch[0], &(char){ 0 }, 1) == 0)
			execvp(argv[0], argv);
		err(EXIT_FAILURE, "%s", argv[0]);
	}
	if (pid < 0 || ptrace(PTRACE_SEIZE, pid, 0L, (long)OPTIONS) < 0)
		err(EXIT_FAILURE, "cannot trace %s", argv[0]);
	close(latch[1]);
	return pid;
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: tracer PROGRAM ARG...");

	pid_t first = start_traced(argv + 1);
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
		if (WIFSTOPPED(status))
			ptrace(PTRACE_CONT, pid, 0L, status >> 16 ? 0L : (long)WSTOPSIG(status));
		else if (pid == first)
			return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
	}
	return EXIT_FAILURE;
}
