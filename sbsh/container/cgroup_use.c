/* What only programs other than sbshd do with a cgroup, such as joining it and reading counters. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "container/cgroup.h"

#define COUNTER_FILE_MAX 4096

int cgroup_join(const struct cgroup *cgroup, struct error *err)
{
	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		if (cgroup->join_fds[i] >= 0 && write(cgroup->join_fds[i], "0", 1) < 0)
			return error_set(err, errno, "cannot join %s", cgroup->dirs[i].path);
	return 0;
}

/* The number that follows label in a file of the memory controller, or 0. */
static uint64_t memory_counter(const struct cgroup *cgroup, const char *v1_file,
                               const char *v2_file, const char *label)
{
	const struct cgroup_dir *dir = &cgroup->dirs[CONTROLLER_MEMORY];
	auto_buf struct buf text = { 0 };

	if (!dir->path)
		return 0;

	auto_free char *path = xasprintf("%s/%s", dir->path, dir->v2 ? v2_file : v1_file);

	if (file_read(AT_FDCWD, path, COUNTER_FILE_MAX, &text) < 0)
		return 0;

	const char *found = strstr(buf_str(&text), label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

bool cgroup_ran_out_of_memory(const struct cgroup *cgroup)
{
	return memory_counter(cgroup, "memory.oom_control", "memory.events", "\noom_kill ") > 0;
}

uint64_t cgroup_peak_memory(const struct cgroup *cgroup)
{
	return memory_counter(cgroup, "memory.max_usage_in_bytes", "memory.peak", "");
}

void cgroup_home_free(struct cgroup_home *home)
{
	for (size_t i = 0; i < CONTROLLER_COUNT; i++)
		free(take_ptr(&home->dirs[i].path));
}
