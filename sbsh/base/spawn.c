#include "base/spawn.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/detach.h"
#include "base/fd.h"
#include "base/helper.h"
#include "base/signals.h"

#define SPARE_FD (SPAWN_FIRST_FD + SPAWN_FDS_MAX)
/*
 * An exec lets the new user trace the process, unless it holds a capability that the tracer lacks.
 * So each program holds this one until spawn_begin() has barred tracing.
 */
#define TRACE_GUARD CAPABILITY(CAP_SYS_CHROOT)

static const char *pinned_names[SPAWN_PINS_MAX];
static int pinned_fds[SPAWN_PINS_MAX];

/* The name's index, or else the first that is unused. The last is never used. */
static size_t find_pin(const char *name)
{
	size_t i = 0;

	while (pinned_names[i] && strcmp(pinned_names[i], name) != 0)
		i++;
	return i;
}

int spawn_pin(const char *name, struct error *err)
{
	size_t i = find_pin(name);

	if (i == SPAWN_PINS_MAX - 1)
		return error_msg(err, "too many helper programs");
	if (!pinned_names[i])
		TRY(pinned_fds[i] = helper_open(name, err));
	pinned_names[i] = name;
	return pinned_fds[i];
}

const int *spawn_pinned_fds(void)
{
	return pinned_fds;
}

static int set_capabilities(uint32_t held, uint32_t inheritable)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { held, held, inheritable } };

	return (int)syscall(SYS_capset, &header, sets);
}

static int change_user(const struct user_ids *user, uint32_t capabilities, struct error *err)
{
	if (user->uid == 0 || user->uid == (uid_t)-1 || user->gid == (gid_t)-1)
		return error_msg(err, "no helper program runs as root");
	if (prctl(PR_SET_KEEPCAPS, 1) < 0 || setgroups(user->group_count, user->groups) < 0 ||
	    setresgid(user->gid, user->gid, user->gid) < 0 ||
	    setresuid(user->uid, user->uid, user->uid) < 0 ||
	    set_capabilities(capabilities, capabilities) < 0)
		return error_set(err, errno, "cannot become user %u", user->uid);
	for (int number = 0; number < 32; number++)
		if ((capabilities & CAPABILITY(number)) &&
		    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0) < 0)
			return error_set(err, errno, "cannot pass on capability %d", number);
	return 0;
}

/* By way of spare numbers, since a descriptor may have the number that another is to get. */
static int place_fds(const int *fds, size_t count, struct error *err)
{
	int spare[SPAWN_FDS_MAX];

	if (count > SPAWN_FDS_MAX || close_range(SPAWN_FIRST_FD, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
		return error_msg(err, "cannot close the descriptors that are not passed on");
	for (size_t i = 0; i < count; i++)
		if (fds[i] >= 0 && (spare[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, SPARE_FD)) < 0)
			return error_set(err, errno, "cannot pass on a descriptor");
	for (size_t i = 0; i < count; i++)
		if (fds[i] >= 0 && dup2(spare[i], SPAWN_FIRST_FD + (int)i) < 0)
			return error_set(err, errno, "cannot pass on a descriptor");
	return 0;
}

static int leave_context(struct error *err)
{
	setsid();
	signals_reset();
	if (fd_silence_standard() < 0 || chdir("/") < 0)
		return error_set(err, errno, "cannot leave the caller's streams and directory");
	return 0;
}

static int exec_program(const struct spawn *request, int program_fd, struct error *err)
{
	auto_close int program = fcntl(program_fd, F_DUPFD_CLOEXEC, SPARE_FD);

	TRY(place_fds(request->fds, request->fd_count, err));
	if (!request->keeps_context)
		TRY(leave_context(err));
	if (request->locks_memory)
		(void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	if (geteuid() == 0)
		TRY(change_user(&request->user, request->capabilities | TRACE_GUARD, err));
	fexecve(program, request->argv, request->keeps_context ? environ : (char *[]){ NULL });
	return error_set(err, errno, "cannot start %s", request->argv[0]);
}

static int open_program(const struct spawn *request, struct error *err)
{
	const char *name = request->program ? request->program : request->argv[0];
	size_t i = find_pin(name);

	if (!pinned_names[i])
		return helper_open(name, err);

	int fd = fcntl(pinned_fds[i], F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? error_set(err, errno, "cannot open %s", name) : fd;
}

int spawn_exec(const struct spawn *request, struct error *err)
{
	auto_close int program_fd = open_program(request, err);

	TRY(program_fd);
	return exec_program(request, program_fd, err);
}

pid_t spawn(const struct spawn *request, struct error *err)
{
	auto_close int program_fd = open_program(request, err);

	TRY(program_fd);

	pid_t pid = fork();

	if (pid == 0) {
		int stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, SPARE_FD);

		exec_program(request, program_fd, err);
		dprintf(stderr_fd, "sbsh: %s\n", err->text);
		_exit(STATUS_FAILED);
	}
	return pid < 0 ? error_set(err, errno, "cannot start %s", request->argv[0]) : pid;
}

/* Root's processes and supervisors wait for all children. agent-sandbox saves the second fork. */
int spawn_orphan(const struct spawn *request, struct error *err)
{
	int adopts = 0;

	if (geteuid() != 0 && prctl(PR_GET_CHILD_SUBREAPER, &adopts) == 0 && !adopts)
		return spawn(request, err);

	int forked = process_fork_orphan();

	if (forked == 0)
		_exit(spawn_exec(request, err) < 0);
	return forked < 0 ? error_set(err, -forked, "cannot start %s", request->argv[0]) : 0;
}

void spawn_stop(pid_t *pid)
{
	if (*pid > 0 && kill(*pid, SIGKILL) == 0)
		TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
	*pid = 0;
}

int spawn_begin(const char *name, uint32_t capabilities, struct error *err)
{
	if (prctl(PR_SET_DUMPABLE, 0, UNDUMPABLE_BY_SBSH) < 0 || prctl(PR_SET_NAME, name) < 0 ||
	    close_range(SPAWN_FIRST_FD, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
	    set_capabilities(capabilities, 0) < 0)
		return error_set(err, errno, "%s cannot give up its rights", name);
	return 0;
}
