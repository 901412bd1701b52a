/*
 * meddle [PID]: tries each way of reaching into a process, and prints the names of those that work.
 * Without PID, it takes a child of its own.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

static void report(const char *name, long result)
{
	if (result >= 0)
		puts(name);
}

static int open_memory(pid_t pid, int access)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/mem", pid);

	int fd = open(path, access | O_CLOEXEC);

	return fd < 0 ? fd : close(fd);
}

int main(int argc, char **argv)
{
	const struct rlimit none = { 0, 0 };
	pid_t pid = argc > 1 ? (pid_t)strtol(argv[1], NULL, 10) : fork();

	if (pid == 0)
		pause();
	if (pid <= 0)
		return 1;
	report("read-memory", open_memory(pid, O_RDONLY));
	report("write-memory", open_memory(pid, O_WRONLY));
	report("prlimit", prlimit(pid, RLIMIT_NOFILE, &none, NULL));
	report("ptrace", ptrace(PTRACE_SEIZE, pid, 0L, 0L));
	return argc > 1 ? 0 : kill(pid, SIGKILL);
}
