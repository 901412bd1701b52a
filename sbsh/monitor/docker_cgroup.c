/* The account's cgroup under Docker, which becomes the parent of each of its containers. */
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "monitor/docker.h"

#define UNIT_DIR "/run/systemd/system"

/*
 * Docker makes a missing parent in every hierarchy and never removes it. The last command does, and
 * a placeholder keeps it from doing so while Docker is starting another's container.
 */
static void plan_placeholders(struct docker *docker)
{
	glob_t found = { 0 };

	/* The one hierarchy of cgroup v2, or else those of v1. */
	int result = glob(CGROUP_ROOT "/cgroup.procs", 0, NULL, &found);

	if (result == GLOB_NOMATCH)
		result = glob(CGROUP_ROOT "/*/cgroup.procs", 0, NULL, &found);
	if (result == GLOB_NOSPACE)
		out_of_memory();
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = found.gl_pathv[i];

		if (access(file, W_OK) == 0)
			strv_push(&docker->placeholders,
			          xasprintf("%.*s%s/sbsh-%s", (int)(strrchr(file, '/') - file),
			                    file, docker->cgroup_parent, docker->id));
	}
	globfree(&found);
}

void docker_cgroup_plan(struct docker *docker, enum cgroup_driver driver, const char *name)
{
	if (driver == CGROUP_DRIVER_SYSTEMD) {
		docker->cgroup_parent = xasprintf("%s.slice", name);
	} else if (driver == CGROUP_DRIVER_CGROUPFS) {
		docker->cgroup_parent = xasprintf("/docker/%s", name);
		plan_placeholders(docker);
	}
}

static void format_slice(const struct limits *account, struct buf *unit)
{
	buf_printf(unit,
	           "[Unit]\nDescription=An account's sbsh containers\nStopWhenUnneeded=yes\n"
	           "[Slice]\nMemorySwapMax=0\nCPUWeight=%" PRIu64 "\n",
	           cgroup_cpu_weight(account));
	if (account->memory.value > 0)
		buf_printf(unit, "MemoryMax=%" PRIu64 "\n", account->memory.value);
	if (account->millicpus.value > 0)
		buf_printf(unit, "CPUQuota=%" PRIu64 ".%" PRIu64 "%%\n",
		           account->millicpus.value / 10, account->millicpus.value % 10);
}

/*
 * Without a unit, systemd would reset the slice's limits whenever it reloads, and keep the slice
 * when it is empty. The name follows from the limits, so a unit that exists is right.
 */
static int write_slice(const struct docker *docker, const struct limits *account, struct error *err)
{
	auto_free char *path = xasprintf(UNIT_DIR "/%s", docker->cgroup_parent);
	auto_free char *draft = xasprintf(UNIT_DIR "/.sbsh-%s", docker->id);
	auto_buf struct buf unit = { 0 };

	if (access(path, F_OK) == 0)
		return 0;
	format_slice(account, &unit);

	int result = file_create(AT_FDCWD, draft, 0644, buf_str(&unit));

	if (result == 0 && (chmod(draft, 0644) < 0 || rename(draft, path) < 0))
		result = -errno;
	unlink(draft);
	return result < 0 ? error_set(err, -result, "cannot write %s", path) : 0;
}

int docker_cgroup_prepare(const struct docker *docker, const struct limits *account,
                          struct error *err)
{
	if (docker->cgroup_parent && docker->cgroup_parent[0] != '/')
		return write_slice(docker, account, err);
	for (size_t i = 0; i < docker->placeholders.len; i++) {
		const char *path = docker->placeholders.items[i];
		int result = cgroup_make_dir(path);

		if (result < 0)
			return error_set(err, -result, "cannot set up the cgroup %s", path);
	}
	return 0;
}
