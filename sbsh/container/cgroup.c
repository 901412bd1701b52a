#include "container/cgroup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"

#define DEFAULT_SHARES 1024
#define DEFAULT_WEIGHT 100
#define WEIGHT_MAX 10000
#define REMOVE_PATIENCE_MS 2000
#define ACCOUNT_PREFIX "sbsh-user"
/* For parked containers, so that a command that runs alone meets its own limit first. */
#define ACCOUNT_MARGIN_BYTES (8UL << 20)
#define FNV_BASIS 2166136261U
#define FNV_PRIME 16777619U
#define MKDIR_ATTEMPTS_MAX 100

static int set_number(int dir, const char *file, uint64_t value)
{
	auto_free char *text = xasprintf("%" PRIu64, value);

	return file_write(dir, file, text);
}

/* For files that a kernel without swap accounting lacks. */
static int set_if_present(int dir, const char *file, uint64_t value)
{
	int result = set_number(dir, file, value);

	return result == -ENOENT ? 0 : result;
}

static int limit_memory_v1(int dir, const struct limits *limits)
{
	uint64_t bytes = limits->memory.value;

	TRY(set_number(dir, "memory.swappiness", 0));
	if (bytes == 0)
		return 0;
	TRY(set_number(dir, "memory.limit_in_bytes", bytes));
	return set_if_present(dir, "memory.memsw.limit_in_bytes", bytes);
}

static int limit_memory_v2(int dir, const struct limits *limits)
{
	TRY(set_if_present(dir, "memory.swap.max", 0));
	return limits->memory.value ? set_number(dir, "memory.max", limits->memory.value) : 0;
}

static uint64_t quota_us(const struct limits *limits)
{
	return limits->millicpus.value * CPU_PERIOD_US / 1000;
}

static int limit_cpu_v1(int dir, const struct limits *limits)
{
	TRY(set_number(dir, "cpu.shares", limits->cpu_shares.value));
	return quota_us(limits) ? set_number(dir, "cpu.cfs_quota_us", quota_us(limits)) : 0;
}

uint64_t cgroup_cpu_weight(const struct limits *limits)
{
	return MIN(limits->cpu_shares.value * DEFAULT_WEIGHT / DEFAULT_SHARES, WEIGHT_MAX) ?: 1;
}

static int limit_cpu_v2(int dir, const struct limits *limits)
{
	TRY(set_number(dir, "cpu.weight", cgroup_cpu_weight(limits)));
	return quota_us(limits) ? set_number(dir, "cpu.max", quota_us(limits)) : 0;
}

static int limit_pids(int dir, const struct limits *limits)
{
	return limits->pids.value ? set_number(dir, "pids.max", limits->pids.value) : 0;
}

static int (*const limiters[CONTROLLER_COUNT][2])(int dir, const struct limits *limits) = {
	[CONTROLLER_MEMORY] = { limit_memory_v1, limit_memory_v2 },
	[CONTROLLER_CPU] = { limit_cpu_v1, limit_cpu_v2 },
	[CONTROLLER_PIDS] = { limit_pids, limit_pids },
};

static bool is_asked(struct limit limit)
{
	return limit.asked && limit.value > 0;
}

/* The key by which the policy depends on a controller, or NULL. */
static const char *asking_key(const struct limits *limits, enum controller controller)
{
	if (controller == CONTROLLER_MEMORY)
		return is_asked(limits->memory) ? "memory" : NULL;
	if (controller == CONTROLLER_PIDS)
		return is_asked(limits->pids) ? "pids" : NULL;
	if (is_asked(limits->millicpus))
		return "cpus";
	return is_asked(limits->cpu_shares) ? "cpu_shares" : NULL;
}

char *cgroup_account_name(uid_t uid, const struct limits *limits)
{
	const uint64_t values[] = { limits->memory.value, limits->millicpus.value,
		                    limits->cpu_shares.value };
	uint32_t hash = FNV_BASIS;

	for (size_t i = 0; i < sizeof(values); i++)
		hash = (hash ^ (uint8_t)(values[i / 8] >> (i % 8 * 8))) * FNV_PRIME;
	return xasprintf(ACCOUNT_PREFIX "%u.%08" PRIx32, uid, hash);
}

/* `pids` stays each command's, or one fork storm would keep the account from running anything. */
struct limits cgroup_account_limits(const struct limits *limits)
{
	struct limits account = *limits;

	if (account.memory.value > 0)
		account.memory.value += ACCOUNT_MARGIN_BYTES;
	account.pids.value = 0;
	return account;
}

struct cgroup cgroup_none(void)
{
	struct cgroup cgroup = { 0 };

	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		cgroup.join_fds[i] = -1;
	return cgroup;
}

void cgroup_plan(const struct cgroup_home *home, const char *account_name, const char *id,
                 struct cgroup *ret_cgroup)
{
	*ret_cgroup = cgroup_none();
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		const struct cgroup_dir *top = &home->dirs[i];

		if (top->path)
			ret_cgroup->dirs[i] = (struct cgroup_dir){
				xasprintf("%s/%s/sbsh-%s", top->path, account_name, id), top->v2
			};
	}
}

/* The parent of a command's cgroup if that is an account's, or NULL. The caller frees it. */
static char *account_dir(const char *path)
{
	auto_free char *parent = xstrndup(path, (size_t)(path_name(path) - path) - 1);

	return text_after(path_name(parent), ACCOUNT_PREFIX) ? take_ptr(&parent) : NULL;
}

/* Until the account's cgroup has this child, a command that ends can remove it. */
int cgroup_make_dir(const char *path)
{
	int result = -ENOENT;

	for (int i = 0; i < MKDIR_ATTEMPTS_MAX && (result == -ENOENT || result == -ENODEV); i++)
		result = dir_create(AT_FDCWD, path, 0755);
	return result;
}

/* Every command sets the same values, since the one that made the directory may not have yet. */
static int limit_account(const struct cgroup_dir *own, enum controller controller,
                         const struct limits *account)
{
	auto_free char *path = account_dir(own->path);
	auto_free char *enable = xasprintf("+%s", controller_names[controller]);

	if (!path)
		return 0;

	auto_close int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return -errno;
	TRY(limiters[controller][own->v2](dir, account));
	return own->v2 ? file_write(dir, "cgroup.subtree_control", enable) : 0;
}

static bool shares_earlier_dir(const struct cgroup *cgroup, enum controller controller)
{
	for (size_t i = 0; i < controller; i++)
		if (cgroup->dirs[i].path &&
		    streq(cgroup->dirs[i].path, cgroup->dirs[controller].path))
			return true;
	return false;
}

static int set_up(struct cgroup *cgroup, enum controller controller, const struct limits *limits,
                  const struct limits *account)
{
	const struct cgroup_dir *own = &cgroup->dirs[controller];
	bool shared = shares_earlier_dir(cgroup, controller);

	if (!shared)
		TRY(cgroup_make_dir(own->path));
	TRY(limit_account(own, controller, account));

	auto_close int dir = open(own->path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return -errno;
	TRY(limiters[controller][own->v2](dir, limits));
	if (shared)
		return 0;
	/* Moving one thread spares v1 the global lock, and its wait, that moving a process takes.
	 */
	cgroup->join_fds[controller] =
		openat(dir, own->v2 ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);
	return cgroup->join_fds[controller] < 0 ? -errno : 0;
}

static int no_cgroup(const char *key, enum controller controller, struct error *err)
{
	return error_msg(err,
	                 "the policy sets `%s`, but there is no %s cgroup to use; remove the key, "
	                 "or run in a delegated cgroup (systemd-run --scope -p Delegate=yes%s)",
	                 key, controller_names[controller], geteuid() ? " --user" : "");
}

int cgroup_create(struct cgroup *cgroup, const struct limits *limits, const struct limits *account,
                  struct error *err)
{
	for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
		const char *key = asking_key(limits, i);
		char **path = &cgroup->dirs[i].path;
		int result = *path ? set_up(cgroup, i, limits, account) : 0;

		if (key && !*path)
			return no_cgroup(key, i, err);
		if (key && result < 0)
			return error_set(err, -result, "cannot apply the policy's `%s` in %s", key,
			                 *path);
		if (is_shortage(-result))
			return error_set(err, -result, "cannot set up the cgroup %s", *path);
		if (result < 0)
			free(take_ptr(path));
	}
	return 0;
}

int cgroup_borrow(pid_t pid, const struct limits *limits, const struct limits *account,
                  struct cgroup *cgroup, struct error *err)
{
	static const char *const markers[CONTROLLER_COUNT][2] = {
		[CONTROLLER_MEMORY] = { "memory.limit_in_bytes", "memory.max" },
		[CONTROLLER_CPU] = { "cpu.shares", "cpu.weight" },
		[CONTROLLER_PIDS] = { "pids.max", "pids.max" },
	};

	for (enum controller i = 0; i < CONTROLLER_COUNT; i++) {
		struct cgroup_dir dir = cgroup_of_process(pid, i);
		auto_free char *marker = xasprintf("%s/%s", dir.path ?: "", markers[i][dir.v2]);

		if (dir.path && access(marker, F_OK) < 0)
			free(take_ptr(&dir.path));
		cgroup->dirs[i] = dir;
		if (!dir.path && asking_key(limits, i))
			return error_msg(
				err,
				"the policy sets `%s`, but Docker has no %s cgroup to use; "
				"remove the key, or see the warnings of `docker info`",
				asking_key(limits, i), controller_names[i]);

		int result = dir.path ? limit_account(&dir, i, account) : 0;

		if (result < 0)
			return error_set(err, -result, "cannot limit the cgroup above %s",
			                 dir.path);
	}
	return 0;
}

void cgroup_free(struct cgroup *cgroup)
{
	for (size_t i = 0; i < CONTROLLER_COUNT; i++) {
		free(take_ptr(&cgroup->dirs[i].path));
		fd_close(&cgroup->join_fds[i]);
	}
}

int cgroup_remove(const char *path)
{
	uint64_t deadline = clock_deadline(REMOVE_PATIENCE_MS);

	while (rmdir(path) < 0 && errno != ENOENT) {
		if (errno != EBUSY || clock_ms_until(deadline) == 0)
			return -errno;
		usleep(1000);
	}

	auto_free char *account = account_dir(path);

	/* It fails while another command has a cgroup there. */
	return account && rmdir(account) < 0 && is_shortage(errno) ? -errno : 0;
}
