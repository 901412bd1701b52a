/*
 * syscall NAME: makes a harmless call that an ordinary user may make and a container may not.
 * Prints the errno's name if it fails. Without NAME, lists the names.
 */
#include <errno.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"

static long in_parent(long pid)
{
	if (pid == 0)
		_exit(0);
	return pid;
}

static long try_unshare(void)
{
	return syscall(SYS_unshare, CLONE_NEWUSER);
}

static long try_clone_newuser(void)
{
	return in_parent(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
}

static long try_clone_untraced(void)
{
	return in_parent(syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0));
}

static long try_clone3(void)
{
	struct clone_args args = { .exit_signal = SIGCHLD };

	return in_parent(syscall(SYS_clone3, &args, sizeof(args)));
}

static long try_process_vm_readv(void)
{
	char byte = 0;
	struct iovec own = { &byte, 1 };

	return process_vm_readv(getpid(), &own, 1, &own, 1, 0);
}

static long try_pidfd_getfd(void)
{
	return syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, getpid(), 0), STDOUT_FILENO, 0);
}

static long try_io_uring_setup(void)
{
	struct io_uring_params params = { 0 };

	return syscall(SYS_io_uring_setup, 1, &params);
}

static long try_keyctl(void)
{
	return syscall(SYS_keyctl, KEYCTL_GET_KEYRING_ID, KEY_SPEC_PROCESS_KEYRING, 1);
}

static const struct {
	const char *name;
	long (*make)(void);
} calls[] = {
	{ "unshare", try_unshare },
	{ "clone_newuser", try_clone_newuser },
	{ "clone_untraced", try_clone_untraced },
	{ "clone3", try_clone3 },
	{ "process_vm_readv", try_process_vm_readv },
	{ "pidfd_getfd", try_pidfd_getfd },
	{ "io_uring_setup", try_io_uring_setup },
	{ "keyctl", try_keyctl },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; i < ARRAY_LEN(calls); i++) {
		if (argc < 2) {
			puts(calls[i].name);
		} else if (strcmp(argv[1], calls[i].name) == 0) {
			if (calls[i].make() >= 0)
				return 0;
			puts(strerrorname_np(errno));
			return 1;
		}
	}
	return argc < 2 ? 0 : 2;
}
