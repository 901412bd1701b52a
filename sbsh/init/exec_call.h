/*
 * Reads an execve() or execveat() that waits in a seccomp notification. Another thread can still
 * change the arguments or the file, so the result is fit for a record and not for a verdict.
 */
#pragma once

#include <linux/seccomp.h>
#include <sys/types.h>

#include "base/strv.h"

struct exec_call {
	pid_t pid; /* Of the process, whichever of its threads has called. */
	pid_t parent;
	char *path; /* Canonical; as the caller gave it where init cannot follow it. */
	struct strv argv;
};

/*
 * Returns 0; -EPERM if the caller's memory is closed to init; or the error that the kernel would
 * give, such as -ENOENT along the PATH. Call exec_call_free() whatever the result.
 */
int exec_call_read(const struct seccomp_notif *request, struct exec_call *ret_call);
void exec_call_free(struct exec_call *call);
