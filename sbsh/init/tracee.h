/* Reading and ending a process that is stopped at PTRACE_EVENT_EXEC. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strv.h"

/* The kernel allows arguments three quarters of 8 MiB at most. */
#define ARGUMENT_BYTES_MAX (8UL * 1024 * 1024)
#define SMALLEST_PAGE 4096

struct loaded {
	int exe_fd;
	int cwd_fd;
	char exe_path[PATH_MAX];
	char asked[PATH_MAX];
	struct strv argv;
};

/* Fills in what it can. Call loaded_free() whatever the result. */
int tracee_inspect(pid_t pid, struct loaded *ret_loaded, struct error *err);
void loaded_free(struct loaded *loaded);

/* An AT_ value that the kernel gave the program. proc_fd is its directory in /proc. */
int tracee_auxv(int proc_fd, uint64_t type, uintptr_t *ret_value);

/*
 * Makes the process write a message, if there is one, to its standard error and exit with status as
 * soon as it is resumed; failing that, kills it. Returns whether it will write the message.
 */
bool tracee_evict(pid_t pid, unsigned char status, const char *message);

/* Overwrites the path in AT_EXECFN with "/proc/", or failing that, kills the process. */
void tracee_hide_asked(pid_t pid);

/* The process's parent; 0 if it is gone. */
pid_t tracee_parent(pid_t pid);
