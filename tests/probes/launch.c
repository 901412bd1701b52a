/*
 * launch WAY PATH ARG...: starts a program in a way that a shell cannot, and ends with its status.
 * Prints the errno's name, and ends with 1, if that way is closed.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"

#define RACERS 8

static char **command;

static _Noreturn void give_up(void)
{
	dprintf(STDOUT_FILENO, "%s\n", strerrorname_np(errno));
	_exit(1);
}

static long must(long result)
{
	if (result < 0)
		give_up();
	return result;
}

static _Noreturn void become(void)
{
	execv(command[0], command);
	give_up();
}

static _Noreturn void follow_child(void)
{
	int status = 0;

	must(wait(&status));
	_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void become_in_child(long pid)
{
	if (must(pid) == 0)
		become();
	follow_child();
}

static void by_descriptor(void)
{
	execveat((int)must(open(command[0], O_PATH | O_CLOEXEC)), "", command, environ,
	         AT_EMPTY_PATH);
}

static void by_directory(void)
{
	execveat((int)must(open("/", O_PATH | O_CLOEXEC)), command[0] + 1, command, environ, 0);
}

static void by_memfd(void)
{
	int file = (int)must(open(command[0], O_RDONLY | O_CLOEXEC));
	int copy = (int)must(memfd_create(command[0], MFD_CLOEXEC));

	while (must(sendfile(copy, file, NULL, 1 << 20)) > 0)
		continue;
	fexecve(copy, command, environ);
}

static void *become_in_thread(void *barrier)
{
	pthread_barrier_wait(barrier);
	become();
}

static void race(unsigned threads)
{
	static pthread_barrier_t barrier;
	pthread_t thread;

	pthread_barrier_init(&barrier, NULL, threads);
	for (unsigned i = 0; i < threads; i++)
		must(-pthread_create(&thread, NULL, become_in_thread, &barrier));
	pthread_exit(NULL);
}

static void by_thread(void)
{
	race(1);
}

static void by_threads(void)
{
	race(RACERS);
}

static void by_spawn(void)
{
	pid_t pid;

	errno = posix_spawn(&pid, command[0], NULL, NULL, command, environ);
	must(-errno);
	follow_child();
}

/* The grandchild starts the program once it is an orphan, in a session of its own. */
static void by_double_fork(void)
{
	int gone[2];
	char byte;

	must(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0));
	must(pipe2(gone, O_CLOEXEC));
	if (must(fork()) == 0) {
		must(setsid());
		if (must(fork()) != 0)
			_exit(0);
		close(gone[1]);
		must(read(gone[0], &byte, 1));
		become();
	}
	must(wait(NULL));
	close(gone[1]);
	follow_child();
}

static void by_untraced_clone(void)
{
	become_in_child(syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0));
}

static void by_clone3(void)
{
	struct clone_args args = { .flags = CLONE_UNTRACED, .exit_signal = SIGCHLD };

	become_in_child(syscall(SYS_clone3, &args, sizeof(args)));
}

/* The gate ends a refused program by making it call exit_group(), which this filter turns down. */
static void by_own_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 126, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { ARRAY_LEN(code), code };

	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
	become();
}

/* Holds a seccomp listener meanwhile, of which a process can have only one. */
static void by_own_listener(void)
{
	struct sock_filter code[] = { BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW) };
	struct sock_fprog filter = { ARRAY_LEN(code), code };

	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	must(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
	             &filter));
	become_in_child(fork());
}

static void by_undumpable(void)
{
	must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0));
	become();
}

/* The kernel can read such a page on behalf of its owner, but not for another process. */
static void by_write_only_path(void)
{
	char *page = mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		give_up();
	snprintf(page, 4096, "%s", command[0]);
	execv(page, command);
}

#ifdef __x86_64__
#define I386_EXECVE 11L
#define X32_EXECVE (0x40000000L | 520)

/* These calls take 32-bit pointers. The arguments are left out. */
static char *low_path(void)
{
	char *low = mmap(NULL, 4096, PROT_READ | PROT_WRITE,
	                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	if (low == MAP_FAILED)
		give_up();
	snprintf(low, 4096, "%s", command[0]);
	return low;
}

static void by_i386_call(void)
{
	long result = I386_EXECVE;

	__asm__ volatile("int $0x80" : "+a"(result) : "b"(low_path()), "c"(0), "d"(0) : "memory");
	errno = (int)-result;
}

static void by_x32_call(void)
{
	syscall(X32_EXECVE, low_path(), 0, 0);
}
#endif

static const struct {
	const char *name;
	void (*start)(void);
} ways[] = {
	{ "descriptor", by_descriptor },
	{ "directory", by_directory },
	{ "memfd", by_memfd },
	{ "thread", by_thread },
	{ "threads", by_threads },
	{ "spawn", by_spawn },
	{ "double-fork", by_double_fork },
	{ "untraced-clone", by_untraced_clone },
	{ "clone3", by_clone3 },
	{ "own-filter", by_own_filter },
	{ "own-listener", by_own_listener },
	{ "undumpable", by_undumpable },
	{ "write-only-path", by_write_only_path },
#ifdef __x86_64__
	{ "i386-call", by_i386_call },
	{ "x32-call", by_x32_call },
#endif
};

int main(int argc, char **argv)
{
	command = argv + 2;
	for (size_t i = 0; argc > 2 && i < ARRAY_LEN(ways); i++) {
		if (strcmp(argv[1], ways[i].name) == 0) {
			ways[i].start();
			give_up();
		}
	}
	return 2;
}
