#include "docker/config.h"

#include <inttypes.h>

#include "base/contract.h"
#include "container/apparmor.h"
#include "docker_seccomp.inc"

/*
 * This list replaces Docker's own. It covers what tells of the host whatever the namespace, and
 * /dev/mqueue, where anyone could write.
 */
static const char *const masked[] = {
	"/dev/mqueue",         "/proc/acpi",  "/proc/asound",      "/proc/cmdline",
	"/proc/interrupts",    "/proc/kcore", "/proc/key-users",   "/proc/keys",
	"/proc/latency_stats", "/proc/locks", "/proc/sched_debug", "/proc/scsi",
	"/proc/timer_list",    "/sys",
};

json_t *docker_bind(const char *source, const char *target)
{
	return json_pack("{s:s,s:s,s:s,s:b}", "Type", "bind", "Source", source, "Target", target,
	                 "ReadOnly", true);
}

json_t *docker_overlay(const char *layers, const char *target)
{
	json_t *driver =
		json_pack("{s:s,s:{s:s,s:s,s:s+}}", "Name", "local", "Options", "type", "overlay",
	                  "device", "overlay", "o", "ro,nosuid,nodev,lowerdir=", layers);

	/* Docker refuses ReadOnly here, but an overlay without an upper layer takes no writes. */
	return json_pack("{s:s,s:s,s:{s:b,s:o}}", "Type", "volume", "Target", target,
	                 "VolumeOptions", "NoCopy", true, "DriverConfig", driver);
}

static void set_number(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)value));
}

static void add_limits(json_t *host, const struct limits *limits)
{
	set_number(host, "Memory", limits->memory.value);
	set_number(host, "MemorySwap", limits->memory.value); /* Memory and swap together. */
	set_number(host, "MemorySwappiness", 0);
	set_number(host, "CpuShares", limits->cpu_shares.value);
	set_number(host, "CpuPeriod", CPU_PERIOD_US);
	set_number(host, "CpuQuota", limits->millicpus.value * CPU_PERIOD_US / 1000);
	set_number(host, "PidsLimit", limits->pids.value);
	/* The kernel ignores a limit of 0 when core dumps go to a pipe, but takes 1 to mean none.
	 */
	json_object_set_new(host, "Ulimits",
	                    json_pack("[{s:s,s:i,s:i}]", "Name", "core", "Soft", 1, "Hard", 1));
}

static void add_files(json_t *host, const struct profile *profile, json_t *mounts)
{
	const char *exec = profile->options->exec_writable ? "exec" : "noexec";
	auto_free char *tmpfs =
		xasprintf("rw,%s,nosuid,nodev,mode=1777,size=%" PRIu64, exec, profile->tmp_size);
	json_t *paths = json_array();

	for (size_t i = 0; i < ARRAY_LEN(masked); i++)
		json_array_append_new(paths, json_string(masked[i]));
	json_object_set_new(host, "MaskedPaths", paths);
	/* Or a process could rewrite another through /proc/PID/mem and so pass the gate. */
	json_object_set_new(host, "ReadonlyPaths", json_pack("[s]", "/proc"));
	json_object_set_new(host, "ReadonlyRootfs", json_true());
	json_object_set_new(
		host, "Tmpfs",
		json_pack("{s:s,s:s,s:s}", "/tmp", tmpfs, "/var/tmp", tmpfs, "/dev/shm", tmpfs));
	json_object_set(host, "Mounts", mounts);
}

static void add_privileges(json_t *host, const struct account *account, bool apparmor)
{
	json_t *options = json_pack("[s,s+]", "no-new-privileges", "seccomp=", docker_seccomp);
	json_t *groups = json_array();

	for (size_t i = 0; i < account->groups.len; i++)
		json_array_append_new(groups, json_sprintf("%u", account->gids[i]));
	json_object_set_new(host, "GroupAdd", groups);
	json_object_set_new(host, "CapDrop", json_pack("[s]", "ALL"));
	if (apparmor)
		json_array_append_new(options, json_string("apparmor=" APPARMOR_DOCKER_PROFILE));
	json_object_set_new(host, "SecurityOpt", options);
}

/* Whatever daemon.json could set otherwise is spelled out. */
static json_t *host_config(const struct docker *docker, const char *cgroup_parent, json_t *mounts)
{
	const struct container_spec *spec = &docker->spec;
	json_t *host =
		json_pack("{s:s,s:s,s:s,s:b,s:{s:s}}", "NetworkMode", "none", "IpcMode", "private",
	                  "CgroupnsMode", "private", "Init", false, "LogConfig", "Type", "none");

	if (cgroup_parent[0])
		json_object_set_new(host, "CgroupParent", json_string(cgroup_parent));
	add_limits(host, &spec->profile->limits);
	add_files(host, spec->profile, mounts);
	add_privileges(host, spec->account, docker->apparmor);
	return host;
}

/* Likewise whatever the image could set. */
json_t *docker_config(const struct docker *docker, const char *cgroup_parent, json_t *mounts)
{
	const struct account *account = docker->spec.account;
	auto_free char *user = xasprintf("%u:%u", account->uid, account->gid);

	/* With the network disabled, the container also gets no copy of the host's resolv.conf. */
	return json_pack("{s:s,s:s,s:s,s:s,s:b,s:[s],s:[s],s:{s:[s]},s:{s:s},s:o}", "Image",
	                 docker->image, "User", user, "Hostname", INSIDE_HOST, "WorkingDir", "/",
	                 "NetworkDisabled", true, "Entrypoint", DOCKER_INIT, "Cmd",
	                 DOCKER_INIT_SOCKET, "Healthcheck", "Test", "NONE", "Labels", DOCKER_LABEL,
	                 docker->id, "HostConfig", host_config(docker, cgroup_parent, mounts));
}
