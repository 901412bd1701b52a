#include "container/container.h"

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/contract.h"
#include "base/fd.h"
#include "container/apparmor.h"
#include "container/root.h"
#include "container/userns.h"
#include "wire/messages.h"

#define NAMESPACES \
	(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)
#define STOP_PATIENCE_MS 2000

static int map_ids(const struct container_spec *spec, struct error *err)
{
	return userns_map_ids(spec->account, err);
}

static int enter_cgroup(const struct container_spec *spec, struct error *err)
{
	int result = cgroup_join(spec->cgroup, err);

	if (result == 0 && unshare(CLONE_NEWCGROUP) < 0)
		return userns_failure(errno, err);
	return result;
}

static int set_up_network(const struct container_spec *spec, struct error *err)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
	auto_close int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	(void)spec;
	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		return error_set(err, errno, "cannot bring up the container's loopback");
	if (sethostname(INSIDE_HOST, sizeof(INSIDE_HOST) - 1) < 0 || setdomainname("", 0) < 0)
		return error_set(err, errno, "cannot name the container");
	return 0;
}

static int lower_rlimit(int resource, rlim_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -errno;
	if (value < limit.rlim_max)
		limit.rlim_max = value;
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(resource, &limit) < 0 ? -errno : 0;
}

/*
 * The kernel ignores a limit of 0 when core dumps go to a pipe, but takes 1 to mean none at all.
 * Where the limit cannot be raised to 1, or dumps go to a socket, the empty filter still keeps
 * memory out of them.
 */
static int forbid_core_dumps(const struct container_spec *spec, struct error *err)
{
	int result = file_write(AT_FDCWD, "/proc/self/coredump_filter", "0");

	(void)spec;
	if (result == 0 || result == -ENOENT)
		result = lower_rlimit(RLIMIT_CORE, 1);
	return result < 0 ? error_set(err, -result, "cannot switch core dumps off") : 0;
}

/* What an rlimit must hold in place of a cgroup; 0 for nothing. */
static uint64_t fallback_limit(const struct profile *profile, const struct cgroup *cgroup,
                               enum controller controller)
{
	if (cgroup->dirs[controller].path || controller == CONTROLLER_CPU ||
	    !backend_traits[profile->backend].falls_back_to_rlimits)
		return 0;
	if (controller == CONTROLLER_PIDS)
		return profile->limits.pids.value;
	/* The sanitisers, which these settings are for, map terabytes that they never touch. */
	if (profile->options->mode == MODE_UNTRACED || profile->options->traces_on_need)
		return 0;
	return profile->limits.memory.value;
}

const char *container_limit_kind(const struct profile *profile, const struct cgroup *cgroup,
                                 enum controller controller)
{
	if (cgroup->dirs[controller].path)
		return cgroup->dirs[controller].v2 ? "cgroup v2" : "cgroup v1";
	return fallback_limit(profile, cgroup, controller) ? "rlimit" : "none";
}

static int fall_back_to_rlimits(const struct container_spec *spec, struct error *err)
{
	uint64_t memory = fallback_limit(spec->profile, spec->cgroup, CONTROLLER_MEMORY);
	uint64_t pids = fallback_limit(spec->profile, spec->cgroup, CONTROLLER_PIDS);
	int result = memory ? lower_rlimit(RLIMIT_DATA, memory) : 0;

	if (result == 0 && pids)
		result = lower_rlimit(RLIMIT_NPROC, pids);
	return result < 0 ? error_set(err, -result, "cannot set resource limits") : 0;
}

/* Init sets no_new_privs, which here would keep it from entering its AppArmor profile. */
static int drop_privileges(const struct container_spec *spec, struct error *err)
{
	cap_t none = cap_init();
	int result = none ? 0 : -1;
	cap_value_t cap = 0;

	(void)spec;
	/* Up to the first that the kernel does not know. cap_max_bits() takes any error for that.
	 */
	while (result == 0 && cap_drop_bound(cap) == 0)
		cap++;
	if (errno != EINVAL || cap <= CAP_AUDIT_READ)
		result = -1;
	/* This mode empties the ambient set and locks the securebits. */
	if (result < 0 || cap_set_mode(CAP_MODE_PURE1E_INIT) < 0 || cap_set_proc(none) < 0)
		result = error_set(err, errno, "cannot drop capabilities");
	cap_free(none);
	return result;
}

static int (*const steps[])(const struct container_spec *spec, struct error *err) = {
	map_ids,           enter_cgroup, /* Early, so that all that follows is charged to it. */
	forbid_core_dumps,               /* While /proc can still be written. */
	set_up_network,    root_enter,   fall_back_to_rlimits,
	drop_privileges, /* Last, since the others need the capabilities. */
};

static int exec_init(int init_fd, struct channel *channel, struct error *err)
{
	static char name[] = "sbsh-init";
	char *const argv[] = { name, NULL };
	char *const envp[] = { NULL };
	/* Either descriptor may already have the number that init expects. */
	auto_close int program = fcntl(init_fd, F_DUPFD_CLOEXEC, INIT_CHANNEL_FD + 1);

	if (program >= 0 && dup2(channel->fd, INIT_CHANNEL_FD) >= 0 &&
	    close_range(INIT_CHANNEL_FD + 1, ~0U, CLOSE_RANGE_CLOEXEC) == 0 &&
	    fcntl(INIT_CHANNEL_FD, F_SETFD, 0) == 0)
		fexecve(program, argv, envp);
	return error_set(err, errno, "cannot start sbsh-init");
}

static _Noreturn void become_init(const struct container_spec *spec, struct channel *channel)
{
	struct error err;
	int result = 0;

	umask(022);
	for (size_t i = 0; i < ARRAY_LEN(steps) && result == 0; i++)
		result = steps[i](spec, &err);
	if (result == 0)
		exec_init(spec->init_fd, channel, &err);
	failure_send(channel, MESSAGE_FAILED, err.text);
	_exit(STATUS_FAILED);
}

int container_start(const struct container_spec *spec, struct container *ret_container,
                    struct error *err)
{
	auto_channel struct channel inner = channel_of(-1);
	struct container container = { .pidfd = -1 };
	int result = apparmor_prepare(spec->profile->apparmor_required, err);

	if (result < 0)
		return result;
	if ((result = channel_pair(&container.channel, &inner)) < 0)
		return error_set(err, -result, "cannot make a socket for the container");

	/* With no stack of its own, clone() returns twice like fork(). */
	long pid = syscall(SYS_clone, NAMESPACES | CLONE_PIDFD | SIGCHLD, NULL, &container.pidfd,
	                   NULL, NULL);

	if (pid > 0) {
		*ret_container = container;
		return 0;
	}
	channel_close(&container.channel);
	if (pid == 0)
		become_init(spec, &inner);
	return userns_failure(errno, err);
}

struct container container_adopt(int pidfd, int channel_fd, const char *workspace)
{
	struct container container = { pidfd, channel_of(channel_fd) };
	auto_buf struct buf body = { 0 };

	pack_str(&body, workspace);
	/* If this fails, init has died, as the next read will show. */
	channel_send(&container.channel, MESSAGE_ENTER, &body, NULL);
	return container;
}

void container_stop(struct container *container)
{
	siginfo_t info;

	/* The kernel ends a PID namespace with its init, and reports init's death last. */
	pidfd_send_signal(container->pidfd, SIGKILL, NULL, 0);
	if (TEMP_FAILURE_RETRY(waitid(P_PIDFD, (id_t)container->pidfd, &info, WEXITED)) < 0) {
		/* Docker's init is no child of ours. If the signal was refused, it exits at this.
		 */
		shutdown(container->channel.fd, SHUT_RDWR);
		poll(&(struct pollfd){ container->pidfd, POLLIN, 0 }, 1, STOP_PATIENCE_MS);
	}
	fd_close(&container->pidfd);
}
